"""`check_answer` and its keys: `Value`, `Choice` and `Formula`.

A key is a frozen dataclass with a `grade_answer` method. To add one, list it in `SingleKey`, and
tell `authoring/audit/candidates.py` which right and wrong answers to try against it.
"""

import ast
import contextlib
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
lazy import sympy

from autograder.checks.comparison import (
    Tolerance,
    UndecidedOrderError,
    abbreviate_value,
    align_values,
    diagnose_answer_type,
    get_value_category,
    to_numeric_array,
)
from autograder.checks.context import CONTEXT, get_seed, report_results
from autograder.checks.errors import CheckAborted, CheckFailure
from autograder.checks.frame_feedback import diagnose_labels
from autograder.checks.invariances import CompareOption, validate_compare_option
from autograder.checks.invocation import MissingAnswer, to_plain_data
from autograder.checks.tensors import Precision, find_lowest_precision, replace_tensors
from autograder.checks.variants import convert_to_builtins
from autograder.errors import UserError
from autograder.instant_checks.options import (
    find_matching_key,
    normalize_option,
    parse_number,
    parse_options,
)
from autograder.model.diagnostics import Diagnostic, DiagnosticCode, ValueCategory
from autograder.model.result import CheckResult

_FORMULA_POINT_COUNT = 12
_MAX_STORED_ANSWER_LENGTH = 1000  # characters


def check_answer(answer: Any, key: Key, *, weight: float = 1) -> None:
    """Compare the value `answer` with `key`: a `Value`, a `Choice`, a `Formula` or a dict of keys.

    A dict is graded entry by entry, and `weight` is divided equally. Outside grading, a failure
    raises `AssertionError`.
    """
    try:
        if isinstance(answer, MissingAnswer):
            raise CheckAborted(answer.diagnostic)
        results = grade_against_key(to_plain_data(answer), key, weight)
    except CheckAborted as error:
        results = [CheckResult(weight, False, error.diagnostics, error.staff_diagnostics)]
    report_results(key, results)


def grade_against_key(answer: Any, key: Key, weight: float) -> list[CheckResult]:
    """Return one result for each `Value`, `Choice` or `Formula` in `key`."""
    if isinstance(key, SingleKey):
        if answer is None or answer is ...:
            result = CheckResult(weight, False, (Diagnostic(DiagnosticCode.UNANSWERED),))
        else:
            result = key.grade_answer(answer, weight)
        context = CONTEXT.get()
        if context and context.uses_variant:
            result = replace(result, answer=_format_literal(answer))
        return [result]
    if answer is not None and not isinstance(answer, dict):
        return [CheckResult(weight, False, (diagnose_answer_type(ValueCategory.DICT, answer),))]
    entries = answer or {}
    results = []
    for name, inner_key in key.items():
        entry = entries.get(find_matching_key(name, entries))
        for result in grade_against_key(entry, inner_key, weight / len(key)):
            diagnostics = [
                replace(diagnostic, key_path=(str(name), *diagnostic.key_path))
                for diagnostic in result.diagnostics
            ]
            results.append(replace(result, diagnostics=tuple(diagnostics)))
    return results


def _format_literal(answer: Any) -> str:
    """Return `answer` as a Python literal, or "None" if it has none that is short enough."""
    with contextlib.suppress(ValueError, SyntaxError, RecursionError):
        if _is_small_literal(value := convert_to_builtins(answer)):
            text = repr(value)
            ast.literal_eval(text)  # NaN and infinity have no literal
            return text if len(text) <= _MAX_STORED_ANSWER_LENGTH else "None"
    return "None"


def _is_small_literal(value: Any) -> bool:
    """Return whether `value` has only built-in numbers and text. A proxy's `repr` is not local."""
    if type(value) in (list, tuple, set):
        return len(value) <= _MAX_STORED_ANSWER_LENGTH and all(map(_is_small_literal, value))
    return type(value) in (bool, int, float, str)


def iter_single_keys(key: Any) -> Iterator[tuple[tuple[str, ...], SingleKey]]:
    """Yield the path and the key of each entry of `key`, in grading order. A function has none."""
    if isinstance(key, SingleKey):
        yield (), key
    elif isinstance(key, Mapping):
        for name, inner_key in key.items():
            for path, single_key in iter_single_keys(inner_key):
                yield (str(name), *path), single_key


