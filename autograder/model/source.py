"""The instructor's notebook: its cells, in the forms that grading needs, and its questions."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Any

from autograder.analysis import parsing
from autograder.model.modules import ModuleAnswer, SourceModule
from autograder.model.types import CellKey

#: An author's tag for a cell that only draws.
ILLUSTRATION_TAG = "illustration"
#: An author's tag for a cell whose output a question asks about.
DISCUSSED_TAG = "discussed"


class CellRole(Enum):
    """The role of a cell in an assignment, derived from its nbgrader metadata."""

    PROVIDED = auto()  #: prose or code that the student may change
    LOCKED = auto()
    ANSWER = auto()  #: code that tests grade
    WRITTEN = auto()  #: a manually graded answer, in prose or code
    TEST = auto()
    TASK = auto()


class Withdrawal(StrEnum):
    """How a question that was withdrawn after release counts. The values are those of a setting."""

    FULL_POINTS = "full"
    DROPPED = "drop"


@dataclass(frozen=True, eq=False)
class SourceCell:
    """One cell of the instructor's notebook, with its released, solved and hidden text."""

    role: CellRole
    #: The grade id; empty for a provided cell.
    name: str
    points: float
    #: As nbgrader stores it: answers are stubs, and hidden tests and marking schemes are present.
    cell: dict[str, Any]
    released_source: str
    solution_source: str
    #: The text of the hidden-test regions.
    hidden_source: str
    #: The text of the marking-scheme regions.
    marking_scheme: str
    #: For messages to the author: the notebook, the cell's number in it, and the question.
    location: str = ""
    #: Set if the cell stands for an answer in a module. It is then neither released nor run.
    module_answer: ModuleAnswer | None = None
    #: For a grader-side test: the answer module of each name that it does not take from a cell.
    module_imports: Mapping[str, str] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return strip_test_suffix(self.name)

    @property
    def solved_source(self) -> str:
        """The cell's source in a released notebook that is filled in with the solutions."""
        return self.solution_source if self.is_answer else self.released_source

    @property
    def cell_type(self) -> str:
        """One of "code", "markdown" and "raw"."""
        return str(self.cell["cell_type"])

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"

    @property
    def is_answer(self) -> bool:
        return self.role in (CellRole.ANSWER, CellRole.WRITTEN)

    @property
    def is_graded(self) -> bool:
        return self.role in (CellRole.WRITTEN, CellRole.TEST, CellRole.TASK)

    @property
    def tags(self) -> list[str]:
        return list(self.cell["metadata"].get("tags", []))

    @property
    def is_illustration(self) -> bool:
        """Whether it only draws, so that the student's saved output can replace running it."""
        return ILLUSTRATION_TAG in self.tags or self.is_discussed

    @property
    def is_discussed(self) -> bool:
        """Whether it draws a figure that is needed to grade a written answer."""
        return DISCUSSED_TAG in self.tags

    @cached_property
    def is_grader_side(self) -> bool:
        """Whether its hidden region runs in the grader, and not in the student's kernel."""
        return bool(
            re.search(r"^\s*(from|import)\s+autograder\b", self.hidden_source, re.MULTILINE)
        )

    @cached_property
    def required_names(self) -> frozenset[str]:
        """The names that an answer to this cell must define, without the solution's own helpers."""
        if not (self.is_answer and self.is_code):
            return frozenset()
        if self.module_answer:
            return frozenset({self.module_answer.name})
        names = parsing.find_defined_names(self.solution_source)
        if self.name in names:
            return frozenset({self.name})
        stub_names = names & parsing.find_defined_names(self.released_source)
        return stub_names or names


@dataclass(frozen=True, eq=False)
class SourceNotebook:
    """One notebook of an assignment, as the instructor wrote it and as it is released."""

    name: str
    cells: tuple[SourceCell, ...]
    metadata: dict[str, Any]
    #: The notebook that students get.
    release: dict[str, Any]
    #: The names in its conditions and `needs:` tags that no answer in the source has.
    unknown_answer_names: tuple[str, ...] = ()
    #: All the answer modules of the assignment, since any notebook may import any of them.
    modules: tuple[SourceModule, ...] = ()

    @cached_property
    def without_modules(self) -> SourceNotebook:
        """This notebook with only the cells that its file has."""
        if not self.modules:
            return self
        cells = tuple(cell for cell in self.cells if not cell.module_answer)
        return replace(self, cells=cells, modules=())

    @property
    def kernel_name(self) -> str:
        return str(self.metadata.get("kernelspec", {}).get("name") or "python3")

    @property
    def language(self) -> str:
        return str(self.metadata.get("kernelspec", {}).get("language", "python"))

    @property
    def is_python(self) -> bool:
        return self.language == "python"

    @property
    def file_name(self) -> str:
        return f"{self.name}.ipynb"

    @property
    def solutions(self) -> dict[str, str]:
        """The source of each answer cell's solution, by grade id."""
        return {cell.name: cell.solution_source for cell in self.cells if cell.is_answer}

    def fill_answers(self, answers: Mapping[str, str]) -> bytes:
        """Return the released notebook as JSON, with the sources in `answers` set by grade id."""
        cells = [
            released | {"source": answers.get(cell.name, cell.released_source)}
            for cell, released in zip(
                self.without_modules.cells, self.release["cells"], strict=True
            )
        ]
        return json.dumps(self.release | {"cells": cells}, indent=1).encode()


