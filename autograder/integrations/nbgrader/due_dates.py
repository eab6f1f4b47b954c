"""Parse due dates that are entered in nbgrader's own tools in the same way as `c.Deadlines.due`.

nbgrader reads `UTC-5` as five hours east, and a missing or unknown zone as UTC. So the input is
converted to UTC before nbgrader sees it. Courses that have not called `plug_in` are unaffected.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

from traitlets.config import Config
lazy from nbgrader.apps.dbapp import DbAssignmentAddApp
lazy from nbgrader.server_extensions.formgrader.apihandlers import AssignmentHandler

from autograder.errors import UserError
lazy from autograder.course.settings import load_config_section
lazy from autograder.grades.deadlines.settings import Deadlines

Method = Callable[..., Any]


def patch_due_date_inputs() -> None:
    """Wrap the formgrader's dialog and `nbgrader db assignment add`. It is safe to repeat."""
    if not hasattr(DbAssignmentAddApp.start, "__wrapped__"):
        DbAssignmentAddApp.start = _wrap_assignment_add(DbAssignmentAddApp.start)
        AssignmentHandler.put = _wrap_assignment_put(AssignmentHandler.put)


def _convert_to_utc(config: Config, raw_value: str) -> str:
    return str(load_config_section(Deadlines, config).parse_deadline(raw_value, "The due date"))


def _wrap_assignment_add(original: Method) -> Method:
    """Return a `DbAssignmentAddApp.start` that converts `--duedate` to UTC first."""

    @functools.wraps(original)
    def start(app: Any) -> Any:
        if app.duedate and app.config.Autograder.get("plugged_in"):
            try:
                app.duedate = _convert_to_utc(app.config, app.duedate)
            except UserError as error:
                app.fail("%s", error)
        return original(app)

    return start


def _wrap_assignment_put(original: Method) -> Method:
    """Return an `AssignmentHandler.put` that converts the dialog's due date to UTC first."""

    @functools.wraps(original)
    def put(handler: Any, assignment_id: str) -> Any:
        if not handler.current_user or handler.settings["nbgrader_bad_setup"]:
            return original(handler, assignment_id)  # which rejects the request
        config, fields = handler.api.config, handler.get_json_body() or {}
        if not (config.Autograder.get("plugged_in") and fields.get("duedate_notimezone")):
            return original(handler, assignment_id)
        raw_value = f"{fields['duedate_notimezone']} {fields.get('duedate_timezone') or ''}".strip()
        try:
            utc_text = _convert_to_utc(config, raw_value)
        except UserError as error:
            return _write_error_response(handler, assignment_id.strip(), error)
        handler.request.body = json.dumps({"duedate_notimezone": utc_text}).encode()
        return original(handler, assignment_id)

    return put


def _write_error_response(handler: Any, name: str, error: UserError) -> None:
    """Show `error` in place of the due date, since the page hangs on a failed request."""
    assignment = handler.api.get_assignment(name) or {"name": name}
    overrides = {
        "duedate": assignment.get("duedate") or "",
        "display_duedate": f"Not saved. {error}",
    }
    handler.set_header("Content-Type", "application/json")
    handler.write(json.dumps(assignment | overrides))
