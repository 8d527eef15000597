"""A turn: applies messages, runs steps, and produces a snapshot, history entries and commands."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Raw

from switchyard.definition.graph import Graph
from switchyard.engine import (
    checkpoint_restore,
    checkpoints,
    compensation,
    compensation_retry,
    late_messages,
    message_handlers,
    node_runs,
    routing,
    waits,
)
from switchyard.engine.cancellation import CancellationToken
from switchyard.engine.commands import CancelChildExecution
from switchyard.engine.environment import Environment
from switchyard.engine.execution_state import ExecutionInfo, ExecutionState
from switchyard.engine.messages import Cancel, Message, RecordAction, TimerFired, WaitResolved
from switchyard.engine.node_context import NodeRunContext
from switchyard.engine.redaction import add_referenced_secrets, redact_error, redact_output
from switchyard.engine.snapshot import Branch, CompensationState, Snapshot, save_snapshot
from switchyard.nodes.outcomes import RunResult
from switchyard.values.redaction import Secret, find_secrets
from switchyard.values.statuses import FINAL_STATE_BY_STATUS, EndStatus, Status


class ExecutionResult(NamedTuple):
    """The final result of an execution. `output` and `error` are redacted."""

    status: EndStatus
    output: bytes | None
    error: bytes | None
    finished_at: float
    # The unredacted result, for a parent, and the secrets that may occur in it.
    run_result: RunResult
    secrets: Sequence[Secret] = ()
    # Whether `save` returns a snapshot for a retry: from the failure point, or of failed compensations.
    is_resumable: bool = False
    has_failed_undos: bool = False

    @property
    def keeps_snapshot(self) -> bool:
        return self.is_resumable or self.has_failed_undos

    def create_resolution(self, wait_key: str) -> WaitResolved:
        """Return the message that resolves the parent's wait `wait_key` with this result."""
        value = self.run_result.error or self.run_result.output
        assert value
        resolution = WaitResolved(
            wait_key,
            self.status,
            sensitive=value.sensitive,
            secrets=find_secrets(value.get_encoded(), self.secrets),
        )
        if self.run_result.error:
            resolution.redacted_message = value.redacted_message
            resolution.error, resolution.retryable = value.get(), self.status in ("failed", "error")
        else:
            resolution.output = Raw(value.get_encoded())
        return resolution


