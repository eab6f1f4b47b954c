"""Generate the correct and incorrect answers that the audit tries for each question."""

import builtins
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from autograder.authoring.audit.answer_source import build_answer_source
from autograder.authoring.audit.mutants import generate_mutants
from autograder.checks.comparison import get_value_category
from autograder.checks.context import Function, StudentCode
from autograder.checks.invariances import NamedComparison
from autograder.checks.keys import Choice, Formula, Key, Value
from autograder.checks.references import list_declaring_namespaces, list_known_answers
from autograder.checks.source_rules import SourceRules
from autograder.checks.variants import select_sets
from autograder.grading import plan
from autograder.model.diagnostics import ValueCategory
from autograder.model.source import CellRole, Question, SourceCell
from autograder.model.spec import GradingSpec
from autograder.model.variants import SOLUTION_ID
from autograder.model.worked_answers import format_worked_answer

# Together these make an answer that returns memorised results for the visible checks' inputs.
_RECORDING_TEMPLATE = """\
def {name}(*args, _real={name}, _seen={{}}, **kwargs):
    return _seen.setdefault(repr((args, kwargs)), _real(*args, **kwargs))
"""
_REPLAYING_TEMPLATE = """\
def {name}(*args, _seen={name}.__kwdefaults__["_seen"], **kwargs):
    return _seen.get(repr((args, kwargs)), next(iter(_seen.values()), 0))
"""
# A module keeps its recording function, since the notebook has imported it already.
_MODULE_REPLAYING_TEMPLATE = """\
(lambda options: options.update(_real=lambda *args, **kwargs: [*options["_seen"].values(), 0][0]))(
    __import__("importlib").import_module({module!r}).{name}.__kwdefaults__
)
"""


class CandidateKind(StrEnum):
    """The origin of a candidate. Only `CORRECT` must pass. The values appear in messages."""

    CORRECT = "correct answer"
    MISTAKE = "known mistake"
    SHORTCUT = "shortcut"
    MUTANT = "mutant"


@dataclass(frozen=True)
class CandidateAnswer:
    """An answer to try. `hint` is the hint that grading must give it, or empty."""

    kind: CandidateKind
    label: str
    #: The source of the answer cell.
    source: str
    hint: str = ""
    #: Code to execute before the answer cell.
    setup_sources: tuple[str, ...] = ()
    is_blank: bool = False
    #: True for a `@mistake` function, which a visible check could catch, unlike an incorrect value.
    is_mistake_function: bool = False
    #: True for one automatic change to the solution, which may be equivalent to it.
    is_solution_mutant: bool = False


def list_auditable_questions(spec: GradingSpec) -> list[tuple[Question, SourceCell]]:
    """Return the questions whose points all come from tests, each with its answer cell."""
    return [
        (question, question.answer)
        for question in spec.questions
        if question.answer and question.answer.role is CellRole.ANSWER and question.points
    ]


def generate_candidates(
    spec: GradingSpec, question: Question, answer: SourceCell, student_id: str = SOLUTION_ID
) -> Iterator[CandidateAnswer]:
    """Yield each candidate for `answer`, the answer cell of `question`. The solution is first.

    Values are derived from the parameter sets of `student_id`.
    """
    set_indices = spec.variants.select_indices(student_id)
    literals = spec.variants.get_literals(set_indices)
    name = (
        answer.name
        if answer.name in answer.required_names
        else min(answer.required_names, default="")
    )
    expectations = []
    for test in question.tests:
        if test.is_grader_side:
            with select_sets(literals):
                expectations += plan.collect_references(spec, test)
    rules = [expectation for expectation in expectations if isinstance(expectation, SourceRules)]
    expectations = [
        expectation for expectation in expectations if not isinstance(expectation, SourceRules)
    ]
    functions = list(dict.fromkeys(filter(callable, expectations)))

    [notebook] = [source for source in spec.source_notebooks if source.name == question.notebook]
    worked_answer = format_worked_answer(notebook, answer, spec.variants, set_indices)
    yield CandidateAnswer(CandidateKind.CORRECT, "solution", worked_answer)
    yield CandidateAnswer(CandidateKind.SHORTCUT, "blank", answer.released_source, is_blank=True)
    for candidate in _generate_known_answers(
        functions, answer, name, _collect_exercise_names(spec, question.notebook)
    ):
        code = StudentCode([(candidate.source, True)])
        if candidate.hint and any(any(rule.find_violations(name, code)) for rule in rules):
            candidate = replace(candidate, hint="")  # the violation may hide the mistake's hint
        yield candidate
    for rule in rules:
        yield from _generate_rule_violations(rule, answer, name)
    if len(expectations) == 1 and not functions and _has_literal_form(expectations[0]):
        yield from _generate_key_candidates(name, expectations[0])
        return
    has_parameters = (
        f"def {name}(" in answer.solution_source and f"def {name}()" not in answer.solution_source
    )
    if has_parameters and any(test.hidden_source for test in question.tests):
        yield _build_memorising_candidate(question, answer, name)
    yield from _generate_mutant_candidates(functions, answer)


