"""The assertions that visible tests call."""

from __future__ import annotations

import copy
import inspect
import numbers
from typing import Any

import numpy as np

from .options import find_matching_key, normalize_option, parse_number, parse_options
from .progress import progress

#: A result may be the expected value rounded to any of these numbers of decimals.
_ACCEPTED_DECIMALS = range(4, 13)


class NotYet(AssertionError):
    """A visible check has failed. Jupyter shows the message without a traceback."""

    def _render_traceback_(self) -> list[str]:  # Jupyter shows these lines in place of a traceback
        return str(self).splitlines()


def expect(condition: Any, message: str) -> None:
    """Raise `NotYet` with `message` unless `condition` is true."""
    if not condition:
        raise NotYet(message)


def expect_call(function: Any, *args: Any, gives: Any, atol: float = 1e-6, **kwargs: Any) -> None:
    """Call `function(*args, **kwargs)`, and raise `NotYet` unless the result matches `gives`.

    `gives` is a number or an array, and `atol` is the absolute tolerance. The shapes must be equal.
    A result that is rounded to four or more decimals passes.
    """
    call_text, actual = _call_function(function, args, kwargs)
    gives = _to_array(gives)
    report = f"Tried:    {call_text}\nExpected: {gives.tolist()}\nGot:      {actual!r}"
    expect(actual is not None, f"{report}\nIs a `return` missing?")
    try:
        actual = _to_array(actual) + 0.0
    except (TypeError, ValueError):
        raise NotYet(f"{report}\nThe result should be a number or an array of numbers.") from None
    expect(
        actual.shape == gives.shape, f"{report}\nThe shape is {actual.shape}, not {gives.shape}."
    )
    expect(
        np.allclose(actual, gives, rtol=1e-5, atol=atol) or _is_rounded(actual, gives, atol), report
    )


def expect_unchanged(function: Any, *args: Any, **kwargs: Any) -> None:
    """Call `function` on copies of the arguments, and raise `NotYet` if it mutates their data."""
    copied_args, copied_kwargs = copy.deepcopy((args, kwargs))
    call_text, _ = _call_function(function, copied_args, copied_kwargs)
    before = inspect.signature(function).bind(*args, **kwargs).arguments
    after = inspect.signature(function).bind(*copied_args, **copied_kwargs).arguments
    for name in before:
        advice = "`-=`, `.sort()` and the like alter the caller's own: make a new one."
        report = f"Tried:    {call_text}\nThe call changed its argument `{name}`.\n{advice}"
        expect(_is_unchanged(before[name], after[name]), report)


def expect_form(name: str, answer: Any, form: Any, several: bool = False) -> None:
    """Raise `NotYet` unless `answer`, the variable `name`, has the right form. No key is used.

    `form` is `float`, a list of options, or a dict of those. If `several` is true, the answer may
    name more than one option.
    """
    expect(answer is not None and answer is not ..., f"Still to do: {name}")
    if isinstance(form, dict):
        message = f"{name} should be a dict with the keys {list(form)}. Got: {answer!r}"
        expect(isinstance(answer, dict), message)
        for key in form:
            answer_key = find_matching_key(key, answer)
            expect(answer_key in answer, message)
            expect_form(f"{name}[{key!r}]", answer[answer_key], form[key], several)
    elif form is float:
        expect(_is_number(answer), f"{name} should be one number. Got: {answer!r}")
    else:
        valid_options = {normalize_option(option) for option in form}
        options = parse_options(answer, valid_options) or set()
        message = f"{name} should be {'one or more' if several else 'one'} of {list(form)}."
        has_valid_count = len(options) >= 1 if several else len(options) == 1
        expect(options <= valid_options and has_valid_count, f"{message} Got: {answer!r}")


def passed(what: str = "The visible check passed") -> None:
    """Print `what` as confirmation that the checks above this line have passed."""
    exercise = progress.get_checked_exercise()
    heading = f"{exercise.heading}\n" if exercise else ""
    print(f"✓ {heading}{what}. Hidden checks follow when your work is graded.")


def _call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Any]:
    """Return the call as source text, and its result."""
    expect(callable(function), f"A function is expected here. Got: {function!r}")
    arguments = [
        *map(_format_argument, args),
        *(f"{name}={_format_argument(value)}" for name, value in kwargs.items()),
    ]
    call_text = " ".join(f"{_format_argument(function)}({', '.join(arguments)})".split())
    try:
        return call_text, function(*args, **kwargs)
    except Exception as error:
        vars(error)["tried"] = call_text  # `tracebacks.py` prints it
        raise


def _to_array(value: Any) -> Any:
    """Return `value` as an array. PyTorch refuses to convert a tensor that requires a gradient."""
    return np.asarray(value.detach() if getattr(value, "requires_grad", False) else value)


def _is_unchanged(before: Any, after: Any) -> bool:
    """Return whether the data is equal. Other objects, such as a random generator, may change."""
    if isinstance(before, dict):
        return _is_unchanged(list(before.items()), list(after.items()))
    if isinstance(before, (list, tuple)):
        has_same_length = type(after) is type(before) and len(after) == len(before)
        return has_same_length and all(map(_is_unchanged, before, after))
    if isinstance(before, (str, set, numbers.Number)) or hasattr(before, "__array__"):
        old, new = _to_array(before), _to_array(after)
        return old.shape == new.shape and bool(np.all((old == new) | ((old != old) & (new != new))))
    return True


def _format_argument(value: Any) -> str:
    """Return the name of a function, or the `repr` of any other `value`."""
    return str(value.__name__) if callable(value) and hasattr(value, "__name__") else repr(value)


def _is_rounded(actual: Any, expected: Any, atol: float) -> bool:
    """Return whether all of `actual` is `expected` rounded to one of `_ACCEPTED_DECIMALS`."""
    return any(
        np.allclose(actual, np.round(actual, decimals), rtol=1e-7, atol=0)
        and np.allclose(actual, expected, rtol=1e-5, atol=atol + 0.5 * 10.0**-decimals)
        for decimals in _ACCEPTED_DECIMALS
    )


def _is_number(answer: Any) -> bool:
    if isinstance(answer, str):
        return parse_number(answer) is not None
    if hasattr(answer, "__array__") and not isinstance(answer, np.generic):
        array = _to_array(answer)
        return array.ndim == 0 and _is_number(array.item())
    return isinstance(answer, numbers.Number)
