"""JAX arrays cross through the same protocol as PyTorch's tensors."""

from tests.ml_course import classes
from tests.ml_course.classes import Exercise

GRADIENT = "def gradient(w):\n    return "
EXERCISE = Exercise(
    "gradient",
    "Write `gradient(w)`, the gradient of the sum of `tanh(w)`.",
    GRADIENT + "jax.grad(lambda w: jnp.tanh(w).sum())(w)",
    "import numpy as np\nfrom autograder import check\n"
    "for dtype in (jnp.bfloat16, jnp.float32):\n"
    "    result = gradient(jnp.ones((2, 3), dtype))\n"
    "    assert isinstance(result, jax.Array) and (result.dtype, result.shape) == (dtype, (2, 3))\n"
    "def generate_weights(rng):\n"
    "    return [(jnp.array(rng.normal(size=(7, 3))),)]\n"
    "check(gradient, against=lambda w: np.cosh(np.array(w, float)) ** -2, on=generate_weights)",
    ("@jax.jit\n" + GRADIENT + "1 - jnp.tanh(w) ** 2",),
    {GRADIENT + "1 - jnp.tanh(w)": "import jax.numpy as jnp\nprint(gradient("},
)


def test_answers_are_graded_as_labelled(tmp_path):
    course = classes.create_course(tmp_path, "import jax\nimport jax.numpy as jnp", [EXERCISE])
    classes.submit_answers(course, [EXERCISE])
    course.grade()
    classes.assert_graded_as_labelled(classes.read_results(course), EXERCISE)
