"""Applies a workflow's pause or resume to its pending calls and tasks."""

from typing import Final

from switchyard.services.context import AppContext
from switchyard.store import pauses

# Bounds how long a turn can wait for a row that a batch has locked.
_BATCH_SIZE: Final = 2000


async def sync_workflow_flags(context: AppContext, workflow: str) -> None:
    """Apply `workflows.paused` after it is committed. A resume releases the oldest rows first."""
    has_more = True
    while has_more:
        has_more = await context.database.run(pauses.update_workflow_flags, workflow, _BATCH_SIZE)
        context.notifier.wake_claimers()


async def sync_stale_flags(context: AppContext) -> None:
    """Sync rows that `sync_workflow_flags` missed: locked, leased or uncommitted, or after a crash."""
    for workflow in await context.database.run(pauses.find_stale_workflows):
        await sync_workflow_flags(context, workflow)
