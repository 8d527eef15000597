"""Fires due cron ticks, and sleeps until the next one."""

import time
from math import inf
from typing import Final

from switchyard.background.polling import get_poll_delay
from switchyard.orchestration.cron_triggers import fire_due_ticks
from switchyard.services.context import AppContext
from switchyard.store import cron

# Avoids a busy loop while another replica has locked a due tick.
_MIN_SLEEP_SECONDS: Final = 0.02


class CronScheduler:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._started_at = time.monotonic()

    async def run_once(self) -> None:
        database, notifier = self._context.database, self._context.notifier
        seconds_to_next = await database.run(cron.get_seconds_to_next_tick)
        if seconds_to_next is not None and seconds_to_next <= 0:
            uptime_seconds = min(time.monotonic() - self._started_at, database.reachable_seconds)
            if await database.run_in_transaction(fire_due_ticks, self._context.orchestration, uptime_seconds):
                notifier.notify_enqueued()
                return
        sleep_seconds = inf if seconds_to_next is None else max(_MIN_SLEEP_SECONDS, seconds_to_next)
        await notifier.cron_event.wait(min(sleep_seconds, get_poll_delay()))
