"""Parse a cell's markers: nbgrader's regions, and directives such as `### POINTS: 8`."""

import re
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from nbgrader import preprocessors
from traitlets.config import Config

_DIRECTIVE_KEYWORDS = "NAME|POINTS|VISIBLE TEST|READ ONLY"
_DIRECTIVE_LINE = re.compile(
    rf"^[ \t]*(?:###|===) ?({_DIRECTIVE_KEYWORDS})(?:[: \t][ \t]*(.*?))?[ \t\r=]*$\n?", re.MULTILINE
)


class RegionMarkers(NamedTuple):
    """The begin and end delimiters of each kind of region that is removed from the release."""

    solution: tuple[str, str]
    hidden_test: tuple[str, str]
    marking_scheme: tuple[str, str]


def read_region_markers(config: Config) -> RegionMarkers:
    """Return the delimiters that nbgrader's preprocessors use under `config`."""
    clear_solutions = preprocessors.ClearSolutions(config=config)
    clear_hidden_tests = preprocessors.ClearHiddenTests(config=config)
    clear_mark_scheme = preprocessors.ClearMarkScheme(config=config)
    return RegionMarkers(
        (clear_solutions.begin_solution_delimeter, clear_solutions.end_solution_delimeter),
        (clear_hidden_tests.begin_test_delimeter, clear_hidden_tests.end_test_delimeter),
        (
            clear_mark_scheme.begin_mark_scheme_delimeter,
            clear_mark_scheme.end_mark_scheme_delimeter,
        ),
    )


def extract_regions(source: str, begin: str, end: str) -> str:
    """Return the dedented, concatenated text of each region of `source` from `begin` to `end`."""
    return "".join(map(textwrap.dedent, _compile_region_pattern(begin, end).findall(source)))


def remove_regions(source: str, begin: str, end: str) -> str:
    """Return `source` without the regions from `begin` to `end`, delimiter lines included."""
    return _compile_region_pattern(begin, end).sub("", source).rstrip()


def replace_regions_with_pass(source: str, begin: str, end: str) -> str:
    """Return the Python `source` with `pass` in place of each region from `begin` to `end`."""

    def make_pass_statement(region: re.Match[str]) -> str:
        indent = region[0].removesuffix(region[0].lstrip())
        return f"{indent}pass\n"

    return _compile_region_pattern(begin, end).sub(make_pass_statement, source)


def strip_solution_markers(solution: str, markers: RegionMarkers) -> str:
    """Return `solution` as it is published: without its marking scheme or delimiter lines."""
    answer = remove_regions(solution, *markers.marking_scheme)
    return _compile_region_pattern(*markers.solution).sub(r"\1", answer).rstrip()


def _compile_region_pattern(begin: str, end: str) -> re.Pattern[str]:
    """Return a pattern for a region with its delimiter lines. Group 1 is the region's body."""
    opening, closing = (rf"^.*{re.escape(delimiter)}.*\n?" for delimiter in (begin, end))
    return re.compile(f"{opening}((?s:.*?)){closing}", re.MULTILINE)


@dataclass(frozen=True)
class CellDirectives:
    """The values of a cell's `NAME` and `POINTS` directives: empty and None where absent."""

    name: str
    points: float | None


def find_directive_keywords(source: str) -> set[str]:
    """Return the directive keywords in `source`, such as {"POINTS"}, without validating them."""
    return {keyword for keyword, _ in _DIRECTIVE_LINE.findall(source)}


def parse_directives(source: str) -> CellDirectives:
    """Parse the directives in `source`. Raise `ValueError` for a repeated or invalid one."""
    values: dict[str, str] = {}
    for keyword, value in _DIRECTIVE_LINE.findall(source):
        if keyword in values:
            raise ValueError(f"It has two {keyword} lines. Remove one.")
        values[keyword] = value
    if "NAME" in values and not is_valid_grade_id(values["NAME"]):
        raise ValueError(f"The name {values['NAME']!r} may contain only letters, digits, _ and -.")
    if "POINTS" in values and not re.fullmatch(r"[0-9]+(\.[0-9]+)?", values["POINTS"]):
        raise ValueError(f"POINTS must be a number such as 4 or 1.5, not {values['POINTS']!r}.")
    for keyword in ("VISIBLE TEST", "READ ONLY"):
        if values.get(keyword):
            raise ValueError(f"{keyword} takes no value. Put NAME and POINTS on separate lines.")
    return CellDirectives(
        name=values.get("NAME", ""),
        points=float(values["POINTS"]) if "POINTS" in values else None,
    )


def remove_directives(source: str) -> str:
    """Return `source` without its directive lines."""
    return _DIRECTIVE_LINE.sub("", source).strip("\n")


def is_valid_grade_id(text: str) -> bool:
    """Return whether nbgrader accepts `text` as a grade id."""
    return bool(re.fullmatch(r"[A-Za-z0-9_-]+", text))
