"""An index of one execution's node runs: by node, by loop and by iteration.

The history is a log of up to a million entries. The index folds it into a few dozen bytes for each run,
and is updated incrementally. Runs are numbered from 0 in start order.
"""

from array import array
from collections import Counter, deque
from dataclasses import dataclass, field
from math import inf
from typing import Final, NamedTuple

from msgspec import Raw

from switchyard.definition.graph import Graph
from switchyard.engine.history import ActionRecorded, HistoryEntry, NodeRunStarted, NodeRunUpdated
from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.values.statuses import RunStatus

MAX_ACTIONS: Final = 100
_MAX_FAILED_ATTEMPTS: Final = 10
_NO_RUN: Final = -1
_NO_ERROR: Final = Raw(b"null")
FAILURE_STATUSES: Final[tuple[RunStatus, ...]] = ("failed", "error", "rejected")


def _create_int_array() -> "array[int]":
    return array("i")


@dataclass(slots=True)
class NodeStats:
    node: str
    runs: "array[int]" = field(default_factory=_create_int_array)
    statuses: Counter[RunStatus] = field(default_factory=Counter)
    ports: set[str | None] = field(default_factory=set)
    # Nodes that started directly after it while it waited, including the first node of each child branch.
    successors: set[str] = field(default_factory=set)
    # The state of its most recently updated run.
    status: RunStatus = "waiting"
    stages_passed: int = 0


@dataclass(slots=True)
class LoopIterations:
    """The iterations of one loop run, with the last started and the last updated run of each."""

    loop: int
    # The loop's own index in each enclosing loop.
    path: tuple[int, ...]
    last_started: "array[int]" = field(default_factory=_create_int_array)
    last_updated: "array[int]" = field(default_factory=_create_int_array)


class RunSummary(NamedTuple):
    """The fields of a run that are available without reading the history."""

    number: int
    node: str
    status: RunStatus
    started_at: float
    finished_at: float | None
    # The run of the innermost enclosing loop, and this run's index in each enclosing loop.
    loop: int | None
    iteration: tuple[int, ...]


