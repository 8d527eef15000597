"""Inserts executions, and the idempotency keys that deduplicate repeated requests."""

from datetime import datetime
from typing import Final, NamedTuple
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import (
    ArrayLiteral,
    Row,
    Write,
    build_column_list,
    build_unnest,
    build_value_list,
    transpose_rows,
)
from switchyard.values.statuses import Status


class _ExecutionColumns(Row):
    id: UUID
    created_at: datetime
    workflow: str
    version: int
    actor: str
    key_id: UUID | None
    parent_id: UUID | None
    parent_wait_key: str | None
    concurrency_key: int | None
    concurrency_limit: int | None
    idempotency_key: bytes | None
    inherited_context: bytes | None
    secret: bytes
    threads: bytes
    labels: bytes
    tags: ArrayLiteral | None
    trigger: bytes
    input: bytes


# Reads the executions from a CTE `new_executions`.
_INSERT_CTES: Final = f"""
    created AS (
        INSERT INTO executions ({build_column_list(_ExecutionColumns)}, parent_retry_root_id)
        SELECT {build_value_list(_ExecutionColumns)}, parent_retry_root_id FROM new_executions
    ),
    tagged AS (
        INSERT INTO execution_tags SELECT unnest(tags::int8[]), id FROM new_executions ON CONFLICT DO NOTHING
    ),
    queued AS (INSERT INTO inbox (execution_id, body) SELECT id, first_message FROM new_executions ORDER BY ordinal)
"""


class NewExecution(_ExecutionColumns, Write):
    first_message: bytes

    SQL = f"""new_executions AS (
        SELECT *, (SELECT retry_root_id FROM executions WHERE id = new.parent_id) AS parent_retry_root_id FROM {{new}}
    ), {_INSERT_CTES}"""


class TriggerCondition(Row):
    # The caller's cached current version of the workflow. The insert is skipped if it is stale.
    current_version: int
    # The digest of the request, if it has an idempotency key.
    digest: bytes | None


class TriggerInsert(NamedTuple):
    execution: NewExecution
    condition: TriggerCondition


class _NewIdempotencyKey(Row):
    key: bytes
    digest: bytes


class IdempotencyRecord(NamedTuple):
    digest: bytes
    execution_id: UUID
    key_id: UUID | None
    created_at: datetime
    # Both set once the execution has been pruned.
    version: int | None
    final_status: Status | None


# The `key_id` of an idempotency key whose execution was pruned under schema 0001, which did not record it.
UNKNOWN_KEY_ID: Final = UUID(int=0)

# Keys are inserted in sorted order, so that two replicas with overlapping groups cannot deadlock.
_INSERT_TRIGGERED: Final = f"""
    WITH admissible AS (
        SELECT * FROM {build_unnest(NewExecution, TriggerCondition)}
        WHERE (SELECT enabled AND version = current_version FROM workflows WHERE workflows.key = workflow)
    ), keyed AS (
        INSERT INTO idempotency_keys (key, digest, execution_id, key_id)
        SELECT idempotency_key, digest, id, key_id FROM admissible WHERE idempotency_key IS NOT NULL ORDER BY 1
        ON CONFLICT DO NOTHING RETURNING execution_id
    ), new_executions AS (
        SELECT *, NULL::uuid AS parent_retry_root_id FROM admissible
        WHERE idempotency_key IS NULL OR id IN (SELECT execution_id FROM keyed)
    ), {_INSERT_CTES}
    SELECT array_agg(ordinal) FROM new_executions
"""


async def insert_triggered_executions(connection: Connection, triggers: list[TriggerInsert]) -> list[bool]:
    """Return whether each was inserted: False for a duplicate key, or a changed or disabled workflow."""
    executions, conditions = zip(*triggers, strict=True)
    accepted = set(
        await connection.fetchval(_INSERT_TRIGGERED, *transpose_rows(executions), *transpose_rows(conditions))
        or ()
    )
    return [ordinal in accepted for ordinal in range(1, len(triggers) + 1)]


async def get_idempotency_record(connection: Connection, key: bytes) -> IdempotencyRecord | None:
    row = await connection.fetchrow(
        f"SELECT {', '.join(IdempotencyRecord._fields)} FROM idempotency_keys WHERE key = $1", key
    )
    return IdempotencyRecord(*row) if row else None


async def insert_idempotency_keys(connection: Connection, keys: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Insert `keys` (key to digest). Return those that already existed, with their original digests."""
    inserted = await connection.fetch(
        f"""INSERT INTO idempotency_keys (key, digest) SELECT key, digest FROM {build_unnest(_NewIdempotencyKey)}
            ON CONFLICT DO NOTHING RETURNING key""",
        *transpose_rows(_NewIdempotencyKey(key, keys[key]) for key in sorted(keys)),
    )
    existing_keys = list(keys.keys() - {key for (key,) in inserted})
    rows = (
        await connection.fetch("SELECT key, digest FROM idempotency_keys WHERE key = ANY($1)", existing_keys)
        if existing_keys
        else []
    )
    return dict(map(tuple, rows))
