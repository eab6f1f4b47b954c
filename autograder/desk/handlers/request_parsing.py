"""Validate the JSON bodies that the desk's scripts send. Invalid input raises `UserError`."""

import secrets
from dataclasses import replace
from typing import Any

from autograder.desk.cell_state import LeaseRequest
from autograder.desk.marking import SaveRequest
from autograder.errors import UserError
from autograder.model.manual_grades import MarkerDecision, Rubric, RubricItem

MAX_COMMENT_LENGTH = 20_000
MAX_ITEM_LENGTH = 1000
MAX_ITEM_COUNT = 100
_MAX_NEW_LEASES = 2
_MAX_ID_LENGTH = 64


def get_field[T](body: object, name: str, expected_type: type[T], default: T | None = None) -> T:
    """Return `body[name]`, or `default` if it is absent. The value must be of `expected_type`."""
    value = body.get(name, default) if isinstance(body, dict) else None
    if not isinstance(value, expected_type):
        raise UserError(f"The request's {name!r} is missing or invalid. Reload the page.")
    return value


def parse_lease_request(body: object, marker: str) -> LeaseRequest:
    """Parse the `body` of a lease request from `marker`."""
    return LeaseRequest(
        holder=_get_text(body, "holder", _MAX_ID_LENGTH),
        marker=marker,
        renewed_ids=_get_strings(body, "renewed_ids"),
        skipped_ids=_get_strings(body, "skipped_ids"),
        requested_id=get_field(body, "requested_id", str, ""),
        new_count=min(max(get_field(body, "new_count", int, 0), 0), _MAX_NEW_LEASES),
        is_review_only=get_field(body, "is_review_only", bool, False),
    )


def parse_operation_id(body: object, name: str = "id") -> str:
    """Return the non-empty operation id in `body[name]`."""
    operation_id = _get_text(body, name, _MAX_ID_LENGTH)
    if not operation_id:
        raise UserError(f"The request's {name!r} is missing or invalid. Reload the page.")
    return operation_id


def parse_save_request(body: dict[str, Any], marker: str) -> SaveRequest:
    """Parse the `body` of a save from `marker`. Without "adjustment", it saves only a comment.

    The keys are a stored format: a browser's outbox may hold saves from an earlier release.
    """
    raw_versions = get_field(body, "versions", dict)
    versions = {
        submission_id: get_field(raw_versions, submission_id, str) for submission_id in raw_versions
    }
    comment = "\n".join(_get_text(body, "comment", MAX_COMMENT_LENGTH).splitlines()).strip()
    offered_ids = tuple(_get_strings(body, "offered")) if "offered" in body else None
    decision, shown_score = MarkerDecision(comment=comment, offered_ids=offered_ids), None
    if body.get("adjustment") is not None:
        selected_ids = tuple(sorted(set(_get_strings(body, "ticks"))))
        decision = replace(
            decision, selected_ids=selected_ids, adjustment=_get_number(body, "adjustment")
        )
        shown_score = _get_number(body, "score") if "score" in body else None
    return SaveRequest(parse_operation_id(body), versions, decision, marker, shown_score)


def parse_rubric_item(body: object) -> RubricItem:
    """Parse one rubric item from `body`. An item without an id is new, and gets a random one."""
    description = " ".join(_get_text(body, "description", MAX_ITEM_LENGTH).split())
    if not description:
        raise UserError("Every item needs a description.")
    item_id = _get_text(body, "id", _MAX_ID_LENGTH) or secrets.token_hex(6)
    return RubricItem(
        item_id,
        _get_number(body, "points"),
        description,
        get_field(body, "is_visible", bool, False),
    )


def replace_items(rubric: Rubric, items: list[RubricItem]) -> Rubric:
    """Return `rubric` with `items`, deduplicated by id. At most `MAX_ITEM_COUNT` are accepted."""
    if len(items) > MAX_ITEM_COUNT:
        raise UserError(f"A rubric can have {MAX_ITEM_COUNT} items at most.")
    return replace(rubric, items=tuple({item.id: item for item in items}.values()))


def _get_text(body: object, name: str, max_length: int) -> str:
    """Return `body[name]` without NULs or unpaired surrogates, if within `max_length`."""
    text = get_field(body, name, str, "")
    if len(text) > max_length:
        raise UserError(f"The {name} can be {max_length:,} characters long at most.")
    return text.encode(errors="replace").decode().replace("\0", "")


def _get_strings(body: object, name: str) -> list[str]:
    return [str(value) for value in get_field(body, name, list, [])]


def _get_number(body: Any, name: str) -> float:
    """Return the finite number `body[name]`, rounded to six decimal places."""
    value = body.get(name)
    if not isinstance(value, int | float) or not abs(value) < 1e6:
        raise UserError(f"The {name} must be a number.")
    return round(float(value), 6)
