"""Parse a marking scheme into rubric items. Points may be in any of these notations:

    - 2: names linearity          1. Names linearity (2 points)       | 2 | names linearity |
    * [2 pts] names linearity     2 marks for naming linearity        -1 for assuming normality

Text without points is guidance, which is shown under the items.
"""

import re
import unicodedata
from dataclasses import dataclass, field

from autograder.model.digest import compute_digest
from autograder.model.manual_grades import Rubric, RubricItem

#: Longer paragraphs are not searched for points.
_MAX_BLOCK_LENGTH = 2000
_SIGN = "[-+−–]"
_MAGNITUDE = r"(?:\d{1,4}/[1-9]\d?|\d{0,4}[½¼¾]|\d{0,4}[.,]\d{1,3}|\d{1,4})"
_NUMBER = rf"(?P<number>{_SIGN}?{_MAGNITUDE})"
_UNIT = r" ?(?:points?|pts?|marks?|p)\b\.?"
_SEPARATOR = r"(?: ?[:=–—] ?| - )"
_RATIO_OR_RANGE = r":\d| ?[-–—=] ?\d"
_DESCRIPTION = r"(?P<words>\S.*)"
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)]|\(?[a-z]\)) +(?:\[[ x]\] +)?")
_BOLD_POINTS = re.compile(
    rf"\*\*([(\[]?{_SIGN}?{_MAGNITUDE}(?:{_UNIT})?[)\]]?:?)\*\*", re.IGNORECASE
)
_BRACKETED_POINTS = re.compile(rf" [(\[]{_NUMBER}(?:{_UNIT})?[)\]]", re.IGNORECASE)


