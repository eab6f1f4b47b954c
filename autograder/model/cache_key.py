"""The cache key: the inputs of a stored result, from which a later change is detected."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from autograder.model.spec import SolutionValidation
from autograder.model.types import CellKey


class DependencyKind(StrEnum):
    """What a `Dependency` covers. The values are stored."""

    #: The content of a file, or the fact that the path is missing or is a directory.
    FILE = "file"
    #: The names in a directory.
    LISTING = "listing"
    #: Every file under a directory. It replaces a large number of `FILE` dependencies.
    TREE = "tree"
    #: An environment variable of the grader's process.
    VARIABLE = "variable"


class Dependency(NamedTuple):
    """An input that the reference or a hidden region read while it ran."""

    kind: DependencyKind
    #: A variable's name or a path. In a stored result, a path in the course is relative to it.
    name: str
    #: The digest of the input when it was first read.
    digest: str


Dependencies = frozenset[Dependency]


@dataclass(frozen=True)
class AssignmentFingerprint:
    """One state of an assignment's source and reference. `cache.fingerprint` computes it."""

    #: A digest of all the source text. If it is equal, `code` and `text` are not compared, since
    #: nbgrader salts generated tests anew each time, and each Python has its own syntax trees.
    source: str
    #: A digest of the code that decides how a student's notebook runs and is checked.
    code: str
    #: A digest of the solution's code, which affects only the solution validation.
    solution: str
    #: A digest of what the notebooks display: prose, comments, marking schemes and points.
    text: str
    #: A digest of the whole kit, whose messages are displayed too.
    kit: str
    #: The maximum points of each graded cell.
    points: Mapping[CellKey, float]
    #: The heading of each question.
    headings: Mapping[CellKey, str]
    #: The index of each hint in the code. A stored result keeps only the hints that it contains.
    hints: Mapping[str, int]

    def has_same_behavior(self, other: AssignmentFingerprint) -> bool:
        """Return whether a notebook would run and be checked identically under `other`."""
        return self.source == other.source or self.code == other.code

    def has_same_presentation(self, other: AssignmentFingerprint) -> bool:
        """Return whether `other` has the same text, points and kit, and each of these hints."""
        has_same_text = self.source == other.source or self.text == other.text
        return has_same_text and self.hints.items() <= other.hints.items() and self.kit == other.kit


@dataclass(frozen=True)
class StoredValidation:
    """A validation of the solution, with the inputs for which it is valid."""

    #: The validation, without its diagnostics.
    result: SolutionValidation
    #: `AssignmentFingerprint.solution` of the solution that was validated.
    solution: str
    #: A digest of the validation's other inputs, or "" if they cannot be known.
    conditions: str
    #: What the reference and the hidden regions read during the validation.
    dependencies: Dependencies = frozenset()


@dataclass(frozen=True)
class CacheKey:
    """Every input of one graded submission. `cache.invalidation` compares two of these.

    A key that was migrated from format 1 has only the first three fields. One from format 2 or 3
    lacks the last three.
    """

    #: `Submission.digest`.
    submission: str
    #: `Assignment.digest`. It is compared only if there is no `fingerprint`.
    assignment: str
    #: A digest of the settings, the seed, Python, the kernels and the kit's grading code.
    environment: str
    fingerprint: AssignmentFingerprint | None = None
    #: In a current key, None if a file that the stored validation read has changed.
    validation: StoredValidation | None = None
    #: The top-level modules that the assignment, its reference or this student may import.
    imports: frozenset[str] = frozenset()
    #: A digest of the installed distributions, and of the source of `imports` outside them.
    libraries: str = ""
    #: What the reference and the hidden regions had read when this result was complete.
    dependencies: Dependencies = frozenset()
    #: For each setting that `cache.inputs` names, the digests under which the result is valid.
    settings: Mapping[str, frozenset[str]] = field(default_factory=dict)
    #: A digest of the repairs, the answers and the code that was run.
    plan_digest: str = ""
