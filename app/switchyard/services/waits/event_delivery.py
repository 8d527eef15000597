"""Sends events to the waits that listen for them. Concurrent requests share one transaction."""

from typing import NamedTuple

from switchyard.engine.rules.events import SentEvent
from switchyard.engine.waits import compute_event_key
from switchyard.orchestration.event_matcher import EventMatcher
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions.triggers import IdempotentRequest
from switchyard.store import events, execution_inserts
from switchyard.store.database import Connection, run_transaction
from switchyard.values.json import Json, compute_fingerprint
from switchyard.values.value_store import LazyValue


class _SendRequest(NamedTuple):
    context: AppContext
    sent_event: SentEvent
    idempotency: IdempotentRequest | None


async def send_event(
    context: AppContext, principal: Principal, name: str, key: str, payload: Json, idempotency_key: str | None
) -> bool:
    """Send an event. Return False, and send nothing, for a duplicate `idempotency_key`."""
    principal.require_scope("trigger")
    sent_event = SentEvent(compute_event_key(name, key), LazyValue.of(payload), principal.workflows)
    idempotency = None
    if idempotency_key is not None:
        # Scoped by accessible workflows, so that one API key cannot consume another's Idempotency-Key.
        workflow_scope = () if principal.workflows is None else (sorted(principal.workflows),)
        idempotency = IdempotentRequest(
            compute_fingerprint(["event", idempotency_key, *workflow_scope]),
            compute_fingerprint([name, key, payload]),
        )
    original_digest = await context.database.run_grouped(
        _send_in_transaction, _SendRequest(context, sent_event, idempotency), sent_event.payload.size
    )
    context.notifier.notify_enqueued()
    if idempotency and original_digest:
        idempotency.require_match(original_digest)
    return original_digest is None


async def _send_in_transaction(connection: Connection, requests: list[_SendRequest]) -> list[bytes | None]:
    return await run_transaction(connection, _send_events, requests)


async def _send_events(connection: Connection, requests: list[_SendRequest]) -> list[bytes | None]:
    """Return, for each request, the digest of the original if it is a duplicate, or else None."""
    keys = dict(request.idempotency for request in reversed(requests) if request.idempotency)
    known_digests = await execution_inserts.insert_idempotency_keys(connection, keys) if keys else {}
    duplicate_digests, new_events = [], []
    for _, sent_event, idempotency in requests:
        duplicate_digests.append(known_digests.get(idempotency.key) if idempotency else None)
        if duplicate_digests[-1] is None:
            new_events.append(sent_event)
        if idempotency:
            known_digests.setdefault(*idempotency)
    await events.lock_events(connection, (sent_event.event for sent_event in new_events))
    await EventMatcher(requests[0].context.orchestration, connection).match_events(new_events)
    return duplicate_digests
