"""The outcomes that a node handler can return, and the result of a node run or branch."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias, final

import msgspec
from msgspec import Struct

from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.values.json import Json
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy, is_sensitive
from switchyard.values.statuses import EXIT, PROCESS, STAGES, EndStatus
from switchyard.values.value_store import LazyValue

if TYPE_CHECKING:
    from switchyard.nodes.base import Context


class RunResult(Struct, omit_defaults=True):
    """The final status and output of a node run or a branch."""

    status: EndStatus
    output: LazyValue | None = None
    error: LazyValue | None = None
    port: str | None = None
    stages_passed: int = EXIT
    # A limit was exceeded: no port catches the error, and every container propagates it.
    fatal: bool = False
    is_propagated: bool = msgspec.field(default=False, name="is_taken_over")

    def propagate_to_container(self) -> "RunResult":
        """Return the result of the container node whose branch ended with this result."""
        return RunResult(self.status, None, self.error, "error", PROCESS, self.fatal, True)


@final
class EmitEvent(Struct):
    name: str
    key: str
    payload: Json
    sensitive: Secrecy = 0
    secrets: tuple[Secret, ...] = ()


class StartChild(Struct):
    workflow: str
    version: int
    input: Json
    id: str
    input_secrecy: Secrecy = 0


class EffectRequest(Struct):
    """A side effect that is performed for a node, once per attempt."""

    # The name of the node type. For an effect node type, it selects the handler.
    kind: str
    # The concurrency key, which names the resource whose concurrency is limited: a host, a queue or a workflow.
    target: str
    request: Json

    @property
    def is_task(self) -> bool:
        return get_awaited(self.kind) is Awaited.WORKER

    @property
    def is_child_execution(self) -> bool:
        return get_awaited(self.kind) is Awaited.CHILD


class Done(Struct):
    """The node produced `result`. The other fields apply only if its `output` and guards succeed too."""

    result: Json
    port: str | None = "success"
    assignments: dict[str, Json] | None = None
    command: EmitEvent | StartChild | None = None
    control_flow: "Literal['break', 'continue'] | StopExecution | None" = None


class StopExecution(Struct):
    """End the whole execution."""

    status: EndStatus
    message: str


@final
class Failed(Struct):
    code: str
    message: str
    status: EndStatus = "failed"
    details: Json = None
    # Recorded in place of a `message` that can quote a value, if the node has read a sensitive one.
    redacted_message: str = ""

    def to_error_object(self, node: str | None, stage: int | None) -> dict[str, Json]:
        """Return the `error` object that expressions and the API expose."""
        return {
            "node": node,
            "status": self.status,
            "code": self.code,
            "message": self.message,
            "stage": None if stage is None else STAGES[stage],
            "details": self.details,
        }

    def to_run_result(
        self,
        node: str | None,
        stage: int | None = PROCESS,
        details_secrecy: Secrecy = 0,
        sensitive_fields: Iterable[str] = (),
        has_read_sensitive: bool = False,
    ) -> RunResult:
        port: str | None = "error"
        if self.status in ("rejected", "cancelled"):
            port = "rejected" if self.status == "rejected" else None
        elif self.status == "failed" and self.code == "timeout":
            port = "timeout"
        redacted_message = self.redacted_message if has_read_sensitive else ""
        if redacted_message not in ("", self.message):
            sensitive_fields = (*sensitive_fields, "message")
        error = LazyValue.of(
            self.to_error_object(node, stage), get_error_secrecy(details_secrecy, sensitive_fields)
        )
        error.redacted_message = redacted_message
        return RunResult(self.status, None, error, port, stage or PROCESS, is_fatal(self.status, self.code))


def get_error_secrecy(details_secrecy: Secrecy, sensitive_fields: Iterable[str] = ()) -> Secrecy:
    """Return the secrecy of an error object. Fields are redacted individually, to preserve its structure."""
    fields = set(sensitive_fields)
    if is_sensitive(details_secrecy) or (fields and details_secrecy):
        fields.add("details")
    return tuple((field,) for field in sorted(fields)) or details_secrecy


def list_sensitive_fields(error_secrecy: Secrecy) -> list[str]:
    if isinstance(error_secrecy, int):
        return ["details"] if is_sensitive(error_secrecy) else []
    return [str(path[0]) for path in error_secrecy]


def is_fatal(status: str, code: str) -> bool:
    return status == "error" and code == "limit"


def create_limit_failure(message: str) -> Failed:
    return Failed("limit", message, "error")


class Wait(Struct):
    """Suspend the branch until the wait is resolved."""

    port: str = "pending"
    # The timestamp at which the node completes automatically.
    until: float | None = None
    # The default result, used when `until` is reached or an operator supplies none.
    result: LazyValue | None = None
    event: tuple[str, str] | None = None
    # Stored with the wait, for the client that resolves it.
    details: Json = None


class SpawnBranch(Struct):
    """Start a branch inside the node."""

    targets: tuple[str, ...]
    label: int | str = 0
    # Set for a loop iteration, whose label is its index.
    item: LazyValue | None = None


class ContainerState(Struct, tag_field="kind", omit_defaults=True):
    """The state of a node that runs child branches. It is stored in the snapshot.

    Loading a stored value may interrupt either method, which is then called again. Each must therefore
    finish all of its reads before it mutates state.
    """

    def advance(
        self, context: "Context", open_branch_count: int
    ) -> SpawnBranch | Done | Failed | RunResult | None:
        """Start a branch, end the node (cancelling its open branches), or return None to keep waiting."""
        raise NotImplementedError

    def on_branch_ended(self, label: int | str, result: RunResult, context: "Context") -> None:
        raise NotImplementedError


Outcome: TypeAlias = Done | Failed | Wait | EffectRequest | ContainerState
