"""Starts and stops the background jobs."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Final

from switchyard.background.jobs import Job, Role, ShutdownPhase, create_jobs
from switchyard.background.outbox_worker import OutboxWorker
from switchyard.background.polling import run_job_loop
from switchyard.effects.executor import open_executor
from switchyard.effects.registry import HANDLERS_BY_KIND
from switchyard.services.context import AppContext
from switchyard.store.database import UnavailableError

# Measured from the shutdown signal. A call that takes longer is executed again after a restart.
_CALLS_GRACE_SECONDS: Final = 30
# An interrupted batch is rolled back and runs again.
_BATCH_GRACE_SECONDS: Final = 3


@asynccontextmanager
async def run_background_jobs(context: AppContext, roles: Collection[Role]) -> AsyncIterator[None]:
    """Run the jobs that have one of `roles`, and shut them down phase by phase on exit."""
    async with open_executor(context.settings, HANDLERS_BY_KIND.values()) as executor:
        worker = OutboxWorker(context, executor)
        jobs = [job for job in create_jobs(context, worker) if job.role in roles and job.is_available]
        consumer_tasks = _start_jobs(context, jobs, "before_drain")
        support_tasks = _start_jobs(context, jobs, "after_drain")
        try:
            yield
        finally:
            context.notifier.close()
            if consumer_tasks:
                await asyncio.wait(consumer_tasks, timeout=_BATCH_GRACE_SECONDS)
            await _cancel_tasks(consumer_tasks)
            with suppress(UnavailableError):
                await worker.drain_calls(
                    context.notifier.closing_since + _CALLS_GRACE_SECONDS - time.monotonic()
                )
            await _cancel_tasks(support_tasks)


def _start_jobs(context: AppContext, jobs: list[Job], phase: ShutdownPhase) -> list[asyncio.Task[None]]:
    return [
        asyncio.create_task(
            run_job_loop(context, job.name, job.run_once, run_during_shutdown=phase == "after_drain"),
            name=job.name,
        )
        for job in jobs
        if job.shutdown_phase == phase
    ]


async def _cancel_tasks(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