@dataclass(frozen=True, eq=False)
class Question:
    """An answer cell with its tests, a written answer, or a task."""

    notebook: str
    #: The grade id of the answer or task. Failing that, of the tests, less `-visible` or `-hidden`.
    name: str
    #: From the heading, such as "3.3". Often empty.
    number: str
    #: From the heading, such as "Why one helps and the other hurts". Failing that, the name.
    title: str
    #: The Markdown that states the question.
    prompt: str = field(repr=False)
    answer: SourceCell | None = field(repr=False)
    task: SourceCell | None = field(repr=False)
    tests: tuple[SourceCell, ...] = field(repr=False)
    #: Staff only.
    marking_scheme: str = field(repr=False)
    #: Whether the assignment has several notebooks, so that names must say which is meant.
    is_multi_notebook: bool
    #: It affects only how results are counted: grading and `points` ignore it.
    withdrawal: Withdrawal | None = None

    @property
    def key(self) -> CellKey:
        return self.notebook, self.name

    @property
    def heading(self) -> str:
        """Such as "3.3 Why one helps and the other hurts"."""
        return f"{self.number} {self.title}".strip()

    @property
    def label(self) -> str:
        """The name in pages and tables: the heading, after the notebook if there are several."""
        return f"{self.notebook}: {self.heading}" if self.is_multi_notebook else self.heading

    @property
    def cells(self) -> tuple[SourceCell, ...]:
        """The answer or task cell, followed by the test cells."""
        return tuple(cell for cell in (self.answer, self.task, *self.tests) if cell)

    @property
    def cell_keys(self) -> list[CellKey]:
        return [(self.notebook, cell.name) for cell in self.cells]

    @property
    def graded_cells(self) -> tuple[SourceCell, ...]:
        return tuple(cell for cell in self.cells if cell.is_graded)

    @property
    def scored_cells(self) -> tuple[SourceCell, ...]:
        """The graded cells, except for tests that are worth no points."""
        return tuple(c for c in self.graded_cells if c.points or c.role is not CellRole.TEST)

    @property
    def points(self) -> float:
        return sum(cell.points for cell in self.graded_cells)

    def get_counted_points(self, cell: SourceCell) -> float:
        """Return the points that `cell`, one of the question's, adds to the maximum."""
        return 0.0 if self.withdrawal is Withdrawal.DROPPED else cell.points

    def get_column_name(self, cell: SourceCell) -> str:
        """Return the name of the export column that holds the score of `cell`."""
        return f"{self.notebook}/{cell.short_name}" if self.is_multi_notebook else cell.short_name


def make_release_stamp(cells: Sequence[SourceCell]) -> dict[str, str]:
    """Return the `autograder` metadata of a released notebook that consists of `cells`.

    The instructor may edit the source after a student has fetched it. The stamp lets repair tell
    those edits from the student's: `cells` lists the released grade ids, and `prose` the digests
    of the editable Markdown and raw cells, for which nbgrader stores no checksum.
    """
    prose = [cell for cell in cells if cell.role is CellRole.PROVIDED and not cell.is_code]
    return {
        "cells": " ".join(cell.name for cell in cells if cell.name),
        "prose": " ".join(compute_prose_digest(cell.released_source) for cell in prose),
    }


def compute_prose_digest(source: str) -> str:
    """Return a short digest of `source` that ignores white space. Released notebooks store it."""
    return hashlib.sha256(" ".join(source.split()).encode(errors="replace")).hexdigest()[:8]


def strip_test_suffix(grade_id: str) -> str:
    """Return `grade_id` without a trailing `-visible` or `-hidden`."""
    return re.sub(r"-(visible|hidden)$", "", grade_id)
