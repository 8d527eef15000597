"""The entries of an execution's history: a stored, append-only format."""

from collections.abc import Iterator
from typing import Final, TypeAlias

import msgspec
from msgspec import Raw, Struct

from switchyard.values.statuses import PROCESS, STAGES, RunStatus, Stage, State, Status


class _HistoryEntry(Struct, tag_field="kind", array_like=True, gc=False):
    pass


class NodeRunStarted(_HistoryEntry, tag="ran"):
    """A node run at the end of its first step. If it waits, `NodeRunUpdated` entries follow."""

    seq: int
    node: str
    type: str
    thread: str
    iteration: tuple[int, ...]
    input: Raw
    started_at: float
    status: RunStatus
    stages_passed: int
    port: str | None
    attempts: int
    output: Raw
    error: Raw
    finished_at: float | None


class NodeRunUpdated(_HistoryEntry, tag="moved"):
    """A waiting node run has ended, or is between attempts."""

    seq: int
    node: str
    status: RunStatus
    stages_passed: int
    port: str | None
    attempts: int
    output: Raw
    error: Raw
    finished_at: float | None


class StatusChanged(_HistoryEntry, tag="changed"):
    status: Status
    state: State
    at: float


class ActionRecorded(_HistoryEntry, tag="acted"):
    action: str
    actor: str
    node: str | None
    at: float


HistoryEntry: TypeAlias = NodeRunStarted | NodeRunUpdated | StatusChanged | ActionRecorded

decode_entries: Final = msgspec.json.Decoder(list[HistoryEntry]).decode


def iterate_stages(entry: NodeRunStarted | NodeRunUpdated) -> Iterator[Stage]:
    """Yield the stages that `entry` reports. The sequence is fixed, so it is not stored."""
    yield from STAGES[0 if isinstance(entry, NodeRunStarted) else PROCESS : entry.stages_passed]
    if entry.status != "waiting":
        yield "exit"
        yield get_current_stage(entry.status)


def get_current_stage(status: RunStatus) -> Stage:
    """Return the current stage of a node run with `status`."""
    return "process" if status == "waiting" else "completed" if status == "completed" else "error"
