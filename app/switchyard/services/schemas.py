"""Response schemas for executions and node runs. User JSON stays encoded from database to response."""

from datetime import datetime
from typing import Annotated, Any, Final, Generic, TypeVar
from uuid import UUID

from msgspec import UNSET, Meta, Raw, Struct

from switchyard.engine.wait_tokens import WaitLink
from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.store.executions import MAX_LISTED_WAITS, ExecutionRow
from switchyard.values.json import decode
from switchyard.values.statuses import FINAL_STATE_BY_STATUS, STATE_IDS, RunStatus, Stage, State, Status

T = TypeVar("T")

_NULL: Final = b"null"


_ERROR_SCHEMA: Final = {
    "type": ["object", "null"],
    "required": ["node", "status", "code", "message", "stage", "details"],
    "properties": {
        "node": {"type": ["string", "null"]},
        "status": {"type": "string"},
        "code": {"type": "string"},
        "message": {"type": "string"},
        "stage": {"type": ["string", "null"]},
        "details": {},
        "undo_failures": {"type": "array", "items": {"type": "object"}},
    },
}
Error = Annotated[Raw, Meta(extra_json_schema=_ERROR_SCHEMA)]
Labels = Annotated[
    Raw, Meta(extra_json_schema={"type": "object", "additionalProperties": {"type": "string"}})
]


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: Annotated[str | None, Meta(description="Pass it as `cursor` for the next page.")] = None


class Thread(Struct):
    name: str
    state: State
    status_id: int


class OpenWait(Struct):
    id: Annotated[str, Meta(description="The `wait` of a resume, and the id of an approval.")]
    node: str
    type: str
    iteration: Annotated[list[int], Meta(description="The index in each enclosing loop.")]
    callback_url: str | None
    deadline: datetime | None


class Execution(Struct, kw_only=True):
    id: UUID
    workflow: str
    version: int
    status: Status
    state: State
    status_id: int
    held: bool
    undo_failed: Annotated[
        bool, Meta(description="A compensation failed, and no retry from `undo` has completed it.")
    ]
    input: Annotated[Any, Meta(description="Omitted in lists.")] = UNSET
    output: Annotated[Any, Meta(description="Omitted in lists.")] = UNSET
    error: Error
    labels: Labels
    actor: str
    parent_id: UUID | None
    retry_of: UUID | None
    retried_by: UUID | None
    threads: list[Thread]
    waiting: Annotated[list[OpenWait], Meta(description=f"The first {MAX_LISTED_WAITS} open waits.")]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class NodeRun(Struct):
    seq: int
    node: str
    type: str
    thread: str
    iteration: Annotated[tuple[int, ...], Meta(description="The index in each enclosing loop.")]
    status: RunStatus
    stage: Stage
    port: str | None
    attempts: int
    input: Annotated[Raw, Meta(description="The evaluated config.")]
    output: Raw
    error: Error
    started_at: datetime
    finished_at: datetime | None


class Action(Struct):
    """An action performed on an execution with an API key or an assignee's link."""

    action: str
    actor: str
    node: str | None
    at: datetime


def format_wait_id(execution_id: object, key: str) -> str:
    return f"{execution_id}.{key}"


def build_execution_response(row: ExecutionRow, public_url: str) -> Execution:
    state = _get_state(row)
    return Execution(
        id=row.id,
        workflow=row.workflow,
        version=row.version,
        status=row.status,
        state=state,
        status_id=STATE_IDS[state],
        held=row.held,
        undo_failed=row.undo_failed,
        input=UNSET if row.input is None else Raw(row.input),
        output=UNSET if row.input is None else Raw(row.output or _NULL),
        error=Raw(row.error or _NULL),
        labels=Raw(row.labels),
        actor=row.actor,
        parent_id=row.parent_id,
        retry_of=row.retry_of,
        retried_by=row.retried_by,
        threads=_build_threads(row, state),
        waiting=_build_open_waits(row, public_url) if row.waits else [],
        created_at=row.created_at,
        started_at=row.started_at,
        finished_at=row.finished_at,
    )


def _get_state(row: ExecutionRow) -> State:
    if row.status == "in_progress":
        return "running" if row.busy and not row.held else "paused"
    return FINAL_STATE_BY_STATUS.get(row.status, "idle")


def _build_threads(row: ExecutionRow, state: State) -> list[Thread]:
    threads = []
    for index, name in enumerate(decode(row.threads)):
        thread_state: State = (
            "completed" if index < row.thread_index else state if index == row.thread_index else "idle"
        )
        threads.append(Thread(name, thread_state, STATE_IDS[thread_state]))
    return threads


def _build_open_waits(row: ExecutionRow, public_url: str) -> list[OpenWait]:
    return [
        OpenWait(
            format_wait_id(row.id, key),
            node,
            type,
            decode(iteration) if iteration else [],
            WaitLink("callback", key).create_url(public_url, row.secret)
            if get_awaited(type) is Awaited.CALLBACK
            else None,
            deadline,
        )
        for key, node, type, iteration, deadline in row.waits or ()
    ]
