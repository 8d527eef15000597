"""The outbox. An entry is leased while it runs, and deleted when its result is enqueued.

The deletion and the result share a commit. Only a turn blocks on an entry's row lock: the functions here
skip locked rows.
"""

from typing import Final, NamedTuple
from uuid import UUID

from switchyard.store import locks
from switchyard.store.database import Connection
from switchyard.store.pauses import QUEUE_NOT_PAUSED, READY, WORKFLOW_NOT_PAUSED
from switchyard.store.rows import Row, Write, build_unnest, transpose_rows
from switchyard.store.sql import build_distinct_values_cte, build_execution_match, build_wait_match
from switchyard.store.waits import WaitId

LEASE_SECONDS: Final = 10
_LEASE_INTERVAL: Final = f"interval '{LEASE_SECONDS} seconds'"
_READY_UNLIMITED: Final = f"{READY} AND rate_key IS NULL"
_READY_RATE_LIMITED: Final = f"{READY} AND rate_key IS NOT NULL"
MAX_CLAIM_BYTES: Final = 2**25
_ACQUIRE_LEASE: Final = f"""
    UPDATE effect_outbox
    SET delivery = delivery + 1, lease = gen_random_uuid(), leased_until = now() + {_LEASE_INTERVAL}
"""
_RETURNING_LEASED: Final = (
    "RETURNING effect_outbox.execution_id, effect_outbox.key, lease, partition_key, body, delivery"
)
_IS_LEASED: Final = f"{build_wait_match('effect_outbox')} AND effect_outbox.lease = new.lease"


class _Lease(Row):
    execution_id: UUID
    key: str
    lease: UUID


class EntryResult(_Lease):
    message: bytes


class LeasedEntry(NamedTuple):
    execution_id: UUID
    key: str
    lease: UUID
    partition_key: int
    body: bytes
    delivery: int


class RateLimitedEntry(NamedTuple):
    execution_id: UUID
    key: str
    partition_key: int
    rate_limit: int
    rate_period_seconds: float


class NewEntry(Write):
    execution_id: UUID
    key: str
    workflow: str
    partition_key: int
    body: bytes
    rate_key: int | None = None
    rate_limit: int | None = None
    rate_period_seconds: float | None = None

    SQL = "entries_inserted AS (INSERT INTO effect_outbox ({columns}) SELECT {values} FROM {new})"


class EntryDeletion(Write):
    execution_id: UUID
    key: str

    SQL = f"entries_deleted AS (DELETE FROM effect_outbox USING {{new}} WHERE {build_wait_match('effect_outbox')})"


class AllEntriesDeletion(Write):
    execution_id: UUID

    SQL = f"""all_entries_deleted AS (
        DELETE FROM effect_outbox USING {{new}} WHERE {build_execution_match("effect_outbox")}
    )"""


_CLAIM: Final = f"""
    WITH {build_distinct_values_cte("partition_key", "effect_outbox", _READY_UNLIMITED)}, candidates AS (
        SELECT entry.* FROM distinct_values, LATERAL (
            SELECT ctid, octet_length(body) AS bytes FROM effect_outbox
            WHERE {_READY_UNLIMITED} AND partition_key = value AND {WORKFLOW_NOT_PAUSED} ORDER BY position
            LIMIT coalesce(($2::int[])[array_position($1::int8[], value)], $3) FOR UPDATE SKIP LOCKED
        ) AS entry WHERE {QUEUE_NOT_PAUSED} LIMIT $4
    )
    {_ACQUIRE_LEASE} WHERE ctid = ANY(ARRAY(
        SELECT ctid
        FROM (SELECT ctid, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS before FROM candidates) AS sized
        WHERE before < {MAX_CLAIM_BYTES}
    )) {_RETURNING_LEASED}
"""


async def claim_entries(
    connection: Connection, free_capacity: dict[int, int], default_capacity: int, limit: int
) -> list[LeasedEntry]:
    """Lease the oldest entries of each partition, up to its `free_capacity` or else `default_capacity`.

    Rate-limited entries are excluded; see `claim_rate_limited_entries`.
    """
    rows = await connection.fetch(
        _CLAIM, list(free_capacity), list(free_capacity.values()), default_capacity, limit
    )
    return [LeasedEntry(*row) for row in rows]


async def list_pending_rate_keys(connection: Connection) -> list[int]:
    rows = await connection.fetch(
        f"""WITH {build_distinct_values_cte("rate_key", "effect_outbox", _READY_RATE_LIMITED)}
            SELECT value FROM distinct_values WHERE value IS NOT NULL"""
    )
    return [rate_key for (rate_key,) in rows]


async def lock_rate_usage(connection: Connection, rate_key: int) -> tuple[int, float | None]:
    """Lock `rate_key`. Return the number of starts in its window, and the seconds until the oldest expires."""
    await locks.lock_keys(connection, locks.RATES, [rate_key])
    row = await connection.fetchrow(
        """WITH expired AS (DELETE FROM rate_limit_usage WHERE rate_key = $1 AND expires_at <= statement_timestamp())
           SELECT coalesce(sum(count), 0), extract(epoch FROM min(expires_at) - statement_timestamp())::float8
           FROM rate_limit_usage WHERE rate_key = $1 AND expires_at > statement_timestamp()""",
        rate_key,
    )
    assert row
    return row[0], row[1]


