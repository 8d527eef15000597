"""Matches an event with a wait that listens for its name and key."""

from collections.abc import Collection
from typing import Final, NamedTuple

from msgspec import Raw

from switchyard.definition.graph import Node
from switchyard.engine.environment import StandaloneEnvironment
from switchyard.engine.messages import WaitResolved
from switchyard.engine.rules.callbacks import match_payload
from switchyard.engine.waits import compute_event_key
from switchyard.nodes.outcomes import EmitEvent
from switchyard.values.redaction import Secret
from switchyard.values.value_store import LazyValue

# How long an unmatched event is buffered. The first matching wait consumes it.
BUFFER_RETENTION_SECONDS: Final = 24 * 3600


class SentEvent(NamedTuple):
    event: bytes
    payload: LazyValue
    # The workflows that the sender's API key can access, or None for all. Only these receive the event.
    workflows: Collection[str] | None = None
    secrets: tuple[Secret, ...] = ()

    @classmethod
    def from_command(cls, command: EmitEvent) -> "SentEvent":
        payload = LazyValue.of(command.payload, command.sensitive)
        return cls(compute_event_key(command.name, command.key), payload, secrets=command.secrets)


def match_event(
    environment: StandaloneEnvironment, sent_event: SentEvent, workflow: str, node: Node, wait_key: str
) -> WaitResolved | None:
    """Return the message that resolves the wait `wait_key`, or None if `node` does not accept the event."""
    if sent_event.workflows is not None and workflow not in sent_event.workflows:
        return None
    payload = sent_event.payload
    if match_payload(environment, node, payload.get()) is not True:
        return None
    return WaitResolved(
        wait_key, output=Raw(payload.get_encoded()), sensitive=payload.sensitive, secrets=sent_event.secrets
    )
