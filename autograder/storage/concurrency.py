"""Leases and idempotent operations, which let several markers share one gradebook.

Both are stored in the gradebook, because each marker may run a separate server.
"""

import json
import time
from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from autograder.model.manual_grades import CellAddress
from autograder.storage.database import select_rows
from autograder.storage.schema import LEASE, OPERATION

#: An open page renews its leases well within this, so only an abandoned one expires.
LEASE_SECONDS = 300

OperationResult = dict[str, Any]


def load_other_leases(db: sa.Connection, address: CellAddress, holder: str) -> dict[str, str]:
    """Return the marker of each group at `address` that another holder has leased, by its key."""
    rows = select_rows(db, LEASE, **address._asdict())
    now = time.time()
    return {row.likeness: row.marker for row in rows if row.holder != holder and row.until > now}


def acquire_leases(
    db: sa.Connection, address: CellAddress, holder: str, marker: str, group_keys: Collection[str]
) -> None:
    """Replace `holder`'s leases at `address` with `group_keys`, except those leased to others."""
    now = int(time.time())
    is_released = sa.or_(LEASE.c.holder == holder, LEASE.c.until <= now)
    db.execute(LEASE.delete().filter_by(**address._asdict()).where(is_released))
    leased_keys = {row.likeness for row in select_rows(db, LEASE, **address._asdict())}
    lease = {**address._asdict(), "holder": holder, "marker": marker, "until": now + LEASE_SECONDS}
    if rows := [lease | {"likeness": group_key} for group_key in set(group_keys) - leased_keys]:
        db.execute(LEASE.insert(), rows)


def run_once(
    db: sa.Connection, operation_id: str, operation: Callable[[], OperationResult]
) -> OperationResult:
    """Return the result stored for `operation_id`. If there is none, call `operation` for it.

    `db` must be in the write transaction in which `operation` makes its changes.
    """
    stored = db.scalar(sa.select(OPERATION.c.result).filter_by(id=operation_id))
    if stored is None:
        stored = json.dumps(operation())
        db.execute(OPERATION.insert().values(id=operation_id, result=stored))
    result: OperationResult = json.loads(stored)
    return result
