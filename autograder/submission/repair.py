"""Rebuild a student's notebook on the instructor's, and record each repair that this needs."""

import builtins
from dataclasses import dataclass, field, replace
from functools import reduce

from autograder.analysis import parsing
from autograder.model.diagnostics import RepairKind
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.submission.matching import (
    BEFORE_FIRST_CELL,
    arrange_cells,
    is_empty_provided_cell,
    match_cells,
)
from autograder.submission.notebook import (
    StudentCell,
    StudentNotebook,
    collapse_whitespace,
    convert_to_answer,
    extract_code,
    find_cell_definitions,
    is_blank,
    is_continuation,
    join_cells,
    matches_release,
)

RELOCATED_ANSWER_COMMENT = "# This answer is in another cell."


@dataclass(frozen=True, eq=False)
class RepairedCell:
    """A cell of the repaired notebook.

    Each of the instructor's cells has exactly one, in the instructor's order. Between them are the
    further parts of answers, and helpers: the code and prose cells that the student added.
    """

    cell: StudentCell
    #: The instructor's cell that this one corresponds to.
    source_cell: SourceCell | None = None
    #: The answer that this cell is, or is a further part of.
    answer_cell: SourceCell | None = None
    #: Whether it is an answer that was certainly not attempted.
    is_blank: bool = False

    @property
    def is_helper(self) -> bool:
        return self.source_cell is None and self.answer_cell is None

    @property
    def is_in_module(self) -> bool:
        """Whether it shows an answer in a module. The kernel imports that, and never runs this."""
        return self.answer_cell is not None and self.answer_cell.module_answer is not None

    @property
    def is_test(self) -> bool:
        return self.source_cell is not None and self.source_cell.role is CellRole.TEST

    @property
    def test(self) -> SourceCell | None:
        """The instructor's cell, if it is a test."""
        return self.source_cell if self.is_test else None


def make_answer_cells(source_cell: SourceCell, parts: list[StudentCell]) -> list[RepairedCell]:
    """Return `parts` as the answer to `source_cell`. The first part corresponds to that cell."""
    first, *other_parts = parts
    return [
        RepairedCell(first, source_cell, answer_cell=source_cell),
        *(RepairedCell(part, answer_cell=source_cell) for part in other_parts),
    ]


@dataclass
class RepairedNotebook:
    """The instructor's notebook with a student's cells in it, and the repairs that were made."""

    repaired_cells: list[RepairedCell] = field(default_factory=list)
    #: The instructor's cells that each kind of repair concerned, in the order of repair.
    repairs: dict[RepairKind, list[SourceCell]] = field(default_factory=dict)

    def record_repair(self, kind: RepairKind, source_cell: SourceCell) -> None:
        affected_cells = self.repairs.setdefault(kind, [])
        if source_cell not in affected_cells:
            affected_cells.append(source_cell)

    @property
    def is_blank(self) -> bool:
        """Whether the notebook has answer cells and all of them are blank."""
        answers = [repaired for repaired in self.repaired_cells if repaired.answer_cell]
        return bool(answers) and all(answer.is_blank for answer in answers)

    @property
    def student_sources(self) -> tuple[str, ...]:
        """The student's answers and helper code, by which two copies are compared."""
        return tuple(
            repaired.cell.source.strip()
            for repaired in self.repaired_cells
            if repaired.answer_cell or (repaired.is_helper and repaired.cell.is_code)
        )


