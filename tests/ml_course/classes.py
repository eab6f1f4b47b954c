"""Grade a class in which each student gives one right or wrong answer to every exercise."""

from dataclasses import dataclass, field

from bs4 import BeautifulSoup

from autograder.grades.student_grades import compute_grades
from autograder.reporting.messages.formatting import format_diagnostics
from tests.courses import (
    SampleCourse,
    format_hidden_region,
    make_answer_cell,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
)


@dataclass(frozen=True)
class Exercise:
    """A one-point exercise, with answers in other styles."""

    name: str
    prompt: str
    solution: str
    hidden_test: str
    right_answers: tuple[str, ...] = ()
    #: For each wrong answer, a text that its feedback must contain.
    wrong_answers: dict[str, str] = field(default_factory=dict)

    @property
    def cells(self):
        source = f"### BEGIN SOLUTION\n{self.solution.strip()}\n### END SOLUTION"
        return [
            make_markdown_cell(self.prompt),
            make_answer_cell(self.name, source),
            make_test_cell(f"{self.name}-hidden", 1, format_hidden_region(self.hidden_test)),
        ]


def create_course(root, setup, exercises, config=""):
    """Write a course whose one notebook has the provided cell `setup`, and then `exercises`."""
    cells = [cell for exercise in exercises for cell in exercise.cells]
    course = SampleCourse.create(root, [make_locked_cell("setup", setup), *cells], config)
    course.write_file(".autograder/seed", "12345")
    return course


def submit_answers(course, exercises, **other_students):
    """Submit the answers at each index as "right0", "wrong0" and so on, beside `other_students`.

    An exercise with no answer at an index gets its solution.
    """
    solutions = {exercise.name: exercise.solution for exercise in exercises}
    students = {student: dict(answers) for student, answers in other_students.items()}
    for exercise in exercises:
        for kind, answers in (("right", exercise.right_answers), ("wrong", exercise.wrong_answers)):
            for index, answer in enumerate(answers):
                students.setdefault(f"{kind}{index}", {})[exercise.name] = answer
    course.submit(**{student: solutions | answers for student, answers in students.items()})


def read_results(course):
    """Return the `CellGrade` of each student and exercise."""
    return {
        (grade.student_id, cell_grade.cell.name.removesuffix("-hidden")): cell_grade
        for grade in compute_grades(course.assignment)
        for cell_grade in grade.cell_grades
    }


def format_feedback(cell_grade):
    """Return what the student is told of one exercise, including its counterexamples."""
    texts = [format_diagnostics(cell_grade.diagnostics)]
    for example in filter(None, (check.counterexample for check in cell_grade.checks)):
        notes = format_diagnostics(filter(None, (example.pattern, *example.caveats)))
        texts += [example.source, example.expected, example.actual, notes]
    return "\n".join(texts)


def read_feedback_text(course, student_id):
    return BeautifulSoup(course.read_feedback(student_id), "html.parser").get_text()


def assert_graded_as_labelled(results, exercise):
    """Assert that each right answer earns the point, and each wrong one its expected feedback."""
    for index, answer in enumerate(exercise.right_answers):
        result = results[f"right{index}", exercise.name]
        details = format_diagnostics((*result.diagnostics, *result.staff_diagnostics))
        assert result.score == 1, (answer, details)
    for index, (answer, expected_text) in enumerate(exercise.wrong_answers.items()):
        result = results[f"wrong{index}", exercise.name]
        assert result.score == 0, (answer, format_diagnostics(result.staff_diagnostics))
        assert expected_text in format_feedback(result), format_feedback(result)
