"""Prevents claims of the outbox entries and tasks of paused executions and workflows.

Two flags take a row out of the indexes that claims read:

- `execution_paused` is exact. It changes under the execution's lock, which every turn holds too.
- `workflow_paused` is an optimisation and may lag, since a turn can add rows while its workflow is being
  paused. So claims also check `workflows.paused`, and `find_stale_workflows` finds flags to correct.
"""

from typing import Final
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.sql import build_distinct_values_cte

_TABLES: Final = ("effect_outbox", "tasks")
_PAUSED_WORKFLOWS: Final = "SELECT key FROM workflows WHERE paused"

# Part of the predicate of each index that claims read.
READY: Final = "leased_until IS NULL AND NOT execution_paused AND NOT workflow_paused"
# Each subquery runs once per statement, not per row.
QUEUE_NOT_PAUSED: Final = "NOT (SELECT paused FROM queue_state WHERE id)"
WORKFLOW_NOT_PAUSED: Final = f"workflow NOT IN ({_PAUSED_WORKFLOWS})"

# The predicates of the `_to_pause` and `_to_resume` indexes. `workflow <> ''` always holds: it keeps a
# claim's plan, made on an empty table, from using that index.
TO_PAUSE: Final = "leased_until IS NULL AND NOT workflow_paused AND workflow <> ''"
TO_RESUME: Final = "workflow_paused"

_FIND_STALE: Final = " UNION ".join(
    f"""({_PAUSED_WORKFLOWS} AND (SELECT true FROM {table} WHERE {TO_PAUSE} AND workflow = workflows.key LIMIT 1))
        UNION (
            WITH {build_distinct_values_cte("workflow", table, TO_RESUME)}
            SELECT value FROM distinct_values WHERE value IS NOT NULL AND value NOT IN ({_PAUSED_WORKFLOWS})
        )"""
    for table in _TABLES
)


async def set_execution_flags(connection: Connection, execution_ids: list[UUID], paused: bool) -> None:
    """Set `execution_paused`, on leased rows too, since a lease can expire. Requires the executions' locks."""
    for table in _TABLES if execution_ids else ():
        await connection.execute(
            f"UPDATE {table} SET execution_paused = $2 WHERE execution_id = ANY($1)", execution_ids, paused
        )


async def find_stale_workflows(connection: Connection) -> list[str]:
    """Return the workflows with a row whose `workflow_paused` differs from `workflows.paused`."""
    return [key for (key,) in await connection.fetch(_FIND_STALE)]


async def update_workflow_flags(connection: Connection, workflow: str, limit: int) -> bool:
    """Copy `workflows.paused` to at most `limit` unlocked rows of each table. Returns whether more may remain."""
    has_more = False
    for table in _TABLES:
        row_count = await connection.fetchval(
            f"""WITH updated AS (
                    UPDATE {table} SET workflow_paused = NOT workflow_paused WHERE ctid = ANY(ARRAY(
                        SELECT ctid FROM {table}
                        WHERE {TO_PAUSE} AND workflow = $1 AND (SELECT paused FROM workflows WHERE key = $1)
                        LIMIT $2 FOR UPDATE SKIP LOCKED
                    ) || ARRAY(
                        SELECT ctid FROM {table}
                        WHERE {TO_RESUME} AND workflow = $1 AND NOT (SELECT paused FROM workflows WHERE key = $1)
                        ORDER BY position LIMIT $2 FOR UPDATE SKIP LOCKED
                    )) RETURNING true
                )
                SELECT count(*) FROM updated""",
            workflow,
            limit,
        )
        has_more |= row_count == limit
    return has_more
