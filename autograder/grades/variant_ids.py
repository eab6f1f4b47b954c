"""Decide whether the id that selected a submission's numbers was the student's to use.

The grader knows no other student, and stores only the id that it found. It is compared here with
the roster, the groups, the make-ups and the other submissions, so the order of grading is
irrelevant, and a later submission needs no rerun of an earlier one.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.groups import ResolvedGroups
from autograder.model.diagnostics import (
    SubmissionCode,
    SubmissionDiagnostic,
    make_truncated_list_params,
)
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGrade
from autograder.model.variant_ids import normalize_id, split_id
from autograder.model.variants import SOLUTION_ID, VariantSelection, get_base_id
from autograder.storage import records
from autograder.storage.database import open_read_only
from autograder.storage.schema import ACCEPTED_VARIANT, ASSIGNMENT, SUBMISSION

#: These leave the scores in place, but put the total in review until a marker accepts them.
REVIEW_CODES = (
    SubmissionCode.VARIANT_ID_CHANGED,
    SubmissionCode.VARIANT_ID_OF_CLASSMATE,
    SubmissionCode.VARIANT_ID_OF_SOLUTION,
    SubmissionCode.VARIANT_ID_SHARED,
    SubmissionCode.VARIANT_NOT_MAKEUP,
    SubmissionCode.VARIANT_OUTDATED,
)
#: An unknown id with all of a classmate's sets counts as theirs if a typo is this unlikely to.
_MAX_COINCIDENCE_PROBABILITY = 0.01
_MAX_NAME_COUNT = 5  # in one diagnostic


def read_makeup_ids(assignment: Assignment) -> dict[str, str]:
    """Return the normalized id that each student with a make-up must type, by their normalized id.

    Raise `UserError` for an invalid entry of `c.Autograder.makeup_ids`.
    """
    course, makeup_ids = assignment.course, {}
    for key, makeup_id in course.settings.makeup_ids.items():
        assignment_name, student_id = course.split_setting_key("makeup_ids", key, "student")
        base_id, attempt = split_id(makeup_id)
        if base_id != normalize_id(student_id) or attempt < 2:
            raise UserError(
                f"c.Autograder.makeup_ids has the value {makeup_id!r} for {key!r}. Use the "
                f"student's id and the number of the attempt, as in '{student_id}#2'."
            )
        if assignment_name == assignment.name:
            makeup_ids[base_id] = normalize_id(makeup_id)
    return makeup_ids


def list_expected_ids(member_ids: Sequence[str], makeup_ids: Mapping[str, str]) -> list[str]:
    """Return the ids that a submission by `member_ids` may have. A make-up replaces the others."""
    own_ids = list(map(normalize_id, member_ids))
    return [makeup_ids[own_id] for own_id in own_ids if own_id in makeup_ids] or own_ids


class VariantIdReview:
    """Adds the diagnostics on typed ids to the grades of one assignment.

    `student_ids` is the whole class, and `accepted_keys` is the result of `load_accepted_keys`.
    The other submissions' results are read only if a grade has an id that is nobody's.
    """

    def __init__(
        self,
        assignment: Assignment,
        student_ids: Collection[str],
        groups: ResolvedGroups,
        accepted_keys: Collection[tuple[str, str]],
    ) -> None:
        self._table = assignment.variants
        self._makeup_ids = read_makeup_ids(assignment)
        self._groups = groups
        self._assignment = assignment
        self._student_ids = student_ids
        self._accepted_keys = accepted_keys
        self._students_by_id: dict[str, list[str]] = defaultdict(list)
        for student_id in sorted(student_ids):
            self._students_by_id[normalize_id(student_id)].append(student_id)

    def update_diagnostics(self, grade: StudentGrade) -> StudentGrade:
        """Return `grade`, a submission's, with the diagnostics that depend on other students."""
        if not grade.variants:
            return grade
        group = self._groups.by_student.get(grade.student_id)
        member_ids = group.member_ids if group else (grade.student_id,)
        diagnostics = list(grade.diagnostics)
        for selection in grade.variants:
            diagnostics += [
                diagnostic
                for diagnostic in self._iter_problems(selection, member_ids)
                if diagnostic not in diagnostics
            ]
        problems = [diagnostic for diagnostic in diagnostics if diagnostic.code in REVIEW_CODES]
        accepted = [
            problem
            for problem in problems
            if (grade.student_id, compute_acceptance_key(grade, problem)) in self._accepted_keys
        ]
        # The grader takes any id but the owner's for a typing error, and says that it is harmless.
        own_ids = set(map(normalize_id, member_ids))
        diagnostics = [
            diagnostic
            for diagnostic in diagnostics
            if diagnostic not in accepted
            if diagnostic.code is not SubmissionCode.VARIANT_ID_DIFFERS
            or (
                problems == accepted and get_base_id(str(diagnostic.params["typed"])) not in own_ids
            )
        ]
        if accepted:
            params = {"typed": grade.variants[0].typed_id}
            diagnostics.append(SubmissionDiagnostic(SubmissionCode.VARIANT_ID_ACCEPTED, params))
        return replace(grade, diagnostics=tuple(diagnostics))

    def _iter_problems(
        self, selection: VariantSelection, member_ids: Sequence[str]
    ) -> Iterator[SubmissionDiagnostic]:
        """Yield the reasons to review `selection`, of the submission by `member_ids`."""
        typed_id, base_id = selection.typed_id, get_base_id(selection.typed_id)
        own_ids = set(map(normalize_id, member_ids))
        expected_ids = list_expected_ids(member_ids, self._makeup_ids)
        if not own_ids.isdisjoint(self._makeup_ids) and selection.graded_id not in expected_ids:
            params = {"expected": expected_ids[0]}
            yield SubmissionDiagnostic(SubmissionCode.VARIANT_NOT_MAKEUP, params)
        if typed_id in own_ids or typed_id in expected_ids or base_id == SOLUTION_ID:
            return
        if not typed_id and selection.graded_id:
            return  # a blank id, graded on the student's own sets
        classmate_ids = (
            self._students_by_id[base_id]
            if base_id in self._students_by_id and base_id not in own_ids
            else self._find_students_with_same_sets(selection, own_ids)
        )
        if classmate_ids:
            code, student_ids = SubmissionCode.VARIANT_ID_OF_CLASSMATE, classmate_ids
        elif base_id in own_ids:
            return  # whoever else typed it is in review for that
        else:
            code = SubmissionCode.VARIANT_ID_SHARED
            student_ids = sorted(self._owners_by_typed_id[typed_id].difference(member_ids))
        if student_ids:
            names = make_truncated_list_params("students", student_ids, _MAX_NAME_COUNT)
            yield SubmissionDiagnostic(code, {"typed": typed_id, **names})

    def _find_students_with_same_sets(
        self, selection: VariantSelection, own_ids: Collection[str]
    ) -> list[str]:
        """Return the classmates who have every set of `selection`, unless chance explains that.

        The hash is public, so an id that gives a classmate's numbers can be searched for.
        """
        indices = selection.set_indices
        if selection.graded_id in own_ids or not indices.keys() <= self._table.variants.keys():
            return []
        combination_count = math.prod(map(self._table.count_sets, indices))
        if len(self._students_by_id) > _MAX_COINCIDENCE_PROBABILITY * combination_count:
            return []
        return [
            student_id
            for other_id, other_indices in self._indices_by_id.items()
            if other_id not in own_ids and indices.items() <= other_indices.items()
            for student_id in self._students_by_id[other_id]
        ]

    @cached_property
    def _indices_by_id(self) -> dict[str, dict[str, int]]:
        return {own_id: self._table.select_indices(own_id) for own_id in self._students_by_id}

    @cached_property
    def _owners_by_typed_id(self) -> dict[str, set[str]]:
        """The submissions with each typed id. A blank one counts if its sets were graded."""
        counted_ids = set(map(self._groups.get_owner_id, self._student_ids))
        owner_ids = defaultdict(set)
        with open_read_only(self._assignment.course) as db:
            for stored in records.load_results(db, self._assignment, counted_ids):
                for selection in stored.result.variants:
                    if selection.typed_id or not selection.graded_id:
                        owner_ids[selection.typed_id].add(stored.result.student_id)
        return owner_ids


