"""Fill in "(? points)" in a notebook's Markdown, and check quoted values such as "(8 points)".

Both work on an outline: the notebook's headings, quotes and graded cells, in order. A quote is a
number of points that the Markdown states.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from autograder.course import sections

_POINTS_PHRASE = r"(?P<number>\d+(?:\.\d+)?|\?)\s*(?P<unit>points?|pts?|marks?)\b"
_HEADING_QUOTE_PATTERNS = (
    rf"[(\[]\s*{_POINTS_PHRASE}\s*([,;][^()\[\]]*)?[)\]]",
    rf"[-–—:,]\s*{_POINTS_PHRASE}\.?\s*$",
)
_SENTENCE_QUOTE_PATTERNS = (
    rf"[(\[]\s*{_POINTS_PHRASE}\s*(,\s*[a-z]+\s*)?[)\]]",
    rf"\bThis (question|exercise|problem|part|assignment) is worth {_POINTS_PHRASE}",
)
#: "A small training set (20 points)" counts data points, so it is not a quote.
_DATA_NOUN = re.compile(
    r"\b(data|(data)?sets?|samples?|grid|clusters?|class \d)\W*$", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class PointsQuote:
    """One occurrence of a number of points in a Markdown cell."""

    cell_index: int
    match: re.Match[str]
    #: The level of the heading that contains the quote, or None in a sentence.
    heading_level: int | None


@dataclass(frozen=True)
class _OutlineHeading:
    level: int


@dataclass(frozen=True)
class _OutlineCell:
    """An answer, test or task cell."""

    points: float
    starts_question: bool


_OutlineItem = PointsQuote | _OutlineHeading | _OutlineCell


def fill_point_placeholders(cells: Sequence[Any]) -> None:
    """Replace "?" with the points in each unambiguous quote of the nbformat `cells`, in place."""
    outline = list(_iter_outline(cells))
    for index, quote in reversed(list(enumerate(outline))):
        if not isinstance(quote, PointsQuote) or quote.match["number"] != "?":
            continue
        points = _list_possible_totals(outline, index)[0]
        if points and len(_find_adjacent_quotes(outline, index)) == 1:
            unit = quote.match["unit"].removesuffix("s") + ("" if points == 1 else "s")
            text = cells[quote.cell_index].source
            before, after = text[: quote.match.start("number")], text[quote.match.end("unit") :]
            cells[quote.cell_index].source = f"{before}{points:g} {unit}{after}"


def find_misquoted_points(cells: Sequence[Any], total_points: float) -> Iterator[tuple[int, str]]:
    """Yield a cell index and a message for each quote in `cells` that matches no possible total.

    `total_points` is the whole assignment's, which the first heading and the text below it may
    quote.
    """
    outline = list(_iter_outline(cells))
    for index, quote in enumerate(outline):
        if not isinstance(quote, PointsQuote):
            continue
        quoted_text = quote.match.string[quote.match.start("number") : quote.match.end("unit")]
        if quote.match["number"] == "?":
            yield (
                quote.cell_index,
                (
                    f'"{quoted_text}" cannot be filled in, because it does not precede exactly one '
                    "question. Write the number instead."
                ),
            )
            continue
        totals = _list_possible_totals(outline, index)
        if not totals[0]:
            continue  # no graded cell follows, so the number is not about grading
        if not any(
            isinstance(item, _OutlineCell) for item in outline[:index]
        ) and _is_in_first_section(outline, index):
            totals.append(total_points)
        numbers = [adjacent.match["number"] for adjacent in _find_adjacent_quotes(outline, index)]
        quoted_sum = sum(float(number) for number in numbers if number != "?")
        quoted_values = float(quote.match["number"]), quoted_sum
        if not any(
            math.isclose(quoted_value, total) for quoted_value in quoted_values for total in totals
        ):
            yield (
                quote.cell_index,
                f'It says "{quoted_text}", but the cells give {totals[0]:g}. '
                'Correct it, or write "?" for the number.',
            )


def _is_in_first_section(outline: Sequence[_OutlineItem], index: int) -> bool:
    return sum(isinstance(item, _OutlineHeading) for item in outline[:index]) <= 1


def _list_possible_totals(outline: Sequence[_OutlineItem], index: int) -> list[float]:
    """Return the totals that the quote at `index` may refer to, the most likely first.

    A quote in a heading refers to its section. A quote in a sentence refers to the next question,
    or to all questions up to the next quote. Each of several adjacent quotes may refer to any
    question in the section, or to their sum.
    """
    quote = outline[index]
    assert isinstance(quote, PointsQuote)
    if quote.heading_level is not None:
        return [sum(_sum_points_by_question(_take_section(outline[index:], quote.heading_level)))]
    preceding_levels = [item.level for item in outline[:index] if isinstance(item, _OutlineHeading)]
    section = _take_section(outline[index:], preceding_levels[-1] if preceding_levels else 0)
    question_points = _sum_points_by_question(section)
    adjacent_quotes = _find_adjacent_quotes(outline, index)
    remaining_items = [item for item in section if item not in adjacent_quotes]
    points_before_next_quote = _sum_points_by_question(
        list(takewhile(lambda item: not isinstance(item, PointsQuote), remaining_items))
    )
    totals = [*(question_points[:1] or [0]), sum(points_before_next_quote)]
    if len(adjacent_quotes) > 1:
        totals += [*question_points, sum(question_points)]
    if any(isinstance(item, _OutlineHeading) for item in takewhile(_is_ungraded, section)):
        totals.insert(0, sum(question_points))  # the quote introduces several subsections
    return totals


def _is_ungraded(item: _OutlineItem) -> bool:
    return not isinstance(item, _OutlineCell)


def _take_section(items: Sequence[_OutlineItem], level: int) -> list[_OutlineItem]:
    """Return the `items` before the next heading of `level` or a higher rank."""
    return list(
        takewhile(lambda item: not isinstance(item, _OutlineHeading) or item.level > level, items)
    )


def _sum_points_by_question(items: Sequence[_OutlineItem]) -> list[float]:
    """Return the points of each question in `items`. Answers that share tests count as one."""
    totals: list[float] = []
    for item in items:
        if isinstance(item, _OutlineCell):
            if not totals or (item.starts_question and totals[-1]):
                totals.append(0)
            totals[-1] += item.points
    return totals


def _find_adjacent_quotes(outline: Sequence[_OutlineItem], index: int) -> list[PointsQuote]:
    """Return the quote at `index` and its neighbours, as in "(a) (3 points) (b) (5 points)"."""

    def is_sentence_quote(item: _OutlineItem) -> bool:
        return isinstance(item, PointsQuote) and item.heading_level is None

    items = [outline[index]]
    if is_sentence_quote(outline[index]):
        items += takewhile(is_sentence_quote, reversed(outline[:index]))
        items += takewhile(is_sentence_quote, outline[index + 1 :])
    return [item for item in items if isinstance(item, PointsQuote)]


def _iter_outline(cells: Sequence[Any]) -> Iterator[_OutlineItem]:
    """Yield the headings, quotes and graded cells of `cells`, in order."""
    for cell_index, cell in enumerate(cells):
        if sections.is_prose(cell):
            yield from _iter_markdown_items(cell_index, cell.source)
        if sections.is_answer_or_task(cell) or sections.is_graded(cell):
            yield _OutlineCell(sections.get_points(cell), sections.is_answer_or_task(cell))


def _iter_markdown_items(cell_index: int, markdown: str) -> Iterator[_OutlineItem]:
    """Yield the headings and quotes in `markdown`, ignoring code spans and comments."""
    for line, heading in sections.iter_lines(markdown):
        text, level = line.string, heading.level if heading else None
        if level:
            yield _OutlineHeading(level)
        matches = [
            match
            for pattern in (_HEADING_QUOTE_PATTERNS if level else _SENTENCE_QUOTE_PATTERNS)
            for match in re.compile(pattern, re.IGNORECASE).finditer(text, *line.span(1))
        ]
        for match in sorted(matches, key=re.Match.start):
            preceding_text = text[line.start() : match.start()]
            is_data_count = match["number"] != "?" and _DATA_NOUN.search(preceding_text)
            if level or not is_data_count:
                yield PointsQuote(cell_index, match, level)