async def lock_rate_limited_entries(
    connection: Connection, rate_key: int, full_partitions: list[int], limit: int
) -> list[RateLimitedEntry]:
    """Lock and return the oldest unpaused entries under `rate_key`, excluding `full_partitions`.

    Until its first start an entry also has a wait, which an operator can resolve.
    """
    rows = await connection.fetch(
        f"""SELECT execution_id, key, partition_key, rate_limit, rate_period_seconds FROM effect_outbox
            WHERE {_READY_RATE_LIMITED} AND rate_key = $1 AND partition_key <> ALL($2)
            AND {QUEUE_NOT_PAUSED} AND {WORKFLOW_NOT_PAUSED}
            AND (lease IS NOT NULL OR (
                SELECT true FROM waits
                WHERE waits.execution_id = effect_outbox.execution_id AND waits.key = effect_outbox.key
                FOR UPDATE SKIP LOCKED
            ))
            ORDER BY position LIMIT $3 FOR UPDATE SKIP LOCKED""",
        rate_key,
        full_partitions,
        limit,
    )
    return [RateLimitedEntry(*row) for row in rows]


async def claim_rate_limited_entries(
    connection: Connection, rate_key: int, candidates: list[RateLimitedEntry], window_seconds: float
) -> list[LeasedEntry]:
    rows = await connection.fetch(
        f"""WITH new AS (SELECT * FROM {build_unnest(WaitId)}), usage_recorded AS (
                INSERT INTO rate_limit_usage (rate_key, expires_at, count)
                VALUES ($3, clock_timestamp() + make_interval(secs => $4), cardinality($1))
                ON CONFLICT (rate_key, expires_at) DO UPDATE SET count = rate_limit_usage.count + excluded.count
            ), waits_deleted AS (
                DELETE FROM waits USING new WHERE {build_wait_match("waits")}
            )
            {_ACQUIRE_LEASE} FROM new WHERE {build_wait_match("effect_outbox")} {_RETURNING_LEASED}""",
        *transpose_rows(WaitId(entry.execution_id, entry.key) for entry in candidates),
        rate_key,
        window_seconds,
    )
    return [LeasedEntry(*row) for row in rows]


async def renew_leases(connection: Connection, leases: list[LeasedEntry]) -> set[UUID]:
    """Renew `leases`, and return the ids of those that are still held."""
    return await _set_lease_expiry(connection, leases, LEASE_SECONDS)


async def release_leases(connection: Connection, leases: list[LeasedEntry]) -> None:
    """Release `leases`, so that their entries can be claimed again immediately."""
    await _set_lease_expiry(connection, leases, None)


async def _set_lease_expiry(
    connection: Connection, leases: list[LeasedEntry], seconds: float | None
) -> set[UUID]:
    rows = await connection.fetch(
        f"""WITH new AS (SELECT * FROM {build_unnest(_Lease)}), renewed AS (
                UPDATE effect_outbox SET leased_until = now() + make_interval(secs => $4) WHERE ctid = ANY(ARRAY(
                    SELECT entry.ctid FROM new, LATERAL (
                        SELECT ctid FROM effect_outbox WHERE {_IS_LEASED} FOR UPDATE SKIP LOCKED
                    ) AS entry
                ))
            )
            SELECT lease FROM new WHERE (SELECT true FROM effect_outbox WHERE {_IS_LEASED})""",
        *transpose_rows(_Lease(entry.execution_id, entry.key, entry.lease) for entry in leases),
        seconds,
    )
    return {lease for (lease,) in rows}


_COMPLETE: Final = f"""
    WITH new AS (SELECT * FROM {build_unnest(EntryResult)}), completed AS (
        DELETE FROM effect_outbox USING (
            SELECT new.*
            FROM new, LATERAL (SELECT FROM effect_outbox WHERE {_IS_LEASED} FOR UPDATE SKIP LOCKED) AS entry
        ) AS new WHERE {_IS_LEASED} RETURNING new.*
    ), results_enqueued AS (
        INSERT INTO inbox (execution_id, body) SELECT execution_id, message FROM completed ORDER BY ordinal
    )
    SELECT array_agg(ordinal) FROM new
    WHERE CASE WHEN ordinal NOT IN (SELECT ordinal FROM completed)
        THEN (SELECT true FROM effect_outbox WHERE {_IS_LEASED}) END
"""


async def complete_entries(connection: Connection, results: list[EntryResult]) -> list[bool]:
    """Enqueue each result whose lease is still held. False marks a locked entry, which must be retried."""
    locked_ordinals = set(await connection.fetchval(_COMPLETE, *transpose_rows(results)) or ())
    return [ordinal not in locked_ordinals for ordinal in range(1, len(results) + 1)]


async def release_expired_leases(connection: Connection, reachable_seconds: float) -> bool:
    """Release expired leases, once the database has been reachable long enough for holders to renew them.

    The `lease` column is not cleared, so a late result is accepted until the entry is claimed again.
    """
    has_released = await connection.fetchval(
        f"""UPDATE effect_outbox SET leased_until = NULL WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM effect_outbox
                WHERE leased_until < now() AND {build_uptime_condition(str(LEASE_SECONDS))}
                FOR UPDATE SKIP LOCKED
            )) RETURNING true""",
        reachable_seconds,
    )
    return bool(has_released)


def build_uptime_condition(seconds: str) -> str:
    """Return SQL that is true if both the database's uptime and `$1` (time reachable) exceed `seconds`."""
    return f"$1::float8 > {seconds} AND pg_postmaster_start_time() < now() - make_interval(secs => {seconds})"