class MistakeCollision(NamedTuple):
    """A known mistake whose value cannot be told from its key's, or from an earlier mistake's."""

    key_path: tuple[str, ...]
    hint: str
    #: The hint that is shown in place of `hint`; None if the mistake's value passes.
    shown_hint: str | None


def find_collisions(key: Any, min_error_ratio: float = 0) -> Iterator[MistakeCollision]:
    """Yield each known mistake in `key` that passes, or that gets another mistake's hint.

    A mistake whose error is below `min_error_ratio` times the tolerance counts as passing.
    """
    for path, single_key in iter_single_keys(key):
        mistakes = {} if isinstance(single_key, Choice) else single_key.mistakes
        for hint, value in mistakes.items():
            answer = sympy.sympify(value) if isinstance(single_key, Formula) else value
            result = single_key.grade_answer(answer, 1)
            if result.passed or (result.error_ratio or math.inf) < min_error_ratio:
                yield MistakeCollision(path, str(hint), None)
            elif (shown_hint := str(result.diagnostics[0].params.get("text", hint))) != str(hint):
                yield MistakeCollision(path, str(hint), shown_hint)


@dataclass(frozen=True, eq=False)
class Value:
    """The key for a number or an array. A number passes within `atol + rtol * abs(expected)`.

    The default tolerances follow the dtype of `expected`. `mistakes` maps a hint to the wrong value
    for which it is shown. `compare` names another comparison, such as "clusters".
    """

    expected: Any
    rtol: float | None = None
    atol: float | None = None
    mistakes: Mapping[str, Any] = field(default_factory=dict)
    compare: CompareOption = None
    precision: Precision = field(init=False, repr=False)

    def __post_init__(self) -> None:
        validate_compare_option(self.compare)
        object.__setattr__(self, "precision", find_lowest_precision(self.expected))
        object.__setattr__(self, "expected", replace_tensors(self.expected))
        object.__setattr__(self, "mistakes", replace_tensors(dict(self.mistakes)))

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.rtol, self.atol, self.compare)

    def grade_answer(self, answer: Any, weight: float) -> CheckResult:
        """Return the result for `answer`. A declared mistake never passes as a rounding."""
        if to_numeric_array(self.expected) is not None:
            answer = _parse_numeric_strings(answer)
        is_mistake = bool(self._find_hint(answer, should_accept_rounding=False))
        try:
            error = self._measure_error(
                answer, self.expected, should_accept_rounding=not is_mistake
            )
        except CheckFailure as failure:
            return self._build_failure(answer, weight, failure.diagnostics, None)
        if error <= 1:
            return CheckResult(weight, True, error_ratio=error)
        alignment = align_values(answer, self.expected, self.compare, self.precision)
        if not is_mistake and self.tolerance.is_undecided(alignment):
            raise UndecidedOrderError
        return self._build_failure(answer, weight, (Diagnostic(DiagnosticCode.WRONG_VALUE),), error)

    def _build_failure(
        self, answer: Any, weight: float, diagnostics: tuple[Diagnostic, ...], error: float | None
    ) -> CheckResult:
        """Return the failed result, in which a matching hint replaces `diagnostics`."""
        hint = self._find_hint(answer, should_accept_rounding=True)
        staff_diagnostic = Diagnostic(
            DiagnosticCode.VALUE_DIFFERS,
            {"got": abbreviate_value(answer), "expected": abbreviate_value(self.expected)},
        )
        diagnostics += diagnose_labels(
            answer, self.expected, self.tolerance, self.precision, is_public=False
        )
        return CheckResult(weight, False, hint or diagnostics, (staff_diagnostic,), error)

    def _find_hint(self, answer: Any, *, should_accept_rounding: bool) -> tuple[Diagnostic, ...]:
        """Return the diagnostic for the first declared mistake that `answer` equals, if any."""
        for hint, wrong_value in self.mistakes.items():
            with contextlib.suppress(CheckFailure):
                if self._measure_error(answer, wrong_value, should_accept_rounding) <= 1:
                    return (Diagnostic(DiagnosticCode.KNOWN_MISTAKE, {"text": str(hint)}),)
        return ()

    def _measure_error(self, answer: Any, expected: Any, should_accept_rounding: bool) -> float:
        """Return the largest error in `answer` as a multiple of the tolerance."""
        tolerance = self.tolerance
        alignment = align_values(answer, expected, self.compare, self.precision)
        rounding = tolerance.detect_rounding([alignment]) if should_accept_rounding else None
        return tolerance.measure_error(alignment, rounding)


