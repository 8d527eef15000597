"""Open waits. Deleting its row resolves a wait, so exactly one of several concurrent attempts succeeds.

Multi-row statements skip locked rows. Only turns and single-row statements block on a row lock.
"""

from typing import Final, NamedTuple
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import ArrayLiteral, Row, UnixTime, Write, build_unnest, transpose_rows
from switchyard.store.sql import build_execution_match, build_first_value_query, build_wait_match


class WaitId(Row):
    execution_id: UUID
    key: str


class SigningExecution(NamedTuple):
    """The execution that a wait token refers to, with the secret that signs its tokens."""

    id: UUID
    workflow: str
    version: int
    secret: bytes


class NewWait(Write):
    """Opens a wait, unless `resolved_waits` has an early resolution (written under the execution's lock)."""

    execution_id: UUID
    key: str
    node: str | None
    type: str | None
    seq: int
    iteration: ArrayLiteral | None
    deadline: UnixTime | None
    timeout_message: bytes | None
    event: bytes | None
    assignees: ArrayLiteral | None
    details: bytes | None
    decisions: bytes | None

    SQL = """waits_inserted AS (
        INSERT INTO waits ({columns}) SELECT {values} FROM {new}
        WHERE (SELECT true FROM resolved_waits WHERE execution_id = new.execution_id AND wait_key = new.key) IS NULL
    )"""


class WaitDeletion(Write):
    execution_id: UUID
    key: str

    SQL = f"closed AS (DELETE FROM waits USING {{new}} WHERE {build_wait_match('waits')})"


class AllWaitsDeletion(Write):
    execution_id: UUID

    SQL = f"all_closed AS (DELETE FROM waits USING {{new}} WHERE {build_execution_match('waits')})"


def _build_resolve_sql(lock_option: str) -> str:
    return f"""resolved AS (
        DELETE FROM waits USING (
            SELECT new.* FROM {{new}}, LATERAL (
                SELECT FROM waits WHERE execution_id = new.execution_id AND key = new.key FOR UPDATE {lock_option}
            ) AS open
        ) AS new
        WHERE {build_wait_match("waits")} RETURNING new.*
    ), resolutions_inserted AS (
        INSERT INTO resolved_waits (execution_id, wait_key, digest)
        SELECT execution_id, key, digest FROM resolved WHERE digest IS NOT NULL
    ), resolutions_enqueued AS (
        INSERT INTO inbox (execution_id, body) SELECT execution_id, message FROM resolved ORDER BY ordinal
    )"""


class WaitResolution(Write):
    execution_id: UUID
    key: str
    message: bytes
    # Stored if a duplicate of the resolution has to be recognised.
    digest: bytes | None = None

    SQL = _build_resolve_sql("")


class ParentWaitResolution(Write):
    """Enqueues a completed child's output even if the wait has closed: a failed parent needs it to retry."""

    execution_id: UUID
    key: str
    message: bytes

    # Counting the deleted rows orders the insert after that of a transaction that deleted the wait first.
    SQL = f"""child_outputs AS (SELECT * FROM {{new}}), parent_waits_closed AS (
        DELETE FROM waits USING child_outputs AS new WHERE {build_wait_match("waits")} RETURNING true
    ), parent_messages_enqueued AS (
        INSERT INTO inbox (execution_id, body) SELECT execution_id, message FROM child_outputs
        WHERE (SELECT count(*) FROM parent_waits_closed) >= 0 AND (SELECT true FROM executions WHERE id = execution_id)
        ORDER BY ordinal
    )"""


_RESOLVE_ONE, _RESOLVE_UNLOCKED = (
    f"""WITH {_build_resolve_sql(lock_option).format(new=build_unnest(WaitResolution))}
        SELECT array_agg(ordinal) FROM resolved"""
    for lock_option in ("", "SKIP LOCKED")
)


async def try_resolve_waits(connection: Connection, resolutions: list[WaitResolution]) -> list[bool]:
    """Return whether each of `resolutions` resolved its wait. False may only mean that the row was locked."""
    resolved_ordinals = set(await connection.fetchval(_RESOLVE_UNLOCKED, *transpose_rows(resolutions)) or ())
    return [ordinal in resolved_ordinals for ordinal in range(1, len(resolutions) + 1)]


