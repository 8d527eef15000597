"""Open approvals: waits that hold an approval request and the decisions recorded so far."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import select, text, tuple_
from sqlmodel import col
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.database import Connection
from switchyard.store.tables import IS_APPROVAL_WAIT, Execution, Wait
from switchyard.values.json import compute_tag


class OpenApproval(NamedTuple):
    execution_id: UUID
    key: str
    node: str
    iteration: list[int] | None
    details: bytes
    decisions: bytes | None
    opened_at: datetime
    deadline: datetime | None
    workflow: str
    secret: bytes


_WAIT_COLUMNS = OpenApproval._fields[:-2]


def compute_assignee_tag(name: str) -> int:
    return compute_tag("assignee", name)


async def lock_approval(connection: Connection, id: UUID, key: str) -> tuple[OpenApproval, datetime] | None:
    """Lock the approval and return it with the database time, or None if it is not open."""
    row = await connection.fetchrow(
        f"""SELECT now(), {", ".join(OpenApproval._fields)} FROM waits JOIN executions ON id = execution_id
            WHERE execution_id = $1 AND key = $2 AND {IS_APPROVAL_WAIT} FOR UPDATE OF waits""",
        id,
        key,
    )
    return (OpenApproval(*row[1:]), row[0]) if row else None


async def record_decision(
    connection: Connection, id: UUID, key: str, decisions: bytes, assignee: str
) -> None:
    """Store `decisions` without resolving the wait, and remove `assignee` from its pending assignees."""
    await connection.execute(
        "UPDATE waits SET decisions = $3, assignees = array_remove(assignees, $4) WHERE execution_id = $1 AND key = $2",
        id,
        key,
        decisions,
        compute_assignee_tag(assignee),
    )


async def list_approvals(
    session: AsyncSession,
    assignee: str | None,
    execution_id: UUID | None,
    workflows: Collection[str] | None,
    after: tuple[UUID, str] | None,
    limit: int,
) -> list[OpenApproval]:
    """Return up to `limit` open approvals after the cursor `after`, oldest execution first."""
    columns: list[Any] = [getattr(Wait, name) for name in _WAIT_COLUMNS]
    order = (col(Wait.execution_id), col(Wait.key))
    query = (
        select(*columns, col(Execution.workflow), col(Execution.secret))
        .join(Execution, col(Execution.id) == Wait.execution_id)
        .where(text(IS_APPROVAL_WAIT))
        .order_by(*order)
        .limit(limit)
    )
    if assignee is not None:
        query = query.where(col(Wait.assignees).contains([compute_assignee_tag(assignee)]))
    if execution_id is not None:
        query = query.where(col(Wait.execution_id) == execution_id)
    if workflows is not None:
        query = query.where(col(Execution.workflow).in_(workflows))
    if after:
        query = query.where(tuple_(*order) > after)
    return [OpenApproval._make(row) for row in await (await session.connection()).execute(query)]
