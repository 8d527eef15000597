"""Task queues for external workers."""

from collections.abc import Collection
from typing import Final, NamedTuple
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.outbox import build_uptime_condition
from switchyard.store.pauses import QUEUE_NOT_PAUSED, READY, WORKFLOW_NOT_PAUSED
from switchyard.store.rows import Write
from switchyard.store.sql import build_execution_match, build_wait_match
from switchyard.values.json import compute_tag

_MAX_CLAIM_BYTES: Final = 2**25


class DeliveredTask(NamedTuple):
    execution_id: UUID
    key: str
    lease: UUID
    id: UUID
    input: bytes
    attempt: int
    delivery: int


class LockedTask(NamedTuple):
    """A claimed task, read under its row lock. The field names are column names."""

    execution_id: UUID
    key: str
    queue: int
    workflow: str
    abandoned: bool
    delivery: int
    max_deliveries: int


_LOCKED_COLUMNS: Final = ", ".join(LockedTask._fields)
_MATCHES_NEW_ROW: Final = build_wait_match("tasks")
_CLAIMABLE: Final = f"{READY} AND {QUEUE_NOT_PAUSED} AND {WORKFLOW_NOT_PAUSED}"


class NewTask(Write):
    execution_id: UUID
    key: str
    queue: int
    id: UUID
    workflow: str
    input: bytes
    attempt: int
    max_deliveries: int
    timeout: float | None

    SQL = "tasks_inserted AS (INSERT INTO tasks ({columns}) SELECT {values} FROM {new})"


class TaskAbandonment(Write):
    """Marks a task abandoned. It is deleted on its result or lease expiry, which is immediate if unclaimed."""

    execution_id: UUID
    # None means every task of the execution.
    key: str | None

    SQL = f"""tasks_abandoned AS (
        UPDATE tasks SET abandoned = true, input = '', leased_until = coalesce(leased_until, '-infinity')
        FROM {{new}} WHERE {build_execution_match("tasks")} AND (tasks.key = new.key OR new.key IS NULL)
    )"""


class TaskDeletion(Write):
    execution_id: UUID
    key: str

    SQL = f"tasks_deleted AS (DELETE FROM tasks USING {{new}} WHERE {_MATCHES_NEW_ROW})"


class TaskRequeue(Write):
    """Requeues a task. `lease` is not cleared, so a late result is accepted until the next claim."""

    execution_id: UUID
    key: str

    SQL = f"""requeued AS (SELECT * FROM {{new}}), leases_cleared AS (
        UPDATE tasks SET leased_until = NULL FROM requeued AS new WHERE {_MATCHES_NEW_ROW}
    ), deadlines_cleared AS (
        UPDATE waits SET deadline = NULL FROM requeued WHERE {build_wait_match("waits", "requeued")}
    )"""


_CLAIM: Final = f"""
    WITH candidates AS (
        SELECT execution_id, key, timeout, position, octet_length(input) AS bytes FROM tasks
        WHERE {_CLAIMABLE} AND queue = $1 AND ($2::text[] IS NULL OR workflow = ANY($2)) AND (
            SELECT true FROM waits WHERE waits.execution_id = tasks.execution_id AND waits.key = tasks.key
            FOR UPDATE SKIP LOCKED
        )
        ORDER BY position LIMIT $3 FOR UPDATE SKIP LOCKED
    ), new AS (
        SELECT * FROM (SELECT *, sum(bytes) OVER (ORDER BY position) - bytes AS before FROM candidates) AS sized
        WHERE before < {_MAX_CLAIM_BYTES}
    ), deadlines_set AS (
        UPDATE waits SET deadline = now() + make_interval(secs => timeout) FROM new
        WHERE timeout IS NOT NULL AND {build_wait_match("waits")}
    ), claimed AS (
        UPDATE tasks SET lease = gen_random_uuid(), lease_seconds = $4,
                         leased_until = now() + make_interval(secs => $4), delivery = delivery + 1
        FROM new WHERE {_MATCHES_NEW_ROW} RETURNING tasks.*
    )
    SELECT {", ".join(DeliveredTask._fields)} FROM claimed ORDER BY position
"""


def compute_queue_tag(name: str) -> int:
    return compute_tag("queue", name)


async def claim_tasks(
    connection: Connection, queue: int, workflows: Collection[str] | None, limit: int, lease_seconds: float
) -> list[DeliveredTask]:
    rows = await connection.fetch(
        _CLAIM, queue, None if workflows is None else list(workflows), limit, lease_seconds
    )
    return [DeliveredTask(*row) for row in rows]


async def find_nonempty_queues(connection: Connection, queues: list[int]) -> list[int]:
    rows = await connection.fetch(
        f"""SELECT requested FROM unnest($1::int8[]) AS requested
           WHERE (SELECT true FROM tasks WHERE {_CLAIMABLE} AND queue = requested ORDER BY position LIMIT 1)""",
        queues,
    )
    return [queue for (queue,) in rows]


async def lock_task(connection: Connection, execution_id: UUID, key: str, lease: UUID) -> LockedTask | None:
    """Lock and return the task, or None if `lease` is not its latest lease."""
    row = await connection.fetchrow(
        f"SELECT {_LOCKED_COLUMNS} FROM tasks WHERE execution_id = $1 AND key = $2 AND lease = $3 FOR UPDATE",
        execution_id,
        key,
        lease,
    )
    return LockedTask(*row) if row else None


async def renew_lease(connection: Connection, task: LockedTask) -> None:
    await connection.execute(
        """UPDATE tasks SET leased_until = now() + make_interval(secs => lease_seconds)
           WHERE execution_id = $1 AND key = $2""",
        task.execution_id,
        task.key,
    )


async def lock_expired_tasks(
    connection: Connection, reachable_seconds: float, limit: int
) -> list[LockedTask]:
    """Lock tasks with expired leases, once the database has been reachable long enough to renew them."""
    rows = await connection.fetch(
        f"""SELECT {_LOCKED_COLUMNS} FROM tasks
            WHERE leased_until < now() AND (abandoned OR ({build_uptime_condition("lease_seconds")}))
            ORDER BY leased_until LIMIT $2 FOR UPDATE SKIP LOCKED""",
        reachable_seconds,
        limit,
    )
    return [LockedTask(*row) for row in rows]
