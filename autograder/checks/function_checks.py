"""`check` and `check_property`: the checks that call a student's function or class."""

import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np

from autograder.checks import context
from autograder.checks.comparison import (
    Tolerance,
    UndecidedOrderError,
    abbreviate_value,
    align_values,
    describe_structure,
)
from autograder.checks.context import Function
from autograder.checks.counterexamples.search import (
    CounterexampleSearch,
    find_property_counterexample,
)
from autograder.checks.errors import CheckAborted, CheckError, CheckFailure
from autograder.checks.invariances import CompareOption
from autograder.checks.invocation import (
    CallOutcome,
    CaseGenerator,
    FunctionCheck,
    Property,
    compute_failure_signature,
    create_rng,
    draw_groups,
    is_safe_argument,
    raise_if_grader_error,
    use_library_seed,
    wrap_for_property,
)
from autograder.checks.references import (
    find_known_mistake,
    find_solution,
    get_namespace,
    list_known_answers,
)
from autograder.checks.rounding import Rounding
from autograder.model.diagnostics import Diagnostic, DiagnosticCode, make_text_diagnostic
from autograder.model.result import CheckResult
from autograder.reporting.messages.formatting import format_message

#: Known mistakes, each with the name of the reference function that it replaces.
Replacements = tuple[tuple[str, Function], ...]
_WRONG_ON_EVERY_CASE = Diagnostic(DiagnosticCode.WRONG_ON_EVERY_CASE)
_WRONG_ON_SOME_CASES = Diagnostic(DiagnosticCode.WRONG_ON_SOME_CASES)


def check(
    answer: Any,
    *,
    against: Function | None = None,
    on: CaseGenerator,
    using: Function | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    compare: CompareOption = None,
    weight: float = 1,
    name: str = "",
    unchanged: float = 0,
    examples: CaseGenerator | None = None,
) -> None:
    """Compare `answer` with the reference function `against` on the cases that `on` generates.

    Without `against`, the reference is the solution's function or class of the same name.
    `on` takes a random generator, and returns tuples of arguments or `Group`s of them. With
    `using`, the compared value is `using(answer, *case)`, so the answer may be a class. A number
    passes within `atol + rtol * abs(expected)`, whose defaults follow the dtype. `compare` names
    another comparison, such as "clusters". `weight` is divided among the groups and
    `unchanged`, the weight for not mutating the arguments. `name` labels ungrouped cases in
    feedback. `examples` generates small inputs to show after a failure.

    Outside grading, a failure raises `AssertionError`.
    """
    if against is None:
        with use_library_seed("solution", 0):  # the first call runs the solution's cells
            against = find_solution(answer)
    tolerance, seed = Tolerance(rtol, atol, compare), context.get_seed()
    function_check = FunctionCheck(against, on, using, tolerance, bool(unchanged), examples)
    groups = draw_groups(on, seed)
    run = _CheckRun(function_check, answer, seed)
    results = run.grade_groups()
    has_passed = results[0].passed
    names, weights = [group.name or name for group in groups], [group.weight for group in groups]
    if unchanged:
        results.append(run.grade_unchanged_inputs(has_passed or context.has_passed_check()))
        names.append(format_message("unchanged_inputs"))
        weights.append(unchanged)
    results = run.explain_failures(results)
    results = [
        replace(result, name=result_name, weight=weight * relative_weight / sum(weights))
        for result, result_name, relative_weight in zip(results, names, weights, strict=True)
    ]
    context.report_results(
        against,
        results,
        answer=answer if _has_safe_cases(on, seed) else None,
        cases=[] if using else [case for group in groups for case in group.cases],
        has_passed=has_passed,
    )


