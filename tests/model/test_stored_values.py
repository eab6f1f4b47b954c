"""Values that released versions have written to gradebooks, and that must keep their meaning."""

import json
from pathlib import Path

import pytest

from autograder.model import diagnostics, result
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.spec import Submission

RELEASED_VALUES = json.loads(Path(__file__).with_name("released-enum-values.json").read_text())


@pytest.mark.parametrize("enum_name", RELEASED_VALUES)
def test_every_released_enum_value_still_exists(enum_name):
    enum = (vars(diagnostics) | vars(result))[enum_name]
    assert set(RELEASED_VALUES[enum_name]) <= {member.value for member in enum}


def test_submission_digests_equal_the_released_ones():
    load_error = SubmissionDiagnostic(SubmissionCode.DIRECTORY_IS_SYMLINK)
    assert Submission("s", {"a": b"1"}).digest.startswith("977ba74f02f90e1f")
    assert Submission("s", {}, load_error=load_error).digest.startswith("1381da67f6b90981")
