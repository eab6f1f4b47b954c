"""The desk's long-running tasks, as a program: `python -m autograder.desk.tasks TASK ASSIGNMENT`.

Tasks run outside the server, because grading forks and the server has threads. Each line of output
is either a JSON object with the task's progress, or a log message.
"""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from autograder import files
from autograder.errors import UserError
from autograder.logs import log_to_stderr
from autograder.startup import configure_interpreter
lazy from autograder.batch import coordinator, executors, jobs
lazy from autograder.course import layout
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import grant_group_access, open_course
lazy from autograder.course.spec import build_grading_spec
lazy from autograder.desk import lms_tasks
lazy from autograder.integrations.nbgrader.feedback_release import release_class_feedback
lazy from autograder.model.spec import GradingSpec, SolutionValidation, Submission
lazy from autograder.reporting.feedback.images import select_solution_outputs
lazy from autograder.reporting.pages.templates import format_count


@click.command()
@click.argument(
    "task", type=click.Choice(["grade", "release", "solution", "pull", "preview", "push"])
)
@click.argument("name")
@click.option("--student")
@click.option("--unconfined", is_flag=True)
@click.option("--auto-only", is_flag=True)
@click.option("--scale/--no-scale", default=None)
@click.option("--digest", default="")
def main(
    task: str,
    name: str,
    student: str | None,
    unconfined: bool,
    auto_only: bool,
    scale: bool | None,
    digest: str,
) -> None:
    """Run TASK on the assignment NAME of the course in the working directory.

    "push" posts only if its changes have the --digest of a "preview".
    """
    configure_interpreter()
    log_to_stderr()
    try:
        course = open_course(Path.cwd())
        course.settings.unconfined |= unconfined
        assignment = Assignment(course, name)
        if task == "grade":
            _grade_submissions(assignment, student)
        elif task == "release":
            _release_feedback(assignment)
        elif task == "pull":
            _report_state(**lms_tasks.run_pull(assignment, _track_progress))
        elif task in ("preview", "push"):
            state = lms_tasks.run_push(
                assignment,
                _track_progress,
                auto_only=auto_only,
                scale=scale,
                confirmed_digest=digest if task == "push" else None,
            )
            _report_state(**state)
        else:
            run_solution(assignment)
    except (UserError, OSError) as error:
        sys.exit(str(error))


def get_solution_run_directory(assignment: Assignment) -> Path:
    """Return the directory of the current source's solution run, which exists once complete."""
    runs_directory = assignment.course.root / ".autograder" / "model-runs"
    return runs_directory / assignment.name / assignment.digest[:16]


def run_solution(assignment: Assignment) -> None:
    """Execute the solution notebooks as grading would, and store them in place of any earlier run.

    The marking page shows their outputs where a student's plot failed.
    """
    course, directory = assignment.course, get_solution_run_directory(assignment)
    course.runs_trusted_code_only = True
    with layout.acquire_lock(course, f"{assignment.name}.model"):
        if directory.exists():
            return
        spec = build_grading_spec(assignment)
        with executors.create_local_executor(1)(spec, 1) as run:
            [job_result] = run(
                lambda spec, launcher, submission: jobs.run_grading_job(
                    spec, launcher, submission, SolutionValidation()
                ),
                [_build_solution_submission(assignment, spec)],
            )
        file_names = [notebook.file_name for notebook in assignment.source_notebooks]
        shutil.rmtree(directory.parent, ignore_errors=True)
        files.replace_directory(directory, {name: job_result.files[name] for name in file_names})
        grant_group_access(course, directory)


def _build_solution_submission(assignment: Assignment, spec: GradingSpec) -> Submission:
    """Return the solution as a submission, with saved figures, since illustrations do not run."""
    submission = spec.make_solution_submission()
    submission_files = dict(submission.files)
    for notebook in assignment.source_notebooks:
        notebook_json = json.loads(submission_files[notebook.file_name])
        figures = select_solution_outputs(assignment, notebook)
        for source_cell, cell in zip(notebook.cells, notebook_json["cells"], strict=True):
            if source_cell in figures:
                cell["outputs"] = figures[source_cell]
        submission_files[notebook.file_name] = json.dumps(notebook_json).encode()
    return replace(submission, files=submission_files)


def _grade_submissions(assignment: Assignment, student_id: str | None) -> None:
    """Grade the submission of `student_id`, or all submissions if it is None."""
    student_ids = [student_id] if student_id else assignment.course.list_students(assignment.name)
    summary = coordinator.grade_assignment(assignment, student_ids, progress=_track_progress)
    count_text = format_count(len(summary.graded), "submission")
    _report_state(
        result=f"Graded {count_text}." if summary.graded else "Every submission was up to date."
    )


def _release_feedback(assignment: Assignment) -> None:
    """Release feedback through the exchange, and print which students' pages were withheld."""
    try:
        selection = release_class_feedback(assignment)
    except UserError as error:
        raise UserError(
            f"{error}\nNo feedback was released. For work that came through an LMS, use "
            f"`autograder export {assignment.name} --feedback feedback.zip`."
        ) from error
    for line in (*selection.describe_incomplete(), *selection.describe_withheld()):
        print(line, flush=True)
    _report_state(
        result=f"Feedback is released to {format_count(len(selection.ready), 'student')}."
    )


def _track_progress[T](items: Iterable[T], total: int) -> Iterator[T]:
    """Yield `items`, and report after each how many of `total` are done."""
    _report_state(done=0, total=total)
    for done_count, item in enumerate(items, start=1):
        yield item
        _report_state(done=done_count, total=total)


def _report_state(**state: object) -> None:
    print(json.dumps(state), flush=True)


if __name__ == "__main__":
    main()
