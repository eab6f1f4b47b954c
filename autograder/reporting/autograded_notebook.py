"""Render the notebook in `autograded/`, which staff see in full and the student in part.

Each cell's `autograder` metadata defines the student's view, which `feedback/cells.py` applies.
`staff` hides the cell, and `source` and `outputs` replace the cell's own. `present_text` is the
instructor's current prose, if the student's copy differs.

Three more keys serve `rerender_notebook`: `place` locates the cell in the source, `as_released`
marks an unmodified one, and `verdict` says that the last output is the test's result. All these
keys are stored, and must not change.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from autograder.cache.fingerprint import is_prose
from autograder.course import inlining
from autograder.grading.pipeline import NotebookRun, PipelineResult, drop_conflicting_paths
from autograder.grading.runner import CellRun
from autograder.model.diagnostics import SubmissionCode, make_kernel_failure_diagnostic
from autograder.model.result import CellResult, Counterexample, SubmissionResult
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec, Submission
from autograder.model.types import Files
from autograder.reporting import check_scores, sanitize
from autograder.reporting.messages import formatting
from autograder.reporting.sanitize import Output
from autograder.reporting.written_files import pack_written_files
from autograder.submission.notebook import StudentCell
from autograder.submission.repair import RepairedCell

Cell = dict[str, Any]
#: A rendered cell, and the source cell that it corresponds to.
_CellPair = tuple[Cell, SourceCell | None]


def render_autograded_files(
    spec: GradingSpec, submission: Submission, result: PipelineResult
) -> Files:
    """Return the files of a student's `autograded/` directory, by relative path."""
    files: Files = {}
    for run in result.notebooks:
        files |= run.input_files
        cells = _render_run_cells(run, is_scored=result.result.status.is_scored)
        files[run.source.file_name] = _assemble_notebook(run.source, cells, result.result)
    written_files = {
        name: data for run in result.notebooks for name, data in run.written_files.items()
    }
    files |= pack_written_files(written_files)
    return drop_conflicting_paths(files | submission.metadata_files)


def rerender_notebook(
    saved_notebook: bytes, source: SourceNotebook, submission_result: SubmissionResult
) -> bytes | None:
    """Update `saved_notebook` to the current prose, points and hints, and keep its outputs.

    The code in `source` must be unchanged. Return None if `saved_notebook` has been altered since
    `render_autograded_files` made it.
    """
    try:
        return _assemble_notebook(
            source,
            _merge_saved_cells(json.loads(saved_notebook)["cells"], source),
            submission_result,
        )
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return None


def _render_run_cells(notebook: NotebookRun, *, is_scored: bool) -> Iterator[_CellPair]:
    """Yield the cells of `notebook` with outputs. Answers are placeholders unless `is_scored`."""
    for run in notebook.cells:
        cell, source_cell = _render_cell(run.repaired), run.repaired.source_cell
        if run.repaired.cell.is_code:
            _add_outputs(cell, run)
        if source_cell and source_cell.is_answer and not is_scored:
            # The stub would make it look as if the student had left the answer blank.
            placeholder = formatting.format_message("answer_not_read")
            cell["source"] = f"# {placeholder}" if source_cell.is_code else f"*{placeholder}*"
        if source_cell and source_cell.is_grader_side and run.output:
            _get_view_metadata(cell)["verdict"] = False  # `_assemble_notebook` adds it
        yield cell, source_cell


def _merge_saved_cells(saved_cells: list[Cell], source: SourceNotebook) -> Iterator[_CellPair]:
    """Yield the current cells of `source`, with the student's part from `saved_cells`."""
    by_location = {location: source_cell for source_cell, location in locate_cells(source).items()}
    remaining_cells = list(source.cells)
    for cell in saved_cells:
        metadata = _get_view_metadata(cell)
        source_cell = by_location.get(metadata.pop("place", None))
        if source_cell:
            while (new_cell := remaining_cells.pop(0)) is not source_cell:
                yield _render_added_prose(new_cell), new_cell
            yield _update_saved_cell(cell, source_cell), source_cell
        elif not metadata.get("staff") and not metadata.get("as_released"):
            yield cell, None
    for new_cell in remaining_cells:
        yield _render_added_prose(new_cell), new_cell


def locate_cells(source: SourceNotebook) -> dict[SourceCell, str]:
    """Return each cell's location: "4" for the fourth non-prose cell, "4.2" for two below it."""
    locations = {}
    non_prose_count = prose_count = 0
    for cell in source.cells:
        if is_prose(cell):
            prose_count += 1
            locations[cell] = f"{non_prose_count}.{prose_count}"
        else:
            non_prose_count, prose_count = non_prose_count + 1, 0
            locations[cell] = str(non_prose_count)
    return locations


