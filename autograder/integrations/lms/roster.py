"""Read the students, groups and times in an LMS's grade sheet or in a class list."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from autograder import tables
from autograder.errors import UserError
from autograder.grades.deadlines import lms_timestamps
from autograder.grades.deadlines.lms_timestamps import merge_roster_times
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.integrations.lms import systems
from autograder.integrations.lms.identity import (
    FIRST_NAME_HEADINGS,
    ID_HEADINGS,
    LAST_NAME_HEADINGS,
    LMS_NUMBER_HEADINGS,
    NAME_HEADINGS,
    Person,
    extract_key_value,
    is_placeholder,
    make_key,
    make_numbered_id,
    normalize_key,
)
from autograder.integrations.lms.import_manifest import ImportManifest
from autograder.integrations.lms.interface import Lms, RowIdentity
from autograder.integrations.lms.student_matching import StudentMatch
from autograder.model.words import split_casefolded_words
from autograder.reporting.messages import lms as messages
from autograder.storage.database import Gradebook
from autograder.tables import Spreadsheet, normalize_label, strip_float_suffix

#: Reads a sheet that no LMS recognizes.
CLASS_LIST = Lms()
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")
#: Such as #REF! and #NAME?. #N/A is read as an empty cell.
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class RosterRow:
    """One student's row in a sheet, and the student whom it matches."""

    line: int
    person: Person
    match: StudentMatch