def _compile_patterns(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


_DEDUCTION_PATTERNS = _compile_patterns(
    rf"(?:take off|deduct|subtract|lose|minus) {_NUMBER}(?:{_UNIT})? (?:if|for|when) {_DESCRIPTION}"
)
#: Patterns that state points in any kind of block.
_GENERAL_PATTERNS = _compile_patterns(
    rf"[(\[]{_NUMBER}{_UNIT}[)\]]{_SEPARATOR}? ?{_DESCRIPTION}",
    rf"{_NUMBER}(?!{_RATIO_OR_RANGE})(?:{_UNIT})?{_SEPARATOR}{_DESCRIPTION}",
    rf"(?:award |give )?{_NUMBER}(?:{_UNIT})? (?:if|for) {_DESCRIPTION}",
    rf"(?={_SIGN}){_NUMBER}(?:{_UNIT})? {_DESCRIPTION}",
    rf"(?P<words>[^(\[]+?){_SEPARATOR}{_NUMBER}{_UNIT}",
    rf"\[{_NUMBER}\]{_SEPARATOR}? ?{_DESCRIPTION}",
    rf"\| ?{_NUMBER}(?:{_UNIT})? ?\| ?(?P<words>[^|]+)\|",
    rf"\|(?P<words>[^|]+)\| ?{_NUMBER}(?:{_UNIT})? ?\|",
)
#: Patterns that state points only in a list item. Elsewhere, "(1) says" is a numbered line.
_LIST_ITEM_PATTERNS = _compile_patterns(
    rf"\({_NUMBER}\){_SEPARATOR}? ?{_DESCRIPTION}",
    rf"{_NUMBER}{_UNIT},? {_DESCRIPTION}",
    rf"(?P<words>[^(\[]+?): {_NUMBER}\.?",
)
_TOTAL_LINE = re.compile(r"\W*(?:total|max(?:imum)?|out of)\b[\W\d]*(?:points?|marks?)?\W*", re.I)


@dataclass(frozen=True)
class ParsedMarkingScheme:
    """A marking scheme, split into rubric items and the remaining text."""

    rubric: Rubric
    #: The text that states no points, as Markdown.
    guidance: str


@dataclass
class _SchemeBlock:
    """A list item, a table row or a paragraph."""

    indent: int
    is_list_item: bool
    lines: list[str]
    points: float | None = None
    description: str = ""
    children: list[_SchemeBlock] = field(default_factory=list)


def parse_marking_scheme(marking_scheme: str) -> ParsedMarkingScheme:
    """Parse the Markdown `marking_scheme` into a rubric, with items in order, and guidance.

    If the items are all deductions, the rubric starts at full points. An item's id is a digest of
    its description, so it survives reordering and changes of points.
    """
    items: list[RubricItem] = []
    guidance = []
    for block in _nest_blocks(_split_blocks(marking_scheme)):
        for points, description in _extract_items(block):
            duplicate_count = sum(item.description == description for item in items)
            item_id = compute_digest({}, description, duplicate_count)[:12]
            items.append(RubricItem(item_id, points, _capitalize_description(description)))
        if block.points is None and not block.children:
            guidance.append("\n".join(block.lines))
    if items:  # a table's header and separator mean nothing without its rows
        guidance = [text for text in guidance if not text.startswith("|")]
    starts_at_full_points = any(item.points < 0 for item in items) and all(
        item.points <= 0 for item in items
    )
    guidance_text = "\n\n".join(guidance) if items else marking_scheme.strip()
    return ParsedMarkingScheme(
        Rubric(tuple(items), starts_at_full_points, marking_scheme), guidance_text
    )


def _capitalize_description(description: str) -> str:
    """Capitalize `description` if it starts with a word, and not a name such as "k-NN" or "x"."""
    if re.match(r"[a-z]{2,}[ ,]|a ", description):
        return description[:1].upper() + description[1:]
    return description


def _split_blocks(marking_scheme: str) -> list[_SchemeBlock]:
    """Split `marking_scheme` into blocks, and parse the points of each."""
    lines = [line.expandtabs(4).rstrip() for line in marking_scheme.splitlines()]
    if all(line.lstrip().startswith("#") for line in lines if line):  # a code cell's comments
        lines = [re.sub(r"^ *#+ ?", "", line) for line in lines]
    blocks: list[_SchemeBlock] = []
    is_block_open = False
    for line in lines:
        text = line.lstrip()
        indent, is_list_item = len(line) - len(text), bool(_BULLET.match(text))
        if (
            text
            and is_block_open
            and not is_list_item
            and _is_continuation(blocks[-1], text, indent)
        ):
            blocks[-1].lines.append(text)
        elif text:
            blocks.append(_SchemeBlock(indent, is_list_item, [text]))
        is_block_open = bool(text) and not text.startswith("|")
    for block in blocks:
        block.points, block.description = _parse_block_text(
            " ".join(block.lines), block.is_list_item
        )
    return blocks


def _is_continuation(block: _SchemeBlock, text: str, indent: int) -> bool:
    """Return whether the line `text`, at `indent`, continues `block`."""
    if block.is_list_item and indent > block.indent:
        return True
    if text.startswith("|") or _TOTAL_LINE.fullmatch(text):
        return False
    return _parse_block_text(text, is_list_item=False)[0] is None


def _nest_blocks(blocks: list[_SchemeBlock]) -> list[_SchemeBlock]:
    """Return the top-level `blocks`. An indented block with points becomes a list item's child."""
    top_level: list[_SchemeBlock] = []
    for block in blocks:
        is_nested = top_level and top_level[-1].is_list_item and block.indent > top_level[-1].indent
        if is_nested and block.points is not None:
            top_level[-1].children.append(block)
        else:
            top_level.append(block)
    return top_level


def _extract_items(block: _SchemeBlock) -> list[tuple[float, str]]:
    """Return the points and description of each rubric item in `block`.

    If the children's points add up to the block's, the children replace it.
    """
    child_items = [(child.points or 0.0, child.description) for child in block.children]
    if block.points is None:
        return [
            (points, f"{block.description.rstrip(':')}: {description}")
            for points, description in child_items
        ]
    if child_items and sum(max(points, 0) for points, _ in child_items) == block.points:
        return child_items
    return [(block.points, block.description), *child_items]


def _parse_block_text(text: str, is_list_item: bool) -> tuple[float | None, str]:
    """Return the points that `text` states, or None, and its description without them."""
    text = " ".join(text.split())
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    if len(text) > _MAX_BLOCK_LENGTH:
        return None, text
    points, description = _match_points(_BOLD_POINTS.sub(r"\1", text), is_list_item)
    return (None, text) if _TOTAL_LINE.fullmatch(description) else (points, description.strip())


def _match_points(text: str, is_list_item: bool) -> tuple[float | None, str]:
    """Return the points, or None, and the description of the first notation that `text` fits."""
    for pattern in _DEDUCTION_PATTERNS:
        if match := pattern.fullmatch(text):
            return -abs(_parse_number(match["number"])), match["words"]
    for pattern in _GENERAL_PATTERNS + _LIST_ITEM_PATTERNS if is_list_item else _GENERAL_PATTERNS:
        if match := pattern.fullmatch(text):
            return _parse_number(match["number"]), match["words"]
    # "Names linearity (2)", or "The mean (1) and the variance (1)", which is worth their sum.
    matches = list(_BRACKETED_POINTS.finditer(text))
    if not matches or text[matches[-1].end() :].strip(" .;"):
        return None, text
    if not is_list_item and (len(matches) > 1 or re.fullmatch(r" \(\d+\)", matches[0][0])):
        return None, text  # prose such as "as in equation (2)"
    description = text[: matches[0].start()] if len(matches) == 1 else text
    return sum(_parse_number(match["number"]) for match in matches), description


def _parse_number(number: str) -> float:
    """Parse a signed integer, decimal or fraction, such as "-1", "0,5", "1/2" or "1½"."""
    sign = -1 if number[0] in "-−–" else 1
    magnitude = number.lstrip("-+−–").replace(",", ".")
    if "/" in magnitude:
        numerator, denominator = magnitude.split("/")
        return sign * int(numerator) / int(denominator)
    if magnitude[-1] in "½¼¾":
        return sign * (int(magnitude[:-1] or 0) + unicodedata.numeric(magnitude[-1]))
    return sign * float(magnitude)
