"""`where_you_stand`: the summary of every exercise that a notebook's last cell prints."""

from __future__ import annotations

import re
import time

from . import kernel, parsing
from .notebook import OutlineExercise, SavedNotebook, compute_signature, read_saved_notebook
from .progress import AnswerState, progress

DONE, TO_DO, UNKNOWN = "✓", "✗", "?"

_STATE_LABELS = {
    AnswerState.TO_DO: (TO_DO, "still to do"),
    AnswerState.SYNTAX_ERROR: (TO_DO, "has a syntax error"),
    AnswerState.FAILED: (TO_DO, "fails its check"),
    AnswerState.UNCHECKED: (UNKNOWN, "not checked: run its cells"),
    AnswerState.CHANGED: (UNKNOWN, "changed: run its check again"),
    AnswerState.NO_CHECK: (DONE, "answered; no visible check"),
    AnswerState.PASSED: (DONE, "passes its visible check"),
}
#: Such as "1.", "(a)", "-" or "**2.**", with white space on both sides.
_LIST_MARKER = re.compile(r"(?<!\S)(?:[*_]*\(?[1-9a-f][.):][*_]*|[-+*#>.…]+)(?!\S)")
_PLACEHOLDER = "YOUR ANSWER HERE"
_DISCLAIMER = """\
A tick is not a mark. This list cannot see the hidden checks, whether a choice or a number is right,
or how good a written answer is. Validate's "Success" too covers only the visible checks."""


def where_you_stand() -> None:
    """Print each exercise with its points and its state, and what is left to do."""
    if kernel.is_headless():
        return
    exercises = progress.exercises
    if not exercises:
        print("In the release, this lists each exercise with its points and its state.")
        return
    notebook = read_saved_notebook(progress.file_name, exercises)
    rows = [
        (exercise, *_describe_exercise(index, notebook)) for index, exercise in enumerate(exercises)
    ]
    width = max(len(exercise.heading) for exercise in exercises)
    for exercise, symbol, label in rows:
        print(
            f"{symbol} {exercise.heading:{width}}  {_format_points(exercise.points):>10}  {label}"
        )
    print(f"\n{_format_totals(rows)}")
    if notebook:
        for line in notebook.list_duplicate_warnings(
            exercises
        ) + notebook.list_other_duplicate_warnings(exercises):
            print(line)
    print(f"\n{_format_save_reminder(notebook)}\n{_DISCLAIMER}")


def _describe_exercise(index: int, notebook: SavedNotebook | None) -> tuple[str, str]:
    """Return the status symbol and the label for the exercise at `index`."""
    exercise = progress.exercises[index]
    if exercise.kind == "task":
        return UNKNOWN, "a person marks this"
    text = notebook.get_answer(exercise) if notebook else None
    if exercise.kind == "written":
        if text is None:
            return UNKNOWN, "written: check it yourself"
        if _is_placeholder(text, exercise):
            return TO_DO, "not written, or not saved"
        return DONE, "written; a person marks it"
    state = progress.get_state(index)
    if exercise.module_path and not progress.list_checks(index):
        return UNKNOWN, f"in {exercise.module_path}; no visible check"
    if state in (AnswerState.UNCHECKED, AnswerState.NO_CHECK) and text == "":
        return TO_DO, "still to do, or not saved"
    if state is not AnswerState.SYNTAX_ERROR and text and parsing.parse_cell(text) is None:
        return TO_DO, "has a syntax error as it was last saved"
    is_edited = notebook and progress.history.is_edited_since_run(exercise.names, notebook)
    if is_edited and state in (AnswerState.PASSED, AnswerState.NO_CHECK):
        return UNKNOWN, "its code or a helper was edited: run the cells again"
    if state is AnswerState.PASSED and all(
        check.is_form_only for check in progress.list_checks(index)
    ):
        return DONE, "filled in; right form"
    return _STATE_LABELS[state]


def _is_placeholder(text: str, exercise: OutlineExercise) -> bool:
    """Return whether `text` adds only list markers to the released text of a written answer."""
    remainder = _LIST_MARKER.sub("", text.replace(_PLACEHOLDER, " "))
    return (
        not remainder.strip()
        or compute_signature(_LIST_MARKER.sub("", text)) == exercise.stub_signature
    )


def _format_totals(rows: list[tuple[OutlineExercise, str, str]]) -> str:
    """Return the number and the points of the `rows` that are unfinished or unknown."""
    total = sum(exercise.points for exercise, _, _ in rows)
    sentences = []
    for counted_symbol, label in [(TO_DO, "Needs work"), (UNKNOWN, "Cannot tell")]:
        points = [exercise.points for exercise, symbol, _ in rows if symbol == counted_symbol]
        if points:
            amount = (
                f"{len(points)} of {len(rows)}, worth {sum(points):g} of {_format_points(total)}"
            )
            sentences.append(f"{label}: {amount}.")
    return (
        " ".join(sentences)
        or f"Every exercise has an answer. They are worth {_format_points(total)}."
    )


def _format_save_reminder(notebook: SavedNotebook | None) -> str:
    """Return a reminder to save, with the age of `notebook` if it was found."""
    reminder = "Save before you submit: only what is saved is graded."
    if notebook is None:
        return f"{reminder}\nThe saved file was not found, so written answers cannot be seen here."
    minutes = int(time.time() - notebook.path.stat().st_mtime) // 60
    age = f"{minutes} min ago" if minutes > 0 else "less than a minute ago"
    return f"{reminder}\nWritten answers were read from {notebook.path.name}, saved {age}."


def _format_points(points: float) -> str:
    return "1 point" if points == 1 else f"{points:g} points"
