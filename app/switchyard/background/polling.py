"""Polling loops that keep background jobs running through database outages and exceptions."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Final

import structlog

from switchyard.services.context import AppContext
from switchyard.store.database import UnavailableError

log = structlog.get_logger()

_POLL_INTERVAL_SECONDS: Final = 0.5
_ERROR_BACKOFF_SECONDS: Final = 0.25


def get_poll_delay(interval_seconds: float = _POLL_INTERVAL_SECONDS) -> float:
    """Return the seconds until the next poll, aligned to a multiple of `interval_seconds`.

    Alignment lets the loops wake together: wake-ups dominate the CPU use of an idle service.
    """
    # A timer can fire slightly early, which must not cause an extra poll.
    tolerance = interval_seconds / 100
    return interval_seconds + tolerance - (time.monotonic() + tolerance) % interval_seconds


async def run_job_loop(
    context: AppContext, name: str, run_once: Callable[[], Awaitable[None]], *, run_during_shutdown: bool
) -> None:
    """Call `run_once` repeatedly until shutdown starts or, with `run_during_shutdown`, until cancelled."""
    was_unavailable = False
    while run_during_shutdown or not context.notifier.is_closing:
        try:
            await run_once()
        except UnavailableError as error:
            if not was_unavailable:
                log.warning("the database is unavailable", job=name, reason=str(error))
            was_unavailable = True
            await asyncio.sleep(_ERROR_BACKOFF_SECONDS)
        except Exception:
            log.exception("background job failed", job=name)
            await asyncio.sleep(_ERROR_BACKOFF_SECONDS)
        else:
            if was_unavailable:
                log.info("the database is available again", job=name)
            was_unavailable = False
