"""The lazy reads and the writes of a turn."""

from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import ArrayLiteral, UnixTime, Write
from switchyard.store.sql import build_execution_match, build_index_lookup
from switchyard.values.value_store import INPUT_KEY


class ExecutionUpdate(Write):
    """The columns that a turn updates in its execution's row."""

    id: UUID
    status: str
    held: bool
    thread_index: int | None
    history_length: int
    snapshot: bytes | None = None
    output: bytes | None = None
    error: bytes | None = None
    # Appended to the existing tags.
    tags: ArrayLiteral | None = None
    started_at: UnixTime | None = None
    finished_at: UnixTime | None = None
    # True sets the flag, and None leaves it unchanged.
    undo_failed: bool | None = None

    # `created_at` comes from a replica's clock and the other times from the database's, which may be behind.
    SQL = f"""executions_updated AS (
        UPDATE executions SET
            status = new.status, held = new.held, thread_index = coalesce(new.thread_index, executions.thread_index),
            history_length = new.history_length, snapshot = new.snapshot, output = new.output, error = new.error,
            tags = executions.tags || new.tags::int8[], crash_count = 0,
            undo_failed = coalesce(new.undo_failed, executions.undo_failed),
            started_at = CASE WHEN new.started_at IS NULL THEN executions.started_at
                ELSE coalesce(executions.started_at, greatest(to_timestamp(new.started_at), created_at)) END,
            finished_at = CASE WHEN new.finished_at IS NOT NULL
                THEN greatest(to_timestamp(new.finished_at), created_at) END
        FROM {{new}} WHERE {build_index_lookup("executions.id", "new.id")}
    )"""


class EndedExecutionUpdate(Write):
    """Updates an ended execution after late messages, or after a retry has changed its checkpoint."""

    id: UUID
    history_length: int
    snapshot: bytes | None

    SQL = f"""ended_executions_updated AS (
        UPDATE executions SET
            history_length = new.history_length, snapshot = coalesce(new.snapshot, executions.snapshot)
        FROM {{new}} WHERE {build_index_lookup("executions.id", "new.id")}
    )"""


class NewTags(Write):
    id: UUID
    tags: ArrayLiteral | None

    SQL = "errors_tagged AS (INSERT INTO execution_tags SELECT unnest(tags::int8[]), id FROM {new})"


class NewValue(Write):
    execution_id: UUID
    key: int
    body: bytes

    SQL = "values_inserted AS (INSERT INTO stored_values ({columns}) SELECT {values} FROM {new})"


class AllValuesDeletion(Write):
    execution_id: UUID

    SQL = f"values_deleted AS (DELETE FROM stored_values USING {{new}} WHERE {build_execution_match('stored_values')})"


async def load_values(connection: Connection, id: UUID, keys: list[int]) -> dict[int, bytes]:
    rows = await connection.fetch(
        f"""SELECT key, body FROM unnest($2::int8[]) AS target,
                LATERAL (SELECT key, body FROM stored_values WHERE execution_id = $1 AND key = target OFFSET 0) AS value
            UNION ALL SELECT {INPUT_KEY}, input FROM executions WHERE id = $1 AND {INPUT_KEY} = ANY($2)""",
        id,
        keys,
    )
    return dict(map(tuple, rows))


async def list_awaited_children(connection: Connection, id: UUID) -> list[UUID]:
    rows = await connection.fetch(
        "SELECT id FROM executions WHERE parent_id = $1 AND parent_wait_key IS NOT NULL AND finished_at IS NULL",
        id,
    )
    return [child for (child,) in rows]
