"""Links a new execution to the one that it retries."""

from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import SpaceSeparatedList, Write
from switchyard.store.sql import build_index_lookup


def _build_move_values_sql(links: str, condition: str) -> str:
    """Return SQL that deletes the values of each `old` matching `condition`, or moves them if `resumes`."""
    return f"""{links}_values AS (
        DELETE FROM stored_values USING {links}
        WHERE {build_index_lookup("execution_id", f"{links}.old")} AND {condition}
        RETURNING id, resumes, key, body
    ), {links}_moved AS (
        INSERT INTO stored_values (execution_id, key, body) SELECT id, key, body FROM {links}_values WHERE resumes
    )"""


class RetryLink(Write):
    """Links the existing execution `id` to `old`, and moves the checkpoint and its values if it `resumes`.

    A snapshot with failed compensations is retained, since those can be retried separately.
    """

    old: UUID
    id: UUID
    resumes: bool
    # The keys of the resolved waits that the retry opens again.
    reopened: SpaceSeparatedList

    SQL = f"""links AS (SELECT *, (SELECT undo_failed FROM executions WHERE id = old) FROM {{new}}), superseded AS (
        UPDATE executions SET retried_by = links.id, snapshot = CASE WHEN links.undo_failed THEN snapshot END
        FROM links WHERE {build_index_lookup("executions.id", "links.old")}
    ), inherited AS (
        UPDATE executions SET
            retry_of = failed.id,
            snapshot = CASE WHEN resumes THEN failed.snapshot END,
            retry_root_id = CASE WHEN resumes THEN coalesce(failed.retry_root_id, failed.id) END,
            secret = CASE WHEN resumes THEN failed.secret ELSE executions.secret END
        FROM links JOIN executions AS failed ON {build_index_lookup("failed.id", "links.old")}
        WHERE {build_index_lookup("executions.id", "links.id")}
    ), {_build_move_values_sql("links", "NOT undo_failed")}, resolutions_copied AS (
        INSERT INTO resolved_waits (execution_id, wait_key, digest)
        SELECT id, wait_key, digest FROM links JOIN resolved_waits ON {build_index_lookup("execution_id", "old")}
        WHERE resumes AND wait_key <> ALL(string_to_array(reopened, ' '))
    )"""


class UndoRetryLink(Write):
    """Links a retry from `undo`. `old` has the failed compensations: `original`, or its latest retry."""

    original: UUID
    old: UUID
    id: UUID

    SQL = f"""undo_links AS (SELECT *, true AS resumes FROM {{new}}), undos_superseded AS (
        UPDATE executions SET undo_retried_by = undo_links.id, snapshot = NULL FROM undo_links
        WHERE executions.id = ANY(ARRAY[undo_links.original, undo_links.old])
    ), undos_inherited AS (
        UPDATE executions SET
            retry_of = undo_links.original, snapshot = failed.snapshot,
            retry_root_id = coalesce(failed.retry_root_id, failed.id), secret = failed.secret
        FROM undo_links JOIN executions AS failed ON {build_index_lookup("failed.id", "undo_links.old")}
        WHERE {build_index_lookup("executions.id", "undo_links.id")}
    ), {_build_move_values_sql("undo_links", "true")}"""


class UndoFailedReset(Write):
    id: UUID

    SQL = f"""undos_cleared AS (
        UPDATE executions SET undo_failed = false FROM {{new}} WHERE {build_index_lookup("executions.id", "new.id")}
    )"""


async def get_undo_state(connection: Connection, id: UUID) -> tuple[bool, UUID | None]:
    """Return the execution's `undo_failed`, and the id of the latest retry of its compensations."""
    row = await connection.fetchrow("SELECT undo_failed, undo_retried_by FROM executions WHERE id = $1", id)
    assert row
    return row[0], row[1]


async def get_labels(connection: Connection, id: UUID) -> bytes:
    encoded_labels: bytes = await connection.fetchval("SELECT labels FROM executions WHERE id = $1", id)
    return encoded_labels


async def list_resolved_waits(connection: Connection, id: UUID) -> list[str]:
    return [
        key
        for (key,) in await connection.fetch(
            "SELECT wait_key FROM resolved_waits WHERE execution_id = $1", id
        )
    ]


async def can_resume(connection: Connection, id: UUID) -> bool:
    return bool(
        await connection.fetchval(
            "SELECT finished_at IS NOT NULL AND snapshot IS NOT NULL AND NOT undo_failed FROM executions WHERE id = $1",
            id,
        )
    )
