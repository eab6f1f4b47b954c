"""Name the rows and columns by which two data frames differ, as far as they are not secret."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from autograder.checks.comparison import Tolerance, find_differing_labels
from autograder.checks.context import CONTEXT
from autograder.checks.errors import CheckFailure
from autograder.checks.frame_matching import LabelMismatch
from autograder.checks.frames import is_frame_or_series
from autograder.checks.proxies import is_proxy
from autograder.checks.tensors import Precision
from autograder.model.diagnostics import Diagnostic, DiagnosticCode

_MAX_SHOWN_LABELS = 5
#: Only this many labels are searched for in the released files.
_MAX_EXAMINED_LABELS = 20
_MAX_LABEL_LENGTH = 60
#: A number from a hidden input, such as an id, can occur in a released file by coincidence.
_NUMBER = re.compile(r"-?[\d.]+")


def diagnose_labels(
    actual: Any, expected: Any, tolerance: Tolerance, precision: Precision, *, is_public: bool
) -> tuple[Diagnostic, ...]:
    """Return the diagnostics that name the differing labels; none unless both values are frames.

    `is_public` means that `expected` is shown too. Otherwise a label is named only if the released
    assignment contains it, and a missing row never is, since it is a part of the answer.
    """
    if not (is_frame_or_series(actual) and is_frame_or_series(expected)):
        return ()
    labels_by_code: dict[DiagnosticCode, Sequence[Any]] = {}
    try:
        columns, rows = find_differing_labels(actual, expected, tolerance, precision)
        labels_by_code = {DiagnosticCode.COLUMNS_WRONG: columns, DiagnosticCode.ROWS_WRONG: rows}
    except LabelMismatch as mismatch:
        if mismatch.code is DiagnosticCode.WRONG_COLUMNS:
            labels_by_code[DiagnosticCode.COLUMNS_MISSING] = mismatch.missing
            labels_by_code[DiagnosticCode.COLUMNS_UNEXPECTED] = mismatch.unexpected
        else:
            labels_by_code[DiagnosticCode.ROWS_MISSING] = mismatch.missing if is_public else ()
            labels_by_code[DiagnosticCode.ROWS_UNEXPECTED] = mismatch.unexpected
    except CheckFailure:
        return ()
    may_show = (lambda parts: True) if is_public else _is_released
    diagnostics = (_build_diagnostic(*item, may_show) for item in labels_by_code.items())
    return tuple(filter(None, diagnostics))


def _build_diagnostic(
    code: DiagnosticCode, labels: Sequence[Any], may_show: Callable[[list[str]], bool]
) -> Diagnostic | None:
    """Return a diagnostic with the first `labels` whose parts `may_show` accepts, or None."""
    examined = map(_split_label, labels[:_MAX_EXAMINED_LABELS])
    shown = list(filter(may_show, examined))[:_MAX_SHOWN_LABELS]
    texts = [" ".join(", ".join(parts).replace("`", "'").split()) for parts in shown]
    params = {
        "labels": [f"`{text[:_MAX_LABEL_LENGTH]}`" for text in texts],
        "more": len(labels) - len(shown),
    }
    return Diagnostic(code, params) if shown else None


def _split_label(label: Any) -> list[str]:
    """Return the text of each level of `label`, except that of an object in the kernel."""
    parts = label if type(label) is tuple else (label,)
    return ["..." if is_proxy(part) else str(part).removesuffix(" 00:00:00") for part in parts]


def _is_released(parts: list[str]) -> bool:
    """Return whether released cells or files have all `parts`, and one of them is not a number."""
    context = CONTEXT.get()
    if context is None:  # the author's own kernel
        return True
    if all(map(_NUMBER.fullmatch, parts)):
        return False
    for part in parts:
        text = re.escape(part.encode(errors="replace"))
        # A pattern that starts with its literal text is searched for much faster.
        pattern = re.compile(rb"%s(?<!\w%s)(?!\w)" % (text, text))
        if len(part) > _MAX_LABEL_LENGTH or not any(map(pattern.search, context.released_texts)):
            return False
    return True
