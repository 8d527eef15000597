"""The table of background jobs, each with the role that selects it and the phase in which it stops."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, NamedTuple, get_args

from switchyard.background import maintenance
from switchyard.background.cron_scheduler import CronScheduler
from switchyard.background.lease_reaper import reap_expired_leases
from switchyard.background.notification_relay import NotificationRelay
from switchyard.background.outbox_worker import OutboxWorker
from switchyard.background.scheduler import Scheduler
from switchyard.background.subscription_poller import poll_subscriptions
from switchyard.background.timer_poller import fire_timers
from switchyard.services.context import AppContext
from switchyard.settings import Settings

# Every process needs `notifications`, including one that only serves the API.
Role = Literal["notifications", "scheduler", "effects", "maintenance"]
# At shutdown, in-flight effects are drained. Jobs that claim new work stop before that, and the rest after it.
ShutdownPhase = Literal["before_drain", "after_drain"]


class Job(NamedTuple):
    name: str
    role: Role
    shutdown_phase: ShutdownPhase
    # One iteration, including the wait for the next.
    run_once: Callable[[], Awaitable[None]]
    is_available: bool = True


def select_roles(settings: Settings) -> tuple[Role, ...]:
    return ("notifications",) if settings.scheduler == "off" else get_args(Role)


def create_jobs(context: AppContext, worker: OutboxWorker) -> list[Job]:
    scheduler, relay = Scheduler(context), NotificationRelay(context)
    # LISTEN needs a dedicated connection, which a pooler does not provide.
    can_listen = context.settings.pooler is None
    return [
        Job("scheduler", "scheduler", "before_drain", scheduler.run_once),
        Job("timer_poller", "scheduler", "after_drain", partial(fire_timers, context)),
        Job("cron_scheduler", "scheduler", "after_drain", CronScheduler(context).run_once),
        Job(
            "queue_vacuum", "scheduler", "after_drain", partial(maintenance.vacuum_queue, context, scheduler)
        ),
        Job("outbox_worker", "effects", "before_drain", worker.claim_calls),
        Job("rate_limited_outbox_worker", "effects", "before_drain", worker.claim_rate_limited_calls),
        Job("lease_heartbeat", "effects", "after_drain", worker.send_heartbeat),
        Job("lease_reaper", "maintenance", "after_drain", partial(reap_expired_leases, context)),
        Job("retention", "maintenance", "after_drain", partial(maintenance.prune_expired_rows, context)),
        Job("pause_sync", "maintenance", "after_drain", partial(maintenance.sync_pause_flags, context)),
        Job("subscription_poller", "notifications", "after_drain", partial(poll_subscriptions, context)),
        Job("notification_receiver", "notifications", "after_drain", relay.receive_notifications, can_listen),
        Job("notification_sender", "notifications", "after_drain", relay.send_notifications, can_listen),
    ]
