"""Backlog gauges for the metrics endpoint."""

from typing import Final, NamedTuple

from switchyard.store.database import Connection
from switchyard.store.sql import build_first_value_query

_EARLIEST_DEADLINE: Final = build_first_value_query("deadline", "waits WHERE deadline IS NOT NULL")


class Gauges(NamedTuple):
    queue_paused: bool
    queue_depth: int
    queue_age_seconds: float
    parked_executions: int
    open_waits: int
    timer_lag_seconds: float
    pending_calls: int
    pending_tasks: int


async def list_workflow_keys(connection: Connection) -> list[str]:
    return [key for (key,) in await connection.fetch("SELECT key FROM workflows ORDER BY key")]


async def read_gauges(connection: Connection) -> Gauges:
    row = await connection.fetchrow(
        f"""SELECT (SELECT paused FROM queue_state WHERE id),
                  (SELECT count(DISTINCT execution_id) FROM inbox WHERE parked_on IS NULL),
                  coalesce((SELECT extract(epoch FROM now() - queued_at)::float8 FROM inbox
                            WHERE parked_on IS NULL ORDER BY position LIMIT 1), 0),
                  (SELECT count(DISTINCT execution_id) FROM inbox WHERE parked_on IS NOT NULL),
                  (SELECT count(*) FROM waits WHERE node IS NOT NULL),
                  greatest(extract(epoch FROM now() - {_EARLIEST_DEADLINE})::float8, 0),
                  (SELECT count(*) FROM effect_outbox WHERE leased_until IS NULL),
                  (SELECT count(*) FROM tasks WHERE leased_until IS NULL)"""
    )
    assert row
    return Gauges(*row)
