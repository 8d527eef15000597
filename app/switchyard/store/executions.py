"""Reads executions by id."""

from datetime import datetime
from typing import Final
from uuid import UUID

from msgspec import Struct

from switchyard.store.database import Connection
from switchyard.store.inbox import IS_READY
from switchyard.values.statuses import Status

MAX_LISTED_WAITS: Final = 100


class ExecutionRow(Struct, gc=False):
    id: UUID
    workflow: str
    version: int
    status: Status
    threads: bytes
    labels: bytes
    actor: str
    created_at: datetime
    held: bool = False
    thread_index: int = -1
    key_id: UUID | None = None
    parent_id: UUID | None = None
    secret: bytes = b""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    retry_of: UUID | None = None
    retried_by: UUID | None = None
    error: bytes | None = None
    undo_failed: bool = False
    # Whether it has a ready inbox message or an active outbox entry.
    busy: bool | None = None
    # The key, node, type, iteration and deadline of each open wait. The iteration is JSON: inside a record,
    # asyncpg decodes an array only on a connection that has already introspected its type.
    waits: list[tuple[str, str, str, str | None, datetime | None]] | None = None
    input: bytes | None = None
    output: bytes | None = None
    inherited_context: bytes | None = None


_SUMMARY_COLUMNS: Final = f"""
    id, workflow, version, status, threads, labels, actor, created_at, held, thread_index, key_id, parent_id, secret,
    started_at, finished_at, retry_of, retried_by, error, undo_failed,
    CASE WHEN status = 'in_progress' THEN (
        SELECT true FROM inbox WHERE execution_id = executions.id AND {IS_READY}
        UNION ALL SELECT true FROM effect_outbox
        WHERE execution_id = executions.id AND (rate_key IS NULL OR lease IS NOT NULL)
            AND NOT workflow_paused
        LIMIT 1
    ) END,
    CASE WHEN status = 'in_progress' THEN ARRAY(
        SELECT (key, node, type, array_to_json(iteration)::text, deadline) FROM (
            SELECT key, node, type, iteration, deadline FROM waits
            WHERE execution_id = executions.id AND node IS NOT NULL ORDER BY seq LIMIT {MAX_LISTED_WAITS}
        ) AS listed
    ) END
"""


async def get_execution(connection: Connection, id: UUID) -> ExecutionRow | None:
    row = await connection.fetchrow(
        f"SELECT {_SUMMARY_COLUMNS}, input, output, inherited_context FROM executions WHERE id = $1", id
    )
    return ExecutionRow(*row) if row else None


async def get_owner(connection: Connection, id: UUID) -> tuple[str, UUID | None] | None:
    """Return the execution's workflow key, and the id of the API key that started it."""
    row = await connection.fetchrow("SELECT workflow, key_id FROM executions WHERE id = $1", id)
    return (row[0], row[1]) if row else None


async def get_progress(connection: Connection, ids: list[UUID]) -> dict[UUID, tuple[int, bool]]:
    """Return each execution's history length and whether it has ended, by id."""
    rows = await connection.fetch(
        "SELECT id, history_length, finished_at IS NOT NULL FROM executions WHERE id = ANY($1)", ids
    )
    return {id: (entry_count, has_ended) for id, entry_count, has_ended in rows}


async def list_summaries(connection: Connection, ids: list[UUID]) -> list[ExecutionRow]:
    """Return the executions `ids` without input and output, newest first."""
    rows = await connection.fetch(
        f"SELECT {_SUMMARY_COLUMNS} FROM executions WHERE id = ANY($1) ORDER BY id DESC", ids
    )
    return [ExecutionRow(*row) for row in rows]
