"""Recognize a mutant that passes the tests because it computes what the solution does.

Equal results on the tests' inputs prove little, since the inputs may be too weak. They count for a
variable, which has no input, and for an iteration that has converged, whose result depends on
neither its count, its start nor its step.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from autograder.analysis import parsing
from autograder.authoring.audit.candidates import CandidateAnswer
from autograder.course.modules import find_binding_statements
from autograder.model.source import SourceCell

#: Runs in the kernel after a mutant, and makes the answer fail where it is not the solution's.
_COMPARISON_TEMPLATE = """
def _compare_with_solution(names, source, tolerance):
    import copy, functools, inspect, numpy

    def is_close(actual, expected):
        if isinstance(expected, dict):
            return actual.keys() == expected.keys() and all(
                is_close(actual[key], expected[key]) for key in expected
            )
        if isinstance(expected, (list, tuple)):
            return len(actual) == len(expected) and all(map(is_close, actual, expected))
        actual, expected = (
            numpy.asarray(value.detach() if hasattr(value, "detach") else value)
            for value in (actual, expected)
        )
        if actual.shape != expected.shape or expected.dtype.kind not in "fc":
            return numpy.array_equal(actual, expected)
        return numpy.allclose(actual, expected, rtol=tolerance, atol=tolerance / 10)

    @functools.cache
    def run_solution():
        namespace = dict(globals())
        exec(source, namespace)
        return namespace

    def wrap_function(name, function):
        @functools.wraps(function)
        def call_both(*args, **kwargs):
            expected = run_solution()[name](*copy.deepcopy(args), **copy.deepcopy(kwargs))
            actual = function(*args, **kwargs)
            assert is_close(actual, expected)
            return actual

        return call_both

    for name in names:
        value = globals().pop(name)
        if inspect.isfunction(value):
            globals()[name] = wrap_function(name, value)
        elif is_close(value, run_solution()[name]):
            globals()[name] = value

_compare_with_solution({names!r}, {source!r}, {tolerance!r})
"""
_VALUE_TOLERANCE = 1e-12
_CONVERGENCE_TOLERANCE = 1e-3


class EquivalenceCheck:
    """Decides, for the mutants of one `answer` that get full marks, which are equivalent to it."""

    def __init__(
        self, answer: SourceCell, has_full_marks: Callable[[CandidateAnswer], bool]
    ) -> None:
        """`has_full_marks` grades a candidate. It is called only for a mutant that has passed."""
        self._answer, self._has_full_marks = answer, has_full_marks
        self._has_converged: bool | None = None

    def is_equivalent(self, mutant: CandidateAnswer) -> bool:
        """Return whether `mutant`, which gets full marks, is not a fault of the tests."""
        if not mutant.is_solution_mutant:
            return False
        if not self._defines_code:
            return self._has_same_results(mutant, _VALUE_TOLERANCE)
        if _list_conditions(mutant.source) != _list_conditions(self._answer.solution_source):
            return False  # the inputs may lack a tie or an edge case
        if self._has_converged is None:
            self._has_converged = self._check_convergence(mutant)
        return self._has_converged and self._has_same_results(mutant, _CONVERGENCE_TOLERANCE)

    @cached_property
    def _defines_code(self) -> bool:
        """Whether a required name is a function or a class, and not only a value."""
        return any(
            isinstance(node, (*parsing.FUNCTION_NODES, ast.Lambda, ast.ClassDef))
            for name in self._answer.required_names
            for statement in find_binding_statements(self._answer.solution_source, name)
            for node in ast.walk(statement)
        )

    def _check_convergence(self, mutant: CandidateAnswer) -> bool:
        """Return whether twice the iterations give the solution's results, and one does not."""
        source = self._answer.solution_source
        longer = _change_counts(source, lambda count: ast.BinOp(count, ast.Mult(), ast.Constant(2)))
        shortest = _change_counts(source, lambda _: ast.Constant(1))
        return (
            longer != shortest
            and self._has_same_results(replace(mutant, source=longer), _CONVERGENCE_TOLERANCE)
            and not self._has_full_marks(replace(mutant, source=shortest))
        )

    def _has_same_results(self, candidate: CandidateAnswer, tolerance: float) -> bool:
        comparison = _COMPARISON_TEMPLATE.format(
            names=sorted(self._answer.required_names),
            source=self._answer.solution_source,
            tolerance=tolerance,
        )
        return self._has_full_marks(replace(candidate, source=f"{candidate.source}\n{comparison}"))


def _list_conditions(source: str) -> list[str]:
    """Return the comparisons in `source`, except those that decide when a loop ends."""
    nodes = [node for top in parsing.parse_python_statements(source) for node in ast.walk(top)]
    stop_conditions = {
        child
        for node in nodes
        if isinstance(node, ast.While)
        or (isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break))
        for child in ast.walk(node.test)
    }
    return [
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Compare | ast.BoolOp) and node not in stop_conditions
    ]


def _change_counts(source: str, change: Callable[[ast.expr], ast.expr]) -> str:
    """Return `source` with `change(n)` in each `for i in range(n)` that indexes nothing by `i`."""
    tree = ast.parse(source)
    for loop in ast.walk(tree):
        match loop:
            case ast.For(
                target=ast.Name(id=index_name),
                iter=ast.Call(func=ast.Name(id="range"), args=[count]) as call,
            ):
                subscripts = (node for node in ast.walk(loop) if isinstance(node, ast.Subscript))
                if all(index_name not in parsing.find_read_names(node) for node in subscripts):
                    call.args = [change(count)]
    return ast.unparse(tree)
