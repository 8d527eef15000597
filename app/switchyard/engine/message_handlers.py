"""Applies messages to an execution. No handler reads a stored value or starts a node."""

from typing import Final

from switchyard.definition.graph import Node
from switchyard.engine import attempts, branches, checkpoints, routing, waits
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.messages import Cancel, RecordAction, TimerFired, WaitResolved
from switchyard.engine.redaction import track_secrets
from switchyard.engine.snapshot import ActiveNodeRun, Branch
from switchyard.engine.wait_tokens import WaitIdentity, parse_identity
from switchyard.nodes.outcomes import Failed, RunResult, get_error_secrecy, is_fatal, list_sensitive_fields
from switchyard.values.secrecy import FULLY_SENSITIVE, get_credentials_flag
from switchyard.values.statuses import PROCESS
from switchyard.values.value_store import LazyValue

_NODE_TIMEOUT: Final = Failed("timeout", "the node exceeded its 'timeout'")


def deliver_message(
    state: ExecutionState, message: WaitResolved | RecordAction, output: LazyValue | None
) -> None:
    """Apply `message`. `output` holds its output, if any."""
    if isinstance(message, WaitResolved):
        _handle_wait_resolved(state, message, output)
    elif message.wait in state.snapshot.waits and message.wait:
        _get_waiting_node_run(state, message.wait)[1].decisions = LazyValue.of(message.decisions)


def _handle_wait_resolved(state: ExecutionState, message: WaitResolved, output: LazyValue | None) -> None:
    if message.wait not in state.snapshot.waits:
        # The wait was cancelled, or has not opened yet.
        if output is None or parse_identity(message.wait) is None:
            return
        if waits.is_awaited_by_compensation_retry(state.snapshot, message.wait):
            _track_secrets(state, message, output)
            state.snapshot.compensation_resolutions[message.wait] = output
        elif message.is_early and waits.is_upcoming_wait(state.snapshot, state.value_store, message.wait):
            _track_secrets(state, message, output)
            state.get_branch(WaitIdentity.parse(message.wait).scope_branch_id).buffered_callbacks[
                message.wait
            ] = output
        return
    branch, node_run = _get_waiting_node_run(state, message.wait)
    node = state.graph.nodes[node_run.node]
    # If an operator resolved the wait, its effect is still in flight and must be stopped.
    waits.remove_wait(state, node_run, cancel_effect=message.actor is not None)
    if message.status == "completed":
        if output and message.secrets:
            _track_secrets(state, message, output)
        _set_pending_result(
            state, branch, node_run, RunResult("completed", output or node_run.result or LazyValue.of(None))
        )
        return
    node_run.error_secrets = message.secrets
    pending_result = _create_failure(node, node_run, message)
    is_retryable = attempts.record_failure(node_run, node, message)
    if not (
        is_retryable and attempts.schedule_retry(state, branch, node_run, pending_result, message.retry_after)
    ):
        _set_pending_result(state, branch, node_run, pending_result)


def handle_timer_fired(state: ExecutionState, message: TimerFired) -> None:
    if message.wait in state.snapshot.deadlines:
        state.snapshot.deadlines[message.wait] = state.next_deadline = 0  # Expires at the next step.
    elif message.wait in state.snapshot.waits:
        branch, node_run = _get_waiting_node_run(state, message.wait)
        is_attempt = node_run.active_effect == "task"
        waits.remove_wait(state, node_run, cancel_effect=True)
        if is_attempt and attempts.schedule_retry(
            state, branch, node_run, _NODE_TIMEOUT.to_run_result(node_run.node)
        ):
            return
        if node_run.deadline_action == "attempt":
            state.schedule_last(branch)
        elif node_run.deadline_action == "complete":
            _set_pending_result(state, branch, node_run, RunResult("completed", node_run.result))
        else:
            _set_pending_result(state, branch, node_run, _NODE_TIMEOUT.to_run_result(node_run.node))


def expire_deadlines(state: ExecutionState) -> None:
    deadlines = state.snapshot.deadlines
    for key in [key for key, deadline in deadlines.items() if deadline <= state.now]:
        if key == waits.EXECUTION_TIMER_KEY:
            routing.stop_execution(
                state, Failed("timeout", "the execution exceeded its 'timeout'").to_run_result(None, None)
            )
        elif key in deadlines:  # An enclosing node's timeout may have just cancelled it.
            branch, node_run = _get_waiting_node_run(state, key)
            _set_pending_result(state, branch, node_run, _NODE_TIMEOUT.to_run_result(node_run.node))
    state.next_deadline = min(deadlines.values(), default=float("inf"))


def handle_cancel(state: ExecutionState, request: Cancel) -> None:
    state.turn_output.record_action("cancel", request.actor, state.now)
    run_result = Failed("cancelled", request.reason, "cancelled").to_run_result(None, None)
    if not routing.is_stopping(state):
        if request.keeps_checkpoint:
            checkpoints.checkpoint_before_cancel(state, run_result)
        routing.stop_execution(state, run_result)
    elif state.root.compensation_state and state.root.compensation_state.run_result.status != "cancelled":
        state.root.compensation_state.run_result = run_result
    if request.force:
        routing.skip_compensations(state)


def _track_secrets(state: ExecutionState, message: WaitResolved, output: LazyValue) -> None:
    if not track_secrets(state.snapshot, message.secrets):
        output.sensitive = FULLY_SENSITIVE


def _create_failure(node: Node, node_run: ActiveNodeRun, message: WaitResolved) -> RunResult:
    # The response to a request with a sensitive value is not sensitive, but an `error` may quote the request.
    redacts_details = node.spec.sensitive or (node_run.has_read_sensitive and message.status == "error")
    details_secrecy = FULLY_SENSITIVE if redacts_details else get_credentials_flag(message.sensitive)
    if message.error:
        error = LazyValue.of(
            message.error, get_error_secrecy(details_secrecy, list_sensitive_fields(message.sensitive))
        )
        error.redacted_message = message.redacted_message
        return RunResult(
            message.status, error=error, fatal=is_fatal(message.status, message.error["code"])
        ).propagate_to_container()
    failed = Failed(message.code, message.message, message.status, message.details, message.redacted_message)
    # A worker's message is part of the task's result.
    sensitive_fields = ["message"] if node.spec.sensitive and message.code == "task" else []
    return failed.to_run_result(
        node.id, PROCESS, details_secrecy, sensitive_fields, node_run.has_read_sensitive
    )


def _get_waiting_node_run(state: ExecutionState, key: str) -> tuple[Branch, ActiveNodeRun]:
    branch = state.get_branch(state.snapshot.waits[key])
    assert branch.node_run
    return branch, branch.node_run


def _set_pending_result(
    state: ExecutionState, branch: Branch, node_run: ActiveNodeRun, pending_result: RunResult
) -> None:
    # Checkpoint first: a retry reopens the branches cancelled below. The first failure ends the execution.
    if node_run.container and not node_run.pending_result and not state.snapshot.checkpoint:
        checkpoints.checkpoint_before_failure(state, branch, state.graph.nodes[node_run.node], pending_result)
    # Keep a limit failure from the previous step: a resolution or timeout must not overwrite it.
    node_run.pending_result = node_run.pending_result or pending_result
    waits.cancel_wait(state, node_run)
    branches.cancel_children(state, branch)
    state.schedule_last(branch)