class RunIndex:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # The number of history entries indexed.
        self.entry_count = 0
        self.nodes: dict[str, NodeStats] = {}
        self.loops: dict[int, LoopIterations] = {}
        self.actions: deque[ActionRecorded] = deque(maxlen=MAX_ACTIONS)
        # By run: the history positions of its most recent failed attempts that were retried.
        self.failed_attempts: dict[int, list[int]] = {}
        # Column arrays, indexed by run number. The first two hold history positions.
        self.first_entry, self.last_entry = _create_int_array(), _create_int_array()
        self._node_stats: list[NodeStats] = []
        self._status: list[RunStatus] = []
        self._started, self._finished = array("d"), array("d")
        self._loop = _create_int_array()
        self._iteration = _create_int_array()
        self._previous_run = _create_int_array()
        # The run number of each waiting run, by `seq`.
        self._waiting: dict[int, int] = {}
        # The loops in progress, by iteration path.
        self._open_loops: dict[tuple[int, ...], list[LoopIterations]] = {}

    def __len__(self) -> int:
        return len(self._status)

    def add_entries(self, entries: list[tuple[int, HistoryEntry]]) -> None:
        for position, entry in entries:
            # Concurrent readers may add the same entries.
            if position == self.entry_count:
                self.entry_count += 1
                if type(entry) is NodeRunStarted:
                    self._add_run(position, entry)
                elif type(entry) is NodeRunUpdated:
                    self._update_run(position, entry)
                elif type(entry) is ActionRecorded:
                    self.actions.append(entry)

    def get_summary(self, run: int) -> RunSummary:
        finished, loop = self._finished[run], self._loop[run]
        return RunSummary(
            run,
            self._node_stats[run].node,
            self._status[run],
            self._started[run],
            None if finished == inf else finished,
            None if loop == _NO_RUN else loop,
            () if loop == _NO_RUN else (*self.loops[loop].path, self._iteration[run]),
        )

    def get_iteration_outcomes(self, loop: int) -> list[int]:
        """Return the representative run of each iteration: a waiting run, or else the last to end."""
        outcomes = self.loops[loop].last_updated[:]
        for run in self._waiting.values():
            if self._loop[run] == loop:
                outcomes[self._iteration[run]] = run
        return [run for run in outcomes if run != _NO_RUN]

    def has_failed(self, run: int) -> bool:
        return self._status[run] in FAILURE_STATUSES

    def list_iteration_runs(self, loop: int, iteration: int) -> list[int]:
        last_started = self.loops[loop].last_started
        runs, run = [], last_started[iteration] if 0 <= iteration < len(last_started) else _NO_RUN
        while run != _NO_RUN:
            runs.append(run)
            run = self._previous_run[run]
        return runs[::-1]

    def _add_run(self, position: int, entry: NodeRunStarted) -> None:
        run = len(self._status)
        stats = self.nodes.get(entry.node) or self.nodes.setdefault(entry.node, NodeStats(entry.node))
        stats.runs.append(run)
        if run and self._status[-1] == "waiting":
            self._node_stats[-1].successors.add(entry.node)
        _update_stats(stats, entry)
        self._node_stats.append(stats)
        self._status.append(entry.status)
        self.first_entry.append(position)
        self.last_entry.append(position)
        self._started.append(entry.started_at)
        self._finished.append(entry.finished_at or inf)
        self._link_to_iteration(run, entry)
        if entry.status == "waiting":
            self._waiting[entry.seq] = run
            if get_awaited(entry.type) is Awaited.ITERATIONS:
                self.loops[run] = LoopIterations(run, entry.iteration)
                self._open_loops.setdefault(entry.iteration, []).append(self.loops[run])

    def _link_to_iteration(self, run: int, entry: NodeRunStarted) -> None:
        loop, index, previous_run = _NO_RUN, 0, _NO_RUN
        if entry.iteration and (enclosing_loop := self._find_enclosing_loop(entry)):
            loop, index = enclosing_loop.loop, entry.iteration[-1]
            # A retry can start mid-loop, and has no runs for earlier iterations.
            while len(enclosing_loop.last_started) <= index:
                enclosing_loop.last_started.append(_NO_RUN)
                enclosing_loop.last_updated.append(_NO_RUN)
            previous_run = enclosing_loop.last_started[index]
            enclosing_loop.last_started[index] = enclosing_loop.last_updated[index] = run
        self._loop.append(loop)
        self._iteration.append(index)
        self._previous_run.append(previous_run)

    def _find_enclosing_loop(self, entry: NodeRunStarted) -> LoopIterations | None:
        # Loops in parallel branches have identical iteration paths, so use the graph to distinguish them.
        node = self._graph.nodes.get(entry.node)
        for candidate in reversed(self._open_loops.get(entry.iteration[:-1], ())):
            if node and self._node_stats[candidate.loop].node in node.enclosing_loops:
                return candidate
        return None

    def _update_run(self, position: int, entry: NodeRunUpdated) -> None:
        run = self._waiting.get(entry.seq)
        if run is None:
            return
        self._node_stats[run].statuses["waiting"] -= 1
        _update_stats(self._node_stats[run], entry)
        self._status[run] = entry.status
        self.last_entry[run] = position
        self._finished[run] = entry.finished_at or inf
        if self._loop[run] != _NO_RUN:
            self.loops[self._loop[run]].last_updated[self._iteration[run]] = run
        if entry.status == "waiting" and entry.error != _NO_ERROR:
            self.failed_attempts[run] = [*self.failed_attempts.get(run, ()), position][-_MAX_FAILED_ATTEMPTS:]
        if entry.status != "waiting":
            del self._waiting[entry.seq]
            if run in self.loops:
                self._close_loop(run)

    def _close_loop(self, run: int) -> None:
        path = self.loops[run].path
        self._open_loops[path] = [other for other in self._open_loops[path] if other.loop != run]
        if not self._open_loops[path]:
            del self._open_loops[path]


def _update_stats(stats: NodeStats, entry: NodeRunStarted | NodeRunUpdated) -> None:
    stats.statuses[entry.status] += 1
    stats.ports.add(entry.port)
    stats.status, stats.stages_passed = entry.status, entry.stages_passed
