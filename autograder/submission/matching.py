"""Match a student's cells to the instructor's, and group them in the instructor's order.

In this module a `source_index` is an index into the instructor's cells, and a plain `index` is one
into the student's.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq

from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.submission.notebook import (
    StudentCell,
    collapse_whitespace,
    extract_code,
    find_cell_definitions,
    is_continuation,
)

BEFORE_FIRST_CELL = -1  # the source index above the instructor's first cell
MIN_SIMILARITY_PERCENT = 80
_SEQUENTIAL_ID = re.compile(r"(cell-?)?[01]")  # the first id from a tool that numbers cells


def match_cells(source_notebook: SourceNotebook, cells: Sequence[StudentCell]) -> list[int | None]:
    """Return for each of `cells` the index of the instructor's cell that it is a version of.

    A cell that the student added gets None. Copies and split parts of a cell get the same index.
    The strongest evidence is used first.
    """
    matcher = _CellMatcher(source_notebook.without_modules.cells, cells)
    matcher.match_by_id()
    matcher.match_by_repeated_text()
    matcher.match_by_definition()
    matcher.match_by_similarity()
    matcher.match_by_position()
    matcher.match_by_continuation()
    indices = [index for index, cell in enumerate(source_notebook.cells) if not cell.module_answer]
    return [None if index is None else indices[index] for index in matcher.source_indices]


class _CellMatcher:
    """Each `match_by_` method assigns source indices to the cells that are still unmatched."""

    def __init__(self, source_cells: Sequence[SourceCell], cells: Sequence[StudentCell]) -> None:
        self.source_cells = source_cells
        self.cells = cells
        self.source_indices: list[int | None] = [None] * len(cells)
        indices_by_text: dict[str, list[int]] = defaultdict(list)
        for source_index, source_cell in enumerate(source_cells):
            if source_cell.released_source.strip():
                indices_by_text[collapse_whitespace(source_cell.released_source)].append(
                    source_index
                )
        #: For each cell, the source indices that were released with the same text.
        self.text_matches = [
            indices_by_text.get(collapse_whitespace(cell.source), []) for cell in cells
        ]

    def match_by_id(self) -> None:
        """Match by Jupyter's cell id, or else by grade id, or else by text that is unique.

        A copied cell gets a new cell id but keeps its grade id. A cell id is therefore trusted, and
        a grade id is verified against the text.
        """
        indices_by_id = self._map_trusted_ids()
        indices_by_grade_id = {
            cell.name: source_index
            for source_index, cell in enumerate(self.source_cells)
            if cell.name
        }
        for index, cell in enumerate(self.cells):
            if cell.id in indices_by_id:
                self.source_indices[index] = indices_by_id[cell.id]
            else:
                self.source_indices[index] = self._verify_grade_id(
                    index, indices_by_grade_id.get(cell.name)
                )

    def _map_trusted_ids(self) -> dict[str, int]:
        """Return the source index of each cell id, or nothing if the ids are only positions.

        Some tools renumber the cells on saving. That shows in ids such as "cell-0", or in two or
        more cells that have the id of one of the instructor's cells and the text of another.
        """
        indices_by_id = {
            source_cell.cell["id"]: source_index
            for source_index, source_cell in enumerate(self.source_cells)
            if "id" in source_cell.cell
        }
        conflict_count = 0
        for cell, text_matches in zip(self.cells, self.text_matches, strict=True):
            if (
                text_matches
                and cell.id in indices_by_id
                and indices_by_id[cell.id] not in text_matches
            ):
                conflict_count += 1
        if conflict_count > 1 or any(map(_SEQUENTIAL_ID.fullmatch, indices_by_id)):
            return {}
        return indices_by_id

    def _verify_grade_id(self, index: int, claimed_index: int | None) -> int | None:
        """Return the source index of cell `index`, given the one that its grade id claims, if any.

        A cell with the exact text of a test is that test, even if its grade id is "setup".
        """
        text_matches = self.text_matches[index]
        is_test_text = any(
            self.source_cells[source_index].role is CellRole.TEST for source_index in text_matches
        )
        if claimed_index is None or (is_test_text and claimed_index not in text_matches):
            return text_matches[0] if len(text_matches) == 1 else None
        if self.source_cells[claimed_index].is_answer and self.source_cells[claimed_index].is_code:
            return self._identify_answer(self.cells[index], claimed_index)
        return claimed_index

    def _identify_answer(self, cell: StudentCell, claimed_index: int) -> int:
        """Return the source index of the answer in `cell`, which may be a copy of another's cell.

        A cell with the grade id "double" that defines `square` and no `double` answers "square".
        """
        defined_names = find_cell_definitions(cell)
        if defined_names & self.source_cells[claimed_index].required_names:
            return claimed_index
        for source_index, source_cell in enumerate(self.source_cells):
            if source_cell.name in defined_names & source_cell.required_names:
                return source_index
        return claimed_index

    def match_by_repeated_text(self) -> None:
        """Match a cell whose text was released several times to the next unmatched occurrence.

        Of three cells that say "YOUR ANSWER HERE", the one below question 2 is answer 2. If no
        later occurrence is unmatched, a cell takes an earlier one, or is a copy of the first.
        """
        previous = BEFORE_FIRST_CELL
        for index, text_matches in enumerate(self.text_matches):
            source_index = self.source_indices[index]
            if source_index is None and text_matches:
                unmatched = [other for other in text_matches if other not in self.source_indices]
                unmatched_below = [other for other in unmatched if other > previous]
                source_index = self.source_indices[index] = (
                    unmatched_below or unmatched or text_matches
                )[0]
            if source_index is not None:
                previous = source_index

    def match_by_definition(self) -> None:
        """Match a missing answer to the first candidate that defines one of its required names.

        Between the prompt and the test for `double`, that is the cell with "def double(x):".
        """
        for source_index, source_cell in self._list_missing_cells():
            for index in self._find_candidates(source_index):
                if find_cell_definitions(self.cells[index]) & source_cell.required_names:
                    self.source_indices[index] = source_index
                    break

    def match_by_similarity(self) -> None:
        """Match a missing cell that is not an answer to the most similar candidate.

        The similarity must reach `MIN_SIMILARITY_PERCENT`. For example, "assert double(2) == 5" is
        an edited version of the test "assert double(2) == 4".
        """
        for source_index, source_cell in self._list_missing_cells():
            released = source_cell.released_source
            if source_cell.is_answer or not released.strip():
                continue
            scored = [
                (
                    fuzz.ratio(
                        self.cells[index].source, released, score_cutoff=MIN_SIMILARITY_PERCENT
                    ),
                    index,
                )
                for index in self._find_candidates(source_index)
            ]
            score, index = max(scored, default=(0, 0))
            if score:
                self.source_indices[index] = source_index

    def match_by_position(self) -> None:
        """Match a missing answer to the candidates of its own cell type.

        One missing written answer takes all the prose among its candidates. Two that share their
        candidates take one each if there are two. If there are one or three, neither takes any.
        """
        for source_index, source_cell in self._list_missing_cells():
            if not source_cell.is_answer:
                continue
            candidates = self._find_candidates(source_index)
            compatible = [
                index for index in candidates if self.cells[index].is_code == source_cell.is_code
            ]
            if not source_cell.is_code:
                compatible = [
                    index
                    for index in compatible
                    if not self.cells[index].is_released_prose
                    and not self._defines_missing_answer(index)
                ]
            missing_count = self._count_missing_answers(candidates, is_code=source_cell.is_code)
            if missing_count == 1:
                for index in compatible:
                    self.source_indices[index] = source_index
            elif missing_count == len(compatible):
                self.source_indices[compatible[0]] = source_index

    def _defines_missing_answer(self, index: int) -> bool:
        """Return whether cell `index`, even as Markdown, defines a name of a missing answer."""
        defined_names = find_cell_definitions(self.cells[index])
        return any(
            defined_names & source_cell.required_names
            for _, source_cell in self._list_missing_cells()
        )

    def _count_missing_answers(self, candidates: list[int], *, is_code: bool) -> int:
        """Count the missing answers of this cell type whose candidates are `candidates`."""
        return sum(
            source_cell.is_answer
            and source_cell.is_code == is_code
            and self._find_candidates(source_index) == candidates
            for source_index, source_cell in self._list_missing_cells()
        )

    def match_by_continuation(self) -> None:
        """Match a cell that completes a statement of the answer above it to that answer.

        Splitting a cell leaves "def double(x):" with the metadata, and its body without.
        """
        for index in range(1, len(self.cells)):
            source_index, cell = self.source_indices[index - 1], self.cells[index]
            if source_index is None or self.source_indices[index] is not None or not cell.is_code:
                continue
            above = self.source_cells[source_index]
            follows_code_answer = above.is_answer and above.is_code
            if follows_code_answer and is_continuation(
                extract_code(self.cells[index - 1]), cell.source
            ):
                self.source_indices[index] = source_index

    def _list_missing_cells(self) -> list[tuple[int, SourceCell]]:
        """Return the index and the cell of each of the instructor's cells that has no match yet."""
        matched = set(self.source_indices)
        return [
            (source_index, cell)
            for source_index, cell in enumerate(self.source_cells)
            if source_index not in matched
        ]

    def _find_candidates(self, source_index: int) -> list[int]:
        """Return the unmatched, non-empty cells that lie where `source_index` should be.

        They run from the nearest matched cell above to the next cell with a different match. If
        `source_indices` is [0, 1, None, None, 4], the candidates for 2 or 3 are [2, 3].
        """
        matched_above = [
            other for other in self.source_indices if other is not None and other < source_index
        ]
        previous = max(matched_above, default=None)
        start = 0 if previous is None else self.source_indices.index(previous) + 1
        candidates = []
        for index in range(start, len(self.cells)):
            if self.source_indices[index] not in (None, previous):
                break
            if self.source_indices[index] is None and self.cells[index].source.strip():
                candidates.append(index)
        return candidates


