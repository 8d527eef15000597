"""Response models. Unknown fields from a newer server are ignored."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Final, Generic, Literal, Self, TypeAlias, TypedDict, TypeVar

from msgspec import Struct

T = TypeVar("T")

Json: TypeAlias = Any
EndStatus: TypeAlias = Literal["completed", "failed", "error", "cancelled", "rejected"]
Status: TypeAlias = Literal["queued", "in_progress", EndStatus]
State: TypeAlias = Literal["idle", "running", "paused", "completed", "failed", "cancelled"]

_ACTIVE_STATUSES: Final = ("queued", "in_progress")


class Filters(TypedDict, total=False):
    """Execution filters, combined with AND."""

    workflow: str
    version: int
    status: str
    state: str
    parent_id: str
    labels: Mapping[str, str]
    error_code: str
    error_node: str
    retried: bool
    undo_failed: bool
    created_after: datetime
    created_before: datetime
    finished_after: datetime
    finished_before: datetime


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Remark(Struct, frozen=True):
    pointer: str
    message: str


class Workflow(Struct, frozen=True):
    key: str
    version: int
    name: str | None
    description: str | None
    enabled: bool
    paused: bool
    warnings: list[Remark]
    actor: str
    created_at: datetime


class Failure(Struct, frozen=True, omit_defaults=True):
    node: str | None
    status: str
    code: str
    message: str
    stage: str | None
    details: Json
    undo_failures: tuple[Json, ...] = ()


class Thread(Struct, frozen=True):
    name: str
    state: State
    status_id: int


class OpenWait(Struct, frozen=True):
    id: str
    node: str
    type: str
    iteration: tuple[int, ...]
    callback_url: str | None
    deadline: datetime | None


class ExecutionSummary(Struct, frozen=True, kw_only=True):
    """An execution in a list response, without its input and output."""

    id: str
    workflow: str
    version: int
    status: Status
    state: State
    status_id: int
    held: bool
    error: Failure | None
    labels: dict[str, str]
    actor: str
    parent_id: str | None
    retry_of: str | None
    retried_by: str | None
    threads: list[Thread]
    waiting: list[OpenWait]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    undo_failed: bool = False

    @property
    def ended(self) -> bool:
        return self.status not in _ACTIVE_STATUSES

    @property
    def pruned(self) -> bool:
        """Whether this is the response to a repeated start whose execution was deleted by retention.

        Its `id`, `version` and `status` are retained. Its `output` and `error` are always None.
        """
        return self.ended and self.finished_at is None


class Execution(ExecutionSummary, frozen=True, kw_only=True):
    input: Json
    output: Json


class NodeRun(Struct, frozen=True):
    seq: int
    node: str
    type: str
    thread: str
    iteration: tuple[int, ...]
    status: Literal["waiting", EndStatus]
    stage: str
    port: str | None
    attempts: int
    input: Json
    output: Json
    error: Failure | None
    started_at: datetime
    finished_at: datetime | None


class StageEvent(Struct, frozen=True, tag_field="event", tag="stage"):
    """The node run `seq` has passed a stage."""

    id: int
    seq: int
    node: str
    stage: str


class StatusEvent(Struct, frozen=True, tag_field="event", tag="execution"):
    id: int
    status: Status
    state: State

    @property
    def ended(self) -> bool:
        return self.status not in _ACTIVE_STATUSES


Event: TypeAlias = StageEvent | StatusEvent


class Approval(Struct, frozen=True):
    id: str
    execution_id: str
    workflow: str
    node: str
    iteration: tuple[int, ...]
    title: str
    assignees: list[str]
    mode: str
    form: Json
    details: Json
    decisions: list[dict[str, Json]]
    links: dict[str, str]
    created_at: datetime
    deadline: datetime | None

    @property
    def undecided(self) -> list[str]:
        """The assignees who have not decided yet."""
        decided = {decision["assignee"] for decision in self.decisions}
        return [assignee for assignee in self.assignees if assignee not in decided]


class Task(Struct, frozen=True):
    id: str
    token: str
    execution_id: str
    node: str
    input: Json
    attempt: int
    delivery: int


class BulkCount(int):
    """The number of executions that a bulk operation affected. `skipped` counts the rest by reason code."""

    skipped: dict[str, int]

    def __new__(cls, count: int, skipped: Mapping[str, int] | None = None) -> Self:
        instance = super().__new__(cls, count)
        instance.skipped = dict(skipped or {})
        return instance


class QueueStatus(Struct, frozen=True):
    paused: bool
    depth: int


class ApiKey(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    scopes: list[str]
    workflows: list[str] | None
    queues: list[str] | None
    created_at: datetime
    # Set only in the response that creates the key.
    key: str | None = None
