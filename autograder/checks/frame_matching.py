"""Decide which fields and rows of two data frames correspond.

First the fields are paired. A key may be an index level in one frame and a column in the other.
Then the rows are paired by their keys. Row numbers may or may not be keys, so `list_row_orders`
yields each plausible pairing, and the caller accepts any under which the values agree.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from autograder.checks.errors import CheckFailure
from autograder.checks.frames import FieldRole, FrameField, FrameTable
from autograder.checks.invariances import CompareOption, NamedComparison, match_rows
from autograder.model.diagnostics import Diagnostic, DiagnosticCode

#: A field of the actual frame, and the corresponding field of the expected one.
type FieldPair = tuple[FrameField, FrameField]
#: A column with this many distinct values is not in order by chance.
_MIN_SORTED_VALUES = 8
#: Every order is tried for up to this many levels of column names, or key columns.
_MAX_PERMUTED_FIELDS = 4
#: The roles of the fields that are paired by position when nothing else pairs them, in that order.
_FALLBACK_ROLES = (
    {FieldRole.LEVEL},
    {FieldRole.LEVEL, FieldRole.COLUMN},
    {FieldRole.LEVEL, FieldRole.ROW_NUMBERS},
    {FieldRole.ROW_NUMBERS},
)


class LabelMismatch(CheckFailure):
    """Two frames have different rows or columns. Its message omits their labels."""

    def __init__(
        self, code: DiagnosticCode, missing: Sequence[Any] = (), unexpected: Sequence[Any] = ()
    ) -> None:
        super().__init__(Diagnostic(code))
        self.code, self.missing, self.unexpected = code, missing, unexpected


@dataclass(frozen=True)
class FieldMatch:
    """The corresponding fields of two frames."""

    actual: FrameTable
    expected: FrameTable
    #: The pairs that identify a row.
    keys: list[FieldPair]
    #: The pair of row numbers, if both frames have them.
    row_numbers: list[FieldPair]
    #: The pairs whose values are compared within a tolerance.
    values: list[FieldPair]


def match_fields(actual: FrameTable, expected: FrameTable, compare: CompareOption) -> FieldMatch:
    """Pair the fields of two frames. Raise `CheckFailure` if a field has no counterpart."""
    pairing = _FieldPairing(_align_column_levels(actual, expected), expected)
    pairs = pairing.pair_fields()
    missing, unexpected = (
        [field.name for field in fields if not field.is_index]
        for fields in (pairing.unpaired_expected, pairing.unpaired_actual)
    )
    if missing or unexpected:
        raise LabelMismatch(DiagnosticCode.WRONG_COLUMNS, missing, unexpected)
    unpaired = (*pairing.unpaired_expected, *pairing.unpaired_actual)
    if any(field.role is FieldRole.LEVEL for field in unpaired):
        raise LabelMismatch(DiagnosticCode.WRONG_ROWS)
    values = [pair for pair in pairs if not any(field.is_index for field in pair)]
    numbers = [pair for pair in pairs if _have_roles({FieldRole.ROW_NUMBERS}, *pair)]
    keys = [pair for pair in pairs if pair not in values and pair not in numbers]
    if compare != NamedComparison.EXACT_FRAME:
        return FieldMatch(actual, expected, keys, numbers, values)
    _require_same_layout(actual, expected)
    return FieldMatch(actual, expected, [*keys, *numbers], [], values)


def _require_same_layout(actual: FrameTable, expected: FrameTable) -> None:
    """Raise `CheckFailure` unless the library, the levels and the columns' order are the same."""
    if actual.library != expected.library:
        params = {"expected": expected.library}
        raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_FRAME_LIBRARY, params))
    for code, *fields in (
        (DiagnosticCode.WRONG_COLUMNS, actual.columns, expected.columns),
        (DiagnosticCode.WRONG_ROWS, actual.levels, expected.levels),
    ):
        names, expected_names = (
            [field.name for field in side if field.role is not FieldRole.SERIES] for side in fields
        )
        if Counter(names) != Counter(expected_names):
            raise LabelMismatch(code)
        if names != expected_names:
            raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_ORDER))


def _align_column_levels(actual: FrameTable, expected: FrameTable) -> FrameTable:
    """Return `actual` with the levels of its column names in the order that `expected` has."""
    expected_names = {column.name for column in expected.columns if type(column.name) is tuple}
    names = [column.name for column in actual.columns if type(column.name) is tuple]
    depths = {len(name) for name in (*names, *expected_names)}
    if len(depths) != 1 or (depth := depths.pop()) > _MAX_PERMUTED_FIELDS:
        return actual
    for order in itertools.permutations(range(depth)):
        renamed = {name: tuple(name[level] for level in order) for name in names}
        if set(renamed.values()) == expected_names:
            columns = [
                replace(column, name=renamed.get(column.name, column.name))
                for column in actual.columns
            ]
            return replace(actual, columns=columns)
    return actual