@dataclass(frozen=True)
class CellArrangement:
    """A student's cells, grouped by source index."""

    #: The versions of the instructor's cell: none if it was deleted, several if copied or split.
    versions: dict[int, list[StudentCell]] = field(default_factory=lambda: defaultdict(list))
    #: The student's own cells that follow it.
    helpers: dict[int, list[StudentCell]] = field(default_factory=lambda: defaultdict(list))
    #: The cells with grade ids that were found only out of order.
    moved_cells: list[SourceCell] = field(default_factory=list)


def arrange_cells(
    source_cells: Sequence[SourceCell],
    cells: Sequence[StudentCell],
    source_indices: Sequence[int | None],
) -> CellArrangement:
    """Group `cells` by their `source_indices`, and find those that are out of order.

    A cell that the student added follows the nearest cell above it that is in order.
    """
    ordered_indices = _find_ordered_indices(source_indices)
    ordered_source_indices = {source_indices[index] for index in ordered_indices}
    matched = set(source_indices)
    arrangement = CellArrangement()
    anchor = BEFORE_FIRST_CELL
    for index, (cell, source_index) in enumerate(zip(cells, source_indices, strict=True)):
        if source_index is None and cell.is_released_prose:
            continue  # the instructor has since rewritten or removed it
        is_repeat = source_index in ordered_source_indices and index not in ordered_indices
        # Running a provided cell again further down can be part of the student's answer.
        if source_index is None or (is_repeat and _is_provided(source_cells[source_index])):
            if cell.source.strip():
                arrangement.helpers[_skip_deleted_cells(source_cells, matched, anchor)].append(cell)
            continue
        arrangement.versions[source_index].append(cell)
        if index in ordered_indices:
            anchor = source_index
        elif not is_repeat and source_cells[source_index].name:
            arrangement.moved_cells.append(source_cells[source_index])
    return arrangement


