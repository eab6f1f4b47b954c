"""Handlers for the marking page and for the requests that its scripts make.

Gradebook access runs in a thread, because it can wait for a lock. Rendering stays in the main
thread.
"""

from asyncio import to_thread
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa

from autograder.desk import card, cell_state, excerpt, marking, pages, submission_view, tasks
from autograder.desk.cell_state import CellState, load_target_rows
from autograder.desk.handlers import request_parsing
from autograder.desk.handlers.base import DeskHandler
from autograder.desk.workspace import MarkingTarget
from autograder.errors import UserError
from autograder.grades import queries
from autograder.model.manual_grades import Rubric
from autograder.storage import concurrency
from autograder.storage.database import Gradebook, open_read_only


class CellHandler(DeskHandler):
    """The base of handlers for the graded cell that the `notebook` and `cell` parameters name."""

    async def load_target(self) -> MarkingTarget:
        """Return the query's target. The assignment's source is loaded in a thread."""
        loaded = self.loaded
        await to_thread(lambda: loaded.targets)
        return loaded.get_target(self.get_parameter("notebook"), self.get_parameter("cell"))

    async def run_query[T](self, target: MarkingTarget, query: Callable[[sa.Connection], T]) -> T:
        """Return `query(db)`, called in a thread on a read-only gradebook connection."""

        def run() -> T:
            with open_read_only(target.assignment.course) as db:
                return query(db)

        return await to_thread(run)

    async def run_transaction[T](
        self, target: MarkingTarget, update: Callable[[sa.Connection], T]
    ) -> T:
        """Return `update(db)`, called in a thread inside a gradebook write transaction."""

        def run() -> T:
            with Gradebook(target.assignment.course) as gradebook, gradebook.transaction() as db:
                return update(db)

        return await to_thread(run)

    async def load_state(self, target: MarkingTarget) -> CellState:
        return await self.run_query(target, lambda db: CellState(db, target))

    @property
    def body(self) -> dict[str, Any]:
        """The request's JSON body, or {} if that is not an object."""
        body = self.get_json_body()
        return body if isinstance(body, dict) else {}

    def serialize_state(self, state: CellState) -> dict[str, Any]:
        """Return the JSON object with the progress, rubric and comment suggestions of `state`."""
        done_count, total_count = state.progress
        return {
            "done_count": done_count,
            "total_count": total_count,
            "use_counts": state.count_item_uses(),
            "comments": state.list_comments(),
            "rubric": {
                "version": state.rubric_version,
                **_serialize_rubric(state.rubric),
                "html": pages.render_page(
                    "rubric.html", self.urls, state=state, target=state.target
                ),
            },
        }


class MarkingPageHandler(CellHandler):
    """Serves the marking page. Its scripts then fetch the answers from `LeaseHandler`."""

    async def handle_get(self) -> None:
        target, requested_id = await self.load_target(), self.get_parameter("answer", "")
        self.send_page(
            "mark.html",
            target=target,
            targets=self.loaded.targets,
            prompt=card.render_prompt(target),
            solution=card.render_solution(target),
            requested_id=requested_id,
            is_from_queue=bool(self.get_parameter("queue", "")),
            next_url=await self._find_next_url(target, requested_id)
            if self.get_parameter("only", "")
            else "",
        )

    async def _find_next_url(self, target: MarkingTarget, submission_id: str) -> str:
        """Return the URL to open after `target` when only `submission_id` is being marked.

        That is its next cell that needs a manual grade. After the last, it is the next review case
        if the marker came from the queue, and otherwise the student's page.
        """
        targets, urls = self.loaded.all_targets, self.urls
        from_queue = self.get_parameter("queue", "")

        def find_url(db: sa.Connection) -> str:
            student_id = queries.get_student_id(db, target.assignment.name, submission_id)
            for later_target in targets[targets.index(target) + 1 :]:
                if any(
                    row.submission_id == submission_id and later_target.needs_manual_grade(row)
                    for row in load_target_rows(db, later_target)
                ):
                    return urls.get_page_url(
                        "mark", later_target, answer=submission_id, only="1", queue=from_queue
                    )
            if from_queue:
                return urls.get_page_url("next-case", student=student_id)
            return urls.get_page_url("student", id=student_id)

        return await self.run_query(target, find_url)


