"""Assign one student id to each person, however a roster or a download identifies them.

Records are matched by key. A name matches only if no key matches, no key contradicts it, and the
name is unique on both sides. The keys are stored in `.autograder/students.json`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from autograder.course import layout
from autograder.course.layout import Course
from autograder.integrations.lms import identity, import_manifest
from autograder.integrations.lms.identity import (
    USER_CHOSEN_KINDS,
    Person,
    is_assignment_kind,
    is_course_wide_kind,
    make_key,
    normalize_key,
)
from autograder.storage.database import select_rows
from autograder.storage.schema import GROUP_MEMBER, STUDENT, SUBMISSION
from autograder.tables import normalize_label

#: The version of `students.json`.
STUDENTS_FORMAT = 1

#: The most characters in a column of nbgrader's student table.
_COLUMN_WIDTH = 128


class _StudentRow(msgspec.Struct):
    """A `Person` in `students.json`. The JSON field names are stored data."""

    keys: list[str]
    first_name: str = msgspec.field(name="first")
    last_name: str = msgspec.field(name="last")
    proposed_id: str = msgspec.field(name="label")
    has_approximate_name: bool = msgspec.field(name="rough")


def _get_students_path(course: Course) -> Path:
    return layout.ensure_state_directory(course) / "students.json"


def read_students_file(course: Course) -> dict[str, Person]:
    """Return the keys and names that earlier imports stored, by student id."""
    path = _get_students_path(course)
    rows = import_manifest.load_student_file(path, {STUDENTS_FORMAT: _StudentRow})
    return {student_id: Person(**msgspec.structs.asdict(row)) for student_id, row in rows.items()}


def write_students_file(course: Course, people: Mapping[str, Person]) -> None:
    """Store `people`, which is keyed by student id, in `students.json`."""
    rows = {
        student_id: _StudentRow(*(getattr(person, name) for name in _StudentRow.__struct_fields__))
        for student_id, person in people.items()
    }
    import_manifest.save_student_file(course, _get_students_path(course), STUDENTS_FORMAT, rows)


def read_student_table(db: sa.Connection) -> dict[str, Person]:
    """Return the name, email address and LMS number in nbgrader's table, by student id."""
    people = {}
    for row in db.execute(STUDENT.select()):
        keys = []
        if row.email:
            keys.append(make_key("id", row.email))
        if row.lms_user_id:
            keys.append(make_key("lms", row.lms_user_id))
        people[row.id] = Person(keys, row.first_name or "", row.last_name or "")
    return people


def write_student_table(
    db: sa.Connection, people: Mapping[str, Person], removed_ids: Collection[str]
) -> None:
    """Insert new `people` in nbgrader's table, fill in empty cells, and delete `removed_ids`."""
    rows = {row.id: row for row in db.execute(STUDENT.select())}
    inserts, updates = [], []
    for student_id, person in people.items():
        row = rows.get(student_id)
        missing_values = _find_missing_values(row, person)
        if row is None:
            inserts.append({"id": student_id} | _get_column_values(row) | missing_values)
        elif missing_values:
            updates.append({"row": student_id} | _get_column_values(row) | missing_values)
    for student_id in removed_ids:
        db.execute(STUDENT.delete().filter_by(id=student_id))
    if inserts:
        db.execute(STUDENT.insert(), inserts)
    if updates:
        db.execute(STUDENT.update().where(STUDENT.c.id == sa.bindparam("row")), updates)


def _get_column_values(row: sa.Row[Any] | None) -> dict[str, str | None]:
    names = ("first_name", "last_name", "email", "lms_user_id")
    return {name: getattr(row, name) if row else None for name in names}


def _find_missing_values(row: sa.Row[Any] | None, person: Person) -> dict[str, str]:
    """Return the values of `person` for the columns that are empty in `row`."""
    stored_values = _get_column_values(row)
    person_values = {
        "email": person.get_key_value("email"),
        "lms_user_id": person.get_key_value("lms"),
    }
    if not (
        stored_values["first_name"] or stored_values["last_name"] or person.has_approximate_name
    ):
        person_values |= {"first_name": person.first_name, "last_name": person.last_name}
    missing_values = {
        column: value
        for column, value in person_values.items()
        if value and not stored_values[column]
    }
    return {column: value[:_COLUMN_WIDTH] for column, value in missing_values.items()}


@dataclass(frozen=True)
class StudentMatch:
    """The student whom one record refers to."""

    #: The student id; empty if the record is new or ambiguous.
    student_id: str = ""
    #: The ids of the students whom an ambiguous record could be.
    candidates: Sequence[str] = ()
    is_by_name: bool = False


#: The indices of the records that share a name, and the ids of the students whom they could be.
_CandidateGroup = tuple[list[int], list[str]]


