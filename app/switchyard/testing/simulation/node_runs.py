"""Folds an execution's history into its node runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from switchyard.engine.history import HistoryEntry, NodeRunStarted, NodeRunUpdated, iterate_stages
from switchyard.values.json import Json, decode
from switchyard.values.statuses import RunStatus, Stage


@dataclass(slots=True)
class NodeRun:
    seq: int
    node: str
    thread: str
    iteration: tuple[int, ...]
    input: Json
    status: RunStatus = "waiting"
    port: str | None = None
    attempts: int = 1
    output: Json = None
    error: Json = None
    stages: list[Stage] = field(default_factory=list)


def build_node_runs(history: Iterable[HistoryEntry]) -> list[NodeRun]:
    """Return the node runs in `history`, in start order."""
    runs: dict[int, NodeRun] = {}
    for entry in history:
        if isinstance(entry, NodeRunStarted):
            runs[entry.seq] = NodeRun(
                entry.seq, entry.node, entry.thread, entry.iteration, decode(entry.input)
            )
        if isinstance(entry, NodeRunStarted | NodeRunUpdated):
            run = runs[entry.seq]
            run.status, run.port, run.attempts = entry.status, entry.port, entry.attempts
            run.output, run.error = decode(entry.output), decode(entry.error)
            run.stages += iterate_stages(entry)
    return list(runs.values())
