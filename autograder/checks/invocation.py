"""Draw a check's cases, and call an answer or a reference function on them.

`is_safe_argument` decides which arguments a student's code may pass to a reference helper.
"""

import contextlib
import copy
import hashlib
import inspect
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from autograder.checks.comparison import (
    Alignment,
    Tolerance,
    align_values,
    diagnose_answer_type,
    to_numeric_array,
)
from autograder.checks.context import Function, get_seed
from autograder.checks.errors import MACHINE_ERRORS, CheckAborted, CheckError, CheckFailure
from autograder.checks.frames import is_frame_or_series, read_table
from autograder.checks.proxies import get_proxy_target, is_proxy
from autograder.checks.rounding import Rounding
from autograder.checks.tensors import DOUBLE_PRECISION, Precision, find_lowest_precision
from autograder.execution.agent import codec, randomness
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    ValueCategory,
    make_text_diagnostic,
)

#: Words, numbers and the punctuation of prose. A full stop may end a word, or stand in a number.
_PROSE = re.compile(r"(?:[\w\s,;:!?'\"+*-]|\.(?![^\s\d]))*")


Case = tuple[Any, ...]
Call = tuple[Case, dict[str, Any]]
Property = Callable[[Callable[..., Any], np.random.Generator], object]


@dataclass(frozen=True, eq=False)
class Group:
    """Named `cases` that pass or fail together, for a share `weight` of a check's points.

    A check's first group is its typical input.
    """

    name: str
    cases: Sequence[Case]
    weight: float = 1


CaseGenerator = Callable[[np.random.Generator], Iterable[Case] | Iterable[Group]]


def create_rng(function: Function, seed: int, draw: int = 0) -> np.random.Generator:
    """Return a generator that depends on `seed`, `draw` and the name of `function`.

    Draw 0 yields the hidden cases. Other draws are for counterexamples.
    """
    entropy = [seed, zlib.crc32(function.__name__.encode())]
    return np.random.default_rng([*entropy, draw] if draw else entropy)


def use_library_seed(
    name: str, seed: int, draw: int = 0
) -> contextlib.AbstractContextManager[None]:
    """Make calls such as `torch.randn` in the block depend only on `name`, `seed` and `draw`."""
    entropy = np.random.SeedSequence([seed, zlib.crc32(name.encode()), draw, 1])
    return randomness.use_library_seed(int(entropy.generate_state(1)[0]))


@lru_cache(maxsize=1024)
def draw_groups(on: CaseGenerator, seed: int, draw: int = 0) -> list[Group]:
    """Return the groups that `on` generates. Ungrouped cases form one group with no name.

    Raise `TypeError` if `on` returns anything but tuples or non-empty groups with positive weights.
    """
    with use_library_seed(on.__name__, seed, draw):
        items: list[Any] = list(on(create_rng(on, seed, draw)))
        groups = [
            replace(item, cases=list(item.cases)) for item in items if isinstance(item, Group)
        ]
    if not groups:
        groups = [Group("", items)]
    elif len(groups) < len(items):
        raise TypeError(f"{on.__name__} must return only Groups or only tuples, not both.")
    for group in groups:
        if not group.cases or not all(isinstance(case, tuple) for case in group.cases):
            raise TypeError(f"{on.__name__} must return one or more tuples of arguments.")
        if not group.weight > 0:
            raise TypeError(f"The group {group.name!r} of {on.__name__} needs a weight above 0.")
    return groups


@dataclass(frozen=True, eq=False)
class MissingAnswer:
    """Replaces an answer that is not available. Any use raises `CheckAborted` with `diagnostic`."""

    diagnostic: Diagnostic

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise CheckAborted(self.diagnostic)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else CheckAborted(self.diagnostic)

    __getitem__ = __iter__ = __len__ = __call__


def call_answer(answer: Any, calls: Sequence[Call]) -> list[Any]:
    """Return the result of `answer` for each (args, kwargs) in `calls`, as plain data.

    The answer receives copies of the arguments, and its unseeded random generators are reset.
    """
    if is_proxy(require_function(answer)):
        return get_proxy_target(answer).connection.compute_results(answer, list(calls))
    return [to_plain_data(answer(*args, **kwargs)) for args, kwargs in map(copy.deepcopy, calls)]