class LeaseHandler(CellHandler):
    """Leases answers to a browser tab and returns their cards, and renews the tab's leases."""

    async def handle_post(self) -> dict[str, Any]:
        target = await self.load_target()
        request = request_parsing.parse_lease_request(self.body, self.marker)
        if not target.answer_cache.is_loaded(target.cell):
            # The first load is slow, so do it without the write lock.
            await self.load_state(target)

        def acquire_leases(db: sa.Connection) -> tuple[CellState, cell_state.LeaseResult]:
            state = CellState(db, target)
            return state, cell_state.lease_answers(db, state, request)

        state, leases = await self.run_transaction(target, acquire_leases)
        views = await self.run_query(
            target,
            lambda db: [
                submission_view.load_submission_view(db, target, submission_id)
                for submission_id in leases.submission_ids
            ],
        )
        solution_cells = self._read_solution_cells(target) if views and not target.is_test else []
        cards = [
            card.build_card(state, view, solution_cells, leases.other_markers, self.urls)
            for view in views
        ]
        groups = state.review_groups if request.is_review_only else state.pending_groups
        pending_keys = {group.answer.group_key for group in groups}
        other_markers = sorted(
            {name for group_key, name in leases.other_markers.items() if group_key in pending_keys}
        )
        return {"cards": cards, "other_markers": other_markers, **self.serialize_state(state)}

    def _read_solution_cells(self, target: MarkingTarget) -> list[excerpt.RawCell]:
        """Return the cells of the solution run, or [] until it finishes. Start it if needed."""
        directory = tasks.get_solution_run_directory(target.assignment)
        self.jobs.start_solution_run(target.assignment.name, directory)
        return excerpt.read_cells(directory / target.notebook.file_name)


class SaveHandler(CellHandler):
    """Saves one decision for the submissions of an answer group."""

    async def handle_post(self) -> dict[str, Any]:
        target = await self.load_target()
        request = request_parsing.parse_save_request(self.body, self.marker)
        return await self.run_transaction(
            target, lambda db: marking.save_grade(db, target, request)
        )


class UndoHandler(CellHandler):
    """Undoes the save whose operation id is `save_id`."""

    async def handle_post(self) -> dict[str, Any]:
        target = await self.load_target()
        undo_id = request_parsing.parse_operation_id(self.body)
        save_id = request_parsing.parse_operation_id(self.body, "save_id")
        return await self.run_transaction(
            target, lambda db: marking.undo_save(db, target, undo_id, save_id)
        )


class RubricHandler(CellHandler):
    """Adds one rubric item, or replaces all if the request has the rubric's current version."""

    async def handle_post(self) -> dict[str, Any]:
        target, body = await self.load_target(), self.body
        operation_id = request_parsing.parse_operation_id(body)

        def apply_change(db: sa.Connection) -> concurrency.OperationResult:
            state = CellState(db, target)
            rubric = state.rubric
            previous_rubric = _serialize_rubric(rubric)
            if "add" in body:
                items = [*rubric.items, request_parsing.parse_rubric_item(body["add"])]
            elif request_parsing.get_field(body, "version", str) == state.rubric_version:
                items = [
                    request_parsing.parse_rubric_item(raw_item)
                    for raw_item in request_parsing.get_field(body, "items", list)
                ]
                starts_at_full_points = request_parsing.get_field(
                    body, "starts_at_full_points", bool
                )
                rubric = replace(
                    rubric,
                    starts_at_full_points=starts_at_full_points,
                    marking_scheme=target.cell.marking_scheme,
                )
            else:
                raise UserError(
                    "Someone else has just changed this rubric. Close the editor and open it again."
                )
            changed_count = marking.change_rubric(
                db, state, request_parsing.replace_items(rubric, items)
            )
            inverse = previous_rubric | {"version": state.rubric_version}
            return {"changed_count": changed_count, "inverse": inverse}

        result = await self.run_transaction(
            target, lambda db: concurrency.run_once(db, operation_id, lambda: apply_change(db))
        )
        return result | self.serialize_state(await self.load_state(target))


def _serialize_rubric(rubric: Rubric) -> dict[str, Any]:
    return {
        "items": [asdict(item) for item in rubric.items],
        "starts_at_full_points": rubric.starts_at_full_points,
    }


class AnswerListHandler(CellHandler):
    """Lists every answer group, or only those for which the rubric item `item` is selected."""

    async def handle_get(self) -> None:
        target = await self.load_target()
        state, item_id = await self.load_state(target), self.get_parameter("item", "")
        item = next(
            (candidate for candidate in state.rubric.items if candidate.id == item_id), None
        )
        groups = [
            group
            for group in state.markable_groups
            if not item or item_id in state.get_decision(group.first_row).selected_ids
        ]
        names = await self.run_query(
            target, lambda db: submission_view.load_display_names(db, target.assignment)
        )
        self.send_page(
            "listing.html", state=state, target=target, groups=groups, item=item, names=names
        )
