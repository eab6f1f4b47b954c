"""Apply `c.Autograder.withdrawn`, which lists the questions that were withdrawn after release."""

from collections.abc import Sequence
from dataclasses import replace

from autograder.course.layout import Course
from autograder.errors import UserError
from autograder.model.source import Question, Withdrawal


def apply_withdrawals(
    course: Course, assignment_name: str, questions: Sequence[Question]
) -> tuple[Question, ...]:
    """Return the `questions` of `assignment_name`, with `withdrawal` set as `course` configures it.

    Raise `UserError` for an invalid entry, since ignoring it would leave the old scores in place.
    """
    withdrawals: dict[Question, Withdrawal] = {}
    for key, value in course.settings.withdrawn.items():
        configured_assignment, name = course.split_setting_key("withdrawn", key, "question")
        if value not in list(Withdrawal):
            raise UserError(
                f"c.Autograder.withdrawn has the value {value!r} for {key!r}. Use "
                f'"{Withdrawal.FULL_POINTS}" to give everyone the points, or '
                f'"{Withdrawal.DROPPED}" to remove them from the maximum.'
            )
        if configured_assignment == assignment_name:
            question = _find_question(key, name, questions)
            if withdrawals.setdefault(question, Withdrawal(value)) != value:
                raise UserError(
                    f"c.Autograder.withdrawn has two values for {question.label}. Remove one."
                )
    return tuple(
        replace(question, withdrawal=withdrawals[question]) if question in withdrawals else question
        for question in questions
    )


def _find_question(key: str, name: str, questions: Sequence[Question]) -> Question:
    """Return the question called `name`, or "notebook/name". Error messages quote `key`."""
    matches = [
        question for question in questions if name in (question.name, "/".join(question.key))
    ]
    if len(matches) > 1:
        assignment_name = key.partition("/")[0]
        keys = " or ".join(repr("/".join((assignment_name, *match.key))) for match in matches)
        raise UserError(
            f"c.Autograder.withdrawn names {key!r}, which is in several notebooks. Use {keys}."
        )
    if not matches:
        names = ", ".join(dict.fromkeys(question.name for question in questions if question.points))
        raise UserError(
            f"c.Autograder.withdrawn names {key!r}, which is no question. "
            f"The questions of that assignment are: {names}."
        )
    return matches[0]
