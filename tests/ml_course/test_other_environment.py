"""`c.Autograder.python`: kernels in an environment with a library that the grader lacks."""

import site
import sys
import venv
from pathlib import Path

import pytest

from autograder.cache.environment import digest_environment
from autograder.cache.inputs import CurrentInputs
from autograder.course.spec import build_kernel_settings
from autograder.errors import UserError
from autograder.execution.programs import find_program
from tests.checks import array_library
from tests.ml_course import classes
from tests.ml_course.classes import Exercise

pytestmark = pytest.mark.slow

DOUBLE = "def double(x):\n    assert x.dtype is tf.float32 and tf.random.uniform() == FIRST_DRAW\n"
EXERCISE = Exercise(
    "double",
    "Write `double(x)`.",
    DOUBLE + "    return tf.constant(2 * x.numpy())",
    "from autograder import as_tensor, check\n"
    "def generate_cases(rng):\n"
    "    return [(as_tensor(rng.normal(size=9).astype('float32'), 'tensorflow'),)]\n"
    "check(double, against=lambda x: x + x, on=generate_cases)",
    wrong_answers={DOUBLE + "    return x": "import tensorflow as tf\nprint(double(tf.constant(["},
)


def create_environment(directory):
    """Create a virtual environment with no packages, and return its `site-packages`."""
    venv.create(directory, symlinks=True)
    return next(directory.glob("lib/*/site-packages"))


@pytest.fixture
def course(tmp_path):
    setup = "import tensorflow as tf\nFIRST_DRAW = tf.random.uniform()"
    return classes.create_course(tmp_path, setup, [EXERCISE], "c.Autograder.python = 'kernel'")


def test_kernel_runs_in_the_environment_whose_libraries_are_in_the_cache_key(course):
    def compute_digest():
        return digest_environment(course.assignment, CurrentInputs(course.assignment))

    libraries = create_environment(course.root / "kernel")
    # As with pyenv or uv, the interpreter is reached through a link to its installation.
    (course.root / "linked").symlink_to(sys.base_prefix)
    for interpreter in (course.root / "kernel/bin").glob("python*"):
        interpreter.unlink()
        interpreter.symlink_to(course.root / "linked/bin" / Path(sys.executable).resolve().name)
    (libraries / "ipykernel.pth").write_text(site.getsitepackages()[0])
    (libraries / "tensorflow.py").write_text(Path(array_library.__file__).read_text())
    classes.submit_answers(course, [EXERCISE])
    digest = compute_digest()
    course.grade()
    classes.assert_graded_as_labelled(classes.read_results(course), EXERCISE)
    assert compute_digest() == digest
    (libraries / "new_library.py").write_text("")
    assert compute_digest() != digest


def test_unusable_interpreter_is_refused_with_the_reason(course):
    create_environment(course.root / "empty")
    course.write_file("old/python", "#!/bin/sh\necho version 3.9").chmod(0o755)
    for path, expected_text in {
        "absent": "does not exist",
        "empty": "pip install ipykernel",
        "old/python": "is Python 3.9",
        "nbgrader_config.py": "does not run as a Python interpreter",
    }.items():
        with pytest.raises(UserError, match=expected_text):
            find_program(str(course.root / path), has_fallback=False)
    assert find_program(sys.prefix, has_fallback=False).is_grader_python


def test_python_and_kernel_name_exclude_each_other(course):
    course.write_config("c.Autograder.python = 'kernel'\nc.Execute.kernel_name = 'other'")
    with pytest.raises(UserError, match="Remove one"):
        build_kernel_settings(course.assignment.course)
