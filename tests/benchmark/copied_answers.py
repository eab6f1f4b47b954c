"""Grade each student's worked solution, a classmate's and the published one, in real kernels.

Run it as `python -m tests.benchmark.copied_answers --count 200`.
"""

import statistics
import tempfile
from pathlib import Path

import click

from autograder.authoring import worked_solution
from autograder.course.spec import build_grading_spec
from autograder.model.variants import SOLUTION_ID
from tests.benchmark import classes
from tests.benchmark.timing import print_figures, time_commands
from tests.courses import ASSIGNMENT_NAMES

MAX_COPIED_PERCENT = 70
#: Whose worked answers a student submits under their own id.
ANSWER_SOURCES = ("own", "classmate", "published")


def submit_answers(course, student_ids, answer_source):
    """Submit a notebook for each of `student_ids`. A classmate is the previous id in the list."""
    assignment = course.assignment
    spec = build_grading_spec(assignment)
    [notebook] = spec.source_notebooks
    for index, student_id in enumerate(student_ids):
        if answer_source == "own":
            # This is what `autograder solution` writes.
            [contents] = worked_solution.generate_student_solution(assignment, student_id).values()
        else:
            answers_id = student_ids[index - 1] if answer_source == "classmate" else SOLUTION_ID
            contents = worked_solution.fill_solution(spec, notebook, answers_id, student_id)
        course.write_file(f"submitted/{student_id}/{course.name}/{notebook.file_name}", contents)


def compute_percentages(course, student_ids):
    """Return each student's percentage of the automatic points."""
    assignment, scores = course.assignment, course.get_cell_scores()
    [notebook] = assignment.source_notebooks
    tests = [test for question in assignment.questions for test in question.tests]
    maximum = sum(test.points for test in tests)
    return [
        100 * sum(scores[student_id, notebook.name, test.name] for test in tests) / maximum
        for student_id in student_ids
    ]


@click.command()
@click.option("--count", type=click.IntRange(2), default=200, show_default=True, help="Students.")
@click.option("--only", multiple=True, type=click.Choice(ASSIGNMENT_NAMES), help="Assignments.")
@click.option("--answers", multiple=True, type=click.Choice(ANSWER_SOURCES), help="Whose answers.")
def main(count, only, answers):
    """Print the percentage of the automatic points that each kind of answers earns.

    Exit with 1 if a student's own worked solution loses points.
    """
    student_ids, incomplete_names = classes.make_student_ids(count), []
    for name in only or ASSIGNMENT_NAMES:
        for answer_source in answers or ANSWER_SOURCES:
            with tempfile.TemporaryDirectory() as directory:
                course = classes.create_course(Path(directory, "course"), name)
                submit_answers(course, student_ids, answer_source)
                seconds = time_commands(course.root, f"autograder grade {name}")
                percentages = compute_percentages(course, student_ids)
            print_figures(
                f"{name}, {count} students, {answer_source} answers",
                minimum_percent=min(percentages),
                mean_percent=statistics.fmean(percentages),
                maximum_percent=max(percentages),
                students_above_70_percent=sum(each > MAX_COPIED_PERCENT for each in percentages),
                seconds=seconds,
            )
            if answer_source == "own" and min(percentages) < 100 - 1e-6:
                incomplete_names.append(name)
    if incomplete_names:
        raise click.ClickException(f"Own solutions lose points in {', '.join(incomplete_names)}.")


if __name__ == "__main__":
    main()
