"""Notifications and metrics that are deferred until a transaction has committed."""

import time
from collections import Counter
from math import inf
from uuid import UUID

from switchyard.observability import metrics
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.notifier import AutoResetEvent


class PostCommitActions:
    def __init__(self, context: OrchestrationContext) -> None:
        self._context = context
        self.has_enqueued = False
        # (execution id, history length, has ended)
        self.progress: list[tuple[UUID, int, bool]] = []
        self.ended_executions: list[metrics.ExecutionOutcome] = []
        self.compensation_failures: Counter[str] = Counter()
        self.wakeup_events: set[AutoResetEvent] = set()
        self.task_queues: set[int] = set()
        self.cancelled_effects: list[tuple[UUID, str]] = []
        self._earliest_deadline = inf

    def add_timer(self, delay_seconds: float) -> None:
        self._earliest_deadline = min(self._earliest_deadline, time.monotonic() + delay_seconds)

    def run(self) -> None:
        notifier = self._context.notifier
        for progress in self.progress:
            notifier.notify_progress(*progress)
        for queue in self.task_queues:
            notifier.notify_task_available(queue)
        if self.progress:
            notifier.notify_peers("watches")
        if self.has_enqueued:
            notifier.notify_enqueued()
        for event in self.wakeup_events:
            event.set()
        for effect_key in self.cancelled_effects:
            self._context.in_flight_effects.cancel(effect_key)
        if self._earliest_deadline < inf:
            notifier.notify_timer_added(self._earliest_deadline - time.monotonic())
        metrics.record_outcomes(self.ended_executions)
        metrics.record_compensation_failures(self.compensation_failures)
