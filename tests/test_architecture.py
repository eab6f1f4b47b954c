"""Rules that apply to the whole package."""

import ast
import json
import re
from collections import Counter

import pytest

from tests.courses import ROOT


@pytest.fixture(scope="module")
def nodes():
    """Every syntax node of the package."""
    trees = [ast.parse(path.read_text()) for path in (ROOT / "autograder").rglob("*.py")]
    return [node for tree in trees for node in ast.walk(tree)]


def test_package_contains_no_exercise_name(nodes):
    notebooks = [json.loads(path.read_text()) for path in ROOT.glob("source/*/*.ipynb")]
    grade_ids = {
        cell["metadata"].get("nbgrader", {}).get("grade_id", "")
        for notebook in notebooks
        for cell in notebook["cells"]
    }
    exercises = {
        grade_id.removesuffix("-hidden")
        for grade_id in grade_ids
        if grade_id.endswith("-hidden") and "_" in grade_id
    }
    assert "degree_sweep" in exercises
    constants = " ".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    assert not exercises & set(re.findall(r"\w+", constants))


def test_no_class_name_is_defined_twice(nodes):
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
