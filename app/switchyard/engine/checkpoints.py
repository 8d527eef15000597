"""Checkpoints: the snapshot from just before an uncaught failure, from which a retry resumes."""

from msgspec.structs import replace

from switchyard.definition.graph import Node
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.late_messages import add_late_messages
from switchyard.engine.snapshot import NO_BRANCH_ID, Branch, Checkpoint, FailurePoint, Snapshot
from switchyard.nodes.loop import LoopState
from switchyard.nodes.outcomes import RunResult
from switchyard.nodes.parallel import ParallelState
from switchyard.values.json import compute_fingerprint
from switchyard.values.retry_rules import get_response_status
from switchyard.values.value_store import LazyValue, ValueStore


def checkpoint_before_failure(
    state: ExecutionState, branch: Branch, node: Node | None, run_result: RunResult
) -> None:
    """Call before the failure mutates any state. `node` is None if the definition's `output` failed."""
    if run_result.status not in ("failed", "error") or run_result.fatal or state.snapshot.has_compensated:
        return
    if node and (node.can_catch(run_result) or _is_caught_by_ancestor(state, branch)):
        return
    assert run_result.error
    config_fingerprint = compute_fingerprint(node.spec.config) if node else None
    failure_point = FailurePoint(
        branch.id, run_result.error.get()["code"], state.info.version, config_fingerprint
    )
    node_run = branch.node_run
    if node_run and node_run.pending_result and node_run.pending_result.error:
        # The error may hold a secret, and a retry needs only its response status.
        error = node_run.pending_result.error.get()
        status = get_response_status(error["code"], error["details"])
        summary = LazyValue.of({"code": error["code"], "details": {"status": status}})
        branch.node_run = replace(
            node_run, pending_result=replace(node_run.pending_result, error=summary), error_secrets=()
        )
    _take_checkpoint(state, run_result.error, failure_point)
    branch.node_run = node_run


def checkpoint_before_cancel(state: ExecutionState, run_result: RunResult) -> None:
    """Checkpoint a child that its parent's failure cancels, so that the parent's retry repeats no effect."""
    snapshot = state.snapshot
    if (snapshot.state != "idle" or snapshot.failure_point) and not snapshot.has_compensated:
        assert run_result.error
        _take_checkpoint(
            state,
            run_result.error,
            snapshot.failure_point or FailurePoint(NO_BRANCH_ID, "cancelled", state.info.version),
        )


def get_matching_checkpoint(state: ExecutionState, run_result: RunResult) -> Snapshot | None:
    """Return the checkpoint if it was taken for the failure in `run_result`."""
    stored_checkpoint = state.snapshot.checkpoint
    if stored_checkpoint is None or run_result.error is None or state.snapshot.has_compensated:
        return None
    if stored_checkpoint.error.get_encoded() != run_result.error.get_encoded():
        return None
    return unpack_checkpoint(stored_checkpoint, state.value_store)


def unpack_checkpoint(stored_checkpoint: Checkpoint, value_store: ValueStore) -> Snapshot:
    checkpoint = value_store.unpack(stored_checkpoint.snapshot.get_encoded(), Snapshot)
    add_late_messages(checkpoint, value_store, stored_checkpoint.late_messages)
    return checkpoint


def _take_checkpoint(state: ExecutionState, error: LazyValue, failure_point: FailurePoint) -> None:
    checkpoint_snapshot = replace(
        state.snapshot,
        state="idle",
        entry_count=0,
        history_bytes=0,
        failure_point=failure_point,
        checkpoint=None,
    )
    state.snapshot.checkpoint = Checkpoint(
        error, LazyValue.from_json(state.value_store.pack(checkpoint_snapshot))
    )


def _is_caught_by_ancestor(state: ExecutionState, branch: Branch) -> bool:
    for ancestor in state.get_ancestry(branch)[1:]:
        if ancestor.node_run is None:
            break
        container = ancestor.node_run.container
        if (
            "error" in state.graph.nodes[ancestor.node_run.node].next
            or (isinstance(container, LoopState) and container.on_error != "fail")
            or (isinstance(container, ParallelState) and container.mode in ("any", "all_settled"))
        ):
            return True
    return False
