"""Group the cells of an assignment's source notebooks into questions, named by their headings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import mistune
from markupsafe import Markup

from autograder.analysis import parsing
from autograder.model.source import CellRole, Question, SourceCell, SourceNotebook

_HEADING = re.compile(r"<h([1-6])\b[^>]*>(.*?)</h\1>", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"(\d+(?:\.\d+)*[a-z]?[.):]?)\s+(.+)")
_POINTS_PHRASE = r"(?:\d[\d.,]*|\?)\s*(?:points?|pts?|marks?)\b"
_POINTS_SUFFIX = re.compile(
    rf"[(\[]\s*{_POINTS_PHRASE}[^()\[\]]*[)\]]|[-–—:,]\s*{_POINTS_PHRASE}\.?$", re.IGNORECASE
)


@dataclass(frozen=True)
class Heading:
    """A rendered heading. `number` is its leading section number, or empty."""

    level: int
    number: str
    title: str

    @property
    def text(self) -> str:
        return f"{self.number} {self.title}".strip()


def parse_headings(markdown: str) -> list[Heading]:
    """Return the headings in `markdown` in order, without formatting or quoted points.

    For example, "### 3.3 Why it *helps* (8 points)" gives `Heading(3, "3.3", "Why it helps")`.
    """
    headings = []
    for level, html in _HEADING.findall(str(mistune.html(markdown))):
        text = " ".join(_POINTS_SUFFIX.sub("", Markup(html).striptags()).split())
        if number_match := _NUMBER.fullmatch(text):
            headings.append(Heading(int(level), number_match[1], number_match[2]))
        elif text:
            headings.append(Heading(int(level), "", text))
    return headings


def find_notebook_title(headings: Sequence[Heading]) -> Heading | None:
    """Return the first of `headings` if it is the only one of level 1, and otherwise None.

    Such a heading names the whole notebook, so it is never a question's title.
    """
    top_level_headings = [heading for heading in headings if heading.level == 1]
    return (
        top_level_headings[0] if top_level_headings and top_level_headings == headings[:1] else None
    )


@dataclass
class _QuestionCells:
    """The cells of one question."""

    #: The answer or task cell. For tests that follow neither, the first test.
    primary_cell: SourceCell
    tests: list[SourceCell] = field(default_factory=list)


def find_questions(notebooks: Sequence[SourceNotebook]) -> tuple[Question, ...]:
    """Return the questions in `notebooks`, in order of appearance."""
    groups = {notebook: _group_cells(notebook) for notebook in notebooks}
    has_several_notebooks = sum(1 for notebook_groups in groups.values() if notebook_groups) > 1
    questions = []
    for notebook, notebook_groups in groups.items():
        contexts = _find_headings_and_prompts(
            notebook, {group.primary_cell for group in notebook_groups}
        )
        questions += [
            _build_question(
                notebook,
                group,
                *contexts[group.primary_cell],
                has_several_notebooks=has_several_notebooks,
            )
            for group in notebook_groups
        ]
    return _disambiguate_titles(questions)


def _group_cells(notebook: SourceNotebook) -> list[_QuestionCells]:
    """Return a group for each answer and task in `notebook`, with the tests that belong to it."""
    groups = {
        cell.name: _QuestionCells(cell)
        for cell in notebook.cells
        if cell.is_answer or cell.role is CellRole.TASK
    }
    latest_answers: list[SourceCell] = []  # the latest run of consecutive code answers
    follows_test = False
    for cell in notebook.cells:
        if cell.is_answer and cell.is_code:
            latest_answers = [cell] if follows_test else [*latest_answers, cell]
            follows_test = False
        elif cell.role is CellRole.TEST:
            group_name = cell.short_name
            if group_name not in groups and latest_answers:
                group_name = _find_tested_answer(cell, latest_answers).name
            groups.setdefault(group_name, _QuestionCells(cell)).tests.append(cell)
            follows_test = True
    return sorted(groups.values(), key=lambda group: notebook.cells.index(group.primary_cell))


def _find_tested_answer(test: SourceCell, answers: Sequence[SourceCell]) -> SourceCell:
    """Return the last of `answers` whose names `test` uses, or else the last of `answers`.

    After the answers `double` and `square`, `assert double(2) == 4` tests `double`.
    """
    used_names = parsing.find_used_names(test.cell["source"])
    return next(
        (answer for answer in reversed(answers) if answer.required_names & used_names), answers[-1]
    )


def _find_headings_and_prompts(
    notebook: SourceNotebook, primary_cells: set[SourceCell]
) -> dict[SourceCell, tuple[Heading | None, str]]:
    """Map each of `primary_cells` to its heading and to the Markdown that precedes it."""
    markdown_cells = [cell for cell in notebook.cells if not cell.is_code and not cell.is_answer]
    headings_by_cell = {cell: parse_headings(cell.released_source) for cell in markdown_cells}
    title = find_notebook_title(
        [heading for cell in markdown_cells for heading in headings_by_cell[cell]]
    )
    contexts = {}
    heading: Heading | None = None
    prompt: list[str] = []
    for cell in notebook.cells:
        if headings_by_cell.get(cell):
            heading, prompt = headings_by_cell[cell][-1], []
        if cell in headings_by_cell:
            prompt.append(cell.released_source)
        if cell in primary_cells:
            contexts[cell] = (None if heading is title else heading), "\n\n".join(prompt)
            prompt = []
    return contexts


def _build_question(
    notebook: SourceNotebook,
    group: _QuestionCells,
    heading: Heading | None,
    prompt: str,
    *,
    has_several_notebooks: bool,
) -> Question:
    """Build the question for `group`. Without a `heading`, its title is its grade id."""
    primary_cell = group.primary_cell
    name = primary_cell.short_name if primary_cell.role is CellRole.TEST else primary_cell.name
    return Question(
        notebook=notebook.name,
        name=name,
        number=heading.number if heading else "",
        title=heading.title if heading else name,
        prompt=prompt,
        answer=primary_cell if primary_cell.is_answer else None,
        task=primary_cell if primary_cell.role is CellRole.TASK else None,
        tests=tuple(group.tests),
        marking_scheme=primary_cell.marking_scheme,
        is_multi_notebook=has_several_notebooks,
    )


def _disambiguate_titles(questions: Sequence[Question]) -> tuple[Question, ...]:
    """Append the name to each duplicate title, as in "Part A (mean)" and "Part A (median)"."""
    label_counts = Counter(question.label for question in questions if question.points)
    return tuple(
        replace(question, title=f"{question.title} ({question.name})")
        if label_counts[question.label] > 1
        else question
        for question in questions
    )
