"""Generate the inputs that may be shown for a check. They are the same for every student."""

import contextlib
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from autograder.checks.comparison import Tolerance, align_values, to_numeric_array
from autograder.checks.context import Function
from autograder.checks.counterexamples.inputs import (
    SecretFilter,
    encode_case,
    perturb_case,
    replace_rng,
    shrink_case,
)
from autograder.checks.counterexamples.literals import NoLiteralError, format_literal
from autograder.checks.counterexamples.script import (
    MAX_RESULT_LENGTH,
    CounterexampleScript,
    format_result,
)
from autograder.checks.errors import CheckAborted, CheckError
from autograder.checks.invocation import (
    CallOutcome,
    Case,
    CaseGenerator,
    FunctionCheck,
    Property,
    create_rng,
    draw_groups,
    use_library_seed,
)
from autograder.checks.references import is_defined_in_solution, list_known_answers
from autograder.checks.tensors import to_array

#: Examples are drawn with this seed. Draw 0 of any seed holds hidden cases, and is never used.
_PUBLIC_SEED = 0
#: The draws of each round of a search. The first round has the author's examples instead.
SEARCH_ROUNDS = (range(0), range(1, 3), range(3, 7), range(7, 13))
_PUBLIC_DRAWS = range(1, 13)
_MAX_CASES_PER_ROUND = 100
#: In characters: the longest input that is shown, and the penalty for a zero or a single row.
MAX_INPUT_LENGTH = 2400
_TRIVIAL_ARGUMENT_PENALTY = 60
#: How far a perturbation may move a result that is continuous at that input.
_CONTINUITY_TOLERANCE = Tolerance(rtol=1e-2, atol=1e-3)


@dataclass(frozen=True, eq=False)
class CandidateInput:
    """One input that may be shown. The reference's result is computed on first use."""

    check: FunctionCheck
    case: Case
    #: The functions whose source may be shown.
    public_functions: Collection[Function] = ()
    #: Whether these calls of the answer may be shown. `using` may add data that the case lacks.
    are_calls_public: Callable[[Sequence[Case]], bool] = lambda calls: True

    @cached_property
    def expected(self) -> CallOutcome | None:
        """The reference's outcome; None for an error, a warning, or a long or non-finite result."""
        with warnings.catch_warnings(action="error"):
            outcome = self.check.run_cases(self.check.against, [self.case])
        if outcome.error or len(format_result(outcome.results[0])) > MAX_RESULT_LENGTH:
            return None
        array = to_numeric_array(outcome.results[0])
        return outcome if array is None or np.isfinite(array).all() else None

    @cached_property
    def is_unambiguous(self) -> bool:
        """Whether every known right answer agrees on this input, which truncation can change."""
        check = self.check
        for known in list_known_answers(check.against):
            if known.hint is None and self.expected:
                with warnings.catch_warnings(action="ignore"):
                    outcome = check.run_cases(known.function, [self.case])
                try:
                    if outcome.error or check.measure_errors(outcome, self.expected)[0] > 1:
                        return False
                except CheckAborted, CheckError:
                    return False
        return True

    @cached_property
    def neighbours(self) -> list[CandidateInput] | None:
        """This input perturbed in two directions; None if the reference is discontinuous here."""
        neighbours = [CandidateInput(self.check, case) for case in perturb_case(self.case)]
        for neighbour in neighbours:
            if not (self.expected and neighbour.expected):
                return None
            results = neighbour.expected.results[0], self.expected.results[0]
            try:
                alignment = align_values(*results, self.check.tolerance.compare)
            except CheckAborted, CheckError:
                return None
            if _CONTINUITY_TOLERANCE.measure_error(alignment) > 1:
                return None
        return neighbours

    def build_script(
        self, name: str, mutated_index: int | None = None, *, should_exhaust_results: bool = False
    ) -> CounterexampleScript | None:
        """Return the script for the answer `name`; None if it cannot be written or is secret."""
        with (
            contextlib.suppress(CheckAborted, Exception),
            warnings.catch_warnings(action="ignore"),
            use_library_seed("example", _PUBLIC_SEED),
        ):
            script = CounterexampleScript(
                self.check,
                self.case,
                name,
                self.public_functions,
                mutated_index,
                should_exhaust_results,
            )
            return script if self.are_calls_public(script.calls) else None
        return None


@lru_cache(maxsize=256)
def list_group_candidates(
    check: FunctionCheck,
    seed: int,
    group_index: int,
    draws: range,
    public_words: frozenset[str],
) -> list[CandidateInput]:
    """Return the candidates of one of `SEARCH_ROUNDS` for one group, shortest first."""
    hidden_cases = [case for group in draw_groups(check.on, seed) for case in group.cases]
    if draws:
        secret_filter = _build_secret_filter(check.on, seed, group_index, public_words)
        drawn = [case for draw in draws for case in _draw_group(check.on, group_index, draw)]
        cases = _shorten_cases(drawn, secret_filter)
    else:
        cases = list(_draw_author_cases(check.examples))
    candidates = _build_candidates(check, cases, hidden_cases)
    if not check.using:
        return candidates
    hidden_calls = _record_hidden_calls(check, seed)

    def are_calls_public(calls: Sequence[Case]) -> bool:
        return all(map(SecretFilter(hidden_calls, [calls], public_words).is_public, calls))

    return [replace(candidate, are_calls_public=are_calls_public) for candidate in candidates]


