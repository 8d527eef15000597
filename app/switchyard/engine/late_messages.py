"""Messages accepted after a failure's checkpoint. They are stored in it and delivered to the retry."""

from collections.abc import Iterable, Mapping

from msgspec import Raw
from msgspec.structs import replace

from switchyard.definition.graph import Graph
from switchyard.engine import waits
from switchyard.engine.history import ActionRecorded
from switchyard.engine.messages import Message, RecordAction, WaitResolved
from switchyard.engine.redaction import add_referenced_secrets
from switchyard.engine.snapshot import LateMessage, Snapshot
from switchyard.engine.wait_tokens import get_node_id, parse_identity
from switchyard.values.value_store import LazyValue, ValueStore


def create_action_entry(message: Message, now: float) -> ActionRecorded | None:
    """Return the history entry of the decision or operator action in `message`, if it has one."""
    if not isinstance(message, WaitResolved | RecordAction) or message.actor is None:
        return None
    return ActionRecorded(message.action, message.actor, message.wait and get_node_id(message.wait), now)


def get_output(message: WaitResolved | RecordAction) -> LazyValue | None:
    if isinstance(message, WaitResolved) and message.output:
        return LazyValue.from_json(bytes(message.output), message.sensitive)
    return None


def create_late_message(message: WaitResolved | RecordAction) -> LateMessage:
    if isinstance(message, RecordAction):
        return LateMessage(message)
    # The retry may not have opened the wait yet, and has no in-flight effect of the old execution to stop.
    is_early = parse_identity(message.wait) is not None
    return LateMessage(replace(message, output=Raw(), is_early=is_early, actor=None), get_output(message))


def add_late_messages(
    checkpoint: Snapshot, value_store: ValueStore, late_messages: Iterable[LateMessage]
) -> None:
    """Append to `checkpoint` each of `late_messages` that a retry from it can consume."""
    for late_message in late_messages:
        message = late_message.message
        is_early = isinstance(message, WaitResolved) and message.is_early and late_message.output is not None
        if message.wait in checkpoint.waits or (
            is_early and is_awaited_by_retry(checkpoint, value_store, message.wait or "")
        ):
            checkpoint.late_messages.append(late_message)


def store_late_messages(
    checkpoint: Snapshot,
    value_store: ValueStore,
    graph: Graph,
    secrets: Mapping[str, str],
    messages: Iterable[Message],
) -> None:
    """Add to the `checkpoint` of an ended execution those of `messages` that its retry can consume."""
    for message in messages:
        if isinstance(message, WaitResolved):
            add_referenced_secrets(graph, secrets, message)
        if isinstance(message, WaitResolved | RecordAction):
            add_late_messages(checkpoint, value_store, [create_late_message(message)])


def is_awaited_by_retry(checkpoint: Snapshot, value_store: ValueStore, key: str) -> bool:
    """Return whether a retry from `checkpoint` would wait at `key`, unless that wait is what failed."""
    if checkpoint.failure_point is None:
        return waits.is_awaited_by_compensation_retry(checkpoint, key)
    if checkpoint.failure_point.branch in checkpoint.branches:
        failed = checkpoint.get_branch(checkpoint.failure_point.branch, value_store).node_run
        if failed and failed.stable_wait_key == key:
            return False
    return waits.is_upcoming_wait(checkpoint, value_store, key)
