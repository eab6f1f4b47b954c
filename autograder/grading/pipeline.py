"""Grade one submission: discover its notebooks, then plan, run and score each of them.

The pipeline takes a `GradingSpec` and a `Submission`, and returns data. It writes no course file.
"""

import contextlib
import json
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from autograder.analysis.parsing import decode_python_files, scan_top_level_imports
from autograder.checks.variants import select_sets
from autograder.course.variants import list_variant_names
from autograder.errors import NeedsReviewError, UserError
from autograder.execution import cell_preprocessing
from autograder.execution.errors import ExternalKillError, NotebookTimeoutError
from autograder.execution.launcher import Launcher
from autograder.execution.session import Session
from autograder.grading import counterexamples, plan, scoring, variant_selection
from autograder.grading.runner import CellRun, NotebookRunner
from autograder.logs import log
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.result import QuestionResult, SubmissionResult, SubmissionStatus
from autograder.model.source import CellRole, SourceNotebook
from autograder.model.spec import METADATA_FILENAMES, TIMESTAMP_FILENAME, GradingSpec, Submission
from autograder.model.types import CellKey, Files
from autograder.model.variants import ID_CELL_NAME, VariantSelection, normalize_id
from autograder.submission.discovery import (
    DiscoveredNotebook,
    discover_notebooks,
    make_placeholder_notebook,
)
from autograder.submission.loading import expand_zip_files
from autograder.submission.repair import RepairedCell


@dataclass(frozen=True)
class NotebookRun:
    """The run of a student's copy of one of the assignment's notebooks."""

    source: SourceNotebook
    cells: Sequence[CellRun]
    diagnostics: Sequence[SubmissionDiagnostic]
    #: The support files and the student's files in its working directory.
    input_files: Files
    #: The files that it created or changed, for later notebooks and for manual grading.
    written_files: Files
    is_submitted: bool = True
    #: The part of `input_files` that the student wrote.
    student_files: Files = field(default_factory=dict)
    #: The parameter sets that it ran on, if it has variants, and what is unusual about them.
    variant: VariantSelection | None = None
    variant_diagnostics: Sequence[SubmissionDiagnostic] = ()
    #: If it ran on several selections of sets, the first run. Hidden results selected `cells`.
    first_run_cells: Sequence[CellRun] = ()


@dataclass(frozen=True)
class PipelineResult:
    """The result, which is stored, and the notebook runs behind it, which are rendered."""

    result: SubmissionResult
    notebooks: Sequence[NotebookRun]

    @property
    def imports(self) -> frozenset[str]:
        """The top-level modules that the cells or their input files may import."""
        sources = []
        for notebook in self.notebooks:
            cells = [run.repaired.cell for run in notebook.cells]
            sources += [cell.source for cell in cells if cell.is_code]
            sources += decode_python_files(notebook.input_files)
        return scan_top_level_imports(sources)


def grade_submission(
    spec: GradingSpec, launcher: Launcher, submission: Submission
) -> PipelineResult:
    """Grade `submission` in kernels from `launcher`.

    Raises only `UserError`, for a problem that would affect every submission. Any other failure
    gives a result with the status `REVIEW` or `ERROR`.
    """
    try:
        notebooks = _run_notebooks(spec, launcher, submission)
        return PipelineResult(_score_submission(spec, submission, notebooks), notebooks)
    except NeedsReviewError as review_error:
        return _make_ungraded_result(
            spec, submission, SubmissionStatus.REVIEW, review_error.diagnostics
        )
    except ExternalKillError:
        return _make_ungraded_result(
            spec, submission, SubmissionStatus.ERROR, (SubmissionDiagnostic(SubmissionCode.KILLED),)
        )
    except UserError:
        raise
    except Exception as error:
        return make_error_result(spec, submission, error)


def make_error_result(
    spec: GradingSpec, submission: Submission, error: Exception
) -> PipelineResult:
    """Log the grader's own `error`, and return a result without scores, so that it is retried."""
    log.error("The grader failed on %r: %.500r", submission.student_id, error)
    # The exception's text could hold a hidden value, so it is not stored.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    diagnostic = SubmissionDiagnostic(
        SubmissionCode.GRADER_FAILED, {"error": type(error).__name__, "function": frame.name}
    )
    return _make_ungraded_result(spec, submission, SubmissionStatus.ERROR, (diagnostic,))


