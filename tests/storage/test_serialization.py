"""A stored result comes back as it was written, and each earlier format as the same objects.

`formats/<number>/record.json` is one row in that format. Never regenerate one.
"""

import dataclasses
import json
import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from autograder.model import cache_key, diagnostics, result, spec, variants
from autograder.model.cache_key import (
    AssignmentFingerprint,
    CacheKey,
    Dependency,
    DependencyKind,
    StoredValidation,
)
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
)
from autograder.model.result import (
    CellResult,
    CheckResult,
    Counterexample,
    QuestionResult,
    SubmissionResult,
    SubmissionStatus,
)
from autograder.model.spec import SolutionValidation
from autograder.model.variants import VariantSelection
from autograder.storage import records, serialization
from autograder.storage.database import Gradebook
from autograder.storage.schema import RECORD, RECORD_FORMAT
from autograder.storage.serialization import StoredResult

FORMATS = Path(__file__).with_name("formats")
TRANSPOSED = Diagnostic(DiagnosticCode.TRANSPOSED)


def make_stored_result(**first_check_fields):
    hint = Diagnostic(DiagnosticCode.KNOWN_MISTAKE, {"name": "yes", "text": "No."}, ("negative",))
    detail = Diagnostic(DiagnosticCode.VALUE_GIVEN, {"got": "'yes'"})
    first_check = replace(CheckResult(0.5, False, (hint,), (detail,)), **first_check_fields)
    checks = first_check, CheckResult(0.5, True)
    cells = (
        CellResult("facts-hidden", 0.5, (hint,), (hint,), (detail,), checks),
        CellResult("facts-test", 0.25, explicit_points=0.5),
    )
    question = QuestionResult("hw", "facts", "facts = {}", "6adb", is_blank=False, cells=cells)
    params = {"repair": "restored", "cells": ["setup", 3]}
    repair = SubmissionDiagnostic(SubmissionCode.REPAIRED, params, notebook="hw")
    submission_result = SubmissionResult(
        "s1", SubmissionStatus.REPAIRED, (repair,), (question,), frozenset({("hw", "facts-test")})
    )
    points = {("hw", "facts-hidden"): 2.0, ("hw", "facts-test"): 2.0}
    fingerprint = AssignmentFingerprint(*"defgh", points, {("hw", "facts"): "1 Facts"}, {"No.": 3})
    test_sets = (frozenset({("hw", name)}) for name in ("fails", "scores", "says"))
    stored_validation = StoredValidation(SolutionValidation(*test_sets), "i", "j")
    key = CacheKey(*"abc", fingerprint, stored_validation, frozenset({"numpy", "math"}), "k")
    return StoredResult(submission_result, key, "r1", 1.5)


def make_complete_result():
    """Return a result that uses every field which formats 4 and 5 add."""
    stored = make_stored_result(
        counterexample=Counterexample("f(1)", "2", "3", caveats=(TRANSPOSED,))
    )
    key = stored.cache_key
    dependencies = frozenset(Dependency(kind, "data", "l") for kind in DependencyKind)
    stored_validation = replace(
        key.validation,
        result=replace(key.validation.result, numeric_tests=frozenset({("hw", "scores")})),
        dependencies=frozenset({min(dependencies)}),
    )
    key = replace(
        key,
        validation=stored_validation,
        dependencies=dependencies,
        settings={"cell_timeout": frozenset({"m", "n"})},
        plan_digest="o",
    )
    return replace(stored, cache_key=key)


EXPECTED_RESULTS = {
    2: make_stored_result(),
    3: make_stored_result(
        name="ties",
        counterexample=Counterexample("f(1)", "2", "TypeError: no", "return g()", TRANSPOSED),
        failure_signature="90ab",
    ),
    4: make_complete_result(),
    5: make_complete_result(),
}


def read_row(format_number):
    row = json.loads((FORMATS / f"{format_number}/record.json").read_text())
    return row | {"record": json.dumps(row["record"], separators=(",", ":"))}