@lru_cache(maxsize=256)
def _record_hidden_calls(check: FunctionCheck, seed: int) -> list[Case]:
    """Return the arguments that `check.using` passes to the answer on the hidden cases."""
    cases = [case for group in draw_groups(check.on, seed) for case in group.cases]
    scripts = [CandidateInput(check, case).build_script("answer") for case in cases]
    return [call for script in scripts if script for call in script.calls]


@lru_cache(maxsize=256)
def list_property_candidates(
    holds: Property,
    like: Function,
    examples: CaseGenerator | None,
    seed: int,
    public_words: frozenset[str],
) -> list[CandidateInput]:
    """Return the author's examples, or else inputs like those that `holds` passes to `like`."""
    check = FunctionCheck(like, lambda _: [], examples=examples)
    if examples:
        return _build_candidates(check, _draw_author_cases(examples), [])
    hidden_cases = _record_calls(holds, like, seed)
    draws = [_record_calls(holds, like, _PUBLIC_SEED, draw) for draw in _PUBLIC_DRAWS]
    secret_filter = SecretFilter(hidden_cases, draws, public_words)
    return _build_candidates(check, _shorten_cases(draws[0], secret_filter), hidden_cases)


def _record_calls(holds: Property, like: Function, seed: int, draw: int = 0) -> list[Case]:
    """Return the arguments of each call without keywords that `holds` makes to `like`."""
    calls: list[Case] = []

    def record_call(*args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            calls.append(args)
        return like(*args, **kwargs)

    with (
        contextlib.suppress(CheckAborted, Exception),
        warnings.catch_warnings(action="ignore"),
        use_library_seed(holds.__name__, seed, draw),
    ):
        holds(record_call, create_rng(holds, seed, draw))
    return calls


def _draw_group(on: CaseGenerator, group_index: int, draw: int) -> list[Case]:
    drawn = draw_groups(on, _PUBLIC_SEED, draw)[group_index : group_index + 1]
    return [case for group in drawn for case in group.cases]


@lru_cache(maxsize=256)
def _build_secret_filter(
    on: CaseGenerator, seed: int, group_index: int, public_words: frozenset[str]
) -> SecretFilter:
    draws = [_draw_group(on, group_index, draw) for draw in _PUBLIC_DRAWS]
    return SecretFilter(draw_groups(on, seed)[group_index].cases, draws, public_words)


def _shorten_cases(cases: Sequence[Case], secret_filter: SecretFilter) -> list[Case]:
    """Return the versions of `cases` that are short enough and not secret, shortest first."""
    rng = np.random.default_rng(_PUBLIC_SEED)
    public_cases = filter(secret_filter.is_public, cases[:_MAX_CASES_PER_ROUND])
    sized_versions = [
        (_estimate_length(version), version)
        for case in public_cases
        for version in shrink_case(secret_filter.replace_fixed_floats(case, rng))
        if not secret_filter.has_hidden_number(version)
    ]
    sized_versions.sort(key=lambda pair: pair[0])
    return [version for length, version in sized_versions if length <= MAX_INPUT_LENGTH]


def _build_candidates(
    check: FunctionCheck, cases: Iterable[Case], hidden_cases: Sequence[Case]
) -> list[CandidateInput]:
    """Return a candidate for each distinct one of `cases` that is not in `hidden_cases`."""
    author_cases = _draw_author_cases(check.examples)
    public_functions = [
        argument
        for case in author_cases
        for argument in case
        if callable(argument) and not is_defined_in_solution(argument)
    ]
    hidden_keys = set(map(encode_case, hidden_cases))
    unique = {encode_case(case): case for case in cases}
    shown = [case for key, case in unique.items() if key not in hidden_keys]
    return [CandidateInput(check, case, public_functions) for case in shown]


def _draw_author_cases(examples: CaseGenerator | None) -> Iterator[Case]:
    if examples is None:
        return
    for draw in range(1, 5):
        for group in draw_groups(examples, _PUBLIC_SEED, draw):
            yield from (tuple(map(replace_rng, case)) for case in group.cases)


def _estimate_length(case: Case) -> int:
    """Return the approximate length of `case` as text, plus a penalty for each trivial argument."""
    length = 0
    for argument in case:
        if isinstance(array := to_array(argument), np.ndarray):
            length += _TRIVIAL_ARGUMENT_PENALTY * array.shape.count(1)
        elif isinstance(argument, float) and not argument:
            length += _TRIVIAL_ARGUMENT_PENALTY
        try:
            length += len(format_literal(argument))
        except NoLiteralError:
            length += 0 if callable(argument) else MAX_INPUT_LENGTH
    return length
