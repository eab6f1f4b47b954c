"""Count the known mistakes in a class, and the unknown mistakes that several students made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.grades import StudentGrade
from autograder.model.result import CheckResult, Counterexample
from autograder.model.source import Question
from autograder.model.types import SetIndices
from autograder.reporting.failure_groups import FailureGroup, get_answer_details, group_failures

#: An unknown mistake is reported only if at least this many students made it.
MIN_UNKNOWN_MISTAKE_COUNT = 2
_MAX_QUOTED_ANSWER_COUNT = 4  # for each mistake


@dataclass(frozen=True)
class IncorrectValue:
    """An incorrect value or choice that a student submitted."""

    #: If the answer is a dict, the keys that lead to the value.
    entry: tuple[str, ...]
    text: str
    #: The right value, if it differs between students.
    expected: str = ""


@dataclass(frozen=True)
class CommonMistake:
    """The students who made the same mistake in one question."""

    question: Question
    #: The report shows the first student's answer as representative.
    students: tuple[str, ...]
    #: The feedback that they got: the author's hint, or else the grader's diagnostics.
    diagnostics: tuple[Diagnostic, ...]
    is_known: bool
    #: For a value or a choice, the submitted answers, the most frequent first.
    answers: tuple[IncorrectValue, ...] = ()
    #: For a function, an input on which it fails.
    example: Counterexample | None = None
    #: The parameter sets of the first student, if the question has variants.
    set_indices: SetIndices = ()


def find_common_mistakes(grades: Sequence[StudentGrade]) -> list[CommonMistake]:
    """Return the mistakes in `grades`, by decreasing number of students."""
    unknown_mistakes = [
        _describe_unknown_mistake(group)
        for group in group_failures(grades)
        if group.signature.has_same_results
        and not group.hints
        and len(group.student_ids) >= MIN_UNKNOWN_MISTAKE_COUNT
    ]
    return sorted(
        [*_group_known_mistakes(grades), *unknown_mistakes],
        key=lambda mistake: -len(mistake.students),
    )


def _group_known_mistakes(grades: Sequence[StudentGrade]) -> Iterator[CommonMistake]:
    """Yield an entry for each question and hint. Known mistakes that share a hint are merged."""
    checks_by_hint: dict[tuple[Question, Diagnostic], dict[str, list[CheckResult]]] = defaultdict(
        dict
    )
    first_indices: dict[tuple[Question, Diagnostic], SetIndices] = {}
    for grade in grades:
        for cell_grade in grade.cell_grades:
            for mistake in cell_grade.mistakes:
                hint = replace(mistake, params={"text": mistake.params["text"]})
                if cell_grade.set_indices:  # a variant may permute the entries
                    hint = replace(hint, key_path=())
                first_indices.setdefault((cell_grade.question, hint), cell_grade.set_indices)
                student_checks = checks_by_hint[cell_grade.question, hint].setdefault(
                    grade.student_id, []
                )
                student_checks += [
                    check for check in cell_grade.checks if mistake in check.diagnostics
                ]
    for (question, hint), checks_by_student in checks_by_hint.items():
        set_indices = first_indices[question, hint]
        answers = Counter(
            answer
            for checks in checks_by_student.values()
            for answer in _list_incorrect_values(checks, set_indices)
        )
        first_checks = next(iter(checks_by_student.values()))
        yield CommonMistake(
            question,
            students=tuple(checks_by_student),
            diagnostics=(hint,),
            is_known=True,
            answers=tuple(answer for answer, _ in answers.most_common(_MAX_QUOTED_ANSWER_COUNT)),
            example=_find_counterexample(first_checks),
            set_indices=set_indices,
        )


def _describe_unknown_mistake(group: FailureGroup) -> CommonMistake:
    """Convert a `group` of answers with the same failure signature to a `CommonMistake`."""
    answers = _list_incorrect_values(group.cell_grade.checks, group.cell_grade.set_indices)
    # Next to the value itself, a message that the value is incorrect adds nothing.
    diagnostics = [
        diagnostic
        for diagnostic in group.cell_grade.diagnostics
        if diagnostic.code is not DiagnosticCode.WRONG_VALUE
    ]
    return CommonMistake(
        group.question,
        students=group.student_ids,
        diagnostics=tuple(diagnostics),
        is_known=False,
        answers=tuple(answers[:_MAX_QUOTED_ANSWER_COUNT]),
        example=_find_counterexample(group.cell_grade.checks),
        set_indices=group.cell_grade.set_indices,
    )


def _find_counterexample(checks: Sequence[CheckResult]) -> Counterexample | None:
    return next((check.counterexample for check in checks if check.counterexample), None)


def _list_incorrect_values(
    checks: Sequence[CheckResult], set_indices: SetIndices
) -> list[IncorrectValue]:
    """Return the values that failed `checks`. With `set_indices`, each has its expected value.

    A choice is then omitted, since its letter means something else to each student.
    """
    return [
        IncorrectValue(
            check.diagnostics[0].key_path if check.diagnostics else (),
            str(detail.params["got"]),
            str(detail.params["expected"]) if set_indices else "",
        )
        for check in checks
        for detail in get_answer_details(check)
        if not set_indices or "expected" in detail.params
    ]