def _parse_numeric_strings(answer: Any) -> Any:
    """Return `answer` with 6.0 in place of "6", also inside a list or a tuple."""
    if isinstance(answer, str) and (number := parse_number(answer)) is not None:
        return number
    if isinstance(answer, list | tuple):
        return type(answer)(_parse_numeric_strings(item) for item in answer)
    return answer


@dataclass(frozen=True, eq=False)
class Choice:
    """The key for a choice: the options that an answer `must` name, and those that it `may` name.

    An answer must also name at least one option of `any_of`, unless that is empty. `wrong` maps an
    option to its explanation, and `hint` is shown if a required option is missing.
    Raise `UserError` if two options are equal once normalized.
    """

    must: str | Collection[str] = ()
    may: str | Collection[str] = ()
    wrong: Mapping[str, str] = field(default_factory=dict)
    hint: str = ""
    any_of: str | Collection[str] = ()

    def __post_init__(self) -> None:
        # An author may write an option as a number. From here on it is text.
        object.__setattr__(self, "must", _stringify_options(self.must))
        object.__setattr__(self, "may", _stringify_options(self.may))
        object.__setattr__(self, "any_of", _stringify_options(self.any_of))
        _validate_options(self._list_all_options())
        object.__setattr__(
            self, "wrong", {str(name): explanation for name, explanation in self.wrong.items()}
        )

    def grade_answer(self, answer: Any, weight: float) -> CheckResult:
        """Return the result for `answer`, with the given `weight`."""
        options = parse_options(answer, _normalize_options(self._list_all_options()))
        if options is None:
            diagnostic = Diagnostic(
                DiagnosticCode.OPTIONS_NOT_TEXT, {"got": get_value_category(answer)}
            )
            return CheckResult(weight, False, (diagnostic,))
        if diagnostics := self._diagnose_options(options):
            staff_diagnostic = Diagnostic(
                DiagnosticCode.VALUE_GIVEN, {"got": abbreviate_value(answer)}
            )
            return CheckResult(weight, False, diagnostics, (staff_diagnostic,))
        return CheckResult(weight, True)

    def relabel(self, letters: Mapping[str, str]) -> Choice:
        """Return this key with each option renamed by `letters`, from `shuffle_letters`."""

        def rename(options: str | Collection[str]) -> list[str]:
            return [letters[option] for option in _list_options(options)]

        wrong = {letters[option]: explanation for option, explanation in self.wrong.items()}
        must = letters[self.must] if isinstance(self.must, str) else rename(self.must)
        return Choice(must, rename(self.may), wrong, self.hint, rename(self.any_of))

    def _list_all_options(self) -> list[str]:
        groups = (self.must, self.any_of, self.may, self.wrong)
        return [option for group in groups for option in _list_options(group)]

    def _diagnose_options(self, options: set[str]) -> tuple[Diagnostic, ...]:
        """Return the diagnostics for an answer that names `options`; empty if it is right."""
        if wrong_options := [
            option for option in self.wrong if normalize_option(option) in options
        ]:
            return tuple(
                Diagnostic(
                    DiagnosticCode.KNOWN_MISTAKE,
                    {"name": str(option), "text": str(self.wrong[option])},
                )
                for option in wrong_options
            )
        if options - _normalize_options(self._list_all_options()):
            return (Diagnostic(DiagnosticCode.NOT_AN_OPTION),)
        has_alternative = not self.any_of or options & _normalize_options(self.any_of)
        if _normalize_options(self.must) <= options and has_alternative:
            return ()
        if not options:
            return (Diagnostic(DiagnosticCode.UNANSWERED),)
        if self.hint:
            return (Diagnostic(DiagnosticCode.CUSTOM_RULE, {"text": str(self.hint)}),)
        return (Diagnostic(DiagnosticCode.OPTION_MISSING),)