async def resolve_wait(connection: Connection, resolution: WaitResolution) -> bool:
    return bool(await connection.fetchval(_RESOLVE_ONE, *transpose_rows([resolution])))


async def buffer_early_resolution(connection: Connection, resolution: WaitResolution) -> None:
    """Enqueue `resolution` for a wait that has not opened yet. Requires the execution's lock."""
    await connection.execute(
        """WITH resolutions_inserted AS (
               INSERT INTO resolved_waits (execution_id, wait_key, digest) VALUES ($1, $2, $4)
           )
           INSERT INTO inbox (execution_id, body) VALUES ($1, $3)""",
        resolution.execution_id,
        resolution.key,
        resolution.message,
        resolution.digest,
    )


async def get_resolution_digest(connection: Connection, id: UUID, key: str) -> bytes | None:
    digest: bytes | None = await connection.fetchval(
        "SELECT digest FROM resolved_waits WHERE execution_id = $1 AND wait_key = $2", id, key
    )
    return digest


_SELECT_RESOLVED: Final = f"""
    SELECT array_agg(ordinal) FROM {build_unnest(WaitId)}
    WHERE (SELECT true FROM resolved_waits WHERE execution_id = new.execution_id AND wait_key = new.key)
"""


async def are_resolved(connection: Connection, wait_ids: list[WaitId]) -> list[bool]:
    """Return whether a resolution is recorded for each of `wait_ids`."""
    resolved_ordinals = set(await connection.fetchval(_SELECT_RESOLVED, *transpose_rows(wait_ids)) or ())
    return [ordinal in resolved_ordinals for ordinal in range(1, len(wait_ids) + 1)]


async def is_open(connection: Connection, id: UUID, key: str) -> bool:
    return bool(
        await connection.fetchval("SELECT true FROM waits WHERE execution_id = $1 AND key = $2", id, key)
    )


async def list_node_waits(connection: Connection, id: UUID, node: str) -> list[tuple[str, str]]:
    """Return the key and type of each open wait of `node` in the execution `id`."""
    # Compared as bytes, since `node` is user input and may contain NUL.
    rows = await connection.fetch(
        "SELECT key, type FROM waits WHERE execution_id = $1 AND convert_to(node, 'UTF8') = $2",
        id,
        node.encode(),
    )
    return [tuple(row) for row in rows]


async def find_waiting_runs(connection: Connection, id: UUID, runs: list[int]) -> set[int]:
    """Return the node runs in `runs` that have an open wait."""
    rows = await connection.fetch("SELECT seq FROM waits WHERE execution_id = $1 AND seq = ANY($2)", id, runs)
    return {seq for (seq,) in rows}


async def find_signing_executions(connection: Connection, ids: list[UUID]) -> list[SigningExecution | None]:
    """For each of `ids`, return the latest retry that resumed that execution, or else the execution."""
    rows = await connection.fetch(
        """SELECT target, execution.* FROM unnest($1::uuid[]) AS target, LATERAL (
               SELECT id, workflow, version, secret FROM executions
               WHERE id = coalesce(
                   (SELECT id FROM executions WHERE retry_root_id = target ORDER BY id DESC LIMIT 1), target
               )
               OFFSET 0
           ) AS execution""",
        ids,
    )
    executions_by_id = {requested_id: SigningExecution(*row) for requested_id, *row in rows}
    return [executions_by_id.get(id) for id in ids]


_NEXT_DEADLINE: Final = build_first_value_query("deadline", "waits WHERE deadline > now()")


async def fire_due_timers(connection: Connection, limit: int) -> tuple[int, float | None]:
    """Resolve up to `limit` overdue waits. Return their count, and the seconds until the next deadline."""
    row = await connection.fetchrow(
        f"""WITH fired AS (
               DELETE FROM waits WHERE ctid = ANY(ARRAY(
                   SELECT ctid FROM waits WHERE deadline <= now() ORDER BY deadline LIMIT $1 FOR UPDATE SKIP LOCKED
               ))
               RETURNING execution_id, timeout_message, deadline, seq
           ), enqueued AS (
               INSERT INTO inbox (execution_id, body)
               SELECT execution_id, timeout_message FROM fired ORDER BY deadline, seq
           )
           SELECT (SELECT count(*) FROM fired),
                  extract(epoch FROM {_NEXT_DEADLINE} - now())::float8""",
        limit,
    )
    assert row
    return row[0], row[1]