@dataclass(frozen=True)
class Roster:
    """A grade sheet or a class list, with the LMS that can parse it."""

    sheet: Spreadsheet
    #: The LMS that exported the sheet, or `CLASS_LIST`.
    lms: Lms

    def parse_people(self, assignment: str) -> dict[int, Person]:
        """Return the person in each student's row, by line number. Duplicate rows are equal.

        Raises `UserError` if there are no students, an id is unusable, or one id has two names.
        """
        people: dict[int, Person] = {}
        first_lines: dict[str, int] = {}
        for line, identity in self.lms.parse_identities(self.sheet, assignment).items():
            person = self._parse_person(line, identity)
            if person is None:
                continue
            first_line = first_lines.setdefault(normalize_key(person.keys[0]), line)
            people[line] = people.get(first_line, person)
            if split_casefolded_words(people[line].name) != split_casefolded_words(person.name):
                raise UserError(
                    messages.ONE_ID_TWO_NAMES.format(
                        path=self.sheet.path,
                        first_line=first_line,
                        line=line,
                        id=person.proposed_id,
                    )
                )
        if not people:
            raise UserError(messages.NO_STUDENTS.format(path=self.sheet.path))
        return remove_shared_keys(people)

    def parse_groups(self, heading: str | None) -> dict[int, str] | None:
        """Return each row's group name by line number, or "" for a student with no group.

        The column is `heading`, or else the LMS's own; the result is None if there is neither.
        Raises `UserError` if `heading` does not exist.
        """
        column = (
            self.sheet.find_column(normalize_label(heading))
            if heading
            else self.lms.find_group_column(self.sheet)
        )
        if column is None and heading:
            headings = ", ".join(map(repr, self.sheet.header))
            path = self.sheet.path
            raise UserError(
                messages.NO_GROUP_COLUMN.format(path=path, title=heading, headings=headings)
            )
        if column is None:
            return None
        cells = {line: " ".join(row[column].split()) for line, row in self.sheet.rows.items()}
        for line, cell in cells.items():
            self._reject_formula_errors(line, [cell])
        # Users spell one group's name in several ways. The first spelling is used for all.
        spellings: dict[str, str] = {}
        return {
            line: ""
            if is_placeholder(cell) or self.lms.is_no_group_message(cell)
            else spellings.setdefault(_normalize_group_name(cell), cell)
            for line, cell in cells.items()
        }

    def _parse_person(self, line: int, identity: RowIdentity) -> Person | None:
        """Return the person in the row at `line`; None if the row is not a student's."""
        row = self.sheet.rows[line]
        id_headings = (*self._id_headings, *self.lms.number_headings)
        self._reject_formula_errors(
            line, [self.sheet.get_cell(row, heading) for heading in id_headings]
        )
        first_name, last_name = self._parse_name(row, identity)
        ids = self._parse_ids(row, identity)
        keys = [make_key("id", value) for value in ids]
        if identity.number:
            keys.insert(0, make_key(identity.kind, identity.number))
        if not keys:
            if first_name or last_name:
                self._reject_name_without_id(line)
            return None
        if self._is_repeated_header(row):
            return None
        if _ROUNDED_NUMBER.fullmatch(primary_id := extract_key_value(keys[0])):
            raise UserError(
                messages.ROUNDED_ID.format(path=self.sheet.path, line=line, id=primary_id)
            )
        proposed_id = (
            ids[0] if ids else make_numbered_id(f"{first_name} {last_name}", identity.number)
        )
        return Person(
            tuple(keys),
            first_name,
            last_name,
            proposed_id,
            is_test_account=identity.is_test_account,
        )

    def _parse_name(self, row: list[str], identity: RowIdentity) -> tuple[str, str]:
        """Return the first and last name. A full name is split only if it reads "Last, First"."""
        first_name = self.sheet.get_cell(row, *FIRST_NAME_HEADINGS)
        last_name = self.sheet.get_cell(row, *LAST_NAME_HEADINGS)
        if (first_name and last_name) or not identity.full_name:
            return first_name, last_name
        family_name, comma, given_name = identity.full_name.partition(", ")
        if comma:
            return given_name, family_name
        return identity.full_name, last_name

    def _parse_ids(self, row: list[str], identity: RowIdentity) -> list[str]:
        """Return the ids in `row` in the order of `ID_HEADINGS`, then `identity.other_ids`."""
        # A leading # or ' only keeps a spreadsheet from taking the id for a number.
        cells = [self.sheet.get_cell(row, heading).lstrip("#'") for heading in self._id_headings]
        placeholder_like_ids = [cell for cell in cells[:1] if cell in self._placeholder_like_ids]
        cells.extend(identity.other_ids)
        return placeholder_like_ids + [
            strip_float_suffix(cell) for cell in cells if not is_placeholder(cell)
        ]

    @cached_property
    def _placeholder_like_ids(self) -> set[str]:
        """Which of `none` and `null` are real ids, since they are unique in the first id column."""
        cells = [self.sheet.get_cell(row, *self._id_headings) for row in self.sheet.rows.values()]
        counts = Counter(cell.lstrip("#'").casefold() for cell in cells)
        return {word for word in ("none", "null") if counts[word] == 1}

    @cached_property
    def _id_headings(self) -> list[str]:
        """The `ID_HEADINGS` that the sheet has, except those that hold LMS user numbers."""
        present = [heading for heading in ID_HEADINGS if heading in self.sheet.headings]
        return [heading for heading in present if heading not in self.lms.number_headings]

    def _reject_name_without_id(self, line: int) -> None:
        """Raise `UserError`, unless the row is a label or a single cell such as "Section 2"."""
        if self.lms.has_label_rows:
            return
        if self.sheet.find_column(*ID_HEADINGS, *self.lms.number_headings) is None:
            raise UserError(messages.NO_ID_COLUMN.format(path=self.sheet.path))
        filled_cells = [cell for cell in self.sheet.rows[line] if cell]
        if len(filled_cells) > 1:
            raise UserError(messages.NAME_WITHOUT_ID.format(path=self.sheet.path, line=line))

    def _reject_formula_errors(self, line: int, cells: Sequence[str]) -> None:
        """Raise `UserError`, naming `line`, if one of `cells` is an error value such as #REF!."""
        for cell in filter(_FORMULA_ERROR.fullmatch, cells):
            path = self.sheet.path
            raise UserError(messages.FORMULA_ERROR.format(path=path, line=line, cell=cell))

    def _is_repeated_header(self, row: list[str]) -> bool:
        """Return whether `row` repeats the header, as when two lists were concatenated."""
        return [normalize_label(cell) for cell in row[:3]] == self.sheet.headings[:3]