def _validate_options(options: list[str]) -> None:
    """Raise `UserError` if one of `options` normalizes to nothing, or to the same as another."""
    seen: dict[str, str] = {}
    for option in options:
        normalized = normalize_option(option)
        if not normalized:
            raise UserError(
                f"A Choice has the option {option!r}, which reads as no answer at all. "
                "Give it a letter, a digit or a mathematical symbol."
            )
        if normalized in seen:
            raise UserError(
                f"A Choice has the options {seen[normalized]!r} and {option!r}, which "
                "count as the same answer: letter case, spacing and punctuation are ignored. "
                "Reword one, or label the options a, b, c."
            )
        seen[normalized] = option


def _stringify_options(options: object) -> str | list[str]:
    """Convert one option to a string, or several to a list of strings."""
    if isinstance(options, Collection) and not isinstance(options, str):
        return [str(option) for option in options]
    return str(options)


def _list_options(options: str | Collection[str]) -> list[str]:
    return [options] if isinstance(options, str) else [str(option) for option in options]


def _normalize_options(options: str | Collection[str]) -> set[str]:
    return {normalize_option(option) for option in _list_options(options)}


@dataclass(frozen=True, eq=False)
class Formula:
    """The key for a sympy expression. `expected` is an expression or its text.

    An answer passes if it has the same value, within `rtol`, at several random points. Symbols are
    matched by name, and drawn from the interval `between`. `mistakes` maps a hint to a wrong
    formula.
    """

    expected: Any
    between: tuple[float, float] = (0.1, 3)
    rtol: float = 1e-7
    mistakes: Mapping[str, Any] = field(default_factory=dict)

    def grade_answer(self, answer: Any, weight: float) -> CheckResult:
        """Return the result for `answer`, with the given `weight`."""
        if not isinstance(answer, Number | sympy.Expr):
            return CheckResult(
                weight, False, (diagnose_answer_type(ValueCategory.FORMULA, answer),)
            )
        expected = sympy.sympify(self.expected)
        wrong_formulas = {hint: sympy.sympify(formula) for hint, formula in self.mistakes.items()}
        try:
            points = self._draw_points([answer, expected, *wrong_formulas.values()])
            actual = _evaluate_formula(answer, points)
        except CheckAborted as failure:
            return CheckResult(weight, False, failure.diagnostics, failure.staff_diagnostics)
        if self._are_close(actual, _evaluate_formula(expected, points)):
            return CheckResult(weight, True)
        for hint, formula in wrong_formulas.items():
            if self._are_close(actual, _evaluate_formula(formula, points)):
                return CheckResult(
                    weight, False, (Diagnostic(DiagnosticCode.KNOWN_MISTAKE, {"text": hint}),)
                )
        known_symbols = set().union(*map(_get_symbols, [expected, *wrong_formulas.values()]))
        code = (
            DiagnosticCode.WRONG_FORMULA
            if _get_symbols(answer).keys() <= known_symbols
            else DiagnosticCode.WRONG_SYMBOLS
        )
        return CheckResult(weight, False, (Diagnostic(code),))

    def _draw_points(self, formulas: list[Any]) -> list[dict[str, float]]:
        """Return random assignments of a value to every symbol in `formulas`."""
        rng = np.random.default_rng(get_seed())
        names = sorted(set().union(*map(_get_symbols, formulas)))
        return [
            {name: rng.uniform(*self.between) for name in names}
            for _ in range(_FORMULA_POINT_COUNT)
        ]

    def _are_close(self, actual: list[complex], expected: list[complex]) -> bool:
        return bool(np.allclose(actual, expected, rtol=self.rtol, atol=1e-12))


def _get_symbols(formula: Any) -> dict[str, Any]:
    return {str(symbol): symbol for symbol in getattr(formula, "free_symbols", ())}


def _evaluate_formula(formula: Any, points: list[dict[str, float]]) -> list[complex]:
    """Evaluate `formula` at `points`. A student's formula is evaluated in their kernel."""
    if not hasattr(formula, "subs"):
        return [complex(formula)] * len(points)
    formula, symbols = formula.doit(), _get_symbols(formula)
    return [
        complex(formula.subs([(symbols[name], point[name]) for name in symbols]))
        for point in points
    ]


SingleKey = Value | Choice | Formula
Key = SingleKey | Mapping[str, "Key"]
