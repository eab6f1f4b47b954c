"""How a roster or a download identifies a person: a name, and a list of keys.

A key is written `kind:value`, as in `id:s001`, `email:s001@example.edu` or `lms:101`. A kind that
contains a slash, from `make_assignment_kind`, is valid in one assignment only.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from autograder.model.words import is_letter_or_digit, split_casefolded_words

#: Headings after `normalize_label`. The first of these that a roster has supplies the student id.
ID_HEADINGS = (
    *("username", "sisloginid", "login", "loginid", "netid", "userid", "user"),
    *("studentid", "id", "orgdefinedid", "sisuserid", "idnumber", "studentnumber", "studentno"),
    *("sid", "email", "emailaddress", "mail", "identifier"),
)
LMS_NUMBER_HEADINGS = ("lmsuserid", "canvasuserid")
FULL_NAME_HEADINGS = ("fullname", "name", "studentname", "student")
FIRST_NAME_HEADINGS = ("firstname", "givenname", "forename", "first")
LAST_NAME_HEADINGS = ("lastname", "surname", "familyname", "last")
#: These may name tutorial groups as well as teams, so they are used only with `--groups`.
GROUP_HEADINGS = ("group", "groupname", "team", "teamname")
NAME_HEADINGS = (*FULL_NAME_HEADINGS, *FIRST_NAME_HEADINGS, *LAST_NAME_HEADINGS)

#: These kinds are interchangeable: one roster's id can be another's email address or a file name.
USER_CHOSEN_KINDS = ("id", "email", "file")


@dataclass(frozen=True)
class Person:
    """One person as a roster, a download or the stored data describes them."""

    #: The most reliable key, called the primary key, comes first.
    keys: Sequence[str]
    #: The full name, if the source does not split it.
    first_name: str = ""
    last_name: str = ""
    #: The student id to assign if the person is new.
    proposed_id: str = ""
    #: The name can be matched but not displayed, such as Canvas's `familygiven`.
    has_approximate_name: bool = False
    #: The account with which staff preview the course. It is a student only if it has submitted.
    is_test_account: bool = False

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()

    @property
    def key_kinds(self) -> frozenset[str]:
        """The kinds of key that can distinguish this person from another with the same name."""
        return frozenset(key.partition(":")[0] for key in self.keys) - {"file"}

    def get_key_value(self, kind: str) -> str:
        """Return the value of the first key of `kind`; empty if there is none."""
        for key in self.keys:
            if key.startswith(f"{kind}:"):
                return extract_key_value(key)
        return ""


def sanitize_student_id(proposed_id: str) -> str:
    """Return `proposed_id` in a form that is valid as a directory name and as an nbgrader id."""
    normalized_id = unicodedata.normalize("NFC", proposed_id)
    safe_id = "".join(
        character if is_letter_or_digit(character) or character in "._@-" else "_"
        for character in normalized_id
    )
    truncated_id = safe_id.lstrip("._@-").encode()[:100].decode(errors="ignore")
    return truncated_id.rstrip(".") or "student"


def list_name_rotations(name: str) -> frozenset[str]:
    """Return each rotation of the words in `name`, joined: `studentone` and `onestudent`."""
    words = split_casefolded_words(name[:200])
    return frozenset("".join(words[start:] + words[:start]) for start in range(len(words)))


def make_key(kind: str, value: str) -> str:
    """Return the key `kind:value`. An id that contains `@` gets the kind `email`.

    `kind` is `id`, `file`, `lms` (a course-wide user number), or from `make_assignment_kind`.
    """
    if kind == "id" and "@" in value:
        kind = "email"
    return f"{kind}:{value}"


def extract_key_value(key: str) -> str:
    return key.partition(":")[2]


def make_assignment_kind(assignment: str, kind: str) -> str:
    """Return the key kind for numbers that an LMS assigns anew in each assignment."""
    return f"{kind}/{assignment}"


def is_assignment_kind(assignment: str, kind: str) -> bool:
    """Return whether `kind` came from `make_assignment_kind` for `assignment`."""
    return kind.partition("/")[2] == assignment


def is_course_wide_kind(kind: str) -> bool:
    return "/" not in kind


def normalize_key(key: str) -> str:
    """Return a form of `key` that is equal for equivalent keys, such as `id:S1` and `file:s1`."""
    kind, _, value = key.partition(":")
    if kind in USER_CHOSEN_KINDS:
        return ":" + unicodedata.normalize("NFC", value).casefold()
    return key


def is_placeholder(text: str) -> bool:
    """Return whether `text` stands for a missing value, such as `-` or `N/A`."""
    return " ".join(split_casefolded_words(text)) in ("", "n a", "none", "null")


def make_numbered_id(name: str, number: str) -> str:
    """Return a student id such as `student_one_101` from a `name` and an LMS user `number`."""
    return "_".join([*split_casefolded_words(name), number])