def repair_notebook(source_notebook: SourceNotebook, notebook: StudentNotebook) -> RepairedNotebook:
    """Return the cells of `source_notebook` with the answers and helpers from `notebook`.

    The answers in modules are left to `module_discovery.insert_module_answers`.
    """
    source_notebook = source_notebook.without_modules
    source_cells = source_notebook.cells
    grade_ids = frozenset(source_cell.name for source_cell in source_cells)
    cells = [cell for cell in notebook.cells if not _is_removed_from_source(cell, grade_ids)]
    arrangement = arrange_cells(source_cells, cells, match_cells(source_notebook, cells))

    repaired_notebook = RepairedNotebook()
    for source_cell in arrangement.moved_cells:
        repaired_notebook.record_repair(RepairKind.REORDERED, source_cell)
    repaired_notebook.repaired_cells += map(RepairedCell, arrangement.helpers[BEFORE_FIRST_CELL])
    for source_index, source_cell in enumerate(source_cells):
        versions = arrangement.versions[source_index]
        if _is_expected(source_cell, released_grade_ids=notebook.released_grade_ids or grade_ids):
            _record_missing_cell(repaired_notebook, source_cell, versions)
        if source_cell.is_answer:
            _add_answer(
                repaired_notebook, source_cell, versions, is_python=source_notebook.is_python
            )
        else:
            _add_provided_cell(repaired_notebook, source_cell, versions)
        repaired_notebook.repaired_cells += map(RepairedCell, arrangement.helpers[source_index])

    recover_misplaced_answers(repaired_notebook, source_notebook)
    hoist_helpers(repaired_notebook)
    return repaired_notebook


def _is_removed_from_source(cell: StudentCell, grade_ids: frozenset[str]) -> bool:
    """Return whether `cell` is an unmodified read-only cell that is no longer in the source."""
    return cell.is_locked and cell.is_unmodified and cell.name not in grade_ids


def _is_expected(source_cell: SourceCell, released_grade_ids: frozenset[str]) -> bool:
    """Return whether a submission without `source_cell` is damaged.

    It is not if the cell is empty, is plain prose, or was added after the student's release.
    """
    if is_empty_provided_cell(source_cell):
        return False
    if source_cell.name:
        return source_cell.name in released_grade_ids
    return source_cell.is_code


def _record_missing_cell(
    repaired_notebook: RepairedNotebook, source_cell: SourceCell, versions: list[StudentCell]
) -> None:
    """Record a repair if `source_cell` has no version, or its version has lost the grade id."""
    if not versions:
        repaired_notebook.record_repair(RepairKind.RESTORED, source_cell)
    elif source_cell.name and versions[0].name != source_cell.name:
        repaired_notebook.record_repair(RepairKind.RELABELLED, source_cell)


def _add_provided_cell(
    repaired_notebook: RepairedNotebook, source_cell: SourceCell, versions: list[StudentCell]
) -> None:
    """Add a cell other than an answer. The student's version counts only if it is editable."""
    if len(versions) > 1 and source_cell.name:
        repaired_notebook.record_repair(RepairKind.DUPLICATES_DROPPED, source_cell)
    outputs = versions[0].outputs if versions else []
    released = StudentCell(source_cell.cell_type, source_cell.released_source, outputs=outputs)
    if source_cell.role is CellRole.PROVIDED:
        is_edited = bool(versions) and not (
            versions[0].is_released_prose or matches_release(versions[0], source_cell)
        )
        repaired_notebook.repaired_cells.append(
            RepairedCell(versions[0] if is_edited else released, source_cell)
        )
        repaired_notebook.repaired_cells += map(RepairedCell, versions[1:])
    else:
        repaired_notebook.repaired_cells.append(RepairedCell(released, source_cell))
        for version in versions:
            _reset_locked_cell(repaired_notebook, source_cell, version)


def _reset_locked_cell(
    repaired_notebook: RepairedNotebook, source_cell: SourceCell, version: StudentCell
) -> None:
    """Record any change to a read-only cell, and keep what was added to it as a helper."""
    is_edited = not version.is_unmodified and not matches_release(version, source_cell)
    is_newly_skipped = version.is_skipped and "skip-execution" not in source_cell.tags
    if is_edited or is_newly_skipped or version.cell_type != source_cell.cell_type:
        repaired_notebook.record_repair(RepairKind.RESET, source_cell)
    if is_edited and (added := _extract_additions(source_cell, version)):
        repaired_notebook.record_repair(RepairKind.ADDITIONS_KEPT, source_cell)
        repaired_notebook.repaired_cells.append(
            RepairedCell(StudentCell(source_cell.cell_type, added))
        )