def _build_memorising_candidate(
    question: Question, answer: SourceCell, name: str
) -> CandidateAnswer:
    """Return a function `name` that knows only the results of the visible tests."""
    recording = (answer.solution_source, _RECORDING_TEMPLATE.format(name=name))
    visible_tests = [test.released_source for test in question.tests]
    if answer.module_answer:
        module_name = answer.module_answer.module.name
        source = "\n".join(recording)
        setup = (*visible_tests, _MODULE_REPLAYING_TEMPLATE.format(module=module_name, name=name))
    else:
        source, setup = _REPLAYING_TEMPLATE.format(name=name), (*recording, *visible_tests)
    return CandidateAnswer(CandidateKind.SHORTCUT, "memorised", source, setup_sources=setup)


def _collect_exercise_names(spec: GradingSpec, notebook: str) -> set[str]:
    """Return every name that students must define in `notebook`."""
    answers = [
        question.answer
        for question in spec.questions
        if question.answer and question.notebook == notebook
    ]
    return {name for answer in answers for name in answer.required_names}


def _generate_known_answers(
    functions: Sequence[Function], answer: SourceCell, name: str, exercise_names: set[str]
) -> Iterator[CandidateAnswer]:
    """Yield a candidate for each `@mistake` and `@alternative` of the reference `functions`."""
    for function in functions:
        function_name = function.__name__ if function.__name__ in answer.required_names else name
        for known_answer in list_known_answers(function):
            kind = CandidateKind.MISTAKE if known_answer.hint else CandidateKind.CORRECT
            source = build_answer_source(known_answer.function, function_name, exercise_names)
            label, hint = known_answer.function.__name__, known_answer.hint or ""
            yield CandidateAnswer(kind, label, source, hint, is_mistake_function=bool(hint))


def _generate_rule_violations(
    rules: SourceRules, answer: SourceCell, name: str
) -> Iterator[CandidateAnswer]:
    """Yield, for each of `rules`, the solution plus no-op code that violates the rule."""
    if rules.no_loops:
        yield CandidateAnswer(
            CandidateKind.MUTANT,
            "a loop",
            f"{answer.solution_source}\n{name} = [{name} for _ in '1'][0]",
        )
    for forbidden in rules.without:
        library = forbidden.partition(".")[0]
        # The import is never executed, because it would take longer than the whole candidate.
        violation = "" if hasattr(builtins, library) else f"if False: import {library}\n"
        violation += f"{name} = [{name}, lambda: {forbidden}][0]"
        yield CandidateAnswer(
            CandidateKind.MUTANT, f"using {forbidden}", f"{answer.solution_source}\n{violation}"
        )


def _generate_mutant_candidates(
    functions: Sequence[Function], answer: SourceCell
) -> Iterator[CandidateAnswer]:
    """Yield the solution's mutants, except those in the reference's `HARMLESS_MUTANTS`."""
    harmless_labels: set[str] = set()
    for function in functions:
        for namespace in list_declaring_namespaces(function):
            harmless_labels.update(namespace.get("HARMLESS_MUTANTS", ()))
    for change, source in generate_mutants(answer.solution_source, answer.released_source):
        if (label := f"{answer.name}: {change}") not in harmless_labels:
            yield CandidateAnswer(CandidateKind.MUTANT, label, source, is_solution_mutant=True)


