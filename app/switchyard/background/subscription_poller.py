"""Notifies this process's `?wait=` requests, streams and workers of changes made by other replicas."""

from switchyard.background.polling import get_poll_delay
from switchyard.services.context import AppContext
from switchyard.store import executions, tasks


async def poll_subscriptions(context: AppContext) -> None:
    """Poll all execution subscriptions with one query, and all queue subscriptions with another."""
    notifier = context.notifier
    await notifier.subscription_event.wait(get_poll_delay())
    if execution_ids := notifier.subscribed_execution_ids:
        for id, progress in (await context.database.run(executions.get_progress, execution_ids)).items():
            notifier.notify_progress(id, *progress)
    if queues := notifier.subscribed_queues:
        for queue in await context.database.run(tasks.find_nonempty_queues, queues):
            notifier.notify_task_available(queue)