def _extract_additions(source_cell: SourceCell, version: StudentCell) -> str:
    """Return what `version` adds to the read-only `source_cell`, ignoring changes to its contents.

    For prose, that is the new lines. For code, it is the statements that bind a new name: if
    "BASE = 10" became "import math" and "BASE = 2", the import. In a test only definitions count,
    so "result = double(3)" is left out there.
    """
    if not source_cell.is_code:
        released_lines = set(map(collapse_whitespace, source_cell.released_source.split("\n")))
        lines = version.source.split("\n")
        return "\n".join(line for line in lines if collapse_whitespace(line) not in released_lines)
    source = extract_code(version)
    instructor_names = parsing.find_defined_names(source_cell.cell["source"])
    is_test = source_cell.role is CellRole.TEST
    statements = (
        parsing.find_definitions(source) if is_test else parsing.parse_python_statements(source)
    )
    added = [
        statement
        for statement in statements
        if set(parsing.find_bound_names(statement)) - instructor_names
    ]
    return parsing.extract_source(source, added)


def _add_answer(
    repaired_notebook: RepairedNotebook,
    source_cell: SourceCell,
    versions: list[StudentCell],
    *,
    is_python: bool,
) -> None:
    """Add every non-blank version of an answer in the student's order, or else the stub."""
    attempts = [
        version for version in versions if not is_blank(version, source_cell, is_python=is_python)
    ]
    if len(attempts) > 1:
        repaired_notebook.record_repair(RepairKind.PARTS_ORDERED, source_cell)
    elif len(versions) > 1:
        repaired_notebook.record_repair(RepairKind.DUPLICATES_DROPPED, source_cell)
    if any(version.cell_type != source_cell.cell_type for version in attempts):
        repaired_notebook.record_repair(RepairKind.CELL_TYPE_CHANGED, source_cell)
    if attempts:
        repaired_notebook.repaired_cells += make_answer_cells(
            source_cell, _merge_parts(source_cell, attempts)
        )
    else:
        # The stub stays only if no other cell turns out to hold the answer.
        stub = StudentCell(source_cell.cell_type, source_cell.released_source)
        repaired_notebook.repaired_cells.append(
            RepairedCell(stub, source_cell, source_cell, is_blank=True)
        )


def _merge_parts(source_cell: SourceCell, attempts: list[StudentCell]) -> list[StudentCell]:
    """Return an answer's cells with split statements joined. A written answer becomes one cell."""
    parts: list[StudentCell] = []
    for version in attempts:
        part = convert_to_answer(source_cell, version)
        if parts and (
            source_cell.role is CellRole.WRITTEN or is_continuation(parts[-1].source, part.source)
        ):
            parts[-1] = join_cells(parts[-1], part)
        else:
            parts.append(part)
    return parts


@dataclass(frozen=True)
class _BlankAnswer:
    """A blank answer, with its own and its neighbours' indices among the repaired cells."""

    answer: SourceCell
    #: The index of the previous answer, or -1.
    previous_index: int
    index: int
    #: The index of the next answer, or the number of cells.
    next_index: int


def recover_misplaced_answers(
    repaired_notebook: RepairedNotebook, source_notebook: SourceNotebook
) -> None:
    """For each blank answer, look for an answer that the student left in another cell."""
    answers = [
        repaired.answer_cell
        for repaired in repaired_notebook.repaired_cells
        if repaired.answer_cell and repaired.is_blank
    ]
    for answer in answers:
        blank = _locate_blank_answer(repaired_notebook.repaired_cells, answer)
        if answer.is_code:
            _recover_code_answer(repaired_notebook, blank, source_notebook)
        else:
            _recover_written_answer(repaired_notebook, blank)


def _locate_blank_answer(cells: list[RepairedCell], answer: SourceCell) -> _BlankAnswer:
    answer_indices = [
        index
        for index, repaired in enumerate(cells)
        if repaired.source_cell and repaired.answer_cell
    ]
    answer_index = next(index for index in answer_indices if cells[index].source_cell is answer)
    previous_index = max((index for index in answer_indices if index < answer_index), default=-1)
    next_index = min(
        (index for index in answer_indices if index > answer_index), default=len(cells)
    )
    return _BlankAnswer(answer, previous_index, answer_index, next_index)