def check_property(
    answer: Any,
    *,
    holds: Property,
    like: Function | None = None,
    weight: float = 1,
    name: str = "",
    examples: CaseGenerator | None = None,
) -> None:
    """Check a property of `answer` that every right answer has, whatever its exact results.

    `holds` takes the answer and a random generator, and calls `require`. `like` is a right answer,
    whose known mistakes apply. `weight` is the check's share of the points, and `name` labels it in
    feedback. `examples` generates small inputs to show if the answer raises, or if its result
    differs from that of `like` in type or shape.

    Outside grading, a failure raises `AssertionError`.
    """
    seed = context.get_seed()
    failure = _find_property_failure(answer, holds, seed)
    if failure is None:
        return context.report_results(like, [CheckResult(weight, True, name=name)], answer=answer)

    diagnostics = failure.diagnostics
    if like and diagnostics[0].code is DiagnosticCode.CUSTOM_RULE:
        diagnostics += find_known_mistake(
            like, lambda mistake: _diagnose_mistake(mistake, holds, seed) == failure.diagnostics
        )
    if like or diagnostics[0].code is DiagnosticCode.RESULT_NOT_USABLE:
        search = partial(find_property_counterexample, holds, like, examples, seed, failure)
        context.request_counterexample(answer, 0, search)
    signature = compute_failure_signature(failure.diagnostics)
    result = CheckResult(
        weight,
        False,
        diagnostics,
        failure.staff_diagnostics,
        name=name,
        failure_signature=signature,
    )
    return context.report_results(like, [result], answer=answer)


