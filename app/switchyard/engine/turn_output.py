"""The output of a turn: history entries and commands."""

from collections.abc import Sequence
from typing import Final

from msgspec import Raw

from switchyard.definition.graph import Node
from switchyard.engine.commands import (
    CancelCall,
    CancelTask,
    CloseWait,
    Command,
    OpenWait,
    ScheduleCall,
    ScheduleTask,
)
from switchyard.engine.history import (
    ActionRecorded,
    HistoryEntry,
    NodeRunStarted,
    NodeRunUpdated,
    StatusChanged,
)
from switchyard.engine.redaction import redact_error, redact_output
from switchyard.engine.snapshot import ActiveNodeRun, Branch, Snapshot
from switchyard.nodes.outcomes import RunResult
from switchyard.values.redaction import Secret
from switchyard.values.statuses import PROCESS, State, Status

_NULL: Final = Raw(b"null")
# The approximate size of an entry without its values.
_ENTRY_OVERHEAD_BYTES: Final = 100
_CANCELLED_COMMAND_TYPES: Final = {CloseWait: OpenWait, CancelCall: ScheduleCall, CancelTask: ScheduleTask}


class TurnOutput:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.first_entry_index = snapshot.entry_count
        self.entries: list[HistoryEntry] = []
        self._initial_history_bytes = snapshot.history_bytes
        # In insertion order. A command that is cancelled in the same turn is removed.
        self._commands: dict[object, Command] = {}
        self._command_count = 0
        self.undo_failure_count = 0

    @property
    def commands(self) -> list[Command]:
        return list(self._commands.values())

    @property
    def bytes_written(self) -> int:
        return self._snapshot.history_bytes - self._initial_history_bytes

    def add_command(self, command: Command) -> None:
        self._command_count += 1
        if isinstance(command, OpenWait | ScheduleCall | ScheduleTask):
            self._commands[type(command), command.key] = command
        elif not isinstance(command, CloseWait | CancelCall | CancelTask) or (
            self._commands.pop((_CANCELLED_COMMAND_TYPES[type(command)], command.key), None) is None
        ):
            self._commands[self._command_count] = command

    def record_run_started(
        self,
        node: Node,
        thread: str,
        branch: Branch,
        input: bytes,
        started_at: float,
        run_result: RunResult | None,
        port: str | None,
        now: float,
    ) -> int:
        """Record the start of a node run, and its result unless it waits. Return its `seq`."""
        snapshot = self._snapshot
        output, error = self._redact_outcome(run_result)
        snapshot.node_run_count += 1
        snapshot.entry_count += 1
        snapshot.history_bytes += _ENTRY_OVERHEAD_BYTES + len(input) + len(output) + len(error)
        self.entries.append(
            NodeRunStarted(
                snapshot.node_run_count,
                node.id,
                node.type.name,
                thread,
                branch.get_iteration(),
                Raw(input),
                started_at,
                run_result.status if run_result else "waiting",
                run_result.stages_passed if run_result else PROCESS,
                port,
                1,
                output,
                error,
                now if run_result else None,
            )
        )
        return snapshot.node_run_count

    def record_run_reopened(
        self, node: Node, thread: str, branch: Branch, node_run: ActiveNodeRun, port: str | None, now: float
    ) -> None:
        """Record a node run that a retry resumes. Its input is in the failed execution's history."""
        start_fields = (node_run.seq, node.id, node.type.name, thread, branch.get_iteration(), _NULL, now)
        self._append_entry(
            NodeRunStarted(*start_fields, "waiting", PROCESS, port, node_run.attempts, _NULL, _NULL, None)
        )

    def record_run_finished(
        self, node_run: ActiveNodeRun, run_result: RunResult, port: str | None, now: float
    ) -> None:
        output, error = self._redact_outcome(run_result, node_run.error_secrets)
        update = NodeRunUpdated(
            node_run.seq,
            node_run.node,
            run_result.status,
            run_result.stages_passed,
            port,
            node_run.attempts,
            output,
            error,
            now,
        )
        self._append_entry(update, len(output) + len(error))

    def record_run_waiting(
        self, node_run: ActiveNodeRun, port: str | None, failure: RunResult | None = None
    ) -> None:
        _, error = self._redact_outcome(failure, node_run.error_secrets)
        self._append_entry(
            NodeRunUpdated(
                node_run.seq, node_run.node, "waiting", PROCESS, port, node_run.attempts, _NULL, error, None
            ),
            len(error),
        )

    def record_status_change(self, status: Status, state: State, now: float) -> None:
        if state != self._snapshot.state:
            self._snapshot.state = state
            self._append_entry(StatusChanged(status, state, now))

    def record_action(self, action: str, actor: str | None, now: float, node: str | None = None) -> None:
        if actor is not None:
            self._append_entry(ActionRecorded(action, actor, node, now))

    def _append_entry(self, entry: HistoryEntry, value_bytes: int = 0) -> None:
        self.entries.append(entry)
        self._snapshot.entry_count += 1
        self._snapshot.history_bytes += _ENTRY_OVERHEAD_BYTES + value_bytes

    def _redact_outcome(
        self, run_result: RunResult | None, extra_secrets: Sequence[Secret] = ()
    ) -> tuple[Raw, Raw]:
        secrets = self._snapshot.secrets
        if run_result and run_result.error:
            return _NULL, Raw(redact_error(run_result.error, [*secrets, *extra_secrets]))
        return Raw(
            redact_output(run_result.output, secrets)
        ) if run_result and run_result.output else _NULL, _NULL
