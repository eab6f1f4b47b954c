"""Handlers for the assignment list, the overview, and the actions that start from it."""

import re
from asyncio import to_thread
from typing import Any

from autograder.batch.submission_replacement import (
    count_as_missing,
    replace_notebook,
    select_group_submission,
    select_notebook_copy,
    set_submission_time,
)
from autograder.desk import overview, variant_cases
from autograder.desk.handlers import request_parsing
from autograder.desk.handlers.base import DeskHandler
from autograder.desk.jobs import LMS_TASKS
from autograder.desk.overview import find_next_case_url, render_class_section, render_student_page
from autograder.errors import UserError
from autograder.grades import queries
from autograder.grades.deadlines import lateness
from autograder.integrations.lms.api.settings import get_site_title
from autograder.storage.database import open_read_only

#: The function and the result message of each action that changes only the gradebook.
_RESOLUTIONS = {
    "on-time": (lateness.count_as_on_time, "It counts as on time, through an extension."),
    "late": (lateness.count_as_late, "It counts as late."),
    "accept-id": (variant_cases.accept_typed_id, "The scores count as they are."),
    "missing": (
        count_as_missing,
        "It counts as missing. Any manual marks return if the submission does.",
    ),
}


class HomeHandler(DeskHandler):
    """Lists the assignments, each with its number of submissions and of pending answers."""

    async def handle_get(self) -> None:
        course = self.workspace.get_course()

        def list_assignments() -> list[tuple[str, int, queries.Workload]]:
            with open_read_only(course) as db:
                workloads = queries.load_workloads(db)
            return [
                (name, len(course.list_students(name)), workloads.get(name, queries.Workload()))
                for name in course.list_assignments()
            ]

        self.send_page("home.html", course=course, assignments=await to_thread(list_assignments))


class OverviewHandler(DeskHandler):
    """Serves the fast part of an assignment's overview: the deadline and the marking progress."""

    async def handle_get(self) -> None:
        loaded = self.loaded
        progress = await to_thread(overview.compute_progress, loaded)
        deadline_terms = await to_thread(lateness.get_deadline_terms, loaded.assignment)
        lms_title = get_site_title(loaded.assignment.course)
        self.send_page("overview.html", progress=progress, due=deadline_terms, lms=lms_title)
        await to_thread(loaded.answer_cache.preload)  # while the marker chooses a question


class ClassSectionHandler(DeskHandler):
    """Serves the slow part of the overview, which `overview.js` fetches."""

    async def handle_get(self) -> None:
        self.finish(
            await self.render_worker.run(self.assignment_name, render_class_section, self.urls)
        )


class StudentHandler(DeskHandler):
    """Serves one student's grades and review cases."""

    async def handle_get(self) -> None:
        arguments = self.urls, self.get_parameter("id"), self.frame_context
        self.finish(
            await self.render_worker.run(self.assignment_name, render_student_page, *arguments)
        )


class JobHandler(DeskHandler):
    """Starts one of the overview's tasks (POST), and reports the latest job's state (GET)."""

    async def handle_get(self) -> None:
        job = self.jobs.latest.get(self.assignment_name)
        self.finish(job.get_state() if job else {})

    async def handle_post(self) -> dict[str, Any]:
        name, body = self.assignment_name, self.get_json_body()
        task = request_parsing.get_field(body, "task", str)
        if task not in ("grade", "release", *LMS_TASKS):
            raise UserError(f"The desk has no task {task!r}. Reload the page.")
        latest_job = self.jobs.latest.get(name)
        if latest_job and latest_job.is_running:
            raise UserError(f"Another job is running for {name}. Try again when it has finished.")
        return self.jobs.start_task(task, name, options=_parse_push_options(body)).get_state()


def _parse_push_options(body: object) -> list[str]:
    """Return the options of `tasks.py` for the fields of the push dialog in `body`."""
    scale = request_parsing.get_field(body, "scale", str, "")
    digest = request_parsing.get_field(body, "digest", str, "")
    if scale not in ("", "scale", "no-scale") or not re.fullmatch("[0-9a-f]{0,128}", digest):
        raise UserError("The request's options are invalid. Reload the page.")
    options = [f"--digest={digest}"]
    if scale:
        options.append(f"--{scale}")
    if request_parsing.get_field(body, "auto_only", bool, False):
        options.append("--auto-only")
    return options


class NextCaseHandler(DeskHandler):
    """Redirects to the next review case to mark, after the cell or student in the query."""

    async def handle_get(self) -> None:
        cell_key = self.get_parameter("notebook", ""), self.get_parameter("cell", "")
        arguments = self.urls, cell_key, self.get_parameter("student", "")
        self.redirect(
            await self.render_worker.run(self.assignment_name, find_next_case_url, *arguments)
        )


class ResolveCaseHandler(DeskHandler):
    """Resolves one review case. An action that changes `submitted/` also regrades that student."""

    async def handle_post(self) -> dict[str, Any]:
        assignment, student_id = self.loaded.assignment, self.get_parameter("student")
        action = self.get_parameter("action")
        if action in _RESOLUTIONS:
            resolve, message = _RESOLUTIONS[action]
            await to_thread(resolve, assignment, student_id)
            return {"task": "resolve", "result": message}
        if action == "file" and (uploads := self.request.files.get("file")):
            name, contents = uploads[0].filename, uploads[0].body
            backup_path = await to_thread(replace_notebook, assignment, student_id, name, contents)
        elif action == "copy":
            backup_path = await to_thread(
                select_notebook_copy, assignment, student_id, self.get_parameter("copy")
            )
        elif action == "member":
            backup_path = await to_thread(select_group_submission, assignment, student_id)
        elif action == "own-id":
            backup_path = await to_thread(variant_cases.assign_expected_id, assignment, student_id)
        elif action == "time":
            raw_time = self.get_body_argument("time")
            backup_path = await to_thread(set_submission_time, assignment, student_id, raw_time)
        else:
            raise UserError(f"The desk has no action {action!r}. Reload the page.")
        job = self.jobs.start_task("grade", assignment.name, student_id)
        return job.get_state() | {"backup": str(backup_path or "")}