class _CheckRun:
    """One `check` of one answer: the outcomes on each group of cases, and their grading."""

    def __init__(self, function_check: FunctionCheck, answer: Any, seed: int) -> None:
        """Run the reference and `answer`. An error in the author's own code is raised."""
        self._check, self._answer, self._seed = function_check, answer, seed
        self._expected = self._run_reference(function_check.against)
        _raise_first_error(self._expected)
        groups = draw_groups(function_check.on, seed)
        self._actual = [function_check.run_cases(answer, group.cases) for group in groups]
        if not function_check.using:
            _raise_first_error(
                outcome for outcome in self._actual if not isinstance(outcome.error, CheckAborted)
            )
        self._rounding = self._find_rounding()
        self._earlier_mistakes = context.list_repeatable_mistakes(function_check.against)

    def grade_groups(self) -> list[CheckResult]:
        """Return a result for each group, without its name and weight."""
        pairs = zip(self._actual, self._expected, strict=True)
        results = [self._grade_group(*pair) for pair in pairs]
        may_be_repeat = context.should_accept_repeats() and not all(
            result.passed for result in results
        )
        if may_be_repeat and (names := self._find_repeated_mistakes()):
            diagnostic = Diagnostic(DiagnosticCode.CARRIED_FORWARD, {"names": names})
            return [CheckResult(1, True, (diagnostic,))] * len(results)
        return _unify_wrong_value_codes(results)

    def grade_unchanged_inputs(self, has_passed: bool) -> CheckResult:
        """Return the result for not mutating the arguments.

        It requires `has_passed`, so that a function that does nothing earns nothing.
        """
        names = self._check.parameter_names
        diagnostics = []
        for index in sorted(_get_mutated_indices(self._actual)):
            fallback_name = format_message("unnamed_argument", number=index + 1)
            params = {"name": names[index] if index < len(names) else fallback_name}
            diagnostics.append(Diagnostic(DiagnosticCode.MUTATES_INPUT, params))
        if diagnostics:
            signature = compute_failure_signature(tuple(diagnostics))
            return CheckResult(1, False, tuple(diagnostics), failure_signature=signature)
        if has_passed:
            return CheckResult(1, True)
        return CheckResult(1, False, (Diagnostic(DiagnosticCode.CHECK_SKIPPED),))

    def explain_failures(self, results: Sequence[CheckResult]) -> list[CheckResult]:
        """Return `results` with the hint of a known mistake, and request a counterexample.

        The hint replaces a failure's diagnostics, unless the answer raised on that group.
        """
        explained = list(results)
        failed_indices = [
            index
            for index, result in enumerate(results)
            if not (result.passed or result.is_skipped)
        ]
        if not failed_indices:
            return explained
        hint = self._find_hint()
        for index in failed_indices if hint else ():
            has_raised = index < len(self._actual) and self._actual[index].error
            diagnostics = results[index].diagnostics + hint if has_raised else hint
            explained[index] = replace(results[index], diagnostics=diagnostics)
        search = CounterexampleSearch(
            self._check, self._seed, self._actual, self._expected, failed_indices, self._rounding
        )
        context.request_counterexample(self._answer, failed_indices[0], search.find_counterexample)
        return explained

    def _grade_group(self, actual: CallOutcome, expected: CallOutcome) -> CheckResult:
        """Compare one group's outcomes. The worst case is recorded for staff."""

        def make_failure(
            diagnostics: tuple[Diagnostic, ...],
            staff_diagnostics: tuple[Diagnostic, ...],
            error_ratio: float | None = None,
        ) -> CheckResult:
            result = CheckResult(1, False, diagnostics, staff_diagnostics, error_ratio)
            return replace(result, failure_signature=actual.failure_signature)

        if actual.error:
            return make_failure(actual.diagnostics, actual.staff_diagnostics)
        try:
            errors = self._check.measure_errors(actual, expected, self._rounding)
        except CheckFailure as failure:
            return make_failure(failure.diagnostics, failure.staff_diagnostics)
        worst_index = int(np.argmax(errors))
        if errors[worst_index] <= 1:
            is_rounded = self._rounding and self._rounding.is_complete
            diagnostics = (Diagnostic(DiagnosticCode.ROUNDED),) if is_rounded else ()
            return CheckResult(1, True, diagnostics, error_ratio=errors[worst_index])
        failed_indices = [index for index, error in enumerate(errors) if error > 1]
        is_undecided = all(
            self._check.is_undecided(actual, expected, index) for index in failed_indices
        )
        if is_undecided and not self._find_hint():
            raise UndecidedOrderError
        params = {
            "case": worst_index + 1,
            "got": abbreviate_value(actual.results[worst_index]),
            "expected": abbreviate_value(expected.results[worst_index]),
        }
        return make_failure(
            (_WRONG_ON_EVERY_CASE if min(errors) > 1 else _WRONG_ON_SOME_CASES,),
            (Diagnostic(DiagnosticCode.CASE_DIFFERS, params),),
            errors[worst_index],
        )

    def _find_rounding(self) -> Rounding | None:
        """Return the evidence of rounding, unless a known mistake explains the results exactly."""
        rounding = self._check.detect_rounding(self._actual, self._expected)
        if rounding is None or self._is_match(self._expected, is_exact=True):
            return rounding
        for known in list_known_answers(self._check.against):
            if known.hint and self._is_match(self._run_reference(known.function), is_exact=True):
                return None
        return rounding

    def _find_repeated_mistakes(self) -> list[str]:
        """Return the names of the earlier mistakes that explain the results; empty if none do.

        Integers and constants could match a mistake by chance, so they never count as repeats.
        """

        def is_explained_by(replacements: Replacements) -> bool:
            outcomes = self._run_reference(self._check.against, replacements)
            return not any(outcome.error for outcome in outcomes) and self._is_match(outcomes)

        mistakes = self._earlier_mistakes
        if not mistakes or not is_explained_by(mistakes) or _count_non_integers(self._actual) < 2:
            return []
        return [
            name
            for name, _ in mistakes
            if not is_explained_by(tuple(other for other in mistakes if other[0] != name))
        ]

    def _find_hint(self) -> tuple[Diagnostic, ...]:
        """Return the diagnostic for a known mistake that matches the answer on every group."""
        mutated_indices = _get_mutated_indices(self._actual)

        def is_matching_mistake(mistake: Function) -> bool:
            for replacements in dict.fromkeys([(), self._earlier_mistakes]):
                outcomes = self._run_reference(mistake, replacements)
                has_same_mutations = _get_mutated_indices(outcomes) == mutated_indices
                if has_same_mutations and self._is_match(outcomes, mistake.__name__):
                    return True
            return False

        errors = [outcome.error for outcome in self._actual if outcome.error]
        if not all(isinstance(error, Exception) for error in errors):
            return ()  # a timeout or a missing answer
        return find_known_mistake(self._check.against, is_matching_mistake)

    def _is_match(
        self, others: Sequence[CallOutcome], other_name: str = "", *, is_exact: bool = False
    ) -> bool:
        """Return whether the answer has the results or the error of `others` on every group.

        `other_name` is replaced by the reference's name in an error message. With `is_exact`,
        rounding is not accepted.
        """
        try:
            rounding = None if is_exact else self._check.detect_rounding(self._actual, others)
            for outcome, other in zip(self._actual, others, strict=True):
                if outcome.error or other.error:
                    message = str(other.error).replace(other_name, self._check.against.__name__)
                    is_same_type = isinstance(outcome.error, type(other.error))
                    if not is_same_type or message != str(outcome.error):
                        return False
                elif max(self._check.measure_errors(outcome, other, rounding)) > 1:
                    return False
        except CheckAborted, CheckError, Exception:
            return False
        return True

    def _run_reference(
        self, function: Function, replacements: Replacements = ()
    ) -> list[CallOutcome]:
        return _run_reference_function(self._check, function, self._seed, replacements)