def store_and_reopen(sample_course, row):
    """Insert `row`, open the gradebook again, and return the row's result and format."""
    course = sample_course.assignment.course
    with Gradebook(course) as gradebook, gradebook.transaction() as db:
        db.execute(RECORD.insert(), row | {"assignment": "hw"})
    with Gradebook(course) as gradebook, gradebook.transaction() as db:
        migrated_row = db.execute(RECORD.select()).one()
    return records.try_decode_row(migrated_row), migrated_row.format


def round_trip(stored):
    return serialization.decode_row(SimpleNamespace(**serialization.encode_row(stored)))


@pytest.mark.parametrize("format_number", range(2, RECORD_FORMAT + 1))
def test_each_format_loads_with_every_field(in_kernel_course, format_number):
    expected = EXPECTED_RESULTS[format_number], RECORD_FORMAT
    assert store_and_reopen(in_kernel_course, read_row(format_number)) == expected


def test_current_format_is_written_with_pinned_names():
    stored = make_complete_result()
    selection = VariantSelection("hw", "s2", "s1", {"facts": 3})
    stored = replace(stored, result=replace(stored.result, variants=(selection,)))
    row, released_row = serialization.encode_row(stored), read_row(RECORD_FORMAT)
    document, expected = (json.loads(item.pop("record")) for item in (row, released_row))
    # The fields that were added to this format since it was first released.
    expected["result"]["variants"] = [
        {"notebook": "hw", "typed_id": "s2", "graded_id": "s1", "set_indices": {"facts": 3}}
    ]
    for check in expected["result"]["questions"][0]["cells"][0]["checks"]:
        check["answer"] = ""
    assert (row, document) == (released_row, expected | {"checksum": document["checksum"]})


def test_every_field_of_the_model_is_stored():
    unstored_names = {
        "CheckResult": {"error_ratio"},
        "SolutionValidation": {"diagnostics", "can_run"},
    }
    modules = serialization, cache_key, diagnostics, result, spec, variants
    classes = {name: value for module in modules for name, value in vars(module).items()}
    structs = [
        value
        for value in classes.values()
        if isinstance(value, msgspec.StructMeta) and value is not msgspec.Struct
    ]
    assert structs
    for struct in structs:
        name = struct.__name__.removeprefix("_")
        field_names = {field.name for field in dataclasses.fields(classes[name])}
        assert set(struct.__struct_fields__) == field_names - unstored_names.get(name, set())


def test_numpy_strings_are_stored():
    stored = round_trip(make_stored_result(name=np.str_("ties")))
    assert stored.result.question_results[0].cells[0].checks[0].name == "ties"


def test_surrogates_nan_and_numpy_numbers_are_stored():
    diagnostic = Diagnostic(DiagnosticCode.VALUE_GIVEN, {"name": "\udcff", "got": math.nan})
    stored = make_stored_result(name="\ud800", weight=np.float32(0.25), diagnostics=(diagnostic,))
    check = round_trip(stored).result.question_results[0].cells[0].checks[0]
    params = check.diagnostics[0].params
    assert (check.name, check.weight, params["name"]) == ("\ud800", 0.25, "\udcff")
    assert math.isnan(params["got"])


@pytest.mark.parametrize("format_number", [4, RECORD_FORMAT])
@pytest.mark.parametrize(
    ("column", "damage"),
    [
        ("record", lambda text: text[:200]),
        ("record", lambda text: "[]"),
        ("record", lambda text: ""),
        ("record", lambda text: text.replace('"share":0.5', '"share":1.0')),
        ("status", lambda text: "gr?ded"),
    ],
)
def test_damaged_row_counts_as_absent(in_kernel_course, format_number, column, damage):
    row = read_row(format_number)
    row[column] = damage(row[column])
    assert store_and_reopen(in_kernel_course, row) == (None, RECORD_FORMAT)
