"""The stored form of a graded submission: one row of `RECORD`, whose last column holds JSON.

Each struct below mirrors a dataclass of `autograder.model` and pins the JSON name of each field,
so that renaming an attribute cannot change stored data. msgspec converts between the two. A new
field needs a default. Any other change needs a new `RECORD_FORMAT` and a step in `migrations`.

The text itself is written by the standard library, because msgspec rejects lone surrogates and
NaN, which a student's answer or file name can contain.
"""

import json
import zlib
from collections import UserDict
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct, field

from autograder.model.cache_key import CacheKey
from autograder.model.result import SubmissionResult
from autograder.model.types import CellKey
from autograder.storage.schema import RECORD_FORMAT

#: What decoding a damaged row can raise.
DECODE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    msgspec.ValidationError,
)


@dataclass(frozen=True)
class StoredResult:
    """A graded submission with the inputs that it was computed from."""

    result: SubmissionResult
    cache_key: CacheKey
    #: A new id each time that the row is written.
    revision: str
    #: The sum of the automatic scores when the row was written, or None if there were none.
    auto_score: float | None


def encode_row(stored: StoredResult) -> dict[str, Any]:
    """Return every column of `RECORD` for `stored`, except `assignment`."""
    structs = msgspec.convert(stored, _StoredResult, from_attributes=True, dec_hook=_decode_custom)
    document = msgspec.to_builtins(structs, enc_hook=_encode_custom, order="deterministic")
    text = json.dumps(document, separators=(",", ":"))
    return {
        "student": stored.result.student_id,
        "format": RECORD_FORMAT,
        "submission": stored.cache_key.submission,
        "source": stored.cache_key.assignment,
        "environment": stored.cache_key.environment,
        "status": stored.result.status.value,
        "record": _add_checksum(text.removeprefix("{")),
    }


def decode_row(row: Any) -> StoredResult:
    """Decode a row of `RECORD` in the current format.

    Raises one of `DECODE_ERRORS` if the row differs from what `encode_row` wrote.
    """
    if row.record != _add_checksum(row.record.partition(",")[2]):
        raise ValueError(f"The stored result of {row.student!r} fails its checksum.")
    return decode_document(json.loads(row.record), row)


def decode_document(document: dict[str, Any], row: Any) -> StoredResult:
    """Combine the parsed JSON `document` with the other columns of `row`."""
    document["result"] |= {"student": row.student, "status": row.status}
    document["key"] |= {
        "submission": row.submission,
        "source": row.source,
        "environment": row.environment,
    }
    structs = msgspec.convert(document, _StoredResult, dec_hook=_decode_custom)
    return msgspec.convert(structs, StoredResult, from_attributes=True)


def _add_checksum(members: str) -> str:
    """Return a JSON object that begins with the checksum of `members`, the rest of its text.

    Damage can leave valid JSON with a wrong score, which only a checksum detects.
    """
    return f'{{"checksum":{zlib.crc32(members.encode())},{members}'


class _CellMapping(UserDict[CellKey, Any]):
    """A mapping by `CellKey`. JSON keys are strings, so it is stored as a list of triples."""


def _decode_custom(_type: type, value: Any) -> _CellMapping:
    if isinstance(value, list):
        return _CellMapping({(notebook, name): item for notebook, name, item in value})
    return _CellMapping(value)


def _encode_custom(value: Any) -> object:
    if isinstance(value, _CellMapping):
        return [[*key, item] for key, item in value.items()]
    # An author's names, hints and weights may be NumPy's strings and numbers.
    return str(value) if isinstance(value, str) else float(value)


class _Diagnostic(Struct):
    code: str = field(name="kind")
    params: dict[str, Any] = field(name="facts")
    key_path: tuple[str, ...] = field(name="entry")


class _SubmissionDiagnostic(Struct):
    code: str = field(name="kind")
    params: dict[str, Any] = field(name="facts")
    causes: list[_Diagnostic]
    notebook: str


class _Counterexample(Struct):
    source: str = field(name="tried")
    expected: str
    actual: str = field(name="got")
    error_line: str = field(name="line")
    pattern: _Diagnostic | None
    caveats: list[_Diagnostic] = field(name="notes", default_factory=list)


class _CheckResult(Struct):
    weight: Any
    passed: bool
    diagnostics: list[_Diagnostic] = field(name="causes")
    staff_diagnostics: list[_Diagnostic] = field(name="details")
    name: str = ""
    counterexample: _Counterexample | None = field(name="example", default=None)
    failure_signature: str = field(name="behaviour", default="")
    answer: str = ""


class _CellResult(Struct):
    grade_id: str = field(name="cell")
    score_fraction: Any = field(name="share")
    explicit_points: Any = field(name="stated_points")
    diagnostics: list[_Diagnostic] = field(name="causes")
    mistakes: list[_Diagnostic]
    staff_diagnostics: list[_Diagnostic] = field(name="details")
    checks: list[_CheckResult]


class _QuestionResult(Struct):
    notebook: str
    question: str
    answer: str
    digest: str
    is_blank: bool = field(name="blank")
    cells: list[_CellResult]


class _VariantSelection(Struct):
    notebook: str
    typed_id: str
    graded_id: str
    set_indices: dict[str, int]


class _SubmissionResult(Struct):
    student_id: str = field(name="student")
    status: str
    diagnostics: list[_SubmissionDiagnostic] = field(name="notes")
    question_results: list[_QuestionResult] = field(name="questions")
    numeric_tests: frozenset[CellKey] = field(name="ended_with_number")
    variants: list[_VariantSelection] = field(default_factory=list)


class _AssignmentFingerprint(Struct):
    source: str = field(name="authored")
    code: str
    solution: str = field(name="models")
    text: str
    kit: str
    points: _CellMapping
    headings: _CellMapping
    hints: dict[str, int]


class _SolutionValidation(Struct):
    failed_tests: frozenset[CellKey] = field(name="failed")
    score_tests: frozenset[CellKey] = field(name="ends_with_score")
    boolean_tests: frozenset[CellKey] = field(name="ends_with_verdict")
    numeric_tests: frozenset[CellKey] = field(name="ends_with_number", default=frozenset())


class _StoredValidation(Struct):
    result: _SolutionValidation
    solution: str = field(name="models")
    conditions: str
    dependencies: frozenset[tuple[str, str, str]] = frozenset()


class _CacheKey(Struct):
    submission: str
    assignment: str = field(name="source")
    environment: str
    fingerprint: _AssignmentFingerprint | None = field(name="edition", default=None)
    validation: _StoredValidation | None = field(name="trial", default=None)
    imports: frozenset[str] = frozenset()
    libraries: str = ""
    dependencies: frozenset[tuple[str, str, str]] = frozenset()
    settings: dict[str, frozenset[str]] = field(default_factory=dict)
    plan_digest: str = ""


class _StoredResult(Struct):
    revision: str
    auto_score: Any
    result: _SubmissionResult
    cache_key: _CacheKey = field(name="key")