def unpack_submission(spec: GradingSpec, submission: Submission) -> Files:
    """Return the submitted files with zip files expanded, without unchanged support files.

    Raises `NeedsReviewError` if the submission could not be loaded or exceeds the size limits.
    """
    if submission.load_error:
        raise NeedsReviewError(submission.load_error)
    # Students submit the support files too, and those may be large once unzipped.
    module_paths = {module.path for module in spec.answer_modules}
    changed_files = {
        name: data
        for name, data in submission.files.items()
        if spec.support_files.get(name) != data or name in module_paths
    }
    return expand_zip_files(changed_files)


def _run_notebooks(
    spec: GradingSpec, launcher: Launcher, submission: Submission
) -> list[NotebookRun]:
    """Run the student's copy of each notebook, in order, with the files that earlier ones wrote."""
    files = unpack_submission(spec, submission)
    notebooks = spec.source_notebooks
    discovered_notebooks = dict(zip(notebooks, discover_notebooks(notebooks, files), strict=True))
    shared_files = _collect_shared_files(submission, discovered_notebooks)
    runs: list[NotebookRun] = []
    for notebook, discovered in discovered_notebooks.items():
        student_files = discovered.add_modules(
            _collect_student_files(spec, files, discovered.path), spec.support_files
        )
        # The support files' keys come last, so that they win in `drop_conflicting_paths`. The
        # student's edited contents still override theirs.
        input_files = student_files | spec.support_files | student_files
        if discovered.path:
            initial_files = input_files | shared_files
            for earlier in runs:
                initial_files |= earlier.written_files
            # A file may repeat a hidden test that ran in the kernel which wrote it.
            is_tainted = any(
                cell.is_tainted for run in runs if run.written_files for cell in run.cells
            )
            diagnostics = plan.list_repair_diagnostics(spec, notebook, discovered)
            run_on_sets = partial(
                _run_notebook,
                spec,
                NotebookRun(notebook, (), diagnostics, input_files, written_files={}),
                discovered.repaired.repaired_cells,
                partial(_create_session, spec, launcher, submission, notebook, initial_files),
                is_tainted=is_tainted,
            )
            if list_variant_names(notebook):
                notebook_file = files.get(discovered.path, b"")
                run = _run_best_variant(
                    spec, submission, notebook, discovered, notebook_file, run_on_sets
                )
            else:
                run = run_on_sets({})
        else:
            diagnostics = [SubmissionDiagnostic(SubmissionCode.NOT_SUBMITTED)]
            run = _make_unsubmitted_run(notebook, diagnostics, input_files)
        runs.append(replace(run, student_files=student_files))
    return runs


def _run_best_variant(
    spec: GradingSpec,
    submission: Submission,
    notebook: SourceNotebook,
    discovered: DiscoveredNotebook,
    notebook_file: bytes,
    run_on_sets: Callable[[Mapping[str, int]], NotebookRun],
) -> NotebookRun:
    """Return the run that passes the most checks, among the sets that the student may have used.

    There is a further run only for an id, typed or in the saved outputs, that is not the student's
    own. It does not depend on the scores, which the time until an early page would reveal.
    """
    own_id = normalize_id(
        submission.student_id if submission.variant_id is None else submission.variant_id
    )
    cells = discovered.repaired.repaired_cells
    typed_id = variant_selection.read_typed_id(cells)
    earlier_id = variant_selection.find_earlier_id(cells, typed_id, own_id)
    attempts = []
    for selection in variant_selection.list_candidates(
        spec, notebook, typed_id, own_id, earlier_id
    ):
        run = run_on_sets(selection.set_indices)
        results = _score_notebook(spec, submission, run)
        scores = variant_selection.collect_variant_scores(spec, notebook, results)
        attempts.append((run, selection, scores))
        if not scores:
            break
    run, selection, scores = max(attempts, key=lambda attempt: sum(attempt[2].values()))
    if len(attempts) > 1:
        run = replace(run, first_run_cells=attempts[0][0].cells)
    if _is_blank(run):
        return run
    diagnostics = variant_selection.iter_diagnostics(
        spec, notebook, notebook_file, typed_id, own_id, earlier_id, attempted_tests=scores
    )
    return replace(run, variant=selection, variant_diagnostics=tuple(diagnostics))