def _render_added_prose(source_cell: SourceCell) -> Cell:
    """Render a cell that the saved notebook lacks. Raises `LookupError` unless it is prose."""
    if not is_prose(source_cell):
        raise LookupError(f"The saved notebook lacks the non-prose cell {source_cell.name!r}.")
    return _render_released_cell(source_cell)


def _render_released_cell(source_cell: SourceCell) -> Cell:
    return _render_cell(
        RepairedCell(
            StudentCell(source_cell.cell["cell_type"], source_cell.released_source), source_cell
        )
    )


def _update_saved_cell(saved: Cell, source_cell: SourceCell) -> Cell:
    """Return `saved` with the metadata of `source_cell`, and its text if that was unmodified."""
    metadata = _get_view_metadata(saved)
    if metadata.get("verdict"):
        saved["outputs"].pop()
        metadata["verdict"] = False
    if not metadata.get("as_released"):
        if is_prose(source_cell):
            _set_present_text(metadata, str(metadata.get("source", saved["source"])), source_cell)
        return saved | {"metadata": source_cell.cell["metadata"] | {"autograder": metadata}}
    cell = _render_released_cell(source_cell)
    _get_view_metadata(cell).update(
        {key: metadata[key] for key in ("outputs", "verdict") if key in metadata}
    )
    return cell | {key: saved[key] for key in ("outputs", "execution_count") if key in saved}


def _assemble_notebook(
    source: SourceNotebook, cell_pairs: Iterable[_CellPair], submission_result: SubmissionResult
) -> bytes:
    """Return a notebook of `cell_pairs`, with diagnostics, test results and solutions for staff."""
    cells = []
    diagnostics = [
        replace(diagnostic, notebook="")
        for diagnostic in submission_result.diagnostics
        if diagnostic.notebook in ("", source.name) and diagnostic.code is not SubmissionCode.BLANK
    ]
    if not submission_result.status.is_scored:
        cells.append(_make_staff_cell(formatting.format_message("not_graded")))
    if diagnostics:
        text = formatting.format_message(
            "graders_notes", notes=formatting.format_submission_diagnostics(diagnostics)
        )
        cells.append(_make_staff_cell(sanitize.sanitize_markdown(text)))
    question_results = [
        result for result in submission_result.question_results if result.notebook == source.name
    ]
    cell_results = {
        result.grade_id: result for question in question_results for result in question.cells
    }
    locations = locate_cells(source)
    for cell, source_cell in cell_pairs:
        cells.append(cell)
        if source_cell is None:
            continue
        _get_view_metadata(cell)["place"] = locations[source_cell]
        if "verdict" in _get_view_metadata(cell) and source_cell.name in cell_results:
            _add_verdict(cell, source_cell, cell_results[source_cell.name])
        if (
            source_cell.role is CellRole.WRITTEN
            and source_cell.solution_source != source_cell.released_source
        ):
            cells.append(_make_staff_cell(_format_marking_guide(source_cell)))
    notebook = {
        "cells": [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells)],
        "metadata": source.metadata | {"autograder": {}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook).encode()


def _get_view_metadata(cell: Cell) -> dict[str, Any]:
    """Return the `autograder` metadata of `cell`, which defines the student's view."""
    metadata: dict[str, Any] = cell["metadata"]["autograder"]
    return metadata


def _render_cell(repaired: RepairedCell) -> Cell:
    """Render the text and metadata of `repaired`. Unmodified cells include their hidden regions."""
    source_cell, student_cell = repaired.source_cell, repaired.cell
    instructor_cell = source_cell.cell if source_cell else {"metadata": {}}
    student_view: Cell = {}
    cell = {
        "cell_type": student_cell.cell_type,
        "source": student_cell.source,
        "metadata": instructor_cell["metadata"] | {"autograder": student_view},
    }
    if (
        source_cell
        and not source_cell.is_answer
        and student_cell.source == source_cell.released_source
    ):
        cell["source"] = inlining.restore_authored_source(instructor_cell["source"])
        student_cell = replace(
            student_cell, source=inlining.restore_authored_source(student_cell.source)
        )
        student_view["as_released"] = True
        if "attachments" in instructor_cell and not student_cell.is_code:
            cell["attachments"] = instructor_cell["attachments"]
    elif not student_cell.is_code:
        cell["cell_type"] = "markdown"
        cell["source"] = sanitize.sanitize_markdown(student_cell.source)
        cell["attachments"] = instructor_cell.get(
            "attachments", {}
        ) | sanitize.sanitize_attachments(student_cell.attachments)
        if source_cell and is_prose(source_cell):
            _set_present_text(student_view, student_cell.source, source_cell)
    if cell["source"] != student_cell.source:
        student_view["source"] = student_cell.source
    return cell


