"""The inbox: enqueues messages, and claims executions together with their messages."""

from datetime import datetime
from typing import Final
from uuid import UUID

from msgspec import Struct

from switchyard.store import locks
from switchyard.store.database import Connection
from switchyard.store.rows import Write
from switchyard.store.sql import build_execution_match, build_index_lookup
from switchyard.values.json import compute_tag

# A larger input is loaded only by a turn that reads it.
_MAX_EAGER_INPUT_BYTES: Final = 8192
_NEXT_POSITION: Final = "nextval('inbox_position_seq')"

# For lookups by execution. `IS NULL` would let the planner scan the whole `inbox_ready` index.
IS_READY: Final = "num_nulls(parked_on) = 1"

PAUSED_EXECUTION_TAG: Final = compute_tag("held")


def compute_paused_workflow_tag(key: str) -> int:
    """Return the `parked_on` value for the messages of the paused workflow `key`."""
    return compute_tag("workflow", key)


class LockedExecution(Struct, gc=False):
    """An execution row, read under its row lock. The field names are column names."""

    id: UUID
    workflow: str
    version: int
    status: str
    held: bool
    crash_count: int
    history_length: int
    concurrency_key: int | None
    concurrency_limit: int | None
    actor: str
    key_id: UUID | None
    parent_id: UUID | None
    parent_wait_key: str | None
    retried_by: UUID | None
    inherited_context: bytes | None
    secret: bytes
    trigger: bytes
    input_bytes: int
    input: bytes | None
    snapshot: bytes | None


class ClaimedExecution(Struct):
    execution: LockedExecution
    workflow_paused: bool
    # Keyed by inbox position.
    messages: dict[int, bytes]


_LOCKED_COLUMNS: Final = f"""
    id, workflow, version, status, held, crash_count, history_length, concurrency_key, concurrency_limit,
    actor, key_id, parent_id, parent_wait_key, retried_by, inherited_context, secret, trigger,
    octet_length(input) AS input_bytes,
    CASE WHEN octet_length(input) <= {_MAX_EAGER_INPUT_BYTES} THEN input END AS input, snapshot
"""

# Deleting a message claims it, so one that a concurrent turn has just claimed is not returned.
# A snapshot can be large, so it is returned only with its execution's first message.
_CLAIM: Final = f"""
    WITH head AS (
        SELECT inbox.ctid AS row_id, inbox.position, execution.*,
               octet_length(inbox.body) + coalesce(octet_length(execution.snapshot), 0) AS bytes
        FROM inbox, LATERAL (
            SELECT {_LOCKED_COLUMNS} FROM executions WHERE id = inbox.execution_id FOR NO KEY UPDATE SKIP LOCKED
        ) AS execution
        WHERE parked_on IS NULL
          AND position < (SELECT CASE WHEN paused THEN 0 ELSE {2**63 - 1} END FROM queue_state WHERE id)
          AND (SELECT NOT $3 OR pg_try_advisory_xact_lock({locks.SCHEDULER}, 0))
        ORDER BY position LIMIT $1
    ), claimed AS (
        DELETE FROM inbox
        USING (SELECT *, sum(bytes) OVER (ORDER BY position) - bytes AS bytes_before FROM head) AS head
        WHERE inbox.ctid = head.row_id AND bytes_before < $2
        RETURNING inbox.body, head.*
    )
    SELECT position, body, (SELECT paused FROM workflows WHERE key = workflow), clock_timestamp(),
           {", ".join(LockedExecution.__struct_fields__[:-1])},
           CASE WHEN row_number() OVER (PARTITION BY id ORDER BY position) = 1 THEN snapshot END
    FROM claimed ORDER BY position
"""


class NewMessage(Write):
    execution_id: UUID
    body: bytes
    # None means the tail of the queue, or for an `urgent` message ahead of all that are not urgent.
    position: int | None = None
    urgent: bool = False
    parked_on: int | None = None

    SQL = f"""enqueued AS (
        INSERT INTO inbox (execution_id, body, position, parked_on)
        SELECT execution_id, body, coalesce(position, {_NEXT_POSITION} - urgent::int * {2**62}), parked_on
        FROM {{new}}
    )"""