def _unify_wrong_value_codes(results: list[CheckResult]) -> list[CheckResult]:
    """Make "wrong on some cases" or "on every case" refer to the whole check in all `results`."""
    if not any(result.passed or _WRONG_ON_SOME_CASES in result.diagnostics for result in results):
        return results
    return [
        replace(result, diagnostics=(_WRONG_ON_SOME_CASES,))
        if result.diagnostics == (_WRONG_ON_EVERY_CASE,)
        else result
        for result in results
    ]


@lru_cache(maxsize=1024)
def _has_safe_cases(on: CaseGenerator, seed: int) -> bool:
    """Return whether the reference may be injected as a helper, judging by its cases."""
    return all(is_safe_argument(group.cases) for group in draw_groups(on, seed))


def _raise_first_error(outcomes: Iterable[CallOutcome]) -> None:
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error


def _count_non_integers(outcomes: Sequence[CallOutcome]) -> int:
    """Return the number of distinct non-integers in the results of `outcomes`."""
    results = [result for outcome in outcomes for result in outcome.results]
    values = np.concatenate([align_values(result, result).values.real for result in results])
    return len(np.unique(values[values % 1 > 0]))


def _get_mutated_indices(outcomes: Sequence[CallOutcome]) -> set[int]:
    return {index for outcome in outcomes for index, _ in outcome.mutated_arguments}


@lru_cache(maxsize=8192)
def _run_reference_function(
    function_check: FunctionCheck, function: Function, seed: int, replacements: Replacements
) -> list[CallOutcome]:
    """Return the outcome of `function` on each group, with `replacements` patched in."""
    with _patch_functions(function, dict(replacements)), warnings.catch_warnings(action="ignore"):
        return [
            function_check.run_cases(function, group.cases)
            for group in draw_groups(function_check.on, seed)
        ]


@contextmanager
def _patch_functions(function: Function, replacements: Mapping[str, Function]) -> Iterator[None]:
    """Patch `replacements` into every module whose code may run when `function` is called."""
    functions = [function, *replacements.values()]
    functions += [
        vars(member)["known"].reference_function for member in functions if "known" in vars(member)
    ]
    namespaces = {id(namespace): namespace for namespace in map(get_namespace, functions)}
    with ExitStack() as stack:
        for namespace in namespaces.values():
            for name in replacements.keys() & namespace.keys():
                stack.enter_context(patch.dict(namespace, {name: replacements[name]}))
        yield


def _find_property_failure(answer: Any, holds: Property, seed: int) -> CheckAborted | None:
    """Return how `answer` fails the property `holds`, or None if it passes.

    An exception in the property fails the answer, as it would in an ordinary test. If the solution
    causes one too, the answer needs review.
    """
    latest_result: list[Any] = []
    try:
        with use_library_seed(holds.__name__, seed):
            holds(wrap_for_property(answer, latest_result), create_rng(holds, seed))
    except CheckAborted as failure:
        return failure
    except Exception as error:
        if context.CONTEXT.get() is None:
            raise  # in their own kernel, the author needs the traceback
        raise_if_grader_error(answer, error)
        diagnostic = Diagnostic(DiagnosticCode.CANNOT_BE_USED)
        if latest_result:
            diagnostic = Diagnostic(
                DiagnosticCode.RESULT_NOT_USABLE, {"parts": describe_structure(latest_result[0])}
            )
        traceback_text = "".join(traceback.format_exception(error)[-2:])
        return CheckFailure(diagnostic, staff_diagnostics=(make_text_diagnostic(traceback_text),))
    return None


@lru_cache(maxsize=4096)
def _diagnose_mistake(mistake: Function, holds: Property, seed: int) -> tuple[Diagnostic, ...]:
    """Return the diagnostics with which the known `mistake` fails `holds`, if it does."""
    try:
        failure = _find_property_failure(mistake, holds, seed)
    except Exception:
        return ()
    return failure.diagnostics if failure else ()