def read_roster(path: Path) -> Roster:
    """Read the sheet at `path`, and detect its LMS. Raises `UserError` if unusable."""
    candidates = systems.list_sheet_systems()
    known_headings = {*ID_HEADINGS, *NAME_HEADINGS, *LMS_NUMBER_HEADINGS}
    for lms in candidates:
        known_headings.update(lms.number_headings)
    sheet = tables.read_spreadsheet(path, known_headings)
    for lms in candidates:
        if lms.is_own_sheet(sheet):
            lms.validate_sheet(sheet)
            return Roster(sheet, lms)
    if known_headings.isdisjoint(sheet.headings):
        raise UserError(tables.NO_HEADER.format(path=path))
    return Roster(sheet, CLASS_LIST)


def list_distinct_people(rows: dict[int, Person]) -> list[Person]:
    """Return each person from `Roster.parse_people` once, in the sheet's order."""
    return list(dict.fromkeys(rows.values()))


def make_roster_rows(rows: dict[int, Person], matches: Sequence[StudentMatch]) -> list[RosterRow]:
    """Pair each row with its match. `matches` is parallel to `list_distinct_people(rows)`."""
    by_person = dict(zip(list_distinct_people(rows), matches, strict=True))
    return [RosterRow(line, person, by_person[person]) for line, person in rows.items()]


def _normalize_group_name(name: str) -> str:
    return normalize("NFKC", strip_float_suffix(name)).casefold().replace(" ", "")


def remove_shared_keys(rows: dict[int, Person]) -> dict[int, Person]:
    """Drop the secondary keys that several students share, such as a tutor's email address."""
    key_counts: Counter[str] = Counter()
    for person in list_distinct_people(rows):
        key_counts.update({normalize_key(key) for key in person.keys})
    cleaned = {}
    for line, person in rows.items():
        primary_key, *secondary_keys = person.keys
        unshared = [key for key in secondary_keys if key_counts[normalize_key(key)] == 1]
        cleaned[line] = replace(person, keys=(primary_key, *unshared))
    return cleaned


def save_roster_times(
    gradebook: Gradebook,
    assignment: str,
    roster: Roster,
    roster_rows: Sequence[RosterRow],
    *,
    should_revoke_extensions: bool,
) -> set[str]:
    """Store the times, flags and extensions in `roster_rows`; see `merge_roster_times`.

    `export` calls this as well as `import`, since an extension is often granted between the two.
    Returns the ids of the students who have resubmitted since their last import.
    """
    entries = ImportManifest(gradebook, assignment).entries
    roster_times, imported_ids = {}, set()
    for row in roster_rows:
        student_id, row_key = row.match.student_id, row.person.keys[0]
        entry = entries.get(student_id)
        if entry and not roster.lms.is_row_for_import(entry.key, row_key):
            continue
        if student_id and (times := roster.lms.parse_times(roster.sheet, row.line)):
            roster_times[student_id] = times
            if entry and (entry.key == row_key or entry.remote_id):
                imported_ids.add(student_id)
    is_for_other_assignment = entries and roster_times.keys().isdisjoint(entries)
    if not roster_times or is_for_other_assignment:
        return set()

    settings = load_deadline_settings(gradebook.course)
    should_overrule_lms = settings.get_setting("overrule_lms", gradebook.course, assignment)
    with gradebook.transaction() as db:
        timestamps, resubmitted_ids = merge_roster_times(
            lms_timestamps.load_lms_timestamps(db, assignment),
            roster_times,
            imported_ids,
            settings,
            should_overrule_lms=should_overrule_lms,
            should_revoke_extensions=should_revoke_extensions,
        )
        lms_timestamps.save_lms_timestamps(db, assignment, timestamps)
    return resubmitted_ids