class _FieldPairing:
    """Pairs fields by a sequence of rules, from the most certain to the least."""

    def __init__(self, actual: FrameTable, expected: FrameTable) -> None:
        self._actual, self._expected = actual, expected
        self.unpaired_actual = [*actual.levels, *actual.columns]
        self.unpaired_expected = [*expected.levels, *expected.columns]
        self._pairs: dict[FrameField, FrameField] = {}

    def pair_fields(self) -> list[FieldPair]:
        """Return the pairs, in the order of the expected frame's fields."""
        self._pair_by_name(lambda field: (field.role, field.name), FieldRole.COLUMN)
        self._pair_by_name(lambda field: (field.role, field.name), FieldRole.LEVEL)
        self._pair_by_name(lambda field: field.name, FieldRole.COLUMN, FieldRole.LEVEL)
        self._pair_series_values(is_forced=False)
        self._pair_levels(self._has_same_labels)
        self._pair_series_values(is_forced=True)
        for roles in _FALLBACK_ROLES:
            self._pair_levels(partial(_have_roles, roles))
        fields = (*self._expected.levels, *self._expected.columns)
        return [(self._pairs[field], field) for field in fields if field in self._pairs]

    def _pair_by_name(self, get_key: Callable[[FrameField], Any], *roles: FieldRole) -> None:
        """Pair the named fields of `roles` that have equal keys."""

        def is_eligible(field: FrameField) -> bool:
            return field.role in roles and (field.name is not None or not field.is_index)

        candidates: dict[Any, list[FrameField]] = {}
        for field in filter(is_eligible, reversed(self.unpaired_actual)):
            candidates.setdefault(get_key(field), []).append(field)
        for field in filter(is_eligible, self.unpaired_expected):
            if matches := candidates.get(get_key(field)):
                self._pairs[field] = matches.pop()
        self._remove_paired_fields()

    def _pair_series_values(self, *, is_forced: bool) -> None:
        """Pair a series' values with the only column, or the one of that name, or else the last."""
        actual, expected = (
            [field for field in fields if not field.is_index]
            for fields in (self.unpaired_actual, self.unpaired_expected)
        )
        pairs = [
            pair
            for pair in (
                itertools.product(actual, expected) if 1 in map(len, (actual, expected)) else ()
            )
            if any(field.role is FieldRole.SERIES for field in pair)
        ]
        named = [pair for pair in pairs if pair[0].name == pair[1].name]
        if named or len(pairs) == 1 or (pairs and is_forced):
            field, expected_field = (named or pairs)[-1]
            self._pairs[expected_field] = field
            self._remove_paired_fields()

    def _pair_levels(self, is_match: Callable[[FrameField, FrameField], bool]) -> None:
        """Pair the fields for which `is_match` holds, if one of the two is an index level."""
        for expected in list(self.unpaired_expected):
            candidates = self.unpaired_actual
            if not expected.is_index:
                candidates = [field for field in self._actual.levels if field in candidates]
            for field in candidates:
                if FieldRole.SERIES not in (field.role, expected.role) and is_match(
                    field, expected
                ):
                    self._pairs[expected] = field
                    self._remove_paired_fields()
                    break

    def _has_same_labels(self, field: FrameField, expected: FrameField) -> bool:
        """A frame's default index matches only a level, or the column that `reset_index` adds."""
        for level, table, other in (
            (field, self._actual, expected),
            (expected, self._expected, field),
        ):
            is_ordinary_column = not other.is_index and other.name != "index"
            if level.is_default_index and not table.is_series and is_ordinary_column:
                return False
        is_both_numbers = field.role is expected.role is FieldRole.ROW_NUMBERS
        return not is_both_numbers and set(field.labels) == set(expected.labels)

    def _remove_paired_fields(self) -> None:
        paired = set(self._pairs.values())
        self.unpaired_actual = [field for field in self.unpaired_actual if field not in paired]
        self.unpaired_expected = [
            field for field in self.unpaired_expected if field not in self._pairs
        ]


def _have_roles(roles: set[FieldRole], *fields: FrameField) -> bool:
    return {field.role for field in fields} == roles


def list_row_orders(match: FieldMatch, compare: CompareOption) -> Iterator[list[int]]:
    """Yield each way to pair the rows, as the index of the actual row for each expected row.

    At least one is yielded. Raise `CheckFailure` if the keys differ, or a required order does.
    """
    order_by_keys = _order_by_labels(match.keys, match)
    if compare in (NamedComparison.ORDERED_ROWS, NamedComparison.EXACT_FRAME):
        if order_by_keys != sorted(order_by_keys):
            raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_ORDER))
        yield order_by_keys
        return
    is_unordered = compare == NamedComparison.UNORDERED_ROWS
    has_records = is_unordered or bool(match.keys) or _has_records(match.expected)
    if match.row_numbers:
        is_renumbered = is_unordered or any(
            field.is_default_index for field in match.row_numbers[0]
        )
        try:
            yield _order_by_labels([*match.keys, *match.row_numbers], match)
        except LabelMismatch:
            if not (is_renumbered or has_records):
                raise
        else:
            if not is_renumbered:
                return
    yield order_by_keys
    if has_records and (order := _order_by_contents(match)):
        yield order


