"""Compare a stored answer with the keys of every parameter set. No kernel is started."""

import ast
import contextlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from autograder.checks.comparison import UndecidedOrderError
from autograder.checks.context import CheckContext
from autograder.checks.keys import SingleKey, Value, grade_against_key, iter_single_keys
from autograder.checks.rounding import MIN_DECIMALS
from autograder.checks.variants import select_sets
from autograder.course.variants import find_variant_name
from autograder.grading.hidden_tests import run_without_answers
from autograder.model.result import CellResult, CheckResult
from autograder.model.source import SourceCell
from autograder.model.spec import GradingSpec

#: More than any accepted rounding can change a number, absolutely or relatively.
_ROUNDING_BOUND = 10.0 ** (1 - MIN_DECIMALS)
_parse_literal = lru_cache(maxsize=4096)(ast.literal_eval)


def find_matching_sets(
    spec: GradingSpec, test: SourceCell, cell_result: CellResult
) -> list[tuple[CheckResult, frozenset[int]]]:
    """Return each check of `cell_result` that stores an answer, and the sets that it is right for.

    The indices include `SOLUTION_INDEX`. The list is empty if `test` uses no variant.
    """
    name = find_variant_name(test)
    checks = [check for check in cell_result.checks if check.answer]
    if name is None or name not in spec.variants.variants or not checks:
        return []
    matches: list[set[int]] = [set() for _ in checks]
    for index in spec.variants.list_indices(name):
        literal = spec.variants.get_literal(name, index)
        keys = _list_keys(
            test, name, literal, spec.seed, spec.reference_directory, spec.support_directory
        )
        if len(keys) == len(checks):  # otherwise the entries do not correspond
            for check, key, indices in zip(checks, keys, matches, strict=True):
                if _is_right(check.answer, key):
                    indices.add(index)
    return list(zip(checks, map(frozenset, matches), strict=True))


@lru_cache(maxsize=65536)
def _is_right(literal: str, key: SingleKey) -> bool:
    """Return whether the answer `literal` passes `key`.

    A class needs thousands of these verdicts, and diagnosing a failure takes a millisecond. A
    number that is too far away for any rounding is therefore rejected first.
    """
    answer = _parse_literal(literal)
    if isinstance(key, Value) and key.compare is None:
        rtol, atol = key.rtol or key.precision.rtol, key.atol or key.precision.atol
        with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
            actual, expected = np.asarray(answer, float), np.asarray(key.expected, float)
            limit = atol + (rtol + _ROUNDING_BOUND) * abs(expected) + _ROUNDING_BOUND
            if actual.shape == expected.shape and (abs(actual - expected) > limit).any():
                return False
    try:
        return grade_against_key(answer, key, 1)[0].passed
    except UndecidedOrderError:  # it would have needed review, so it is no evidence
        return False


@lru_cache(maxsize=4096)
def _list_keys(
    test: SourceCell,
    name: str,
    literal: str,
    seed: int,
    reference_directory: Path,
    support_directory: Path,
) -> tuple[SingleKey, ...]:
    """Return the keys that `test` checks, in order, if the variant `name` has the set `literal`."""
    with select_sets({name: literal}), contextlib.chdir(support_directory):
        context = run_without_answers(test, CheckContext(seed, reference_directory, {}))
    return tuple(key for oracle in context.oracles for _, key in iter_single_keys(oracle))
