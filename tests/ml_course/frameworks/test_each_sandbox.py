"""PyTorch, k-means and data frames in one notebook, under each other sandbox and default limits."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.courses import SCRIPTS
from tests.execution.machines import NOBODY
from tests.execution.test_each_sandbox import MACHINES, skip_unless_possible
from tests.ml_course import analysis, classes
from tests.ml_course.frameworks import small_model

#: Each keeps one right answer, the last, since that one uses Polars, and one wrong answer.
EXERCISES = [
    replace(
        exercise,
        right_answers=exercise.right_answers[-1:],
        wrong_answers=dict(list(exercise.wrong_answers.items())[:1]),
    )
    for exercise in (*small_model.EXERCISES, *analysis.EXERCISES)
]


@pytest.mark.parametrize("name", ["a pod", "Docker, as a user", "Docker with no Landlock"])
def test_answers_are_graded_as_labelled(name):
    machine, sandbox_name = MACHINES[name]
    skip_unless_possible(machine)
    with tempfile.TemporaryDirectory() as home:
        setup = f"{small_model.SETUP}\n{analysis.SETUP}"
        course = classes.create_course(Path(home, "course"), setup, EXERCISES)
        analysis.write_files(course)
        classes.submit_answers(course, EXERCISES)
        for path in (Path(home), *Path(home).rglob("*")):
            path.chmod(0o777)
            if machine.ordinary_user and os.geteuid() == 0:
                os.chown(path, NOBODY, NOBODY)
        arguments = [SCRIPTS / "autograder", "grade", course.name, "--jobs", 1]
        process = course.run_program(
            *machine.wrap_command(arguments, Path(home)), env={"HOME": home}
        )
        results = classes.read_results(course)
    assert f"Student code runs in a sandbox: {sandbox_name}." in process.stdout
    for exercise in EXERCISES:
        classes.assert_graded_as_labelled(results, exercise)
