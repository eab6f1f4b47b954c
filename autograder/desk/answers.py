"""Summaries of students' answers, with the keys by which equivalent answers are grouped."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.course.question_variants import select_set_indices
from autograder.desk import excerpt
from autograder.grades import queries
from autograder.model.digest import compute_digest
from autograder.model.result import QuestionResult
from autograder.model.source import CellRole, Question, SourceCell
from autograder.model.spec import METADATA_FILENAMES
from autograder.model.types import SetIndices
from autograder.reporting.failure_groups import compute_failure_signature
from autograder.reporting.written_files import ARCHIVE_NAME, read_written_files
from autograder.storage import records
from autograder.storage.database import open_read_only
from autograder.storage.serialization import StoredResult

_PREVIEW_LENGTH = 200  # characters


class AnswerKind(StrEnum):
    """What the answers in one group have in common."""

    BLANK = "blank"
    SAME_TEXT = "same_text"
    SAME_RESULTS = "same_results"
    #: The submission could not be graded, so nothing is known of the answer.
    UNGRADED = "ungraded"


@dataclass(frozen=True, slots=True)
class AnswerSummary:
    """One student's answer, summarised for one graded cell."""

    kind: AnswerKind
    #: From the stored result: the failure signature, or the digest of the answer's text.
    result_key: str
    #: The digest of the answer and its parameter sets, on which a manual grade depends.
    digest: str
    preview: str
    auto_score: float | None
    #: A digest of all that a marker sees. It is computed only for written answers that share their
    #: `result_key` with another.
    display_digest: str = ""

    @property
    def group_key(self) -> str:
        """A key that is equal for answers that are marked together."""
        return f"{self.kind}:{self.result_key}:{self.display_digest}"


