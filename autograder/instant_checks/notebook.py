"""What the checks know about their notebook: its outline, and its file as it was last saved."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from . import parsing


class OutlineExercise(NamedTuple):
    """One exercise in the outline, which `course/inlining.py` builds from the source notebook."""

    #: Such as "1.2 Distances to every point".
    heading: str
    points: float
    #: "code" for an autograded answer, "written" for a manually graded one, or "task".
    kind: str
    #: The grade ids of its answer or task, and then of its tests.
    grade_ids: list[str]
    #: The names that its answer defines.
    names: list[str]
    #: The signature of its answer cell as released.
    stub_signature: str
    #: The path of the module that holds its answer, or "" if a cell does.
    module_path: str = ""


class OutlineCell(NamedTuple):
    """A code cell in the outline that is not an answer cell."""

    signature: str
    #: Its first line, by which a student can find it.
    first_line: str
    defined_names: list[str]
    #: The indices of the exercises whose answers it uses.
    required_exercises: list[int]
    #: The index of the exercise for which it is a visible check, if any.
    checked_exercise: int | None
    #: Whether that check looks only at the form of the answer.
    is_form_only: bool


def compute_signature(source: str) -> str:
    """Return a checksum that identifies the cell `source`, ignoring whitespace."""
    return f"{zlib.crc32(''.join(source.split()).encode(errors='replace')):08x}"


class SavedNotebook:
    """The notebook's file, a kernel's only access to Markdown cells and unexecuted edits."""

    def __init__(self, path: Path, modification_times: list[int]) -> None:
        self.path = path
        self.modification_times = modification_times
        cells: list[Any] = json.loads(path.read_bytes())["cells"]
        self._code_sources = [
            "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"
        ]
        #: The source of every cell that has each grade id. A copied cell repeats its id.
        self.sources_by_grade_id: dict[str, list[str]] = {}
        for cell in cells:
            metadata = cell["metadata"].get("nbgrader", {})
            if metadata.get("grade") or metadata.get("solution") or metadata.get("locked"):
                self.sources_by_grade_id.setdefault(metadata.get("grade_id", ""), []).append(
                    "".join(cell["source"])
                )

    @cached_property
    def code_syntax(self) -> set[str | None]:
        """The `parsing.dump_cell` of each code cell."""
        return set(map(parsing.dump_cell, self._code_sources))

    def get_answer(self, exercise: OutlineExercise) -> str | None:
        """Return the answer to `exercise`: empty if unchanged, and None if its cell was deleted."""
        if exercise.grade_ids[0] not in self.sources_by_grade_id:
            return None
        sources = self.sources_by_grade_id[exercise.grade_ids[0]]
        return "\n".join(
            source for source in sources if compute_signature(source) != exercise.stub_signature
        ).strip()

    def list_duplicate_warnings(self, exercises: list[OutlineExercise]) -> list[str]:
        """Return a warning for each of `exercises` that has a copied or split cell."""
        return [
            f"⚠ {exercise.heading}: a cell was copied or split, which can crash Validate. "
            "Delete the copy, or join the halves with Edit > Merge Cell Below, and save."
            for exercise in exercises
            if any(
                len(self.sources_by_grade_id.get(grade_id, [])) > 1
                for grade_id in exercise.grade_ids
            )
        ]

    def list_other_duplicate_warnings(self, exercises: list[OutlineExercise]) -> list[str]:
        """Return a warning for each copied read-only cell that belongs to none of `exercises`."""
        known_ids = {grade_id for exercise in exercises for grade_id in exercise.grade_ids}
        return [
            f"⚠ The cell that begins `{sources[0].strip().partition(chr(10))[0][:50]}` "
            "was copied, which can crash Validate. Delete the copy, and save."
            for grade_id, sources in self.sources_by_grade_id.items()
            if len(sources) > 1 and grade_id not in known_ids
        ]


def read_saved_notebook(file_name: str, exercises: list[OutlineExercise]) -> SavedNotebook | None:
    """Read the file that this kernel was started for, or else the released `file_name`.

    Return None if neither contains any of `exercises`, as in Colab, where a notebook has no file.
    """
    grade_ids = {exercise.grade_ids[0] for exercise in exercises}
    for path in _list_candidate_paths(file_name):
        try:
            notebook = SavedNotebook(path, get_modification_times(file_name))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue
        if grade_ids.intersection(notebook.sources_by_grade_id):
            return notebook
    return None


def get_modification_times(file_name: str) -> list[int]:
    """Return a value that changes when the notebook is saved, without reading the notebook."""
    times = []
    for path in _list_candidate_paths(file_name):
        with contextlib.suppress(OSError):
            times.append(path.stat().st_mtime_ns)
    return times


def _list_candidate_paths(file_name: str) -> list[Path]:
    return [Path(name) for name in (os.environ.get("JPY_SESSION_NAME"), file_name) if name]