def _recover_code_answer(
    repaired_notebook: RepairedNotebook, blank: _BlankAnswer, source_notebook: SourceNotebook
) -> None:
    """Look for cells of the student's that define the blank code answer."""
    cells = repaired_notebook.repaired_cells
    defining_indices = _find_defining_cells(cells, blank, source_notebook)
    if not defining_indices:
        return
    repaired_notebook.record_repair(RepairKind.ANSWER_RELOCATED, blank.answer)
    above = [index for index in defining_indices if index < blank.index]
    before_next_answer = [
        index for index in defining_indices if blank.index < index < blank.next_index
    ]
    after_next_answer = [index for index in defining_indices if index >= blank.next_index]
    if before_next_answer:
        _replace_stub(cells, blank, before_next_answer, source_notebook)
    elif any(cells[index].cell.is_code for index in above):
        # The cell is run, and `#` does not start a comment in every language.
        placeholder = StudentCell(
            "code", RELOCATED_ANSWER_COMMENT if source_notebook.is_python else ""
        )
        cells[blank.index] = RepairedCell(placeholder, blank.answer, blank.answer)
    elif after_next_answer:
        _replace_stub(cells, blank, [after_next_answer[0]], source_notebook)
    else:
        _replace_stub(cells, blank, [above[-1]], source_notebook)


def _find_defining_cells(
    cells: list[RepairedCell], blank: _BlankAnswer, source_notebook: SourceNotebook
) -> list[int]:
    """Return the indices of the student's cells that define a required name of the answer.

    A name that other questions use too, such as `model`, counts only within this question's
    section: from the previous question's last test to the next answer.
    """
    tests_above = [
        index for index in range(blank.previous_index + 1, blank.index) if cells[index].is_test
    ]
    section = range(max(tests_above, default=blank.previous_index) + 1, blank.next_index)
    unique_names = _find_unique_names(blank.answer, source_notebook)
    indices = []
    for index, repaired in enumerate(cells):
        identifying_names = blank.answer.required_names if index in section else unique_names
        if (
            _is_written_by_student(repaired)
            and find_cell_definitions(repaired.cell) & identifying_names
        ):
            indices.append(index)
    return indices


def _find_unique_names(answer: SourceCell, source_notebook: SourceNotebook) -> frozenset[str]:
    """Return the required names of `answer` that no other cell of the instructor's defines."""
    others = [cell for cell in source_notebook.cells if cell.is_code and cell is not answer]
    return answer.required_names.difference(
        *(parsing.find_defined_names(other.solution_source) for other in others)
    )


def _is_written_by_student(repaired: RepairedCell) -> bool:
    """Return whether `repaired` is a non-blank answer, a helper, or an edited provided cell."""
    source_cell = repaired.source_cell
    if source_cell is None or source_cell.is_answer:
        return not repaired.is_blank
    return (
        source_cell.role is CellRole.PROVIDED
        and repaired.cell.source != source_cell.released_source
    )


def _replace_stub(
    cells: list[RepairedCell],
    blank: _BlankAnswer,
    indices: list[int],
    source_notebook: SourceNotebook,
) -> None:
    """Replace the stub of `blank` by the cells at `indices`.

    A helper from below is moved. Any other cell is copied, and so is a helper that holds other
    answers too, so that those can still be found in it.
    """
    parts = [convert_to_answer(blank.answer, cells[index].cell) for index in indices]
    required_names = {
        name for source_cell in source_notebook.cells for name in source_cell.required_names
    }
    other_required_names = required_names - blank.answer.required_names
    for index in reversed(indices):
        is_helper_below = index > blank.index and cells[index].is_helper
        if (
            is_helper_below
            and not parsing.find_defined_names(cells[index].cell.source) & other_required_names
        ):
            del cells[index]
    cells[blank.index : blank.index + 1] = make_answer_cells(blank.answer, parts)


