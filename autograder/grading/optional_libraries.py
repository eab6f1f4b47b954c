"""Decide which tensor and data-frame libraries the grader may import for an assignment.

The choice depends only on the instructor's code. A student's result therefore never makes the
grader import a library, and a test sees the same types whatever the worker has graded before.
"""

from importlib.util import find_spec

from autograder.analysis import parsing
from autograder.execution.agent.codec import OPTIONAL_LIBRARIES
from autograder.model.spec import GradingSpec


def find_requested_libraries(spec: GradingSpec) -> frozenset[str]:
    """Return the optional libraries that the grader has, and that the cells of `spec` import."""
    modules = list(spec.imported_modules)
    for question in spec.questions:
        for test in question.tests:
            if test.is_grader_side:
                modules += parsing.find_imported_modules(test.hidden_source)
    names = OPTIONAL_LIBRARIES & {module.partition(".")[0] for module in modules}
    return frozenset(filter(find_spec, names))
