"""Parse the options or the number that an answer gives as text.

Visible checks and hidden tests both use this module, so they accept the same spellings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

_MINUS = "\N{MINUS SIGN}"
_SYMBOL_REPLACEMENTS = {_MINUS: "-", "\N{EN DASH}": "-", "≤": "<=", "≥": ">=", "≠": "!=", "==": "="}
#: A leading zero is not allowed, since "01" and "001" are different bit strings.
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
#: Quotes, brackets and markup around an option. Group 1 is the option.
_DECORATIONS = (
    re.compile(r"['\"`\u2018\u201c](.*)"),
    re.compile(r"(.*)[.,;:?'\"`\u2019\u201d]"),
    re.compile(r"[(\[{]([^,()\[\]{}]*)[)\]}]?"),  # with a comma, it may be an interval
    re.compile(r"([^(\[{]*)[)\]}]"),
    re.compile(r"<([^<>]+)>"),
    re.compile(r"\*(.+)\*"),
    re.compile(r"\$(.+)\$"),
    re.compile(r"(?:[-*•] |[-=]>)\s*([^\W\d].*)"),  # a bullet or an arrow, before a word
)
_MAX_DECORATED_LENGTH = 1000  # in characters; each layer of decoration costs a pass
#: The hyphen of "x - y" subtracts. That of "k-NN" or "degree-2" only joins.
_SUBTRACTION = re.compile(r"(?<![\w-])([^\W\d]) *- *([^\W\d])(?![\w-])")
_JOINING_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=\w)")
_PUNCTUATION = re.compile(r"[.,;:?'\"`\u2019()\[\]{}]")
#: Separators between options. The first that yields only valid options is used. A plus sign
#: separates only if it has no plus sign next to it, so that "C++" is one option.
_SEPARATORS = (r"\s", r"[,;]", r"[,;]|\band\b", r"[,;/&]|\band\b|(?<=[^+])\+(?=[^+])")
#: Words that do not change an option's meaning. This is an allowlist, since a key may omit options,
#: and no list of the words that do change one ("not", "low", "non", "boosted") is complete.
_FILLER_PREFIX = re.compile(r"^(the|an|it|stays|option|answer:?) ")
_FILLER_SUFFIX = re.compile(r"(?<=\w)[ _](model|classifier)\.?$")
#: Longer names that are accepted for an option. The reverse is not accepted.
_ALIASES = {
    "highbias": "bias",
    "highvariance": "variance",
    "decisiontree": "tree",
    "decisiontrees": "tree",
    "gaussiannaivebayes": "naivebayes",
    "knearestneighbours": "knn",
    "knearestneighbors": "knn",
}
#: Inflections of one word. Stemming is unsafe: "load" and "loads" may be different options.
_WORD_FORMS = (
    ("rise", "rises", "rising"),
    ("fall", "falls", "falling"),
    ("grow", "grows", "growing"),
    ("shrink", "shrinks", "shrinking"),
    ("increase", "increases", "increasing"),
    ("decrease", "decreases", "decreasing"),
    ("overfit", "overfits", "overfitting"),
    ("underfit", "underfits", "underfitting"),
    ("tree", "trees"),
)


def parse_options(answer: Any, valid_options: set[str]) -> set[str] | None:
    """Return the normalized options that `answer` names, including any not in `valid_options`.

    `answer` is one option, a collection of options, or text such as "linear and tree". Return None
    for any other type. `valid_options` must be normalized.
    """
    if isinstance(answer, (np.ndarray, np.generic)):
        answer = answer.tolist()
    items = answer if isinstance(answer, (list, tuple, set, frozenset)) else [answer]
    if not all(isinstance(item, (str, int, float, np.number, np.bool_)) for item in items):
        return None
    return {option for item in items for option in _split_options(str(item), valid_options)} - {""}


def find_matching_key(name: Any, answer: dict[Any, Any]) -> Any:
    """Return the key of `answer` that equals `name` or normalizes like it; otherwise `name`."""
    if name in answer:
        return name
    return {normalize_option(key): key for key in answer}.get(normalize_option(name), name)


def normalize_option(option: object) -> str:
    """Return `option` as text, without letter case, spacing and decoration.

    "**k-NN**" and "knn" give the same result, and so do 1.0 and "1". Meaningful symbols are kept,
    so "train < test" differs from "train > test", and "-1" from "1".
    """
    text = " ".join(str(option).casefold().split())
    for symbol, replacement in _SYMBOL_REPLACEMENTS.items():
        text = text.replace(symbol, replacement)
    text = _strip_decoration(text)
    if _NUMBER.fullmatch(text):
        return _format_decimal(Decimal(text))
    text = _SUBTRACTION.sub(rf"\1{_MINUS}\2", text)
    text = _JOINING_HYPHEN.sub("", text.replace(" ", "").replace("_", ""))
    words = _PUNCTUATION.sub("", text)
    # Beside digits or symbols, points and brackets are part of a formula.
    return words if words.isalpha() else text


def parse_number(text: str) -> float | None:
    """Return the number that `text` spells in digits, or None if it contains anything else."""
    text = text.strip().replace(_MINUS, "-")
    return float(text) if _NUMBER.fullmatch(text) else None


def _split_options(text: str, valid_options: set[str]) -> set[str]:
    """Return the options in `text`, such as "naive bayes", "linear tree" or "linear and tree"."""
    parsers: list[Callable[[str, set[str]], str]] = [_parse_option, _parse_option_leniently]
    for parse in parsers:
        if (option := parse(text, valid_options)) in valid_options:
            return {option}
        for separator in _SEPARATORS:
            options = {parse(piece, valid_options) for piece in re.split(separator, text)} - {""}
            if options <= valid_options:
                return options
    return options


def _parse_option(text: str, valid_options: set[str]) -> str:
    """Normalize one option. "n!" is read as "n", unless it is in `valid_options` itself."""
    if normalize_option(text) in valid_options:
        return normalize_option(text)
    return normalize_option(text.lstrip(" #✓✔").rstrip(" !✓✔"))


def _parse_option_leniently(text: str, valid_options: set[str]) -> str:
    """Like `_parse_option`, but also accept filler words, aliases and inflections."""
    for variant in _strip_filler_words(text):
        if (option := _parse_option(variant, valid_options)) in valid_options:
            return option
        option = _ALIASES.get(option, option)
        forms = next((forms for forms in _WORD_FORMS if option in forms), (option,))
        if len(matches := valid_options.intersection(forms)) == 1:
            return matches.pop()
    return _parse_option(text, valid_options)


def _strip_filler_words(text: str) -> Iterator[str]:
    """Yield `text` with successively more filler removed: "the linear model", "the linear", ..."""
    text = " ".join(text.casefold().split())
    is_shorter = len(text) <= _MAX_DECORATED_LENGTH
    while is_shorter:
        yield text
        yield _FILLER_SUFFIX.sub("", text)
        text, removed_count = _FILLER_PREFIX.subn("", text)
        is_shorter = removed_count > 0


def _strip_decoration(text: str) -> str:
    """Return `text` without any layer of decoration: `("b").` gives `b`."""
    while len(text) <= _MAX_DECORATED_LENGTH:
        matches = [match for pattern in _DECORATIONS if (match := pattern.fullmatch(text))]
        if not matches:
            break
        text = matches[0][1].strip()
    return text


def _format_decimal(number: Decimal) -> str:
    """Return the canonical digits of `number`, which are the same for 10, 10.0 and 1e1."""
    return f"{number.normalize():f}" if number else "0"
