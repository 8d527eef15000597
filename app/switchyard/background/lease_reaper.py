"""Releases the calls and tasks whose leases have expired."""

import asyncio

from switchyard.background.polling import get_poll_delay
from switchyard.services.context import AppContext
from switchyard.services.waits import task_delivery
from switchyard.store import outbox


async def reap_expired_leases(context: AppContext) -> None:
    if await context.database.run(outbox.release_expired_leases, context.database.reachable_seconds):
        context.notifier.outbox_event.set()
        context.notifier.rate_limited_outbox_event.set()
    if not await task_delivery.reap_expired_leases(context):
        await asyncio.sleep(get_poll_delay(interval_seconds=1))
