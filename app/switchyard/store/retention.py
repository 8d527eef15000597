"""Deletes rows past their retention period, in small batches."""

from datetime import UTC, datetime
from typing import Final
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.events import BUFFER_RETENTION
from switchyard.store.sql import build_index_lookup

_EXPIRY_CONDITIONS: Final = {
    "buffered_events": f"created_at < now() - {BUFFER_RETENTION}",
    # In hours, because the length of an interval's day depends on the session's TimeZone.
    "idempotency_keys": "created_at < now() - interval '168 hours'",
    "rate_limit_usage": "expires_at < now()",
    "webhook_responses": "expires_at < now()",
}

# A retry of the parent continues inside a child that did not complete, so such a child outlives its parent
# while one of those retries is active or has a checkpoint.
_NEEDED_BY_RETRY: Final = """
    parent_wait_key IS NOT NULL AND status <> 'completed' AND retried_by IS NULL AND (
        SELECT true FROM executions AS retry
        WHERE retry.retry_root_id = coalesce(old.parent_retry_root_id, old.parent_id)
          AND (retry.finished_at IS NULL OR retry.snapshot IS NOT NULL) LIMIT 1
    )
"""

_PRUNE: Final = f"""
    WITH old AS (
        SELECT id, parent_id, parent_retry_root_id, parent_wait_key, status, retried_by, finished_at FROM executions
        WHERE finished_at < $5::timestamptz - make_interval(secs => $1)
          AND finished_at >= $2 AND (finished_at, id) > ($2, $3)
        ORDER BY finished_at, id LIMIT $4
    ), prunable AS (
        SELECT array_agg(id) AS ids FROM old
        WHERE CASE WHEN (SELECT true FROM executions WHERE id = old.parent_id) IS NULL
          AND (SELECT true FROM tasks WHERE execution_id = old.id LIMIT 1) IS NULL
          AND (SELECT true FROM inbox WHERE execution_id = old.id LIMIT 1) IS NULL
          AND ({_NEEDED_BY_RETRY}) IS NOT TRUE
        THEN (SELECT true FROM executions WHERE id = old.id FOR UPDATE SKIP LOCKED) END
    ), pruned AS (
        DELETE FROM executions WHERE id = ANY((SELECT ids FROM prunable)::uuid[])
        RETURNING id, tags, idempotency_key, version, status
    ), untagged AS (
        DELETE FROM execution_tags USING (SELECT id, unnest(tags) AS tag FROM pruned) AS pruned_tags
        WHERE {build_index_lookup("execution_tags.tag", "pruned_tags.tag")} AND execution_id = pruned_tags.id
    ), keys_updated AS (
        UPDATE idempotency_keys SET version = pruned.version, final_status = status FROM pruned
        WHERE {build_index_lookup("key", "idempotency_key")} AND execution_id = ANY((SELECT ids FROM prunable)::uuid[])
    ),
    history AS (DELETE FROM history WHERE execution_id = ANY((SELECT ids FROM prunable)::uuid[])),
    stored_values AS (DELETE FROM stored_values WHERE execution_id = ANY((SELECT ids FROM prunable)::uuid[])),
    resolved_waits AS (DELETE FROM resolved_waits WHERE execution_id = ANY((SELECT ids FROM prunable)::uuid[]))
    SELECT finished_at, id, (SELECT count(*) FROM old), (SELECT count(*) FROM pruned)
    FROM old ORDER BY finished_at DESC, id DESC LIMIT 1
"""


async def prune_executions(connection: Connection, retention_seconds: float, batch_size: int) -> None:
    """Delete the executions that ended more than `retention_seconds` ago. Call it outside a transaction.

    A child is kept while its parent exists, so each pass deletes at least one level of a tree.
    """
    # Fixed for all passes, so that the loop terminates even while more executions expire.
    now = await connection.fetchval("SELECT now()")
    while True:
        cursor, scanned_count, pruned_count = (datetime.fromtimestamp(0, UTC), UUID(int=0)), 0, 0
        while row := await connection.fetchrow(_PRUNE, retention_seconds, *cursor, batch_size, now):
            cursor = row[0], row[1]
            scanned_count += row[2]
            pruned_count += row[3]
        if pruned_count in (0, scanned_count):
            return


async def prune_expired_rows(connection: Connection, limit: int) -> bool:
    """Delete up to `limit` expired rows from each table. Return whether any row was deleted."""
    has_deleted = False
    for table, condition in _EXPIRY_CONDITIONS.items():
        has_deleted |= bool(
            await connection.fetchval(
                f"""DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                        SELECT ctid FROM {table} WHERE {condition} LIMIT $1 FOR UPDATE SKIP LOCKED
                    )) RETURNING true""",
                limit,
            )
        )
    return has_deleted