def _run_notebook(
    spec: GradingSpec,
    pending_run: NotebookRun,
    cells: Sequence[RepairedCell],
    create_session: Callable[[], Session],
    set_indices: Mapping[str, int],
    *,
    is_tainted: bool,
) -> NotebookRun:
    """Run `cells` and their hidden tests on the parameter sets `set_indices`.

    Return `pending_run` with the cells' runs and the files that they wrote. The files are read only
    if a later notebook or manual grading can use them. If `is_tainted`, the initial files may
    repeat a hidden test, so no counterexamples are searched for.
    """
    notebook = pending_run.source
    literals = spec.variants.get_literals(set_indices)
    steps = variant_selection.pin_steps(notebook, plan.plan_steps(spec, notebook, cells), literals)
    is_last = notebook is spec.source_notebooks[-1]
    is_manual = any(cell.role in (CellRole.WRITTEN, CellRole.TASK) for cell in notebook.cells)
    written_files: Files = {}
    with select_sets(literals), create_session() as session:
        runner = NotebookRunner(session, steps)
        runner.execute_cells()
        # This must happen before any hidden input enters the kernel.
        if runner.is_finished and (is_manual or not is_last):
            with contextlib.suppress(NotebookTimeoutError):
                written_files = session.read_written_files()
        runs = runner.run_hidden_tests(spec, is_tainted=is_tainted)
    if not is_tainted:
        with select_sets(literals), create_session() as session:
            runs = counterexamples.add_counterexamples(spec, notebook, session, steps, runs)
    return replace(pending_run, cells=runs, written_files=written_files)


def _create_session(
    spec: GradingSpec,
    launcher: Launcher,
    submission: Submission,
    notebook: SourceNotebook,
    files: Files,
) -> Session:
    timeout_seconds = spec.kernel_settings.notebook_timeout
    directory = spec.get_autograded_directory(submission.student_id)
    return Session(launcher, notebook, drop_conflicting_paths(files), timeout_seconds, directory)


def _collect_student_files(spec: GradingSpec, submitted_files: Files, notebook_path: str) -> Files:
    """Return the student's own files in the directory of `notebook_path`, relative to it.

    A file with the name of a support file counts only if that is editable and has been edited.
    """
    directory = PurePosixPath(notebook_path).parent
    student_files = {}
    for path, contents in submitted_files.items():
        if path == notebook_path or not PurePosixPath(path).is_relative_to(directory):
            continue
        name = str(PurePosixPath(path).relative_to(directory))
        if name.lower().endswith(".ipynb") or ".zip/" in name.lower() or name in METADATA_FILENAMES:
            continue
        original = spec.support_files.get(name)
        if original is None or (name in spec.editable_files and contents != original):
            student_files[name] = contents
    return student_files


def _collect_shared_files(
    submission: Submission, discovered_notebooks: Mapping[SourceNotebook, DiscoveredNotebook]
) -> Files:
    """Return the files that every kernel gets: the timestamp, and all the repaired notebooks."""
    files = {name: data for name, data in submission.files.items() if name == TIMESTAMP_FILENAME}
    for notebook, discovered in discovered_notebooks.items():
        cells = discovered.repaired.repaired_cells
        files[notebook.file_name] = serialize_runnable_notebook(notebook, cells)
    return files


def drop_conflicting_paths(files: Files) -> Files:
    """Return the writable subset of `files`. If a file and a directory conflict, the later wins."""
    writable_files: Files = {}
    directories: set[str] = set()
    for name in reversed(files):
        parents = {str(parent) for parent in PurePosixPath(name).parents}
        if name not in directories and not parents & writable_files.keys() and len(name) < 1000:
            writable_files[name] = files[name]
            directories |= parents
    return writable_files