def is_order_in_doubt(match: FieldMatch, order: list[int]) -> bool:
    """Return whether pairing the rows by `order` may overlook a sort that the exercise asks for.

    That needs an expected frame with a sorted column, and with only row numbers in its index. A
    grouping sorts its keys too, without any such meaning.
    """
    actual, expected, positions = match.actual, match.expected, list(range(len(order)))
    has_row_numbers = expected.levels[0].is_default_index or (match.row_numbers and not match.keys)
    if order == positions or not has_row_numbers:
        return False
    for field, expected_field in match.row_numbers:
        if [field.values[index] for index in order] == expected_field.values:
            return False  # the rows have kept their labels
    if match.keys and _is_sorted(expected.columns[0], min_count=0):
        return False
    if expected.library == "Polars":  # whose groupings have a random order
        return any(map(_is_sorted, expected.columns))
    is_sorted = any(_is_sorted(column, min_count=2) for column in expected.columns)
    return is_sorted and actual.library != "Polars" and not _is_regrouped(match)


def _is_regrouped(match: FieldMatch) -> bool:
    """Return whether both frames are sorted by the same leading keys, taken in different orders."""

    def is_ascending(fields: Sequence[FrameField]) -> bool:
        labels = list_row_labels(fields, match.expected.row_count)
        try:
            return all(first < second for first, second in itertools.pairwise(labels))
        except TypeError:
            return False

    return any(
        is_ascending([field for _, field in match.values[:count]])
        and is_ascending([field for field, _ in pairs])
        for count in range(2, min(len(match.values), _MAX_PERMUTED_FIELDS + 1))
        for pairs in itertools.permutations(match.values[:count])
    )


def list_row_labels(fields: Sequence[FrameField], row_count: int) -> list[tuple[Any, ...]]:
    """Return the labels that `fields` give to each of `row_count` rows."""
    labels = [field.labels for field in fields]
    return list(zip(*labels, strict=True)) if fields else [()] * row_count


def _order_by_labels(pairs: Sequence[FieldPair], match: FieldMatch) -> list[int]:
    """Pair the rows whose labels in `pairs` are equal, or raise `LabelMismatch`.

    Rows with the same labels keep their order.
    """
    labels = list_row_labels([field for field, _ in pairs], match.actual.row_count)
    expected_labels = list_row_labels([field for _, field in pairs], match.expected.row_count)
    counts, expected_counts = Counter(labels), Counter(expected_labels)
    if counts != expected_counts:
        raise LabelMismatch(
            DiagnosticCode.WRONG_ROWS,
            [label for label in expected_counts - counts if label],
            [label for label in counts - expected_counts if label],
        )
    indices_by_label: dict[Any, list[int]] = {}
    for index in reversed(range(len(labels))):
        indices_by_label.setdefault(labels[index], []).append(index)
    return [indices_by_label[label].pop() for label in expected_labels]


def _order_by_contents(match: FieldMatch) -> list[int] | None:
    """Pair the rows by all their values. Return None if those that are not floats differ."""
    exact_pairs = [*match.keys, *(pair for pair in match.values if not pair[1].is_float)]
    float_pairs = [pair for pair in match.values if pair[1].is_float]
    try:
        order = np.array(_order_by_labels(exact_pairs, match), int)
    except LabelMismatch:
        return None
    if not all(type(value) in (int, float) for field, _ in float_pairs for value in field.values):
        return None
    tied_rows: dict[Any, list[int]] = {}
    labels = list_row_labels([field for _, field in exact_pairs], len(order))
    for index, label in enumerate(labels):
        tied_rows.setdefault(label, []).append(index)
    try:
        actual, expected = (
            np.array([pair[side].values for pair in float_pairs], float).T for side in (0, 1)
        )
    except OverflowError:
        return None
    for rows in tied_rows.values():
        if len(rows) > 1 and float_pairs:
            order[rows] = order[rows][match_rows(actual[order[rows]], expected[rows])]
    return [int(index) for index in order]


def _has_records(table: FrameTable) -> bool:
    """Return whether each row of `table` identifies itself, so that its position means nothing.

    A single column, a matrix and a table that was evidently sorted are ordered instead.
    """
    columns = table.columns
    if len(columns) < 2 or not all(isinstance(column.name, str | tuple) for column in columns):
        return False
    if not table.levels[-1].is_default_index:
        return True
    is_sorted = any(map(_is_sorted, columns[1:])) and not _is_sorted(columns[0], min_count=0)
    return not is_sorted and not all(column.is_float for column in columns)


def _is_sorted(column: FrameField, min_count: int = _MIN_SORTED_VALUES) -> bool:
    labels = [label for label in column.labels if label is not None]
    try:
        ascending = sorted(labels)
    except TypeError:
        return False
    return len(set(labels)) >= min_count and labels in (ascending, ascending[::-1])