class MessageDeletion(Write):
    execution_id: UUID
    position: int

    SQL = f"""messages_deleted AS (
        DELETE FROM inbox USING {{new}} WHERE {build_execution_match("inbox")} AND inbox.position = new.position
    )"""


class CrashCountReset(Write):
    id: UUID

    SQL = f"""crash_counts_reset AS (
        UPDATE executions SET crash_count = 0 FROM {{new}} WHERE {build_index_lookup("executions.id", "new.id")}
    )"""


async def claim_executions(
    connection: Connection, limit: int, max_bytes: int, exclusive: bool
) -> tuple[list[ClaimedExecution], datetime | None]:
    """Claim up to `limit` messages in order. Return their executions and, if any, the database time."""
    rows = await connection.fetch(_CLAIM, limit, max_bytes, exclusive)
    claimed: dict[UUID, ClaimedExecution] = {}
    for position, body, workflow_paused, _, *execution in rows:
        if existing := claimed.get(execution[0]):
            existing.messages[position] = body
        else:
            claimed[execution[0]] = ClaimedExecution(
                LockedExecution(*execution), workflow_paused, {position: body}
            )
    return list(claimed.values()), rows[-1][3] if rows else None


async def lock_execution(connection: Connection, id: UUID) -> tuple[LockedExecution, datetime] | None:
    """Lock an execution and return it with the database time. A turn holds the lock for about 1 s at most."""
    row = await connection.fetchrow(
        f"""SELECT clock_timestamp(), *
            FROM (SELECT {_LOCKED_COLUMNS} FROM executions WHERE id = $1 FOR NO KEY UPDATE) AS execution""",
        id,
    )
    return (LockedExecution(*row[1:]), row[0]) if row else None


async def try_lock_executions(
    connection: Connection, ids: list[UUID]
) -> tuple[list[LockedExecution], datetime | None]:
    """Lock the executions `ids`, skipping locked ones. Return them in id order, with the database time."""
    rows = await connection.fetch(
        f"""SELECT clock_timestamp(), {_LOCKED_COLUMNS} FROM executions WHERE id = ANY($1)
            ORDER BY id FOR NO KEY UPDATE SKIP LOCKED""",
        ids,
    )
    return [LockedExecution(*row[1:]) for row in rows], rows[-1][0] if rows else None


async def take_messages(connection: Connection, ids: list[UUID]) -> list[tuple[UUID, int, bytes]]:
    """Delete and return all queued and parked messages of the locked executions `ids`, in order."""
    rows = await connection.fetch(
        "DELETE FROM inbox WHERE execution_id = ANY($1) RETURNING execution_id, position, body", ids
    )
    return sorted((tuple(row) for row in rows), key=lambda row: row[1])


async def list_messages(connection: Connection, id: UUID) -> dict[int, bytes]:
    """Return the queued and parked messages of a locked execution by position, without deleting them."""
    rows = await connection.fetch("SELECT position, body FROM inbox WHERE execution_id = $1", id)
    return dict(sorted(map(tuple, rows)))


async def lock_paused_workflows(connection: Connection, workflows: list[str]) -> set[str]:
    """Return the paused `workflows`, share-locked so that a concurrent resume sees all parked messages."""
    rows = await connection.fetch(
        "SELECT key FROM workflows WHERE key = ANY($1) AND paused FOR SHARE", workflows
    )
    return {key for (key,) in rows}


async def increment_crash_counts(connection: Connection, ids: list[UUID]) -> None:
    await connection.execute("UPDATE executions SET crash_count = crash_count + 1 WHERE id = ANY($1)", ids)


async def is_empty(connection: Connection) -> bool:
    return not await connection.fetchval("SELECT true FROM inbox WHERE parked_on IS NULL LIMIT 1")


async def get_queue_status(connection: Connection) -> tuple[bool, int]:
    """Return whether the queue is paused, and the number of queued executions."""
    row = await connection.fetchrow(
        """SELECT paused, (SELECT count(DISTINCT execution_id) FROM inbox WHERE parked_on IS NULL)
           FROM queue_state WHERE id"""
    )
    assert row
    return row[0], row[1]


async def set_queue_paused(connection: Connection, paused: bool) -> None:
    await connection.execute("UPDATE queue_state SET paused = $1 WHERE id", paused)


async def vacuum_queue_tables(connection: Connection) -> None:
    await connection.execute("VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) inbox, effect_outbox")