def _recover_written_answer(repaired_notebook: RepairedNotebook, blank: _BlankAnswer) -> None:
    """Take the prose next to the stub as the answer, or leave the answer to manual grading.

    Two Markdown cells added below "YOUR ANSWER HERE" are joined and replace it. Text typed into the
    prompt itself is not moved, but the answer then no longer counts as blank.
    """
    cells = repaired_notebook.repaired_cells
    span = _find_adjacent_prose(cells, blank)
    prose = [cells[index].cell for index in span if index != blank.index]
    if prose:
        answer = replace(reduce(join_cells, prose), cell_type="markdown")
        cells[span.start : span.stop] = make_answer_cells(blank.answer, [answer])
        repaired_notebook.record_repair(RepairKind.ANSWER_RELOCATED, blank.answer)
    elif any(map(_may_hold_written_answer, cells[blank.previous_index + 1 : blank.next_index])):
        cells[blank.index] = replace(cells[blank.index], is_blank=False)


def _find_adjacent_prose(cells: list[RepairedCell], blank: _BlankAnswer) -> range:
    """Return the range of the stub and the added prose directly below it, or else above it.

    The cell that directly follows the previous answer is left to that answer.
    """
    first = last = blank.index
    while last + 1 < len(cells) and _is_added_prose(cells[last + 1]):
        last += 1
    if last == blank.index:
        while first - 1 > blank.previous_index + 1 and _is_added_prose(cells[first - 1]):
            first -= 1
    return range(first, last + 1)


def _is_added_prose(repaired: RepairedCell) -> bool:
    return repaired.source_cell is None and not repaired.cell.is_code


def _may_hold_written_answer(repaired: RepairedCell) -> bool:
    """Return whether `repaired` is prose that the student added or edited, outside any answer.

    An added code cell counts as prose if it has text but no Python statement.
    """
    if repaired.answer_cell:
        return False
    if repaired.cell.is_code:
        source = repaired.cell.source
        is_prose = bool(source.strip()) and not parsing.parse_statements(source)
        return repaired.source_cell is None and is_prose
    return (
        repaired.source_cell is None or repaired.cell.source != repaired.source_cell.released_source
    )


def hoist_helpers(repaired_notebook: RepairedNotebook) -> None:
    """Move each helper that an answer needs from below its tests to directly above the answer.

    This is transitive. Suppose that an answer calls `times`, and the notebook ends with "TWO = 2",
    "def times(x): return TWO * x" and "print(TWO)". The first two go above the answer, in that
    order, and the third stays.
    """
    cells = repaired_notebook.repaired_cells
    defined_names = {
        repaired: parsing.find_defined_names(repaired.cell.source)
        for repaired in cells
        if repaired.cell.is_code
    }
    for part in defined_names:
        if part.answer_cell is None or part.is_blank:
            continue
        pending = [part]
        while pending:
            dependent = pending.pop()
            for helper in _find_late_helpers(cells, dependent, defined_names):
                cells.remove(helper)
                cells.insert(cells.index(dependent), helper)
                pending.append(helper)
                repaired_notebook.record_repair(RepairKind.HELPER_HOISTED, part.answer_cell)


def _find_late_helpers(
    cells: list[RepairedCell],
    dependent: RepairedCell,
    defined_names: dict[RepairedCell, frozenset[str]],
) -> list[RepairedCell]:
    """Return the first helper that defines each name which `dependent` lacks at its next test."""
    below = range(cells.index(dependent), len(cells))
    next_test = next((index for index in below if cells[index].is_test), len(cells))
    available_names = set(vars(builtins)).union(
        *(defined_names.get(repaired, ()) for repaired in cells[:next_test])
    )
    if "*" in available_names:  # after "from numpy import *", any name may be defined
        return []
    missing_names = parsing.find_used_names(dependent.cell.source) - available_names
    helpers = []
    for repaired in cells[next_test:]:
        if (
            repaired in defined_names
            and defined_names[repaired] & missing_names
            and repaired.is_helper
        ):
            helpers.append(repaired)
            missing_names -= defined_names[repaired]
    return helpers
