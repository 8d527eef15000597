"""Creates and terminates branches: the mechanism behind loops, `parallel`, `try`, `meanwhile` and `undo`."""

from typing import Final

from switchyard.engine import compensation_retry, waits
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.snapshot import (
    MAX_COMPENSATION_FAILURES,
    ActiveNodeRun,
    Branch,
    CompensationEntry,
    CompensationState,
    LoopFrame,
)
from switchyard.nodes.outcomes import Failed, RunResult, SpawnBranch
from switchyard.nodes.try_ import TryState
from switchyard.values.value_store import LazyValue, PagedList

_BRANCH_CANCELLED: Final = Failed("cancelled", "the node's branch was cancelled", "cancelled")
_COMPENSATION_INTERRUPTED: Final = Failed("cancelled", "the undo was interrupted", "cancelled")


def push_targets(branch: Branch, targets: tuple[str, ...], prev: LazyValue) -> None:
    for target in targets[::-1]:
        branch.stack.append((target, prev))


def create_child_branch(state: ExecutionState, parent: Branch, branch_id: int | None = None) -> Branch:
    """Create a branch inside the active node of `parent`, and schedule it to run next."""
    snapshot = state.snapshot
    snapshot.last_branch_id += 1
    child = Branch(
        branch_id or snapshot.last_branch_id,
        parent.id,
        depth=parent.depth + 1,
        error=parent.error,
        frames=parent.frames,
        enclosing_try_seqs=parent.enclosing_try_seqs,
        is_compensating=parent.is_compensating,
    )
    snapshot.branches[child.id] = child
    parent.children.add(child.id)
    snapshot.runnable_branch_ids.append(child.id)
    return child


def spawn_branch(
    state: ExecutionState, parent: Branch, node_run: ActiveNodeRun, request: SpawnBranch
) -> None:
    child = create_child_branch(state, parent)
    child.label = request.label
    if request.item:
        child.role = "iteration"
        child.frames += (LoopFrame(node_run.node, int(request.label), request.item, child.id),)
    elif isinstance(node_run.container, TryState):
        child.enclosing_try_seqs += (node_run.seq,)
    push_targets(child, request.targets, request.item or node_run.prev)


def detach_branch(state: ExecutionState, parent: Branch, branch: Branch) -> None:
    if branch.role == "part":
        parent.nodes.update(branch.nodes)
    parent.children.remove(branch.id)
    del state.snapshot.branches[branch.id]


def cancel_children(state: ExecutionState, parent: Branch) -> None:
    for branch_id in sorted(parent.children):
        child = state.get_branch(branch_id)
        # A started compensation is marked as compensated; an unstarted one stays pending.
        # A compensation retry has no compensation log, so it records an unstarted one as failed.
        if parent.compensation_state and (
            state.snapshot.node_run_count > parent.compensation_state.runs_before
            or state.snapshot.compensation_retry
        ):
            record_compensation(
                state, parent, parent.compensation_state, child, _get_compensation_error(child)
            )
        _cancel_pending_work(state, child)
        detach_branch(state, parent, child)


def record_compensation(
    state: ExecutionState,
    branch: Branch,
    compensation_state: CompensationState,
    undo_branch: Branch,
    error: LazyValue | None,
) -> None:
    """Mark the entry at the cursor as compensated, whether or not its compensation succeeded."""
    # Only a `try` appends a marker: nothing reads the log after the execution's own compensations.
    if branch.node_run and state.snapshot.compensation_log:
        state.snapshot.compensation_log.append(compensation_state.cursor, state.value_store)
    if error and len(compensation_state.failures) < MAX_COMPENSATION_FAILURES:
        compensation_state.failures.append(error)
    if error:
        state.turn_output.undo_failure_count += 1
        if undo_branch.active_compensation and (record := undo_branch.active_compensation.entry.record):
            record_failed_compensation(state, undo_branch.active_compensation.entry)
            state.snapshot.compensation_resolutions |= (
                undo_branch.active_compensation.resolutions
                | state.get_branch(record.scope_branch_id).buffered_callbacks
            )


def record_failed_compensation(state: ExecutionState, entry: CompensationEntry) -> None:
    failed_entries = state.snapshot.failed_compensations = state.snapshot.failed_compensations or PagedList()
    failed_entries.append(entry, state.value_store)
    if entry.node not in state.snapshot.failed_compensation_nodes:
        state.snapshot.failed_compensation_nodes.add(entry.node)
        undo_nodes = state.graph.iter_reachable_nodes(state.graph.nodes[entry.node].next["undo"])
        state.snapshot.failed_compensation_waits |= {
            node.id for node in undo_nodes if node.type.is_addressable
        }


def terminate_branch(state: ExecutionState, branch: Branch, run_result: RunResult | None) -> None:
    """End `branch` now, cancelling its active and queued nodes. It completes if `run_result` is None."""
    _cancel_pending_work(state, branch)
    branch.run_result = run_result
    state.schedule_first(branch)


def _get_compensation_error(undo_branch: Branch) -> LazyValue | None:
    if undo_branch.stack or undo_branch.node_run:
        return LazyValue.of(_COMPENSATION_INTERRUPTED.to_error_object(str(undo_branch.label), None))
    return undo_branch.run_result.error if undo_branch.run_result else None


def _cancel_pending_work(state: ExecutionState, branch: Branch) -> None:
    cancel_children(state, branch)
    if branch.compensation_state:
        state.snapshot.undo_failures += branch.compensation_state.failures
        branch.compensation_state = None
    branch.stack.clear()
    if node_run := branch.node_run:
        waits.cancel_wait(state, node_run)
        if branch.is_compensating:
            compensation_retry.record_result(state, branch, node_run)
        state.turn_output.record_run_finished(
            node_run, _BRANCH_CANCELLED.to_run_result(node_run.node), None, state.now
        )
        branch.nodes[node_run.node] = branch.node_run = None