class Turn:
    def __init__(
        self,
        graph: Graph,
        info: ExecutionInfo,
        snapshot: bytes | None,
        environment: Environment,
        token: CancellationToken | None = None,
    ) -> None:
        self._state = state = ExecutionState(graph, info, snapshot, environment)
        self._context = NodeRunContext(state)
        self._token = token or CancellationToken()
        # A cancel bypasses the queue, so its turn starts no nodes: compensations run in a later turn.
        self._may_start_nodes = True
        self.graph = graph
        self.value_store, self.output = state.value_store, state.turn_output
        self.started_at: float | None = None
        self.result: ExecutionResult | None = None
        self._retry_snapshot: Snapshot | None = None

    @property
    def status(self) -> Status:
        if self.result:
            return self.result.status
        return "queued" if self._state.snapshot.state == "idle" else "in_progress"

    @property
    def thread(self) -> int:
        return self._state.snapshot.thread

    @property
    def has_work(self) -> bool:
        """Whether the execution has runnable branches, and so needs another turn without a message."""
        return self.result is None and bool(self._state.snapshot.runnable_branch_ids)

    @property
    def has_failed_undos(self) -> bool:
        return self._state.snapshot.failed_compensations is not None or self.output.undo_failure_count > 0

    def receive(self, *messages: Message) -> None:
        """Apply `messages` in order. Every action is recorded, even one that a cancel supersedes."""
        for message in messages:
            if action := late_messages.create_action_entry(message, self._state.now):
                self.output.record_action(action.action, action.actor, action.at, action.node)
        for message in messages:
            self._apply_message(message)

    def record_action(self, action: str, actor: str) -> None:
        self.output.record_action(action, actor, self._state.now)

    def mark_paused(self) -> None:
        if self.status == "in_progress":
            self.output.record_status_change("in_progress", "paused", self._state.now)

    def run(self, until: float) -> bool:
        """Run steps until none is left (True), or until the time `until` (False). At least one step runs.

        If this raises to request stored data, supply the data and call it again.
        """
        state, clock, token = self._state, self._state.environment.clock, self._token
        branches, runnable_ids = state.snapshot.branches, state.snapshot.runnable_branch_ids
        state.now = clock()
        while self.result is None:
            if token.request and (request := token.pop_request()):
                self._apply_message(request)
            if state.now >= state.next_deadline:
                message_handlers.expire_deadlines(state)
            if not runnable_ids:
                # The failure was handled, or it would have ended the execution.
                state.snapshot.checkpoint = None
                self.output.record_status_change(
                    "in_progress", "running" if state.snapshot.active_call_count else "paused", state.now
                )
                break
            if runnable_ids[-1] not in branches:
                runnable_ids.pop()  # The branch was cancelled.
                continue
            branch = state.get_branch(runnable_ids[-1])
            if state.snapshot.state == "paused":
                self.output.record_status_change("in_progress", "running", state.now)
            if branch.stack and not branch.node_run:
                if not self._may_start_nodes:
                    break
                node_runs.start_node_run(state, self._context, branch)
            else:
                self._advance_branch(branch)
            state.now = clock()
            if state.now >= until and runnable_ids and self.result is None:
                return False
        return True

    def save(self) -> tuple[bytes, dict[int, bytes]]:
        """Return the encoded snapshot, and the new values to store with it."""
        return save_snapshot(self._retry_snapshot or self._state.snapshot, self.value_store)

    def _apply_message(self, message: Message) -> None:
        state = self._state
        if isinstance(message, Cancel):
            self._may_start_nodes = False
            message_handlers.handle_cancel(state, message)
            return
        if state.snapshot.state == "idle" and self._may_start_nodes:
            self._start_execution()
        if isinstance(message, WaitResolved) and state.graph.secret_names:
            add_referenced_secrets(state.graph, state.environment.secrets, message)
        if isinstance(message, WaitResolved | RecordAction):
            if state.snapshot.checkpoint:
                state.snapshot.checkpoint.late_messages.append(late_messages.create_late_message(message))
            message_handlers.deliver_message(state, message, late_messages.get_output(message))
        elif isinstance(message, TimerFired):
            message_handlers.handle_timer_fired(state, message)

    def _start_execution(self) -> None:
        state = self._state
        self.started_at = state.now
        self.output.record_status_change("in_progress", "running", state.now)
        if routing.is_stopping(state):  # A compensation retry, or cancelled while queued with compensations.
            checkpoint_restore.deliver_late_messages_to_compensations(state)
            return
        if state.snapshot.failure_point:
            checkpoint_restore.restore_checkpoint(state, state.snapshot.failure_point)
        else:
            routing.advance_thread(state, self._context)
            state.schedule_first(state.root)
        if state.graph.spec.timeout is not None:
            waits.set_deadline(state, waits.EXECUTION_TIMER_KEY, state.now + state.graph.spec.timeout)

    def _advance_branch(self, branch: Branch) -> None:
        """Advance `branch`, whose next step is not to start a node."""
        state, context = self._state, self._context
        if branch.compensation_state:
            if branch.children:
                state.snapshot.runnable_branch_ids.pop()
            elif not compensation.start_next_compensation(state, branch, branch.compensation_state):
                self._finish_compensations(branch, branch.compensation_state)
        elif branch.node_run:
            if not node_runs.advance_node_run(state, context, branch, branch.node_run):
                state.snapshot.runnable_branch_ids.pop()
        elif branch.parent is not None:
            routing.finish_branch(state, context, branch)
        elif run_result := routing.advance_thread(state, context):
            routing.stop_execution(state, run_result)

    def _finish_compensations(self, branch: Branch, compensation_state: CompensationState) -> None:
        state = self._state
        if branch.node_run:
            run_result = compensation.attach_failures(
                compensation_state.run_result, compensation_state.failures
            )
            node_runs.finish_node_run(state, self._context, branch, branch.node_run, run_result, run_result)
            return
        run_result = compensation_state.run_result
        failures = state.snapshot.undo_failures + compensation_state.failures
        if state.snapshot.compensation_retry and failures and not run_result.error:
            run_result = compensation_retry.COMPENSATION_RETRY_FAILED.to_run_result(None, None)
        run_result, secrets = compensation.attach_failures(run_result, failures), state.snapshot.secrets
        # Load the output and error while the step can still be rerun: a parent receives them unredacted.
        self.value_store.read_all(
            [lazy_value for lazy_value in (run_result.output, run_result.error) if lazy_value]
        )
        checkpoint = checkpoints.get_matching_checkpoint(state, run_result)
        for command in self.output.commands if checkpoint else ():
            if isinstance(command, CancelChildExecution):
                command.keeps_checkpoint = True
        self._retry_snapshot = checkpoint or compensation_retry.create_snapshot(state.snapshot)
        self.result = ExecutionResult(
            run_result.status,
            redact_output(run_result.output, secrets) if run_result.output else None,
            redact_error(run_result.error, secrets) if run_result.error else None,
            state.now,
            run_result,
            secrets,
            is_resumable=checkpoint is not None,
            has_failed_undos=state.snapshot.failed_compensations is not None,
        )
        self.output.record_status_change(
            run_result.status, FINAL_STATE_BY_STATUS[run_result.status], state.now
        )