class AnswerCache:
    """A thread-safe cache of an assignment's answer summaries, since results decode slowly."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._lock = threading.Lock()
        self._result_versions: dict[str, tuple[object, ...]] = {}
        self._answers: dict[str, dict[SourceCell, AnswerSummary]] = {}
        self._loaded_cells: set[SourceCell] = set()

    def preload(self) -> None:
        """Load the stored results now, so that the first marker's request does not have to."""
        with open_read_only(self._assignment.course) as db, self._lock:
            self._refresh(db, forced_ids=set())

    def is_loaded(self, cell: SourceCell) -> bool:
        """Return whether `get_answers` has been called for `cell`."""
        return cell in self._loaded_cells

    def get_answers(
        self,
        db: sa.Connection,
        question: Question,
        cell: SourceCell,
        auto_scores: Mapping[str, float | None],
    ) -> dict[str, AnswerSummary]:
        """Return the answers to `cell` by student id, for the students in `auto_scores`.

        `auto_scores` holds the gradebook's automatic scores. A cached answer with a different score
        is reloaded. Students who have no stored result are omitted.
        """
        with self._lock:
            # Regrading an undecided test can change its score without changing the result's
            # version.
            cached = self._get_cached_answers(cell, auto_scores.keys())
            rescored_ids = {
                student_id
                for student_id, answer in cached.items()
                if answer.auto_score != auto_scores[student_id]
            }
            self._refresh(db, forced_ids=rescored_ids)
            for student_id, answer in self._get_cached_answers(cell, rescored_ids).items():
                self._answers[student_id][cell] = replace(
                    answer, auto_score=auto_scores[student_id]
                )
            if cell.role is not CellRole.TEST:
                self._add_display_digests(
                    question, cell, self._get_cached_answers(cell, auto_scores.keys())
                )
            self._loaded_cells.add(cell)
            return self._get_cached_answers(cell, auto_scores.keys())

    def _get_cached_answers(
        self, cell: SourceCell, student_ids: Iterable[str]
    ) -> dict[str, AnswerSummary]:
        pairs = (
            (student_id, self._answers.get(student_id, {}).get(cell)) for student_id in student_ids
        )
        return {student_id: answer for student_id, answer in pairs if answer}

    def _refresh(self, db: sa.Connection, forced_ids: set[str]) -> None:
        """Reload the stored results that are new or changed, and those of `forced_ids`."""
        versions = queries.load_result_versions(db, self._assignment.name)
        student_ids = versions.keys() | self._result_versions.keys()
        stale_ids = forced_ids | {
            student_id
            for student_id in student_ids
            if versions.get(student_id) != self._result_versions.get(student_id)
        }
        reloaded: dict[str, dict[SourceCell, AnswerSummary]] = {
            student_id: {} for student_id in stale_ids
        }
        for stored in records.load_results(db, self._assignment, stale_ids):
            reloaded[stored.result.student_id] = self._summarize_result(stored)
        self._answers |= reloaded
        self._result_versions = versions

    def _summarize_result(self, stored: StoredResult) -> dict[SourceCell, AnswerSummary]:
        """Return a summary of the answer in `stored` for each graded cell."""
        submission_result = stored.result
        results = submission_result.index_by_question()
        sets_by_key = select_set_indices(self._assignment, submission_result.variants)
        summaries = {}
        for question in self._assignment.questions:
            if (result := results.get(question.key)) is None:
                continue
            set_indices = sets_by_key.get(question.key, ())
            digest = (
                compute_digest({}, result.digest, set_indices) if set_indices else result.digest
            )
            for cell in question.graded_cells:
                kind, result_key = _classify_answer(question, cell, result, set_indices)
                if kind is AnswerKind.UNGRADED:
                    result_key = compute_digest({}, submission_result.student_id)
                preview = result.answer[:_PREVIEW_LENGTH]
                summaries[cell] = AnswerSummary(
                    kind, result_key, digest, preview, result.compute_points(cell)
                )
        return summaries

    def _add_display_digests(
        self, question: Question, cell: SourceCell, answers: dict[str, AnswerSummary]
    ) -> None:
        """Set `display_digest` on each of `answers` that shares its `result_key` with another.

        Equal text, such as "See my PDF" or `plt.plot(x)`, can refer to different files or outputs.
        """
        counts = Counter(answer.result_key for answer in answers.values())
        for student_id, answer in answers.items():
            if counts[answer.result_key] > 1 and not answer.display_digest:
                self._answers[student_id][cell] = replace(
                    answer, display_digest=self._compute_display_digest(student_id, question)
                )

    def _compute_display_digest(self, student_id: str, question: Question) -> str:
        """Digest the cells, outputs and written files of `student_id`'s answer to `question`.

        The digest is unique to the student if they attached files or their notebook is unreadable.
        Stored results hold neither outputs nor added cells, so these are read from `autograded/`.
        """
        assignment = self._assignment
        directory = assignment.course.get_autograded_directory(assignment.name, student_id)
        names = {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}
        names -= {*assignment.support_files, *METADATA_FILENAMES, ARCHIVE_NAME}
        has_attached_files = any(not name.endswith(".ipynb") for name in names)
        cells = excerpt.read_cells(directory / f"{question.notebook}.ipynb")
        if has_attached_files or not cells:
            return compute_digest({}, student_id)[:16]
        written_files = {name: data or b"" for name, data in read_written_files(directory).items()}
        answer_cells = excerpt.select_student_cells(cells, question, answer_text="")
        return compute_digest(written_files, excerpt.compute_cells_digest(answer_cells))[:16]


def _classify_answer(
    question: Question, cell: SourceCell, result: QuestionResult, set_indices: SetIndices
) -> tuple[AnswerKind, str]:
    """Return the kind of the answer in `result`, and its `AnswerSummary.result_key` for `cell`."""
    cell_result = result.get_cell_result(cell)
    if cell_result is None:
        return AnswerKind.UNGRADED, ""
    if result.is_blank or (cell.role is not CellRole.TEST and cell_result.score_fraction == 0):
        return AnswerKind.BLANK, ""
    if (
        cell.role is CellRole.TEST
        and cell_result.score_fraction is not None
        and cell_result.score_fraction < 1
    ):
        signature = compute_failure_signature(cell_result, set_indices)
        if signature and signature.has_same_results:
            return AnswerKind.SAME_RESULTS, signature.key
    # The digests of earlier releases ignore whitespace, which can change the meaning of code.
    is_code = question.answer is not None and question.answer.is_code
    text_key = compute_digest({}, result.digest, result.answer) if is_code else result.digest
    # One text can be right for some numbers and wrong for others.
    return AnswerKind.SAME_TEXT, compute_digest(
        {}, text_key, set_indices
    ) if set_indices else text_key