def require_function(answer: Any) -> Any:
    """Return `answer`, or raise `CheckFailure` if it is not callable."""
    if not callable(answer):
        raise CheckFailure(diagnose_answer_type(ValueCategory.FUNCTION, answer))
    return answer


def raise_if_grader_error(answer: Any, error: Exception) -> None:
    """Raise `CheckError` if the machine or a proxy caused `error` in the author's code."""
    if is_proxy(answer) and (
        isinstance(error, MACHINE_ERRORS)
        or get_proxy_target(answer).connection.is_proxy_error(error)
    ):
        raise CheckError(f"The check could not use the answer: {error!r:.300}") from error


def wrap_for_property(answer: Any, latest_result: list[Any]) -> Any:
    """Return what a property receives: a wrapper around `call_answer`, or a non-function as it is.

    The wrapper stores each result as the only item of `latest_result`.
    """
    is_function = (
        get_proxy_target(answer).is_function if is_proxy(answer) else inspect.isroutine(answer)
    )
    if not is_function:
        return answer

    def call_and_record(*args: Any, **kwargs: Any) -> Any:
        latest_result[:] = call_answer(answer, [(args, kwargs)])
        return latest_result[0]

    return call_and_record


def to_plain_data(value: Any) -> Any:
    """Return a copy of `value` in which a generator is a list, a `Counter` a dict, and so on.

    Objects that cannot be converted are kept.
    """
    objects: list[Any] = []

    def store_object(value: Any) -> int:
        objects.append(
            get_proxy_target(value).connection.fetch_data(value) if is_proxy(value) else value
        )
        return len(objects) - 1

    text = codec.dumps(value, store_object, lenient=True)
    return codec.loads(text, objects.__getitem__, sys.modules.get)


@dataclass(frozen=True)
class CallOutcome:
    """The outcome of calling a function on a list of cases: a result for each, or an error."""

    results: Sequence[Any] = ()
    error: BaseException | None = None
    #: The index of each argument that was mutated, with its new value.
    mutated_arguments: tuple[tuple[int, Any], ...] = ()
    #: For a function of the author's: the lowest precision in each case and its result.
    precisions: Sequence[Precision] = ()

    def get_precision(self, case_index: int) -> Precision:
        return self.precisions[case_index] if self.precisions else DOUBLE_PRECISION

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Why there are no results. An error in `using` is attributed to the answer."""
        if isinstance(self.error, CheckAborted):
            return self.error.diagnostics
        return (Diagnostic(DiagnosticCode.CANNOT_BE_USED),)

    @property
    def staff_diagnostics(self) -> tuple[Diagnostic, ...]:
        if isinstance(self.error, CheckAborted):
            return self.error.staff_diagnostics
        return (make_text_diagnostic(repr(self.error)),)

    @property
    def failure_signature(self) -> str:
        """A digest that is equal for answers that give the same wrong results or the same error."""
        return compute_failure_signature(
            self.diagnostics if self.error else _coarsen_value(list(self.results))
        )


@dataclass(frozen=True)
class FunctionCheck:
    """The arguments of one `check` that determine how an answer is called and compared."""

    against: Function
    on: CaseGenerator
    using: Function | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    should_detect_mutation: bool = False
    examples: CaseGenerator | None = None

    @property
    def parameter_names(self) -> list[str]:
        """The names of a case's arguments, as far as they can be determined."""
        if self.using:
            return list_parameter_names(self.using)[1:]
        return list_parameter_names(self.against)

    def run_cases(self, answer: Any, cases: Sequence[Case]) -> CallOutcome:
        """Call `answer` on each of `cases`. The answer's error is returned, not raised."""
        try:
            with use_library_seed(f"calls of {self.on.__name__}", get_seed()):
                if is_proxy(answer) and not self.using and not self.should_detect_mutation:
                    return CallOutcome(call_answer(answer, [(case, {}) for case in cases]))
                return self._run_cases_separately(answer, cases)
        except CheckAborted as error:
            return CallOutcome(error=error)
        except Exception as error:
            raise_if_grader_error(answer, error)
            return CallOutcome(error=error)

    def measure_errors(
        self, actual: CallOutcome, expected: CallOutcome, rounding: Rounding | None = None
    ) -> list[float]:
        """Return each case's largest error as a multiple of the tolerance.

        Raise `CheckFailure` for a wrong type or shape.
        """
        return [
            self.tolerance.measure_error(self._align_case(actual, expected, index), rounding)
            for index in range(len(expected.results))
        ]

    def detect_rounding(
        self, actual: Sequence[CallOutcome], expected: Sequence[CallOutcome]
    ) -> Rounding | None:
        """Return the evidence of rounding in all groups' results that have the expected form."""
        alignments = []
        for outcome, expected_outcome in zip(actual, expected, strict=True):
            for index in range(min(len(outcome.results), len(expected_outcome.results))):
                with contextlib.suppress(CheckFailure):
                    alignments.append(self._align_case(outcome, expected_outcome, index))
        return self.tolerance.detect_rounding(alignments)

    def is_undecided(self, actual: CallOutcome, expected: CallOutcome, index: int) -> bool:
        """Return whether the case at `index` differs only in an order that may not matter."""
        return self.tolerance.is_undecided(self._align_case(actual, expected, index))

    def _align_case(self, actual: CallOutcome, expected: CallOutcome, index: int) -> Alignment:
        compare, precision = self.tolerance.compare, expected.get_precision(index)
        return align_values(actual.results[index], expected.results[index], compare, precision)

    def _run_cases_separately(self, answer: Any, cases: Sequence[Case]) -> CallOutcome:
        """Make one call for each case, and inspect its result and its arguments afterwards."""
        precisions = []
        results: list[Any] = []
        mutated: dict[int, Any] = {}
        for case in cases:
            arguments = copy.deepcopy(case)
            result = (
                self.using(answer, *arguments)
                if self.using
                else require_function(answer)(*arguments)
            )
            results.append(to_plain_data(result))
            precisions.append(find_lowest_precision([case, result]))
            if self.should_detect_mutation:
                mutated |= {
                    index: value
                    for index, value in enumerate(arguments)
                    if _is_mutated(case[index], value)
                }
        return CallOutcome(
            results, mutated_arguments=tuple(sorted(mutated.items())), precisions=precisions
        )


