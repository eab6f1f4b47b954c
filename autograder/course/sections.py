"""Divide the nbformat cells of a labelled source notebook into sections, by their headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from autograder.course.questions import Heading, find_notebook_title, parse_headings

#: A heading's `?.` or `?.?`, which `number_headings` replaces.
_NUMBER_PLACEHOLDER = re.compile(r"\?\.(?:\?(?:\.\?)*\.?)?(?=\s)")
_CODE_OR_COMMENT = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]+`|<!--.*?-->", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, and the cells up to the next heading of the same or a higher rank."""

    heading: Heading
    #: Starts with the heading's cell. Sections that meet inside a cell both include that cell.
    cell_indices: range
    #: The index of a cell that it shares with another section, or None.
    shared_cell_index: int | None


def get_label(cell: Any) -> dict[str, Any]:
    """Return the nbgrader metadata of `cell`, which is empty if it has none."""
    return dict(cell.metadata.get("nbgrader", {}))


def is_prose(cell: Any) -> bool:
    """Return whether `cell` is Markdown that is not an answer."""
    return cell.cell_type == "markdown" and not get_label(cell).get("solution")


def is_answer_or_task(cell: Any) -> bool:
    return bool(get_label(cell).get("solution") or get_label(cell).get("task"))


def is_graded(cell: Any) -> bool:
    return bool(get_label(cell).get("grade") or get_label(cell).get("task"))


def get_points(cell: Any) -> float:
    """Return the points of `cell`, or 0 if they are not a number, which nbgrader reports."""
    points = get_label(cell).get("points") if is_graded(cell) else 0
    return points if isinstance(points, int | float) else 0


def index_answers(cells: Sequence[Any]) -> dict[str, int]:
    """Map the grade id of each answer and task in `cells` to its index."""
    return {
        get_label(cell).get("grade_id", ""): index
        for index, cell in enumerate(cells)
        if is_answer_or_task(cell)
    }


def mask_code(markdown: str) -> str:
    """Return `markdown` with "x" for each character of its code and comments. Offsets are kept."""
    return _CODE_OR_COMMENT.sub(lambda code: re.sub(r".", "x", code[0]), markdown)


def iter_lines(markdown: str) -> Iterator[tuple[re.Match[str], Heading | None]]:
    """Yield a match in `mask_code(markdown)` for each nonempty line, and the line's heading.

    Group 1 of the match excludes the underline of a heading.
    """
    for line in re.finditer(r"(.+)(\n(=+|-+) *$)?", mask_code(markdown), re.MULTILINE):
        may_be_heading = line[2] or re.search(r"^ *#|<h\d", line[0], re.IGNORECASE)
        headings = parse_headings(markdown[line.start() : line.end()]) if may_be_heading else []
        yield line, headings[0] if headings else None


def find_sections(cells: Sequence[Any]) -> list[Section]:
    """Return the sections of `cells` in order. The notebook's title does not start one."""
    entries = [
        (heading, index, not cell.source[: line.start()].strip())
        for index, cell in enumerate(cells)
        if is_prose(cell)
        for line, heading in iter_lines(cell.source)
        if heading
    ]
    if find_notebook_title([heading for heading, _, _ in entries]):
        del entries[0]
    sections = []
    for position, (heading, start, starts_cell) in enumerate(entries):
        _, stop, next_starts_cell = next(
            (entry for entry in entries[position + 1 :] if entry[0].level <= heading.level),
            (heading, len(cells), True),
        )
        shared_index = start if not starts_cell else None if next_starts_cell else stop
        sections.append(Section(heading, range(start, stop + (not next_starts_cell)), shared_index))
    return sections


def find_enclosing_sections(sections: Sequence[Section], cell_index: int) -> list[Section]:
    """Return the `sections` that contain the cell at `cell_index`, the outermost first."""
    return [section for section in sections if cell_index in section.cell_indices]


def find_exercise(sections: Sequence[Section], cell_index: int) -> Section | None:
    """Return the exercise of the answer at `cell_index`, or None if it is in no section.

    That is the innermost enclosing section, or the innermost one with a number such as 2.1, so
    that a subheading such as "Hints" does not start an exercise.
    """
    enclosing = find_enclosing_sections(sections, cell_index)
    numbered = [
        section for section in enclosing if re.match(r"(\d+|\?)\.(\d|\?)", section.heading.text)
    ]
    return (numbered or enclosing)[-1] if enclosing else None


def find_parts(sections: Sequence[Section], cells: Sequence[Any]) -> list[Section]:
    """Return the outermost `sections` that have points."""
    outermost = [
        section
        for index, cell in enumerate(cells)
        if get_points(cell)
        for section in find_enclosing_sections(sections, index)[:1]
    ]
    return list(dict.fromkeys(outermost))


def number_headings(cells: Sequence[Any]) -> None:
    """Replace the `?.` or `?.?` that starts a heading of `cells` with the next number, in place.

    Counting continues from the last numbered heading, whether its number was typed or generated.
    """
    counters: list[int] = []
    for cell in filter(is_prose, cells):
        replacements = []
        for line, heading in iter_lines(cell.source):
            if heading and heading.number:
                counters = [int(digits) for digits in re.findall(r"\d+", heading.number)]
            elif (
                heading
                and _NUMBER_PLACEHOLDER.match(heading.title)
                and (match := _NUMBER_PLACEHOLDER.search(line.string, *line.span()))
            ):
                depth = match[0].count("?")
                parents = [*counters, *[1] * depth][: depth - 1]
                counters = [*parents, [*counters, *[0] * depth][depth - 1] + 1]
                replacements.append((match, match[0].replace("?", "{}").format(*counters)))
        for match, number in reversed(replacements):
            cell.source = cell.source[: match.start()] + number + cell.source[match.end() :]
