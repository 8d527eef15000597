"""Resolves waits whose deadline has passed. Deadlines are stored in the database, and survive restarts."""

import asyncio
from math import inf
from typing import Final

from switchyard.background.polling import get_poll_delay
from switchyard.services.context import AppContext
from switchyard.store import waits

_BATCH_SIZE: Final = 500


async def fire_timers(context: AppContext) -> None:
    notifier = context.notifier
    notifier.next_timer_poll_at = inf
    fired_count, seconds_to_next = await context.database.run(waits.fire_due_timers, _BATCH_SIZE)
    if fired_count:
        notifier.notify_enqueued()
    if fired_count < _BATCH_SIZE:
        sleep_seconds = min(get_poll_delay(), inf if seconds_to_next is None else seconds_to_next)
        notifier.next_timer_poll_at = asyncio.get_running_loop().time() + sleep_seconds
        await notifier.timer_event.wait(sleep_seconds)
