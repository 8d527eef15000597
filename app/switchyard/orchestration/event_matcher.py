"""Matches events, from the API and from `emit` nodes, with the waits that listen for them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.rules.events import SentEvent, match_event
from switchyard.orchestration.context import OrchestrationContext
from switchyard.store import events, waits
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.events import BufferedEventRow, EventWait
from switchyard.values.json import create_decoder, encode
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.value_store import LazyValue

_decode_redaction: Final = create_decoder(tuple[Secrecy, tuple[Secret, ...]])


class EventMatcher:
    """Matches events with waits. The caller holds the event locks, and has written the new waits."""

    def __init__(self, context: OrchestrationContext, connection: Connection) -> None:
        self._context, self._connection = context, connection
        self._writes = BulkWrite()
        self._listeners: defaultdict[bytes, list[EventWait]] = defaultdict(list)
        self._unmatched_events: defaultdict[bytes, list[SentEvent]] = defaultdict(list)

    async def match_events(self, operations: Iterable[SentEvent | EventWait]) -> bool:
        """Process sent events and new listeners in order. Return whether any wait was resolved."""
        operations = list(operations)
        new_listeners = [operation for operation in operations if isinstance(operation, EventWait)]
        unmatched_listeners = await self._deliver_buffered_events(new_listeners)
        if sent_keys := list(
            {operation.event for operation in operations if isinstance(operation, SentEvent)}
        ):
            new_listener_set = set(new_listeners)
            stored_listeners = await events.lock_event_waits(self._connection, sent_keys)
            for listener in stored_listeners:
                if listener not in new_listener_set:
                    self._listeners[listener.event].append(listener)
            for operation in operations:
                if isinstance(operation, SentEvent):
                    await self._broadcast_event(operation)
                elif operation in unmatched_listeners:
                    await self._add_listener(operation)
        for unmatched_events in self._unmatched_events.values():
            for operation in unmatched_events:
                self._writes.add(_encode_buffered_event(operation))
        await self._writes.flush(self._connection)
        return waits.WaitResolution in self._writes

    async def _deliver_buffered_events(self, new_listeners: list[EventWait]) -> set[EventWait]:
        """Deliver each buffered event, oldest first, to the first matching listener. Return the rest."""
        unmatched: defaultdict[bytes, list[EventWait]] = defaultdict(list)
        for listener in await self._filter_open_listeners(new_listeners):
            unmatched[listener.event].append(listener)
        last_positions = dict.fromkeys(unmatched, 0)
        while queries := [
            events.EventRange(event, position, len(unmatched[event]))
            for event, position in last_positions.items()
            if unmatched[event]
        ]:
            last_positions = {}
            for buffered_event in await events.list_buffered_events(self._connection, queries):
                event = buffered_event.event
                position = buffered_event.position
                sent_event = _decode_buffered_event(buffered_event)
                last_positions[event] = position
                for listener in unmatched[event]:
                    if await self._try_deliver(listener, sent_event):
                        unmatched[event].remove(listener)
                        self._writes.add(events.EventDeletion(event, position))
                        break
        return {listener for listeners in unmatched.values() for listener in listeners}

    async def _filter_open_listeners(self, new_listeners: list[EventWait]) -> list[EventWait]:
        # A wait that an early callback resolved has no row, and must not consume an event.
        if not new_listeners:
            return []
        resolved = await waits.are_resolved(
            self._connection, [listener.wait_id for listener in new_listeners]
        )
        return [
            listener for listener, is_resolved in zip(new_listeners, resolved, strict=True) if not is_resolved
        ]

    async def _broadcast_event(self, sent_event: SentEvent) -> None:
        listeners = self._listeners[sent_event.event]
        remaining = [
            candidate for candidate in listeners if not await self._try_deliver(candidate, sent_event)
        ]
        if len(remaining) == len(listeners):
            self._unmatched_events[sent_event.event].append(sent_event)
        listeners[:] = remaining

    async def _add_listener(self, listener: EventWait) -> None:
        for sent_event in self._unmatched_events[listener.event]:
            if await self._try_deliver(listener, sent_event):
                self._unmatched_events[listener.event].remove(sent_event)
                return
        self._listeners[listener.event].append(listener)

    async def _try_deliver(self, listener: EventWait, sent_event: SentEvent) -> bool:
        graph = await self._context.workflow_cache.get_graph(
            listener.workflow, listener.version, self._connection
        )
        node = graph.nodes[listener.node]
        resolution = match_event(SYSTEM_ENVIRONMENT, sent_event, listener.workflow, node, listener.key)
        if resolution is None:
            return False
        self._writes.add(waits.WaitResolution(listener.execution_id, listener.key, encode(resolution)))
        return True


def _encode_buffered_event(sent_event: SentEvent) -> events.NewEvent:
    event, payload, workflows, secrets = sent_event
    workflow_scope = None if workflows is None else " ".join(workflows)
    redaction = encode([payload.sensitive, secrets]) if payload.sensitive or secrets else None
    return events.NewEvent(event, payload.get_encoded(), workflow_scope, redaction)


def _decode_buffered_event(row: BufferedEventRow) -> SentEvent:
    sensitive, secrets = _decode_redaction(row.redaction) if row.redaction else (0, ())
    return SentEvent(row.event, LazyValue.from_json(row.payload, sensitive), row.workflows, secrets)