class StudentRegistry:
    """Every student in the gradebook, in `submitted/` or in an earlier import.

    Changes are kept in memory until `save`.
    """

    def __init__(self, course: Course, db: sa.Connection) -> None:
        self._course = course
        self._db = db
        self._people: dict[str, Person] = {}
        self._student_by_key: dict[str, str] = {}
        self._students_by_rotation: dict[str, set[str]] = defaultdict(set)
        self._removed_ids: list[str] = []
        self._taken_ids: set[str] = set()

        for student_id, person in read_students_file(course).items():
            self._add_record(student_id, person)
        for student_id, person in read_student_table(db).items():
            self._add_table_record(student_id, person)
        for assignment in course.list_assignments():
            for student_id in course.list_students(assignment):
                if student_id not in self._people:
                    self._add_record(student_id, Person([make_key("id", student_id)]))

    def is_known_key(self, key: str) -> bool:
        return normalize_key(key) in self._student_by_key

    def get_person(self, student_id: str) -> Person:
        """Return the keys and name of `student_id`; empty if the student is unknown."""
        return self._people.get(student_id, Person([]))

    def match_records(self, records: Sequence[Person]) -> list[StudentMatch]:
        """Return a match for each of `records`. No two of them match the same student."""
        student_ids = [self._find_by_key(record) for record in records]
        # New records can conflict too, such as `s1.ipynb` and `S1.ipynb`.
        match_keys = [
            student_id or normalize_key(record.keys[0])
            for record, student_id in zip(records, student_ids, strict=True)
        ]
        match_key_counts = Counter(match_keys)
        matches, unmatched = [], {}
        for index, (record, student_id) in enumerate(zip(records, student_ids, strict=True)):
            if match_key_counts[match_keys[index]] > 1 and not self._has_lms_key(
                record, student_id
            ):
                matches.append(StudentMatch(candidates=[student_id or record.proposed_id]))
                continue
            matches.append(StudentMatch(student_id))
            if not student_id:
                unmatched[index] = record
        name_groups = self._group_by_name(unmatched, match_key_counts)
        for index, match in self._match_by_name(name_groups).items():
            matches[index] = match
        return matches

    def register_records(self, records: Sequence[Person]) -> list[StudentMatch]:
        """Match `records`, assign ids to the new ones, and add their keys and names."""
        matches = []
        for record, match in zip(records, self.match_records(records), strict=True):
            if not match.candidates:
                match = replace(
                    match, student_id=match.student_id or self._generate_id(record.proposed_id)
                )
                self._add_record(match.student_id, record)
            matches.append(match)
        return matches

    def find_group_aliases(
        self, assignment: str, group_names: Collection[str], roster_people: Sequence[Person]
    ) -> dict[str, str]:
        """Return the group name for each student id that really stands for a group.

        Without its worksheet, Moodle's download of a team assignment gives each group a student id,
        whose key holds the group id. That can equal the participant number of one of
        `roster_people`.
        """
        names_by_label = {
            normalize_label(name): name for name in group_names if normalize_label(name)
        }
        for person in roster_people:
            names_by_label.pop(normalize_label(person.name), None)
        return {
            student_id: names_by_label[normalize_label(person.name)]
            for student_id, person in self._people.items()
            if normalize_label(person.name) in names_by_label
            and any(is_assignment_kind(assignment, kind) for kind in person.key_kinds)
            and not any(map(is_course_wide_kind, person.key_kinds))
        }

    def remove_assignment_keys(self, student_ids: Collection[str], assignment: str) -> None:
        """Remove the keys of `student_ids` that are valid only in `assignment`."""
        for student_id in student_ids:
            person = self._people[student_id]
            removed = [
                key for key in person.keys if is_assignment_kind(assignment, key.partition(":")[0])
            ]
            for key in removed:
                del self._student_by_key[key]
            kept = [key for key in person.keys if key not in removed]
            self._people[student_id] = replace(person, keys=kept)

    def remove_unless_used(self, student_ids: Collection[str]) -> set[str]:
        """Remove the `student_ids` that have no submission and no group, and return them."""
        unused = {
            student_id
            for student_id in student_ids
            if student_id in self._people and not self._is_used(student_id)
        }
        for student_id in unused:
            self._remove_student(student_id)
        return unused

    def save(self) -> None:
        """Write `students.json`, and update nbgrader's student table."""
        write_students_file(self._course, self._people)
        write_student_table(self._db, self._people, removed_ids=self._removed_ids)

    def _add_record(self, student_id: str, record: Person) -> None:
        """Add the keys of `record` that no other student has, and its name if that is better."""
        stored_person = self.get_person(student_id)
        keys = list(stored_person.keys)
        for key in record.keys:
            owner_id = self._student_by_key.setdefault(normalize_key(key), student_id)
            if owner_id == student_id and key not in keys:
                keys.append(key)
        best_named = max(
            stored_person,
            record,
            key=lambda person: (bool(person.name), not person.has_approximate_name),
        )
        self._people[student_id] = replace(best_named, keys=keys, proposed_id="")
        self._student_by_key.setdefault(normalize_key(make_key("id", student_id)), student_id)
        self._taken_ids.add(student_id.casefold())
        for rotation in identity.list_name_rotations(record.name):
            self._students_by_rotation[rotation].add(student_id)

    def _is_used(self, student_id: str) -> bool:
        """Return whether `student_id` has a submission or a group in any assignment."""
        course = self._course
        return bool(
            any(
                course.get_submitted_directory(name, student_id).exists()
                for name in course.list_assignments()
            )
            or select_rows(self._db, SUBMISSION, student_id=student_id)
            or select_rows(self._db, GROUP_MEMBER, student=student_id)
        )

    def _remove_student(self, student_id: str) -> None:
        """Remove `student_id` from the indexes. `save` deletes the row in nbgrader's table."""
        person = self._people.pop(student_id)
        for key in (*person.keys, make_key("id", student_id)):
            if self._student_by_key.get(normalize_key(key)) == student_id:
                del self._student_by_key[normalize_key(key)]
        for student_ids in self._students_by_rotation.values():
            student_ids.discard(student_id)
        self._removed_ids.append(student_id)

    def _add_table_record(self, student_id: str, record: Person) -> None:
        """Add a `record` from nbgrader's student table."""
        keys = list(record.keys)
        if student_id not in self._people:  # so a user chose this id, not an import
            keys.append(make_key("id", student_id))
        self._add_record(student_id, replace(record, keys=keys))

    def _find_by_key(self, record: Person) -> str:
        """Return the student with a key of `record` and no conflicting LMS number; or ""."""
        number = record.get_key_value("lms")
        for key in record.keys:
            student_id = self._find_key_owner(key)
            if student_id and (
                not number or self._people[student_id].get_key_value("lms") in ("", number)
            ):
                return student_id
        return self._find_by_number_as_id(record) if number else ""

    def _find_key_owner(self, key: str) -> str:
        """Return the student whose id is the value of `key`, or else who has `key`; or ""."""
        kind, _, value = key.partition(":")
        if kind in USER_CHOSEN_KINDS and value in self._people:
            return value
        return self._student_by_key.get(normalize_key(key), "")

    def _find_by_number_as_id(self, record: Person) -> str:
        """Return the student whose id is the record's LMS number, if the names agree; or ""."""
        student_id = self._student_by_key.get(
            normalize_key(make_key("id", record.get_key_value("lms")))
        )
        if not student_id or "lms" in self._people[student_id].key_kinds:
            return ""
        name = self._people[student_id].name
        rotations = identity.list_name_rotations(name)
        if name in ("", student_id) or rotations & identity.list_name_rotations(record.name):
            return student_id
        return ""

    def _has_lms_key(self, record: Person, student_id: str) -> bool:
        """Return whether the primary key of `record` is one that an LMS gave to `student_id`."""
        return self._student_by_key.get(record.keys[0]) == student_id

    def _group_by_name(
        self, records: Mapping[int, Person], matched_ids: Collection[str]
    ) -> list[_CandidateGroup]:
        """Group `records` by name and key kinds, each with its candidates not in `matched_ids`."""
        indices_by_name = defaultdict(list)
        for index, record in records.items():
            rotations = identity.list_name_rotations(record.name)
            indices_by_name[rotations, record.key_kinds].append(index)
        return [
            (indices, self._find_candidates(rotations, kinds, matched_ids))
            for (rotations, kinds), indices in indices_by_name.items()
        ]

    def _match_by_name(self, groups: Sequence[_CandidateGroup]) -> dict[int, StudentMatch]:
        """Return the matches, by record index, for the records that no key matched.

        A file from "Student A" matches the roster's only "A, Student" who has no file yet. If two
        files or two such students have that name, the match is ambiguous.
        """
        record_counts: Counter[str] = Counter()
        for indices, student_ids in groups:
            for student_id in student_ids:
                record_counts[student_id] += len(indices)

        matches = {}
        for indices, student_ids in groups:
            if len(student_ids) == 1 and record_counts[student_ids[0]] == 1:
                matches[indices[0]] = StudentMatch(student_ids[0], is_by_name=True)
            elif self._has_course_wide_keys(student_ids):
                matches |= dict.fromkeys(indices, StudentMatch(candidates=student_ids))
        return matches

    def _find_candidates(
        self, rotations: frozenset[str], kinds: frozenset[str], matched_ids: Collection[str]
    ) -> list[str]:
        """Return the unmatched students with a name in `rotations` and no key of `kinds`."""
        student_ids: set[str] = set()
        for rotation in rotations:
            student_ids.update(self._students_by_rotation.get(rotation, ()))
        return sorted(
            student_id
            for student_id in student_ids
            if student_id not in matched_ids and not kinds & self._people[student_id].key_kinds
        )

    def _has_course_wide_keys(self, student_ids: Sequence[str]) -> bool:
        """Return whether a roster could distinguish `student_ids`, which requires a stable key."""
        return any(
            is_course_wide_kind(kind)
            for student_id in student_ids
            for kind in self._people[student_id].key_kinds
        )

    def _generate_id(self, proposed_id: str) -> str:
        """Return an id based on `proposed_id` that is unique even when case is ignored."""
        base = identity.sanitize_student_id(proposed_id)
        student_id, number = base, 1
        while student_id.casefold() in self._taken_ids:
            number += 1
            student_id = f"{base}-{number}"
        return student_id