def _find_ordered_indices(source_indices: Sequence[int | None]) -> set[int]:
    """Return the indices of a longest strictly increasing subsequence of `source_indices`.

    For [0, 2, None, 3, 1] these are 0, 1 and 3, and the last cell was moved.
    """
    indices = [
        index for index, source_index in enumerate(source_indices) if source_index is not None
    ]
    matched = [source_index for source_index in source_indices if source_index is not None]
    blocks = LCSseq.opcodes(matched, sorted(set(matched))).as_matching_blocks()
    return {index for block in blocks for index in indices[block.a : block.a + block.size]}


def _skip_deleted_cells(
    source_cells: Sequence[SourceCell], matched: set[int | None], anchor: int
) -> int:
    """Return `anchor`, or the last of the deleted provided cells directly below it.

    A student who deletes "BASE = 10" and writes "BASE = 2" there means the 2, so their cell must
    run after the restored one.
    """
    for source_index in range(anchor + 1, len(source_cells)):
        if source_index in matched or not _is_provided(source_cells[source_index]):
            break
        if not is_empty_provided_cell(source_cells[source_index]):
            anchor = source_index
    return anchor


def is_empty_provided_cell(source_cell: SourceCell) -> bool:
    """Return whether the instructor left `source_cell` empty, so that its absence is not reported.

    Without text it can be matched only by id, so its absence does not even show that it was
    deleted. A test that is entirely hidden looks empty too, but does not count.
    """
    return _is_provided(source_cell) and not source_cell.released_source.strip()


def _is_provided(source_cell: SourceCell) -> bool:
    """Return whether `source_cell` is neither an answer, a test nor a task."""
    return source_cell.role in (CellRole.PROVIDED, CellRole.LOCKED)