def serialize_runnable_notebook(notebook: SourceNotebook, cells: Sequence[RepairedCell]) -> bytes:
    """Return the repaired notebook as a file, for code that opens it or passes it to `%run`.

    Its tests are as they were released, so it contains nothing hidden.
    """
    json_cells = []
    for index, repaired in enumerate(cells):
        student_cell, source_cell = repaired.cell, repaired.source_cell
        if repaired.is_in_module:
            continue
        cell = {
            "id": f"cell-{index}",
            "cell_type": student_cell.cell_type,
            "source": student_cell.source,
            "metadata": source_cell.cell["metadata"] if source_cell else {},
        }
        if student_cell.is_code:
            cell |= {"outputs": [], "execution_count": None}
        if student_cell.is_code and notebook.is_python:
            cell["source"] = cell_preprocessing.preprocess_cell(student_cell.source)
        json_cells.append(cell)
    tree = {"cells": json_cells, "metadata": notebook.metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(tree).encode()


def _score_submission(
    spec: GradingSpec, submission: Submission, notebooks: Sequence[NotebookRun]
) -> SubmissionResult:
    """Score every question, and combine the diagnostics of `notebooks`."""
    results: list[QuestionResult] = []
    diagnostics: list[SubmissionDiagnostic] = []
    for run in notebooks:
        results += _score_notebook(spec, submission, run)
        name = run.source.name if len(notebooks) > 1 else ""
        diagnostics += [
            replace(diagnostic, notebook=name)
            for diagnostic in (*run.diagnostics, *run.variant_diagnostics)
        ]
    if all(map(_is_blank, notebooks)):
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.BLANK))
    was_repaired = any(run.is_submitted and run.diagnostics for run in notebooks)
    status = SubmissionStatus.REPAIRED if was_repaired else SubmissionStatus.GRADED
    numeric_tests = frozenset(_iter_numeric_tests(notebooks))
    selections = tuple(run.variant for run in notebooks if run.variant)
    return SubmissionResult(
        submission.student_id, status, tuple(diagnostics), tuple(results), numeric_tests, selections
    )


def _score_notebook(
    spec: GradingSpec, submission: Submission, run: NotebookRun
) -> list[QuestionResult]:
    return [
        scoring.score_question(
            question,
            run.cells,
            spec.validation,
            submission.digest,
            student_files=run.student_files,
            is_submitted=run.is_submitted,
        )
        for question in spec.get_questions(run.source)
    ]


def _iter_numeric_tests(notebooks: Sequence[NotebookRun]) -> Iterator[CellKey]:
    """Yield the key of each in-kernel test whose final value was a number."""
    for notebook in notebooks:
        for run in notebook.cells:
            test = run.repaired.test
            if test is None or test.is_grader_side or run.output is None:
                continue
            if scoring.parse_final_number(run.output) is not None:
                yield notebook.source.name, test.name


def _is_blank(run: NotebookRun) -> bool:
    """Return whether no answer was attempted. An id that selects variants is not an answer."""
    ignored_name = ID_CELL_NAME if list_variant_names(run.source) else None
    answers = [
        cell.repaired
        for cell in run.cells
        if cell.repaired.answer_cell and cell.repaired.answer_cell.name != ignored_name
    ]
    return bool(answers) and all(answer.is_blank for answer in answers)


def _make_ungraded_result(
    spec: GradingSpec,
    submission: Submission,
    status: SubmissionStatus,
    diagnostics: tuple[SubmissionDiagnostic, ...],
) -> PipelineResult:
    """Return a result without scores, and blank notebooks in which staff can enter grades."""
    results = tuple(
        QuestionResult(question.notebook, question.name, answer="", digest=submission.digest)
        for question in spec.questions
    )
    notebooks = [
        _make_unsubmitted_run(notebook, diagnostics, {}) for notebook in spec.source_notebooks
    ]
    return PipelineResult(
        SubmissionResult(submission.student_id, status, diagnostics, results), notebooks
    )


def _make_unsubmitted_run(
    notebook: SourceNotebook, diagnostics: Sequence[SubmissionDiagnostic], files: Files
) -> NotebookRun:
    cells = [
        CellRun(repaired)
        for repaired in make_placeholder_notebook(notebook).repaired.repaired_cells
    ]
    return NotebookRun(notebook, cells, diagnostics, files, written_files={}, is_submitted=False)
