"""Replace a traceback with a short explanation where the cause of the error is known."""

from __future__ import annotations

import linecache
import re
import traceback
from pathlib import Path
from typing import Any

from . import kernel
from .assertions import NotYet
from .notebook import compute_signature
from .progress import progress

Frames = list[traceback.FrameSummary]
_RUN_ABOVE = "Run the cells above first (Run > Run All Above Selected Cell)."
_MAX_FRAMES = 6


def install_exception_handler() -> None:
    """Install the handler in the IPython shell, if there is one."""
    if shell := kernel.get_shell():
        shell.set_custom_exc((Exception,), _show_error)


def _show_error(
    shell: Any, error_type: Any, error: Any, error_traceback: Any, tb_offset: Any = None
) -> None:
    if lines := _explain_error(error, traceback.extract_tb(error_traceback)):
        vars(error)["_render_traceback_"] = lambda: lines  # Jupyter shows these instead
    shell.showtraceback(tb_offset=tb_offset, running_compiled_code=True)


def _explain_error(error: Exception, frames: Frames) -> list[str]:
    """Return the lines to show for `error`, or an empty list to show its traceback."""
    # A library's own NotImplementedError has a message, or is raised in a file.
    if type(error) is NotImplementedError and not error.args:
        if _is_cell_frame(frames[-1]):
            return [_explain_not_implemented(frames[-1])]
        if _find_module_path(frames[-1]):
            return [f"Still to do: {_describe_frame(frames[-1])} (then delete the `raise` line)"]
    if line := _explain_name_error(error):
        return [line]
    if exercise := progress.get_checked_exercise():
        return [f"✗ {exercise.heading}", *_format_check_failure(error, frames)]
    if unverified_indices := progress.list_unverified_dependencies():
        return [f"This cell needs {progress.describe_answer(unverified_indices[0])}."]
    return []


def _explain_not_implemented(frame: traceback.FrameSummary) -> str:
    """Explain a `raise NotImplementedError()` in `frame`: an untouched answer, or a leftover."""
    source = "".join(linecache.getlines(frame.filename))
    index = _find_exercise_index(frame.name, source)
    if index is None:
        task = "this cell's answer" if frame.name.startswith("<") else frame.name
        return f"Still to do: {task} (then delete the `raise` line)"
    progress.unfinished_indices.add(index)
    exercise = progress.exercises[index]
    if compute_signature(source) == exercise.stub_signature:
        return f"Still to do: {exercise.heading}"
    return f"{exercise.heading}: delete the `raise` on line {frame.lineno} of your answer."


def _find_exercise_index(function_name: str, source: str) -> int | None:
    """Return the index of the exercise that asks for `function_name` or for the cell `source`."""
    defined_names = re.findall(r"^(?:def +|class +)?(\w+) *[(:=]", source, re.MULTILINE)
    exercises, signature = list(enumerate(progress.exercises)), compute_signature(source)
    candidates = [
        *(index for index, exercise in exercises if function_name in exercise.names),
        *(index for index, exercise in exercises if signature == exercise.stub_signature),
        *(index for index, exercise in exercises if set(defined_names) & set(exercise.names)),
    ]
    return candidates[0] if candidates else None


def _explain_name_error(error: Exception) -> str:
    """Name the skipped cell that causes a `NameError`. Return "" if there is none."""
    match = type(error) is NameError and re.match(r"name '(\w+)' is not defined", str(error))
    if not match:
        return ""
    name = match[1]
    for index, exercise in enumerate(progress.exercises):
        if name in exercise.names and index in progress.unfinished_indices:
            return f"Still to do: {exercise.heading}"
        if name in exercise.names and progress.running_cell:
            return f"{exercise.heading}: `{name}` is not defined. Run your answer's cell first."
    for cell in progress.cells:
        if cell is progress.running_cell:
            break
        if name in cell.defined_names and cell.signature not in progress.finished_signatures:
            if progress.list_unverified_dependencies():  # that answer probably broke the cell
                break
            return f"`{name}` comes from the cell that begins `{cell.first_line}`. {_RUN_ABOVE}"
    return ""


def _format_check_failure(error: Exception, frames: Frames) -> list[str]:
    """Return a failed check's message, or else the error with its frames in the notebook."""
    if isinstance(error, NotYet):
        return str(error).splitlines()
    cell_frames = [frame for frame in frames if _is_cell_frame(frame) or _find_module_path(frame)]
    function_frames = [frame for frame in cell_frames if frame.name != "<module>"]
    locations = [
        f"  {_describe_frame(frame)}: {frame.line}"
        for frame in (function_frames or cell_frames)[-_MAX_FRAMES:]
    ]
    call_lines = [f"Tried:    {error.tried}"] if hasattr(error, "tried") else []
    message = "".join(traceback.format_exception_only(type(error), error))
    return [*call_lines, *message.strip().splitlines(), *locations]


def _describe_frame(frame: traceback.FrameSummary) -> str:
    """Return "line 3, in mean", preceded by the path if `frame` is in an answer's module."""
    if path := _find_module_path(frame):
        return f"{path}, line {frame.lineno}, in {frame.name}"
    return f"line {frame.lineno}, in {frame.name.replace('<module>', 'this check')}"


def _find_module_path(frame: traceback.FrameSummary) -> str:
    """Return the path of the answer module that `frame` is in, or ""."""
    paths = (exercise.module_path for exercise in progress.exercises if exercise.module_path)
    return next(
        (path for path in paths if Path(path).resolve() == Path(frame.filename).resolve()), ""
    )


def _is_cell_frame(frame: traceback.FrameSummary) -> bool:
    """Recognize the file names that ipykernel and plain IPython give to cells."""
    return bool(re.search(r"ipykernel_\d+[/\\]|ipython-input-", frame.filename))
