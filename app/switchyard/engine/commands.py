"""The side effects that a turn requests. Commands take effect in the commit that saves the turn."""

from typing import TypeAlias

from msgspec import Struct

from switchyard.engine.messages import Cancel
from switchyard.nodes.outcomes import EmitEvent
from switchyard.values.json import Json
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy


class OpenWait(Struct):
    key: str
    # None for an internal timer, which cannot be resolved externally and is not listed.
    node: str | None = None
    type: str | None = None
    seq: int = 0
    iteration: tuple[int, ...] = ()
    deadline: float | None = None
    event: bytes | None = None
    details: Json = None
    # For a reopened approval: the decisions already submitted.
    decisions: Json = None


class CloseWait(Struct):
    """Close an unresolved wait."""

    key: str
    event: bytes | None = None


class StartChildExecution(Struct):
    """Start a child execution."""

    id: str
    workflow: str
    version: int
    input: bytes
    # The parent's wait that the child's result resolves.
    wait_key: str | None
    # In a retry of the parent: the earlier child that this one resumes from.
    retry_of: str | None = None
    new_idempotency_keys: bool = False
    # The sensitive parts of `input`.
    input_secrecy: Secrecy = 0
    secrets: tuple[Secret, ...] = ()


class RateLimit(Struct):
    key: str
    limit: int
    per: float


class ScheduleCall(Struct):
    """Make one attempt of an effect node type. A `WaitResolved` for `key` has its result."""

    key: str
    kind: str
    target: str
    request: bytes
    # The same for every attempt of a node run.
    idempotency_key: str
    timeout: float
    rate: RateLimit | None


class ScheduleTask(Struct):
    """Enqueue one attempt of a task for workers. It also has an open wait with the same key."""

    key: str
    queue: str
    input: bytes
    idempotency_key: str
    attempt: int
    timeout: float | None
    max_deliveries: int


class CancelCall(Struct):
    key: str


class CancelTask(Struct):
    key: str


class CancelChildExecution(Struct):
    id: str
    keeps_checkpoint: bool = False

    def create_cancel(self) -> Cancel:
        return Cancel(
            "the parent execution no longer waits for this one", keeps_checkpoint=self.keeps_checkpoint
        )


Command: TypeAlias = (
    OpenWait
    | CloseWait
    | EmitEvent
    | StartChildExecution
    | CancelChildExecution
    | ScheduleCall
    | CancelCall
    | ScheduleTask
    | CancelTask
)
