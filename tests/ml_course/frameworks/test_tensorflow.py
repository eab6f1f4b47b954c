"""The example of docs/environments.md: TensorFlow in an older Python, which the grader lacks."""

import os
import re
from importlib.util import find_spec

from tests.courses import ROOT
from tests.ml_course import classes
from tests.ml_course.classes import Exercise

ENVIRONMENT = os.environ.get("TENSORFLOW_ENVIRONMENT", str(ROOT / ".venv-tensorflow"))
_, HIDDEN_TEST = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/environments.md").read_text(), re.DOTALL
)
NORMALIZE = "def normalize(x):\n    return "
SEEDED_TEST = """
from autograder import as_tensor, check_property, require
def is_repeatable(f, rng):
    x = as_tensor([1, 2, 3], "tensorflow")
    require((f(x) == f(x)).all(), "The seed was not reset.")
check_property(add_noise, holds=is_repeatable)
"""
ADD_NOISE = "add_noise = lambda x: x + tf.random.uniform([3], 0, 10**9, tf.int64)"
EXERCISES = [
    Exercise(
        "normalize",
        "Write `normalize(x)`, which scales each row to length 1.",
        NORMALIZE + "x / tf.norm(x, axis=1, keepdims=True)",
        HIDDEN_TEST,
        ("@tf.function\n" + NORMALIZE + "tf.math.l2_normalize(x, 1)",),
        {NORMALIZE + "x / tf.norm(x)": "import tensorflow as tf\nprint(normalize("},
    ),
    Exercise("add_noise", "Write `add_noise(x)`.", ADD_NOISE, SEEDED_TEST, (ADD_NOISE + " + 1",)),
]


def test_answers_are_graded_as_labelled(tmp_path):
    assert find_spec("tensorflow") is None
    config = f"c.Autograder.python = {ENVIRONMENT!r}"
    course = classes.create_course(tmp_path, "import tensorflow as tf", EXERCISES, config)
    classes.submit_answers(course, EXERCISES)
    course.grade()
    results = classes.read_results(course)
    for exercise in EXERCISES:
        classes.assert_graded_as_labelled(results, exercise)
