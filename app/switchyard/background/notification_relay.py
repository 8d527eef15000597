"""Relays notifications between replicas, so that they react before their next poll."""

import asyncio
import secrets
import time
from math import inf
from typing import Final

from switchyard.background.polling import get_poll_delay
from switchyard.services.context import AppContext
from switchyard.store import notifications

# Under load, notifications within this interval are coalesced.
_COALESCE_SECONDS: Final = 0.01
# After several intervals without a notification, a replica assumes no peers and sends only heartbeats.
_HEARTBEAT_SECONDS: Final = 3


class NotificationRelay:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._replica_id = secrets.token_hex(8)
        self._last_received_at = self._last_sent_at = -inf

    async def receive_notifications(self) -> None:
        async with notifications.listen_for_notifications(
            self._context.database, self._on_notification
        ) as is_disconnected:
            while not is_disconnected():
                await asyncio.sleep(get_poll_delay(interval_seconds=1))

    async def send_notifications(self) -> None:
        notifier = self._context.notifier
        topics, notifier.pending_topics = notifier.pending_topics, set()
        if topics or time.monotonic() > self._last_sent_at + _HEARTBEAT_SECONDS:
            self._last_sent_at = time.monotonic()
            await self._context.database.run(
                notifications.send_notification, " ".join([self._replica_id, *topics])
            )
            await asyncio.sleep(_COALESCE_SECONDS)
        notifier.has_peers = time.monotonic() < self._last_received_at + 4 * _HEARTBEAT_SECONDS
        await notifier.relay_event.wait(_HEARTBEAT_SECONDS)

    def _on_notification(self, payload: str) -> None:
        sender, *topics = payload.split(" ")
        notifier = self._context.notifier
        if sender == self._replica_id:
            return
        self._last_received_at, notifier.has_peers = time.monotonic(), True
        if not topics:  # The sender may be new, and unaware of this replica.
            notifier.notify_peers("answer")
        if "queue" in topics:
            notifier.inbox_event.set()
        if "watches" in topics:
            notifier.subscription_event.set()