def list_parameter_names(function: Function) -> list[str]:
    """Return the names of the positional parameters of `function`; empty if it has no signature."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except TypeError, ValueError:
        return []
    return [
        parameter.name
        for parameter in parameters
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]


def is_safe_argument(value: Any) -> bool:
    """Return whether `value` holds no text that could be a path, a file name or a call."""
    if is_proxy(value):
        return True  # each value that it returns is checked in turn
    if isinstance(value, bytes | bytearray):
        return False
    if isinstance(value, str):
        return _PROSE.fullmatch(value) is not None
    if is_frame_or_series(value):
        table = read_table(value)
        fields = (*table.levels, *table.columns)
        return is_safe_argument([(field.name, field.values) for field in fields])
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "OSUTV" or is_safe_argument(value.tolist())
    if isinstance(value, dict):
        return is_safe_argument(list(value.items()))
    return not isinstance(value, list | tuple | set | frozenset) or all(
        map(is_safe_argument, value)
    )


def compute_failure_signature(failure: object) -> str:
    """Return a short digest of the `repr` of `failure`."""
    return hashlib.sha256(ascii(failure).encode()).hexdigest()[:12]


def _is_mutated(before: Any, after: Any) -> bool:
    """Return whether an argument has changed. A random generator is allowed to advance."""
    if isinstance(before, np.random.Generator):
        return False
    return codec.dumps(before, lambda _: 0) != codec.dumps(after, lambda _: 0)


def _coarsen_value(value: Any) -> Any:
    """Drop what varies between implementations of one mistake, such as the last digits."""
    if is_proxy(value):
        return type(value).__name__
    if isinstance(value, dict):
        return sorted(ascii(_coarsen_value(item)) for item in value.items())
    if isinstance(value, set):
        return sorted(ascii(_coarsen_value(item)) for item in value)
    if isinstance(value, list | tuple) and not all(type(item) in (int, float) for item in value):
        return [_coarsen_value(item) for item in value]
    if (array := to_numeric_array(value)) is None:
        return value
    if array.ndim > 1:
        return [_coarsen_value(row) for row in array[:100]]
    with np.errstate(all="ignore"):
        return " ".join(f"{number + 0:.5g}" for number in np.round(array.ravel()[:1000], 9))
