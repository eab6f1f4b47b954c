"""Expand the placeholders in a source notebook's cells, such as `{{ points: total }}`.

docs/adapting.md describes each one. A notebook is a template only if it has a placeholder in its
prose or in a comment line, so a notebook whose code samples contain `{{ value: 1 }}` is unchanged.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from autograder.course import sections
from autograder.course.constants import ConstantScope
from autograder.course.markers import RegionMarkers, remove_regions

_KEYWORDS = ("if", "number", "part", "points", "table", "value")
#: `(?!\{)` lets a placeholder be an argument in LaTeX, as in `\sqrt{{{ value: N }}}`.
_PLACEHOLDER = re.compile(
    rf"\{{\{{(?!\{{)\s*(?P<keyword>{'|'.join(_KEYWORDS)})\s*:(?P<argument>[^{{}}]*)\}}\}}"
)
_IF = r"\{\{\s*if\s*:(?P<condition>[^{}]*)\}\}"
_END = r"\{\{\s*end\s*\}\}"
_BODY = r"(?P<body>(?:(?!\{\{\s*(?:if\s*:|end\s*\}\})).)*)"
#: A conditional that spans whole lines takes its last line break with it.
_CONDITIONAL = re.compile(
    rf"(?P<line_start>^)?{_IF}(?(line_start)\n?){_BODY}{_END}(?(line_start)(?P<line_end>\n)?)",
    re.DOTALL | re.MULTILINE,
)
_MALFORMED = re.compile(rf"\{{\{{ [^{{}}]*\}}\}}?|\{{\{{\w+:[^{{}}]*\}}\}}|{_END}")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def has_placeholder(cell: Any) -> bool:
    """Return whether `cell` has a placeholder outside its code."""
    if cell.cell_type == "code":
        return any(map(_PLACEHOLDER.search, _COMMENT_LINE.findall(cell.source)))
    return bool(_PLACEHOLDER.search(sections.mask_code(cell.source)))


def iter_condition_names(source: str) -> Iterator[str]:
    """Yield each grade id in a condition of `source`."""
    for condition in re.findall(_IF, source):
        for alternatives in _parse_condition(condition):
            yield from alternatives


def _parse_condition(condition: str) -> list[list[str]]:
    """Return `[["a"], ["b", "c"]]` for the `condition` "a, b or c"."""
    return [re.split(r"\s+or\s+", clause.strip()) for clause in condition.split(",")]


def reject_split_regions(source: str, markers: RegionMarkers) -> None:
    """Raise `ValueError` if a conditional in `source` has only one delimiter of a region.

    nbgrader ignores an end delimiter that has no begin delimiter, and releases the text above it.
    """
    for conditional in _CONDITIONAL.finditer(source):
        for delimiters in markers:
            remainder = remove_regions(conditional["body"], *delimiters)
            for delimiter in delimiters:
                if delimiter in remainder:
                    raise ValueError(
                        f"`{{{{ if: {conditional['condition'].strip()} }}}}` covers `{delimiter}`, "
                        "but not that whole region. Put `if` and `end` both inside the region, "
                        "or both outside it."
                    )


def expand_conditionals(source: str, answer_names: Collection[str]) -> str:
    """Keep the text of each `{{ if: ... }}` in `source` only if `answer_names` satisfy it.

    Raise `ValueError` for a condition that is not a list of grade ids.
    """

    def expand_conditional(match: re.Match[str]) -> str:
        clauses = _parse_condition(match["condition"])
        if not all(re.fullmatch(r"[\w-]+", name) for clause in clauses for name in clause):
            raise ValueError(
                f"`{match['condition'].strip()}` is not a condition. Write grade ids, "
                "as in `{{ if: a }}`, `{{ if: a, b }}` or `{{ if: a or b }}`."
            )
        if not all(any(name in answer_names for name in clause) for clause in clauses):
            return ""
        return match["body"].removesuffix("\n") + "\n" if match["line_end"] else match["body"]

    return _CONDITIONAL.sub(expand_conditional, source)


def expand_values(source: str, constants: ConstantScope) -> str:
    """Replace each `{{ value: ... }}` in `source`. Raise `ValueError` if one has no value."""

    def expand_value(match: re.Match[str]) -> str:
        if match["keyword"] != "value":
            return match[0]
        expression, _, format_spec = match["argument"].partition("|")
        try:
            return _format_value(constants.evaluate(expression), format_spec.strip())
        except ValueError as error:
            raise ValueError(f"`{match[0]}` cannot be filled in. {error}") from None

    return _PLACEHOLDER.sub(expand_value, source)


def _format_value(value: object, format_spec: str) -> str:
    """Format a number or a string, or a sequence of them with commas between its items."""
    if isinstance(value, list | tuple | range):
        return ", ".join(_format_value(item, format_spec) for item in value)
    if not isinstance(value, int | float | str):
        raise ValueError(f"{value!r} is not a number, a string or a list of those.")
    # 12 digits hide rounding errors, as in 0.4**2.
    return format(value, format_spec or (".12g" if isinstance(value, float) else ""))


class OutlineExpander:
    """Expands the placeholders that describe a notebook's exercises, parts and points."""

    def __init__(self, cells: Sequence[Any]) -> None:
        """Index `cells`, which are labelled and numbered, and have no omitted cell."""
        self._cells = cells
        self._sections = sections.find_sections(cells)
        self._answer_indices = sections.index_answers(cells)

    def expand_cell(self, cell: Any) -> str:
        """Return the expanded source of `cell`, or raise `ValueError` for a bad placeholder."""
        source = _PLACEHOLDER.sub(self._expand_placeholder, cell.source)
        if cell.cell_type == "code":
            prose = "\n".join(_COMMENT_LINE.findall(source))
        else:
            prose = sections.mask_code(source)
        if malformed := _MALFORMED.search(prose):
            raise ValueError(
                f"`{malformed[0]}` is not a placeholder. Write `{{{{ keyword: argument }}}}` with "
                f"one of {', '.join(_KEYWORDS)}, and `{{{{ end }}}}` once after each `if`. "
                "If it is LaTeX, put a space between the two opening braces."
            )
        return source

    def _expand_placeholder(self, match: re.Match[str]) -> str:
        argument = match["argument"].strip()
        match match["keyword"], argument:
            case "if", _:
                raise ValueError(
                    f"`{match[0]}` needs an `{{{{ end }}}}` in the same cell, before the next `if`."
                )
            case "table", "parts":
                return self._format_parts_table()
            case "table", _:
                raise ValueError(f"`{match[0]}` is no table. Write `{{{{ table: parts }}}}`.")
            case "points", "total" | "automatic" | "manual":
                return f"{self._sum_points_of_kind(argument):g}"
            case "points", _:
                return f"{self._sum_points(self._find_section(match)):g}"
            case _:
                heading = self._find_section(match).heading
                return heading.number.rstrip(".):") or f'"{heading.title}"'

    def _find_section(self, placeholder: re.Match[str]) -> sections.Section:
        """Return the part or the exercise of the answer that `placeholder` names."""
        name = placeholder["argument"].strip()
        if name not in self._answer_indices:
            raise ValueError(
                f"`{placeholder[0]}` refers to an exercise that is not in the notebook. Correct "
                f"the grade id, keep that exercise, or put the text between `{{{{ if: {name} }}}}` "
                "and `{{ end }}`."
            )
        index = self._answer_indices[name]
        exercise = sections.find_exercise(self._sections, index)
        if exercise is None:
            raise ValueError(f"`{placeholder[0]}` needs a heading above the answer {name}.")
        if placeholder["keyword"] == "part":
            return sections.find_enclosing_sections(self._sections, index)[0]
        return exercise

    def _sum_points(self, section: sections.Section) -> float:
        return sum(sections.get_points(self._cells[index]) for index in section.cell_indices)

    def _sum_points_of_kind(self, kind: str) -> float:
        return sum(
            sections.get_points(cell)
            for cell in self._cells
            if kind in ("total", "manual" if sections.is_answer_or_task(cell) else "automatic")
        )

    def _format_parts_table(self) -> str:
        """Return a Markdown table with a row for each part, and one for any points outside them."""
        rows = [
            (part.heading.text.replace("|", r"\|"), self._sum_points(part))
            for part in sections.find_parts(self._sections, self._cells)
        ]
        if other_points := round(self._sum_points_of_kind("total") - sum(p for _, p in rows), 9):
            rows.append(("Other questions", other_points))
        lines = [f"| {title} | {points:g} |" for title, points in rows]
        return "\n".join(["| Part | Points |", "|---|---|", *lines])
