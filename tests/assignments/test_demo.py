"""`autograder demo` grades all five assignments through the real pipeline."""

import subprocess

import pytest

from autograder.model.source import CellRole
from tests.assignments.counterexamples import verify_counterexamples
from tests.courses import ASSIGNMENT_NAMES, ROOT, SampleCourse

#: The demo with two students, beside its damaged, blank and unreadable submissions. It has one
#: worker, because a second would import the libraries again for each assignment.
SMALL_DEMO = """
from autograder.authoring import demo
from autograder.batch import executors
from autograder.cli import main

demo.MISTAKE_RATES = (0, 0.7)
executors.get_cpu_count = lambda: 1
main()
"""

pytestmark = pytest.mark.slow


def get_git_status():
    return subprocess.run(["git", "status", "--porcelain"], cwd=ROOT, capture_output=True).stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Run the demo, and return its directory and standard output."""
    directory = tmp_path_factory.mktemp("demo") / "course"
    initial_status = get_git_status()
    output = SampleCourse(ROOT).run_program("python", "-c", SMALL_DEMO, "demo", directory).stdout
    assert get_git_status() == initial_status
    return directory, output


@pytest.fixture(params=ASSIGNMENT_NAMES)
def course(request, demo):
    return SampleCourse(demo[0], request.param)


def test_output_has_statuses_and_report_link(demo, course):
    directory, output = demo
    assert f"{course.name}: 3 graded, 1 repaired, 1 review" in output
    assert (directory / f"reports/{course.name}.html").as_uri() in output


def test_right_answers_in_mixed_styles_earn_full_points(course):
    [source] = course.assignment.source_notebooks
    points = {cell.name: cell.points for cell in source.cells if cell.role is CellRole.TEST}
    scores = course.get_cell_scores()
    assert {name: scores["student-01", source.name, name] for name in points} == points
    assert (
        0 < sum(scores["student-02", source.name, name] for name in points) < sum(points.values())
    )
    notebook = (course.root / "autograded/student-01" / course.name / source.file_name).read_text()
    assert '"output_type": "error"' not in notebook
    assert '"image/png"' in notebook


def test_counterexamples_print_their_reported_output(course):
    assert verify_counterexamples(course.assignment) >= 2
