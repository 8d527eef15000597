"""Whether a wait that a callback URL or an approval link addresses can still be resolved."""

from typing import Literal

from switchyard.engine.checkpoints import unpack_checkpoint
from switchyard.engine.late_messages import is_awaited_by_retry
from switchyard.engine.snapshot import Snapshot
from switchyard.engine.waits import is_awaited_by_compensation_retry, is_upcoming_wait
from switchyard.values.value_store import ValueStore

# `retryable`: the execution or a compensation has failed, and a retry would open the wait.
WaitState = Literal["open", "upcoming", "retryable", "gone"]


def get_state_in_active_execution(snapshot: Snapshot, value_store: ValueStore, key: str) -> WaitState:
    """Return the state of the wait `key`, which is not open. Raises NotLoadedError for a large checkpoint."""
    if is_upcoming_wait(snapshot, value_store, key):
        return "upcoming"
    if snapshot.checkpoint is None or snapshot.has_compensated:
        return "retryable" if is_awaited_by_compensation_retry(snapshot, key) else "gone"
    # The last turn's time slice expired between a failure and the end of the execution.
    return get_state_in_ended_execution(unpack_checkpoint(snapshot.checkpoint, value_store), value_store, key)


def get_state_in_ended_execution(checkpoint: Snapshot, value_store: ValueStore, key: str) -> WaitState:
    return "retryable" if is_awaited_by_retry(checkpoint, value_store, key) else "gone"