class _FormulaLiteral:
    """A formula whose `repr` is the code that constructs it."""

    def __init__(self, formula: Any) -> None:
        self.text = str(formula)

    def __repr__(self) -> str:
        return f"__import__('sympy').sympify({self.text!r})"


def _has_literal_form(key: Key) -> bool:
    """Return whether all values in `key` can be written as literals, which a data frame cannot."""
    if isinstance(key, Mapping):
        return all(map(_has_literal_form, key.values()))
    return not isinstance(key, Value) or get_value_category(key.expected) not in (
        ValueCategory.FRAME,
        ValueCategory.SERIES,
    )


def _generate_key_candidates(name: str, key: Key) -> Iterator[CandidateAnswer]:
    """Yield correct and incorrect assignments to the variable `name`, derived from `key`."""
    styles: dict[str, Callable[[list[str], list[str]], Any]] = {
        "as a list": lambda required, optional: required,
        "in capitals, reversed": lambda required, optional: tuple(
            option.upper() for option in reversed(required)
        ),
        "as one string, with the optional ones": lambda required, optional: ", ".join(
            required + optional
        ),
    }
    for label, style in styles.items():
        yield CandidateAnswer(
            CandidateKind.CORRECT, label, f"{name} = {_build_correct_value(key, style)!r}"
        )
    for label, value, hint in _generate_incorrect_values(key):
        yield CandidateAnswer(
            CandidateKind.MISTAKE if hint else CandidateKind.MUTANT,
            label,
            f"{name} = {value!r}",
            hint,
        )


def _build_correct_value(
    key: Key, style: Callable[[list[str], list[str]], Any] = lambda required, optional: required
) -> Any:
    """Return a correct answer to `key`. `style(required, optional)` formats a choice."""
    if isinstance(key, Value):
        return np.asarray(key.expected).tolist()
    if isinstance(key, Formula):
        return _FormulaLiteral(key.expected)
    if isinstance(key, Choice):
        return style(
            _list_required_options(key),
            [*_to_option_list(key.any_of)[1:], *_to_option_list(key.may)],
        )
    return {entry: _build_correct_value(entry_key, style) for entry, entry_key in key.items()}


def _generate_incorrect_values(key: Key) -> Iterator[tuple[str, Any, str]]:
    """Yield a label, a value and its expected hint for each way to get one entry of `key` wrong."""
    if isinstance(key, Mapping):
        for entry, entry_key in key.items():
            for label, value, hint in _generate_incorrect_values(entry_key):
                yield f"{entry}: {label}", _build_correct_value(key) | {entry: value}, hint
    elif isinstance(key, Choice):
        yield from _generate_incorrect_choices(key)
    elif isinstance(key, Formula):
        for hint, formula in key.mistakes.items():
            yield str(formula), _FormulaLiteral(formula), hint
        yield "off by one", _FormulaLiteral(f"{key.expected} + 1"), ""
    else:
        for hint, value in key.mistakes.items():
            yield repr(np.asarray(value).tolist()), np.asarray(value).tolist(), hint
        if key.compare == NamedComparison.CLUSTERS:  # where adding 1 only renames the clusters
            yield "one cluster", [0] * len(key.expected), ""
        # An `atol` of 1 or more is the author's statement that a difference of 1 is acceptable.
        elif np.issubdtype(np.asarray(key.expected).dtype, np.number) and (key.atol or 0) < 1:
            yield "off by one", (np.asarray(key.expected) + 1).tolist(), ""


def _generate_incorrect_choices(key: Choice) -> Iterator[tuple[str, Any, str]]:
    """Yield the same as `_generate_incorrect_values`, for a `Choice`."""
    required = _list_required_options(key)
    for option, hint in key.wrong.items():
        selection = [*required, option] if len(required) > 1 else option
        yield option, selection, hint
    too_few = required[1:] if required else ["none of the options"]
    yield "one left out", too_few, ""
    if key.wrong:
        yield "every option", [*required, *key.wrong], ""


def _list_required_options(key: Choice) -> list[str]:
    """Return a shortest correct answer to `key`."""
    return [*_to_option_list(key.must), *_to_option_list(key.any_of)[:1]]


def _to_option_list(options: str | Sequence[str] | Any) -> list[str]:
    return [options] if isinstance(options, str) else sorted(options)
