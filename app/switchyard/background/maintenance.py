"""Maintenance jobs that bound the size of the tables, and of the indexes that claims scan."""

import asyncio
from typing import Final

from switchyard.background.polling import get_poll_delay
from switchyard.background.scheduler import Scheduler
from switchyard.services.context import AppContext
from switchyard.services.workflows import pause_sync
from switchyard.store import inbox
from switchyard.store import retention as store_retention

_PRUNE_INTERVAL_SECONDS: Final = 10
# Small enough that each delete takes a few milliseconds.
_PRUNE_BATCH_SIZE: Final = 200
# Each claim scans the index entries of dead rows, and autovacuum runs only once a minute.
_MESSAGES_BETWEEN_VACUUMS: Final = 10_000


async def prune_expired_rows(context: AppContext) -> None:
    database, retention = context.database, context.settings.retention
    if retention is not None:
        await database.run(store_retention.prune_executions, retention, _PRUNE_BATCH_SIZE)
    while await database.run(store_retention.prune_expired_rows, _PRUNE_BATCH_SIZE):
        pass
    await asyncio.sleep(_PRUNE_INTERVAL_SECONDS)


async def sync_pause_flags(context: AppContext) -> None:
    await pause_sync.sync_stale_flags(context)
    await asyncio.sleep(get_poll_delay(interval_seconds=1))


async def vacuum_queue(context: AppContext, scheduler: Scheduler) -> None:
    await asyncio.sleep(get_poll_delay(interval_seconds=1))
    if scheduler.claimed_message_count > _MESSAGES_BETWEEN_VACUUMS:
        scheduler.claimed_message_count = 0
        await context.database.run(inbox.vacuum_queue_tables)