def compute_acceptance_key(grade: StudentGrade, problem: SubmissionDiagnostic) -> str:
    """Return a key that is equal for as long as a marker's acceptance of `problem` applies.

    An accepted id stays accepted in a resubmission. Outdated numbers and a changed id are accepted
    for one submission only.
    """
    is_per_submission = problem.code in (
        SubmissionCode.VARIANT_OUTDATED,
        SubmissionCode.VARIANT_ID_CHANGED,
    )
    return compute_digest(
        {},
        problem.code.value,
        problem.params.get("expected"),
        sorted({selection.typed_id for selection in grade.variants}),
        grade.submission_digest if is_per_submission else "",
    )


def load_accepted_keys(db: sa.Connection, assignment: str) -> set[tuple[str, str]]:
    """Return the student id and the acceptance key of each problem that a marker has accepted."""
    submissions = SUBMISSION.join(ASSIGNMENT).join(
        ACCEPTED_VARIANT, ACCEPTED_VARIANT.c.submission == SUBMISSION.c.id
    )
    query = sa.select(SUBMISSION.c.student_id, ACCEPTED_VARIANT.c.problem).select_from(submissions)
    return {(row[0], row[1]) for row in db.execute(query.where(ASSIGNMENT.c.name == assignment))}


def save_acceptance(db: sa.Connection, submission_id: str, grade: StudentGrade) -> None:
    """Store that a marker accepts the present problems of `grade`, which is for `submission_id`."""
    for problem in grade.diagnostics:
        if problem.code in REVIEW_CODES:
            row = {"submission": submission_id, "problem": compute_acceptance_key(grade, problem)}
            db.execute(ACCEPTED_VARIANT.delete().filter_by(**row))
            db.execute(ACCEPTED_VARIANT.insert(), row)
