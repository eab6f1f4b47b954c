"""Select the notebooks to grade from a submission's files, by content and not by name."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import (
    SubmissionCode,
    SubmissionDiagnostic,
    make_truncated_list_params,
)
from autograder.model.modules import SourceModule
from autograder.model.source import CellRole, SourceNotebook
from autograder.model.spec import METADATA_FILENAMES
from autograder.model.types import Files
from autograder.submission import module_discovery
from autograder.submission.module_discovery import DiscoveredModule
from autograder.submission.notebook import (
    StudentNotebook,
    collapse_whitespace,
    find_cell_definitions,
    parse_notebook,
)
from autograder.submission.repair import RepairedNotebook, repair_notebook

MIN_MATCH_FRACTION = 0.3  # of a notebook's text, answers or grade ids
MAX_NOTEBOOK_COUNT = 50
_MAX_DIAGNOSTIC_COUNT = 5
_MAX_LISTED_PATHS = 8


@dataclass(frozen=True)
class DiscoveredNotebook:
    """The student's copy of one of the assignment's notebooks."""

    #: The path within the submission. Empty if the notebook was not submitted.
    path: str
    repaired: RepairedNotebook
    #: The repaired answer modules, and the Python files beside them, by their paths in the kernel.
    module_files: Files = field(default_factory=dict)
    sibling_files: Files = field(default_factory=dict)
    #: What was missing, renamed or repaired among the modules that hold this notebook's answers.
    module_diagnostics: tuple[SubmissionDiagnostic, ...] = ()

    def add_modules(self, student_files: Files, support_files: Files) -> Files:
        """Return `student_files`, which lie beside the notebook, with the repaired modules."""
        siblings = {
            path: data for path, data in self.sibling_files.items() if path not in support_files
        }
        return siblings | student_files | self.module_files


@dataclass(frozen=True)
class _NotebookCandidates:
    """The files that looked like notebooks, classified by their contents."""

    copies: dict[SourceNotebook, list[DiscoveredNotebook]] = field(
        default_factory=lambda: defaultdict(list)
    )
    #: Why each path cannot be read.
    unreadable: dict[str, SubmissionDiagnostic] = field(default_factory=dict)
    #: The paths of notebooks that are not this assignment's.
    unrelated_paths: list[str] = field(default_factory=list)


def discover_notebooks(
    source_notebooks: Sequence[SourceNotebook], files: Files
) -> list[DiscoveredNotebook]:
    """Return the repaired copy in `files` of each of `source_notebooks`, in the same order.

    The copies include the answers in modules. If no notebook has an answer cell, the modules alone
    are a whole submission.

    Raises `NeedsReviewError` if there is no usable notebook, or if staff must choose a copy.
    """
    source_modules = source_notebooks[0].modules if source_notebooks else ()
    if not source_modules:
        return _discover_copies(source_notebooks, files)
    modules = module_discovery.discover_modules(source_modules, files)
    if (
        any(not module.repaired.is_blank for module in modules.values())
        and not any(cell.is_answer for nb in source_notebooks for cell in nb.without_modules.cells)
        and not any(is_notebook_candidate(path, data) for path, data in files.items())
    ):
        copies = [_make_released_copy(notebook) for notebook in source_notebooks]
    else:
        copies = _discover_copies(source_notebooks, files)
    blank_modules = [source for source, module in modules.items() if module.repaired.is_blank]
    for copy in copies:
        written_files = module_discovery.extract_written_modules(copy.path, copy.repaired)
        written = module_discovery.discover_modules(blank_modules, written_files)
        modules |= {source: module for source, module in written.items() if module.path}
    return [
        _add_module_answers(notebook, copy, modules, files)
        for notebook, copy in zip(source_notebooks, copies, strict=True)
    ]


def _add_module_answers(
    source_notebook: SourceNotebook,
    copy: DiscoveredNotebook,
    modules: Mapping[SourceModule, DiscoveredModule],
    files: Files,
) -> DiscoveredNotebook:
    """Return `copy` with the answers in `modules`, which a missing notebook does not forfeit."""
    repaired = module_discovery.insert_module_answers(copy.repaired, source_notebook, modules)
    answers = [cell.module_answer for cell in source_notebook.cells if cell.module_answer]
    path, diagnostics = copy.path, []
    has_only_tests = not any(cell.is_answer for cell in source_notebook.cells)
    is_attempted = (bool(answers) and not repaired.is_blank) or (
        has_only_tests and any(not module.repaired.is_blank for module in modules.values())
    )
    if not path and is_attempted:
        path = source_notebook.file_name
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.FILE_NOT_SUBMITTED, {"file": path}))
    for module in dict.fromkeys(answer.module for answer in answers):
        diagnostics += modules[module].list_diagnostics(path)
    return DiscoveredNotebook(
        path,
        repaired,
        {source.path: module.repaired.source.encode() for source, module in modules.items()},
        module_discovery.collect_sibling_files(modules, files),
        tuple(diagnostics),
    )


def _discover_copies(
    source_notebooks: Sequence[SourceNotebook], files: Files
) -> list[DiscoveredNotebook]:
    """Like `discover_notebooks`, but without the answers in modules."""
    candidates = _NotebookCandidates()
    for path in _list_notebook_paths(files):
        try:
            notebook = parse_notebook(files[path])
        except NeedsReviewError as error:
            [diagnostic] = error.diagnostics
            candidates.unreadable[path] = SubmissionDiagnostic(
                diagnostic.code, {**diagnostic.params, "file": path}
            )
            continue
        if source_notebook := find_source_notebook(source_notebooks, path, notebook):
            candidates.copies[source_notebook].append(
                DiscoveredNotebook(path, repair_notebook(source_notebook, notebook))
            )
        else:
            candidates.unrelated_paths.append(path)
    return [_select_copy(source_notebook, candidates) for source_notebook in source_notebooks]


def make_placeholder_notebook(source_notebook: SourceNotebook) -> DiscoveredNotebook:
    """Return the unmodified release, as a substitute for a notebook that was not submitted."""
    modules = module_discovery.discover_modules(source_notebook.modules, {})
    return _add_module_answers(source_notebook, _make_released_copy(source_notebook), modules, {})


def _make_released_copy(source_notebook: SourceNotebook) -> DiscoveredNotebook:
    return DiscoveredNotebook(
        "", repair_notebook(source_notebook, parse_notebook(source_notebook.fill_answers({})))
    )


def _list_notebook_paths(files: Files) -> list[str]:
    """Return the paths of possible notebooks. Raise `NeedsReviewError` for none or too many."""
    paths = sorted(path for path, data in files.items() if is_notebook_candidate(path, data))
    if len(paths) > MAX_NOTEBOOK_COUNT:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_MANY_NOTEBOOKS, {"limit": MAX_NOTEBOOK_COUNT})
        )
    if paths:
        return paths
    if other_paths := sorted(path for path in files if path not in METADATA_FILENAMES):
        raise NeedsReviewError(
            SubmissionDiagnostic(
                SubmissionCode.NO_NOTEBOOK,
                make_truncated_list_params("files", other_paths, _MAX_LISTED_PATHS),
            )
        )
    raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.NO_FILE))


def is_notebook_candidate(path: str, data: bytes) -> bool:
    """Return whether the file may be a notebook, even with an extension as in "hw.ipynb.txt"."""
    if PurePosixPath(path).name.lower().endswith(".ipynb"):
        return True
    is_json = data[:20].lstrip(codecs.BOM_UTF8 + b" \r\n\t").startswith(b"{")
    return is_json and b'"nbformat"' in data and b'"cell_type"' in data


def find_source_notebook(
    source_notebooks: Sequence[SourceNotebook], path: str, notebook: StudentNotebook
) -> SourceNotebook | None:
    """Return the source notebook that best matches `notebook`, or None. `path` breaks a tie."""
    scores = {source: compute_match_score(source, notebook) for source in source_notebooks}
    best = max(
        source_notebooks, key=lambda source: (scores[source], has_expected_filename(path, source))
    )
    return best if scores[best] else None


def _select_copy(
    source_notebook: SourceNotebook, candidates: _NotebookCandidates
) -> DiscoveredNotebook:
    """Return the copy that has answers, or else a blank copy, or else the release.

    A completed "Final (2).ipynb" wins over an unmodified "hw.ipynb". Among equal copies the
    expected path wins, and then the shortest. Raises `NeedsReviewError` if the choice is unclear.
    """
    expected_path = source_notebook.file_name
    copies = sorted(
        candidates.copies[source_notebook],
        key=lambda copy: (copy.path != expected_path, len(copy.path)),
    )
    attempted_copies = [copy for copy in copies if not copy.repaired.is_blank]
    if diagnostics := _diagnose_unusable_files(source_notebook, candidates, attempted_copies):
        raise NeedsReviewError(*diagnostics[:_MAX_DIAGNOSTIC_COUNT])
    if len({copy.repaired.student_sources for copy in attempted_copies}) > 1:
        params = make_truncated_list_params(
            "files", [copy.path for copy in attempted_copies], _MAX_LISTED_PATHS
        )
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.SEVERAL_COPIES, params),
            SubmissionDiagnostic(SubmissionCode.CHOOSE_COPY),
        )
    if attempted_copies:
        return attempted_copies[0]
    if copies:
        return copies[0]
    return _make_released_copy(source_notebook)


def _diagnose_unusable_files(
    source_notebook: SourceNotebook,
    candidates: _NotebookCandidates,
    attempted_copies: list[DiscoveredNotebook],
) -> list[SubmissionDiagnostic]:
    """Return a diagnostic for each file that cannot be graded but may be the intended notebook.

    Without `attempted_copies`, any file may be. Otherwise only an unreadable file with the expected
    name may be.
    """
    diagnostics = [
        diagnostic
        for path, diagnostic in candidates.unreadable.items()
        if not attempted_copies or has_expected_filename(path, source_notebook)
    ]
    if not attempted_copies:
        diagnostics += [
            SubmissionDiagnostic(SubmissionCode.UNRELATED_NOTEBOOK, {"file": path})
            for path in candidates.unrelated_paths
        ]
    return diagnostics


def has_expected_filename(path: str, source_notebook: SourceNotebook) -> bool:
    return PurePosixPath(path).name.casefold() == source_notebook.file_name.casefold()


def compute_match_score(source_notebook: SourceNotebook, notebook: StudentNotebook) -> float:
    """Return a score up to 3 for `notebook` as a copy of `source_notebook`; 0 if it is none.

    The score is the sum of three fractions: of the provided cells whose text is present, of the
    answers whose names are defined, and of the grade ids that are present. A copy that has lost its
    metadata and half of its provided cells, with every answer defined, scores 0.5 + 1 + 0.

    One fraction of at least `MIN_MATCH_FRACTION` is sufficient. But the assignments of a course
    share a header, and often grade ids such as "q1", so evidence of another assignment takes
    precedence.
    """
    source_cells = source_notebook.without_modules.cells
    provided_cells = [
        cell for cell in source_cells if not cell.is_answer and cell.released_source.strip()
    ]
    required_names = [cell.required_names for cell in source_cells if cell.required_names]

    student_texts = {collapse_whitespace(cell.source) for cell in notebook.cells}
    student_names = {name for cell in notebook.cells for name in find_cell_definitions(cell)}
    student_grade_ids = {cell.name for cell in notebook.cells if cell.name}

    text_fraction = _compute_fraction(
        collapse_whitespace(cell.released_source) in student_texts for cell in provided_cells
    )
    name_fraction = _compute_fraction(bool(names & student_names) for names in required_names)
    grade_id_fraction = _compute_fraction(
        cell.name in student_grade_ids for cell in source_cells if cell.name
    )
    best_fraction = max(text_fraction, name_fraction, grade_id_fraction)

    has_test = any(
        collapse_whitespace(cell.released_source) in student_texts
        for cell in provided_cells
        if cell.role is CellRole.TEST
    )
    has_other_questions = (
        bool(required_names)
        and name_fraction == 0
        and not has_test
        and text_fraction < 1 - MIN_MATCH_FRACTION
    )
    has_other_grade_ids = bool(student_grade_ids) and best_fraction < 1 / 2
    if has_other_questions or has_other_grade_ids or best_fraction < MIN_MATCH_FRACTION:
        return 0.0
    return text_fraction + name_fraction + grade_id_fraction


def _compute_fraction(conditions: Iterable[bool]) -> float:
    values = list(conditions)
    return sum(values) / len(values) if values else 0.0
