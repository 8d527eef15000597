"""In-process wake-up notifications. They only reduce latency: every waiter also polls."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from math import inf
from typing import TypeVar
from uuid import UUID


class AutoResetEvent:
    """Auto-reset event for one waiter. `set()` wakes the current or next `wait()`; calls coalesce."""

    def __init__(self) -> None:
        self._is_set = False
        self._waiter: asyncio.Future[None] | None = None

    def set(self) -> None:
        self._is_set = True
        self._wake_waiter()

    async def wait(self, timeout_seconds: float) -> bool:
        """Return whether the event was set within `timeout_seconds`."""
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = loop.call_later(timeout_seconds, self._wake_waiter)
            try:
                await self._waiter
            finally:
                timer.cancel()
        was_set, self._is_set = self._is_set, False
        return was_set

    def _wake_waiter(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


class ExecutionSubscription(AutoResetEvent):
    """Set when an execution ends, or its history exceeds `seen_entry_count` entries."""

    seen_entry_count: float = inf


K = TypeVar("K")
E = TypeVar("E", bound=AutoResetEvent)


class Notifier:
    def __init__(self) -> None:
        self.inbox_event = AutoResetEvent()
        self.outbox_event = AutoResetEvent()
        self.rate_limited_outbox_event = AutoResetEvent()
        self.cron_event = AutoResetEvent()
        self.timer_event = AutoResetEvent()
        # The time of the next timer poll, on the event loop's clock.
        self.next_timer_poll_at = inf
        self.subscription_event = AutoResetEvent()
        # Whether other replicas exist, the topics to send to them, and the event that wakes the relay.
        self.has_peers = False
        self.pending_topics: set[str] = set()
        self.relay_event = AutoResetEvent()
        self.is_closing = False
        self.closing_since = inf
        # Long-polling workers by queue, in arrival order.
        self._workers: dict[int, list[AutoResetEvent]] = {}
        self._subscriptions: dict[UUID, list[ExecutionSubscription]] = {}

    def notify_enqueued(self) -> None:
        self.inbox_event.set()
        self.notify_peers("queue")

    def wake_claimers(self) -> None:
        """Wake the outbox worker, and the subscription poller of every replica, after a resume."""
        for event in (self.outbox_event, self.rate_limited_outbox_event, self.subscription_event):
            event.set()
        self.notify_peers("watches")

    def notify_peers(self, topic: str) -> None:
        if self.has_peers:
            self.pending_topics.add(topic)
            self.relay_event.set()

    def notify_timer_added(self, delay_seconds: float) -> None:
        if asyncio.get_running_loop().time() + delay_seconds < self.next_timer_poll_at:
            self.timer_event.set()

    def notify_task_available(self, queue: int, after: AutoResetEvent | None = None) -> None:
        """Wake only the longest-waiting worker, or the one following `after`, to avoid contention."""
        workers = self._workers.get(queue, [])
        for worker in workers[workers.index(after) + 1 if after else 0 :][:1]:
            worker.set()

    @property
    def subscribed_queues(self) -> list[int]:
        return list(self._workers)

    def subscribe_to_queue(self, queue: int) -> AbstractContextManager[AutoResetEvent]:
        return _register_event(self._workers, queue, AutoResetEvent())

    def notify_progress(self, id: UUID, entry_count: int, has_ended: bool) -> None:
        for subscription in self._subscriptions.get(id, ()):
            if has_ended or entry_count > subscription.seen_entry_count:
                subscription.set()

    @property
    def subscribed_execution_ids(self) -> list[UUID]:
        return list(self._subscriptions)

    def subscribe_to_execution(self, id: UUID) -> AbstractContextManager[ExecutionSubscription]:
        """Subscribe to execution `id`. Do so before reading it, or an intervening change is missed."""
        subscription = ExecutionSubscription()
        if self.is_closing:
            subscription.set()
        return _register_event(self._subscriptions, id, subscription)

    def close(self) -> None:
        """Start shutdown: wake the consumers and every long-polling request."""
        self.is_closing, self.closing_since = True, min(self.closing_since, time.monotonic())
        consumer_events = (self.inbox_event, self.outbox_event, self.rate_limited_outbox_event)
        for event in chain(consumer_events, *self._subscriptions.values(), *self._workers.values()):
            event.set()


@contextmanager
def _register_event(registry: dict[K, list[E]], key: K, event: E) -> Iterator[E]:
    registry.setdefault(key, []).append(event)
    try:
        yield event
    finally:
        registry[key].remove(event)
        if not registry[key]:
            del registry[key]
