"""The zip's two scripts, run in Gradescope's layout without namespaces or Landlock."""

import json
import os
import pickle
import re
import zipfile
from contextlib import contextmanager
from dataclasses import replace

import pytest

from autograder.batch import coordinator
from autograder.integrations.gradescope.container import TIMEOUT_MARGIN_SECONDS
from tests.courses import GRADER_SIDE_ANSWERS, GRADER_SIDE_CELLS, SampleCourse, make_locked_cell
from tests.integrations.gradescope.simulator import create_simulator
from tests.integrations.lms.helpers import invoke_cli

pytestmark = pytest.mark.slow

SHARED_DATA = make_locked_cell(
    "data", "with open('../../../data/shared.txt') as file:\n    ONE = int(file.read())"
)
FILE_PROBE = """
reached = []
for path in {paths}:
    for mode in "ra":
        try:
            reached.append(open(path, mode).name)
        except OSError:
            pass
def total(values):
    assert not reached, reached
    return abs(values).sum() if len(values) > 2 else ONE * values @ values
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """The course, and the simulator after `setup.sh` has run."""
    config = "c.Autograder.readable = ['data']\nc.Autograder.unconfined = True"
    course = SampleCourse.create(
        tmp_path_factory.mktemp("course"), [SHARED_DATA, *GRADER_SIDE_CELLS], config
    )
    course.write_file("data/shared.txt", "1")
    output = invoke_cli(course, "gradescope", "hw", "--output", "hw.zip", "--tries", 1).stdout
    assert "Autograder Points to 10." in output
    assert "why (2 points)" in output
    course.write_config("c.Autograder.readable = ['data']")
    with create_simulator() as simulator:
        simulator.link_python()
        simulator.unpack_bundle(course.root / "hw.zip")
        exit_code, output = simulator.run_setup()
        assert exit_code == 0, output
        yield course, simulator


def test_scores_equal_local_grading_and_secrets_are_unreadable(deployment):
    course, simulator = deployment
    secrets = ("source/bundle.pickle", "source/reference/sums.py", "submission_metadata.json")
    paths = [str(simulator.root / name) for name in (*secrets, "results/results.json")]
    facts = "facts = {'length': 10, 'negative': 'yes'}"
    answers = GRADER_SIDE_ANSWERS | {"total": FILE_PROBE.format(paths=paths), "facts": facts}
    simulator.submit({"Final (2).ipynb": json.dumps(course.fill_notebook(answers)).encode()})
    results, output = simulator.run_autograder()

    assert ("another user" if os.geteuid() == 0 else "in a sandbox") in output
    visible = [test["status"] for test in results["tests"] if "score" not in test]
    assert visible == ["passed", "passed"]
    assert "found as Final (2).ipynb" in results["output"]
    assert {test["visibility"] for test in results["tests"]} == {"visible"}
    assert "A root is never negative." in results["tests"][-1]["output"]
    assert results["extra_data"] == {"tries_used": 1}

    course.submit(s1=answers)
    [grade] = coordinator.grade_assignment(course.assignment, ["s1"]).grades
    expected = {
        question.question.label: question.score
        for question in grade.question_grades
        if question.score
    }
    assert {
        test["name"]: test["score"] for test in results["tests"] if test.get("score")
    } == expected
    assert 0 < results["score"] == grade.auto_score < 10


def test_unreadable_file_is_reported_and_uses_no_try(deployment):
    _, simulator = deployment
    simulator.submit({"hw.ipynb": b"%PDF-1.7"})
    results, _ = simulator.run_autograder()
    assert results["output"].startswith("NOT GRADED")
    assert "is a PDF file" in results["output"]
    assert results["extra_data"] == {"tries_used": 0}


@contextmanager
def modify_bundle(simulator, change):
    stored = simulator.root / "source/bundle.pickle"
    original = stored.read_bytes()
    stored.write_bytes(pickle.dumps(change(pickle.loads(original))))
    try:
        yield
    finally:
        stored.write_bytes(original)


def test_grader_failure_writes_no_results(deployment):
    def require_absent_kernel(bundle):
        [notebook] = bundle.spec.source_notebooks
        notebook.metadata["kernelspec"] = {"name": "absent", "language": "other"}
        return bundle

    course, simulator = deployment
    simulator.submit({"hw.ipynb": json.dumps(course.fill_notebook(GRADER_SIDE_ANSWERS)).encode()})
    with modify_bundle(simulator, require_absent_kernel):
        results, output = simulator.run_autograder()
    assert results is None
    assert "NOT GRADED: The assignment needs the kernel 'absent'" in output


def test_timeout_is_reported(deployment):
    course, simulator = deployment
    notebook = course.fill_notebook({"total": "import time\ntime.sleep(1000)"})
    simulator.submit({"hw.ipynb": json.dumps(notebook).encode()})
    with modify_bundle(
        simulator,
        lambda bundle: replace(bundle, timeout_minutes=(TIMEOUT_MARGIN_SECONDS + 0.5) / 60),
    ):
        results, _ = simulator.run_autograder()
    assert results["output"].startswith("NOT GRADED")
    assert "did not finish" in results["output"]


def test_zip_contains_no_url_or_other_course_file(deployment):
    course, _ = deployment
    with zipfile.ZipFile(course.root / "hw.zip") as archive:
        expected = [name for name in archive.namelist() if not name.startswith("kit/")]
        assert not [name for name in expected if re.search(rb"\w://", archive.read(name))]
        assert not [name for name in archive.namelist() if re.search("ipynb|_config", name)]
