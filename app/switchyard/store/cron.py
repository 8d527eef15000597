"""The next tick of each cron trigger. The transaction that locks a tick's row fires it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func
from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.database import Connection
from switchyard.store.rows import Write
from switchyard.store.sql import build_first_value_query, build_index_lookup
from switchyard.store.tables import CronTick


class DueTick(NamedTuple):
    workflow: str
    version: int
    schedule: bytes
    due_at: datetime
    now: datetime


class TickAdvance(Write):
    workflow: str
    schedule: bytes
    due_at: datetime

    SQL = f"""advanced AS (
        UPDATE cron_ticks SET due_at = new.due_at FROM {{new}}
        WHERE {build_index_lookup("cron_ticks.workflow", "new.workflow")} AND cron_ticks.schedule = new.schedule
    )"""


async def lock_due_ticks(connection: Connection, limit: int) -> list[DueTick]:
    """Lock up to `limit` due ticks and their workflows, so each fires on the version with its schedule."""
    rows = await connection.fetch(
        """SELECT workflow, version, schedule, due_at, now() FROM cron_ticks JOIN workflows ON key = workflow
           WHERE due_at <= now() ORDER BY due_at LIMIT $1
           FOR UPDATE OF cron_ticks SKIP LOCKED FOR SHARE OF workflows SKIP LOCKED""",
        limit,
    )
    return [DueTick(*row) for row in rows]


async def get_seconds_to_next_tick(connection: Connection) -> float | None:
    seconds: float | None = await connection.fetchval(
        f"SELECT extract(epoch FROM {build_first_value_query('due_at', 'cron_ticks')} - now())::float8"
    )
    return seconds


async def get_workflow_ticks(session: AsyncSession, workflow: str) -> dict[bytes, CronTick]:
    return {
        tick.schedule: tick
        for tick in await session.exec(select(CronTick).where(CronTick.workflow == workflow))
    }


async def replace_schedules(
    session: AsyncSession, workflow: str, first_ticks: Mapping[bytes, Callable[[datetime], datetime]]
) -> None:
    """Replace the schedules of `workflow` by `first_ticks`. An unchanged one keeps its tick, even if due."""
    existing_ticks = await get_workflow_ticks(session, workflow)
    for schedule in existing_ticks.keys() - first_ticks.keys():
        await session.delete(existing_ticks[schedule])
    if new_schedules := first_ticks.keys() - existing_ticks.keys():
        # Not `now()`: the old schedule may have fired while this transaction waited for its lock.
        now = (await session.exec(select(func.clock_timestamp()))).one()
        session.add_all(
            CronTick(workflow=workflow, schedule=key, due_at=first_ticks[key](now)) for key in new_schedules
        )
