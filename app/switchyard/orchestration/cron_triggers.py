"""Fires cron triggers. A tick's execution and the advance to the next tick commit together."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Final

import structlog
from uuid_utils.compat import uuid7

from switchyard.definition.graph import Cron
from switchyard.engine.rules import triggers
from switchyard.orchestration import execution_factory
from switchyard.orchestration.context import OrchestrationContext
from switchyard.store import cron
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.values.errors import InvalidRequestError
from switchyard.values.times import format_time

log = structlog.get_logger()

# A tick that is overdue by at most this threshold counts as delayed, not missed.
_MISFIRE_THRESHOLD_SECONDS: Final = 5
_MAX_SCHEDULES: Final = 50
_MAX_TICKS_PER_SCHEDULE: Final = 100
_ONE_MICROSECOND: Final = timedelta(microseconds=1)


async def fire_due_ticks(
    connection: Connection, context: OrchestrationContext, uptime_seconds: float
) -> bool:
    """Return whether any tick was due. `uptime_seconds` is how long this process could fire ticks."""
    due_schedules, writes = await cron.lock_due_ticks(connection, _MAX_SCHEDULES), BulkWrite()
    for workflow, version, schedule, due_at, now in due_schedules:
        graph = await context.workflow_cache.get_graph(workflow, version, connection)
        trigger = graph.trigger_config.crons[schedule]
        missed_before = now - timedelta(seconds=min(_MISFIRE_THRESHOLD_SECONDS, uptime_seconds))
        *ticks, next_tick = islice(
            _iterate_ticks(trigger, due_at, missed_before, now), _MAX_TICKS_PER_SCHEDULE
        )
        writes.add(cron.TickAdvance(workflow, schedule, next_tick))
        input = triggers.fill_input_defaults(graph, trigger.spec.input)
        for tick in ticks:
            request = execution_factory.StartRequest(
                workflow, input, {"type": "cron", "scheduled_at": format_time(tick)}, "cron"
            )
            try:
                writes.add(execution_factory.create_execution(uuid7(), request, version, graph))
            except InvalidRequestError as error:
                log.error(
                    "cron tick failed to start an execution",
                    workflow=workflow,
                    tick=format_time(tick),
                    reason=str(error),
                )
    await writes.flush(connection)
    return bool(due_schedules)


def _iterate_ticks(
    trigger: Cron, tick: datetime, missed_before: datetime, now: datetime
) -> Iterator[datetime]:
    """Yield the ticks to fire, starting at `tick`, and then the first future tick."""
    schedule, policy = trigger.schedule, trigger.spec.missed
    if tick < missed_before and policy != "all":
        if policy == "latest":
            yield schedule.get_latest_tick(missed_before - _ONE_MICROSECOND) or tick
        tick = schedule.get_next_tick(missed_before - _ONE_MICROSECOND)
    while tick <= now:
        yield tick
        tick = schedule.get_next_tick(tick)
    yield tick
