"""Starts a retry from a checkpoint: reopens the active node runs and reruns the failed node."""

from collections.abc import Iterable

from switchyard.engine import attempts, branches, message_handlers, parallel_retry, version_migration, waits
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.messages import WaitResolved
from switchyard.engine.snapshot import (
    ActiveNodeRun,
    Branch,
    FailurePoint,
    LateMessage,
    RetryCarryover,
    Snapshot,
)
from switchyard.engine.wait_tokens import parse_identity
from switchyard.nodes.awaited import Awaited
from switchyard.values.value_store import ValueStore


def restore_checkpoint(state: ExecutionState, failure_point: FailurePoint) -> None:
    snapshot = state.snapshot
    late_messages, snapshot.late_messages = snapshot.late_messages, []
    wait_messages = [
        late_message for late_message in late_messages if not _is_effect_result(state, late_message)
    ]
    # Deliver only completed effect results. A failed effect is rerun, so its result is discarded.
    for late_message in late_messages:
        if (
            _is_effect_result(state, late_message)
            and isinstance(late_message.message, WaitResolved)
            and late_message.message.status == "completed"
        ):
            message_handlers.deliver_message(state, late_message.message, late_message.output)
    _reopen_node_runs(state, failure_point)
    for late_message in wait_messages:
        message_handlers.deliver_message(state, late_message.message, late_message.output)


def deliver_late_messages_to_compensations(state: ExecutionState) -> None:
    """Start a compensation retry with the messages that arrived after the original execution ended."""
    if retry := state.snapshot.compensation_retry:
        if retry.new_idempotency_keys:  # New requests need new resolutions.
            state.snapshot.compensation_resolutions.clear()
        else:
            for late_message in state.snapshot.late_messages:
                message_handlers.deliver_message(state, late_message.message, late_message.output)
        state.snapshot.late_messages.clear()


def _is_effect_result(state: ExecutionState, late_message: LateMessage) -> bool:
    branch_id = state.snapshot.waits.get(late_message.message.wait or "")
    node_run = None if branch_id is None else state.get_branch(branch_id).node_run
    return node_run is not None and node_run.stable_wait_key is None


def _reopen_node_runs(state: ExecutionState, failure_point: FailurePoint) -> None:
    snapshot = state.snapshot
    snapshot.failure_point, snapshot.active_call_count = None, 0
    snapshot.waits.clear()
    snapshot.deadlines.clear()
    restarted_branch = None
    for branch in snapshot.list_branches(state.value_store):
        if branch.carryover and branch.stack:  # An earlier retry failed before this node had started again.
            branch.carryover = _renew_idempotency_key(failure_point, branch.stack[-1][0], branch.carryover)
    for branch, node_run in sorted(
        snapshot.list_active_node_runs(state.value_store), key=lambda pair: pair[1].seq
    ):
        has_failed = branch.id == failure_point.branch
        carryover = attempts.get_carryover(node_run, has_failed=has_failed)
        node_run.wait_key = node_run.active_effect = None
        if has_failed and not version_migration.can_reuse_result(state, node_run, failure_point):
            node_run.pending_result = None
        state.schedule_last(branch)
        if node_run.pending_result:
            _resume_node_run(state, branch, node_run)
        elif node_run.idempotency_key or node_run.child:
            branch.carryover = _renew_idempotency_key(failure_point, node_run.node, carryover)
            _requeue_node(branch, node_run)
        elif has_failed and (
            failure_point.code == "no_lane_completed"
            or version_migration.release_changed_wait(state, node_run, failure_point)
        ):
            branch.carryover = _renew_idempotency_key(
                failure_point, node_run.node, parallel_retry.create_carryover(node_run)
            )
            _requeue_node(branch, node_run)
            restarted_branch = branch
        else:
            _resume_node_run(
                state, branch, node_run, has_timed_out=has_failed and failure_point.code == "timeout"
            )
    if restarted_branch:  # Its `meanwhile` branch restarts with it.
        branches.cancel_children(state, restarted_branch)


def _renew_idempotency_key(
    failure_point: FailurePoint, node_id: str, carryover: RetryCarryover
) -> RetryCarryover:
    """Drop the idempotency key in `carryover`, if the retry requires a new one."""
    if carryover.parallel_requests:
        for request in carryover.parallel_requests:
            request.carryover = _renew_idempotency_key(failure_point, request.node, request.carryover)
    elif failure_point.new_idempotency_keys or node_id in failure_point.changed_nodes:
        return RetryCarryover(
            None, carryover.failed_child, new_idempotency_keys=failure_point.new_idempotency_keys
        )
    return carryover


def list_reopened_waits(
    snapshot: Snapshot, value_store: ValueStore, resolved_keys: Iterable[str]
) -> list[str]:
    """Return the `resolved_keys` whose resolution is not in `snapshot`. A retry reopens those waits."""
    buffered_keys = {
        key for branch in snapshot.list_branches(value_store) for key in branch.buffered_callbacks
    }
    candidates = (key for key in resolved_keys if key not in buffered_keys and parse_identity(key))
    return list(waits.filter_upcoming_waits(snapshot, value_store, candidates))


def _requeue_node(branch: Branch, node_run: ActiveNodeRun) -> None:
    branch.stack.append((node_run.node, node_run.prev))
    branch.node_run = None


def _resume_node_run(
    state: ExecutionState, branch: Branch, node_run: ActiveNodeRun, *, has_timed_out: bool = False
) -> None:
    node = state.graph.nodes[node_run.node]
    port = (
        None
        if node_run.stable_wait_key is None
        else "waiting"
        if node.type.awaits is Awaited.DECISION
        else "pending"
    )
    state.turn_output.record_run_reopened(node, state.thread_name, branch, node_run, port, state.now)
    if node_run.pending_result:
        return
    timeout_start = state.now
    if node_run.stable_wait_key and not has_timed_out and node_run.deadline is not None:
        timeout_start = node_run.deadline - (node_run.timeout or 0)
    version_migration.apply_version_settings(node, node_run)
    node_run.deadline = None if node_run.timeout is None else timeout_start + node_run.timeout
    if node_run.stable_wait_key:
        # `reopen_wait` runs in a later step, as it may load values. A resolution can arrive before that.
        node_run.wait_key, node_run.is_reopening = node_run.stable_wait_key, True
        state.snapshot.waits[node_run.stable_wait_key] = branch.id
    else:
        waits.set_container_deadline(state, branch, node_run)
