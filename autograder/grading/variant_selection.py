"""Choose the parameter sets on which a submitted notebook is graded.

The choice depends only on the submission, so it can be cached. Whatever depends on other students,
such as whether the typed id is a classmate's, is decided when grades are computed.
"""

import ast
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from autograder.analysis import parsing
from autograder.course import variant_inlining, variants
from autograder.grading.plan import PlanStep
from autograder.instant_checks.variants import SHOWN_ID_KEY
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.result import QuestionResult
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec
from autograder.model.variant_ids import split_id
from autograder.model.variants import (
    ID_CELL_NAME,
    SOLUTION_ID,
    VariantSelection,
    digest_sets,
    get_base_id,
    normalize_id,
)
from autograder.submission.repair import RepairedCell


def read_typed_id(cells: Sequence[RepairedCell]) -> str:
    """Return the last id that `cells` assign to `student_id` as a literal, normalized, or ""."""
    typed_id = ""
    for repaired in cells:
        source = repaired.cell.source
        if not repaired.cell.is_code or ID_CELL_NAME not in source:
            continue
        for statement in parsing.parse_python_statements(source):
            is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
            if is_assignment and ID_CELL_NAME in parsing.find_bound_names(statement):
                with contextlib.suppress(ValueError, TypeError, RecursionError):
                    value = ast.literal_eval(statement.value)  # type: ignore[attr-defined]
                    typed_id = normalize_id(value) or typed_id
    return typed_id


def find_earlier_id(cells: Sequence[RepairedCell], typed_id: str, own_id: str) -> str:
    """Return the third id, if any, whose numbers most of the saved outputs of `cells` show, or "".

    A make-up has none, because its notebook may still have the outputs of the first attempt.
    """
    if split_id(typed_id)[1] > 1 or SOLUTION_ID in (get_base_id(typed_id), own_id):
        return ""
    output_counts = Counter(
        shown_id
        for repaired in cells
        for output in repaired.cell.outputs
        if isinstance(output, dict) and isinstance(metadata := output.get("metadata"), dict)
        if (shown_id := normalize_id(metadata.get(SHOWN_ID_KEY))) not in ("", typed_id, own_id)
        if get_base_id(shown_id) != SOLUTION_ID
    )
    return max(output_counts, key=output_counts.__getitem__, default="")


def list_candidates(
    spec: GradingSpec, notebook: SourceNotebook, typed_id: str, own_id: str, earlier_id: str
) -> list[VariantSelection]:
    """Return the selections that the student may have worked on, the most likely first.

    `own_id` is empty if it is unknown. A typed id comes first, because the notebook showed its
    numbers. Only the solution itself is graded on the solution's sets. `earlier_id` is the result
    of `find_earlier_id`.
    """
    if get_base_id(typed_id) == SOLUTION_ID:
        graded_ids = [own_id]
    elif typed_id:
        # A make-up replaces the student's first numbers, so those must not earn points again.
        is_own = not own_id or get_base_id(typed_id) == own_id
        graded_ids = [typed_id] if is_own else [typed_id, own_id]
    else:
        graded_ids = [own_id, ""]
    if earlier_id:
        graded_ids.append(earlier_id)
    table = spec.variants.restrict_to(variants.list_variant_names(notebook))
    return [
        VariantSelection(notebook.name, typed_id, graded_id, table.select_indices(graded_id))
        for graded_id in dict.fromkeys(graded_ids)
    ]


def pin_steps(
    notebook: SourceNotebook, steps: Sequence[PlanStep], literals: Mapping[str, str]
) -> list[PlanStep]:
    """Return `steps` with only the sets `literals`, so that the kernel ignores the typed id."""
    sets_cell = variants.find_sets_cell(notebook)
    if sets_cell is None:
        return list(steps)
    code = variant_inlining.pin_sets(sets_cell.released_source, literals)
    return [
        replace(step, code=code) if step.repaired.source_cell is sets_cell else step
        for step in steps
    ]


def collect_variant_scores(
    spec: GradingSpec, notebook: SourceNotebook, results: Sequence[QuestionResult]
) -> dict[SourceCell, float]:
    """Return the score fraction in `results` of each attempted test that depends on a variant.

    Points play no part, since a stored result is reused when they change.
    """
    dependent_cells = variants.find_dependent_cells(notebook)
    return {
        test: cell_result.score_fraction or 0
        for question, result in zip(spec.get_questions(notebook), results, strict=True)
        for test in question.tests
        if test in dependent_cells and not result.is_blank
        if (cell_result := result.get_cell_result(test))
    }


def iter_diagnostics(
    spec: GradingSpec,
    notebook: SourceNotebook,
    notebook_file: bytes,
    typed_id: str,
    own_id: str,
    earlier_id: str,
    attempted_tests: Iterable[SourceCell],
) -> Iterator[SubmissionDiagnostic]:
    """Yield what is unusual about the id and the sets in the submitted `notebook_file`.

    No diagnostic depends on whether an answer is right, because students may see them at once.
    """
    if own_id == SOLUTION_ID:
        return
    if get_base_id(typed_id) == SOLUTION_ID:
        yield SubmissionDiagnostic(SubmissionCode.VARIANT_ID_OF_SOLUTION)
        return
    if earlier_id:
        yield SubmissionDiagnostic(SubmissionCode.VARIANT_ID_CHANGED, {"earlier": earlier_id})
    if not typed_id:
        yield SubmissionDiagnostic(SubmissionCode.VARIANT_ID_BLANK)
    elif own_id and get_base_id(typed_id) != own_id:
        params = {"typed": typed_id, "expected": own_id}
        yield SubmissionDiagnostic(SubmissionCode.VARIANT_ID_DIFFERS, params)
    digests = variant_inlining.read_embedded_digests(notebook_file)
    if digests is None and typed_id:  # the student deleted the cell after using it
        return
    dependent_cells = variants.find_dependent_cells(notebook)
    if any(
        (digests or {}).get(name) != digest_sets(spec.variants.variants[name].students)
        for test in attempted_tests
        for name in dependent_cells[test]
    ):
        yield SubmissionDiagnostic(SubmissionCode.VARIANT_OUTDATED)