def _set_present_text(metadata: dict[str, Any], student_text: str, source_cell: SourceCell) -> None:
    """Record the current prose in `metadata` if `student_text` differs from it.

    Markers read the student's copy, which may contain an answer. The feedback page shows the
    current prose first, so that a correction reaches every student.
    """
    metadata.pop("present_text", None)
    if student_text.split() != source_cell.released_source.split():
        metadata["present_text"] = source_cell.released_source


def _add_outputs(cell: Cell, run: CellRun) -> None:
    """Set the outputs of `cell` from `run`.

    If they may reveal a hidden test, the student's view has the submitted outputs instead.
    """
    source_cell, submitted_outputs = run.repaired.source_cell, run.repaired.cell.outputs
    outputs: list[Output] = []
    if run.output:
        outputs = sanitize.sanitize_outputs(run.output.outputs)
        if run.output.failure_reason:
            outputs.append(
                _make_stream_output(
                    "stderr",
                    formatting.format_diagnostic(
                        make_kernel_failure_diagnostic(run.output.failure_reason)
                    ),
                )
            )
    elif source_cell and source_cell.is_illustration:
        outputs = sanitize.sanitize_outputs(submitted_outputs)
    cell["outputs"], cell["execution_count"] = outputs, None
    if run.is_tainted:
        student_outputs = sanitize.sanitize_outputs(submitted_outputs)
        if outputs and not student_outputs and not run.repaired.test:
            student_outputs = [
                _make_stream_output("stdout", formatting.format_message("output_withheld"))
            ]
        _get_view_metadata(cell)["outputs"] = student_outputs


def _add_verdict(cell: Cell, test: SourceCell, result: CellResult) -> None:
    """Append a staff-only output to `cell` with the score, diagnostics and checks of `result`."""
    score = result.compute_points(test.points)
    if score is None:
        lines = [formatting.format_message("undecided")]
    else:
        lines = [formatting.format_message("earned", earned=score, points=test.points)]
    lines += map(formatting.format_diagnostic, result.diagnostics)
    if score != test.points:
        lines += map(
            _format_check_score, check_scores.score_named_checks(result.checks, test.points)
        )
    for counterexample, name in check_scores.collect_counterexamples(result.checks).items():
        lines += ["", formatting.format_message("example", part=name or test.short_name)]
        lines += _format_counterexample(counterexample)
    if result.staff_diagnostics:
        lines += [
            "",
            formatting.format_message("staff_only"),
            *map(formatting.format_diagnostic, result.staff_diagnostics),
        ]
    verdict = _make_stream_output("stdout" if score == test.points else "stderr", "\n".join(lines))
    _get_view_metadata(cell).setdefault("outputs", cell["outputs"])
    _get_view_metadata(cell)["verdict"] = True
    cell["outputs"] = [*cell["outputs"], verdict]


def _format_check_score(check_score: check_scores.NamedCheckScore) -> str:
    key = (
        "part_passed"
        if check_score.passed
        else "part_skipped"
        if check_score.is_skipped
        else "part_failed"
    )
    return formatting.format_message(
        key, name=check_score.title, earned=check_score.score, points=check_score.points
    )


def _format_counterexample(counterexample: Counterexample) -> list[str]:
    """Return the lines for `counterexample`. Its source is not indented, so it can be pasted."""
    lines = [formatting.format_message("tried", text=counterexample.source)]
    fields = {
        "expected": counterexample.expected,
        "got": counterexample.actual,
        "error_line": counterexample.error_line,
    }
    for key, text in fields.items():
        if text:
            lines.append(formatting.format_message(key, text=text.replace("\n", "\n" + " " * 10)))
    diagnostics = (counterexample.pattern, *counterexample.caveats)
    return [
        *lines,
        *(formatting.format_diagnostic(diagnostic) for diagnostic in diagnostics if diagnostic),
    ]


def _make_stream_output(name: str, text: str) -> Output:
    return {"output_type": "stream", "name": name, "text": text}


def _format_marking_guide(answer: SourceCell) -> str:
    """Return the solution and marking scheme of `answer`, as a Markdown block quote."""
    guide = f"```\n{answer.solution_source}\n```" if answer.is_code else answer.solution_source
    scheme = formatting.format_message("marking_scheme")
    guide = re.sub(r"(?m)^.*BEGIN MARK SCHEME.*$", f"\n{scheme}\n", guide)
    guide = re.sub(r"(?m)^.*(END MARK SCHEME|(BEGIN|END) SOLUTION).*\n?", "", guide)
    lines = [formatting.format_message("solution"), "", *guide.split("\n")]
    return "\n".join(f"> {line}" for line in lines)


def _make_staff_cell(source: str) -> Cell:
    return {"cell_type": "markdown", "source": source, "metadata": {"autograder": {"staff": True}}}
