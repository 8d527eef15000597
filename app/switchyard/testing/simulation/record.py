"""The in-memory equivalent of one execution's database rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from switchyard.definition.graph import Graph
from switchyard.engine.commands import OpenWait
from switchyard.engine.execution_state import ExecutionInfo
from switchyard.engine.history import HistoryEntry, StatusChanged
from switchyard.engine.messages import Message
from switchyard.engine.rules import wait_states
from switchyard.engine.rules.wait_states import WaitState
from switchyard.engine.snapshot import load_snapshot
from switchyard.engine.turn import ExecutionResult
from switchyard.testing.simulation.attempts import Attempt


@dataclass(slots=True, eq=False)
class ExecutionRecord:
    graph: Graph
    info: ExecutionInfo
    values: dict[int, bytes]
    labels: dict[str, str]
    parent: "ExecutionRecord | None" = None
    # The parent's wait that this execution's result resolves.
    parent_wait: str | None = None
    snapshot: bytes | None = None
    result: ExecutionResult | None = None
    history: list[HistoryEntry] = field(default_factory=list)
    last_change: StatusChanged = field(default_factory=lambda: StatusChanged("queued", "idle", 0))
    inbox: list[Message] = field(default_factory=list)
    # The open waits and timers, by key.
    waits: dict[str, OpenWait] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    # The payload digest or decision that resolved each wait, by wait key, for duplicate detection.
    receipts: dict[str, bytes] = field(default_factory=dict)

    def get_wait_state(self, key: str) -> WaitState:
        if self.result:
            checkpoint = self.snapshot if self.result.keeps_snapshot else None
            return wait_states.get_state_in_ended_execution(*load_snapshot(checkpoint), key)
        if key in self.waits:
            return "open"
        snapshot, value_store = load_snapshot(self.snapshot)
        value_store.add_loaded(self.values)
        return wait_states.get_state_in_active_execution(snapshot, value_store, key)

    def iterate_deadlines(self) -> Iterator[tuple[float, str]]:
        """Yield each deadline with the key of its wait or attempt."""
        for pending in chain[OpenWait | Attempt](self.waits.values(), self.attempts.values()):
            if pending.deadline is not None:
                yield pending.deadline, pending.key
