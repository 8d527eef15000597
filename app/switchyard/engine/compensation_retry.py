"""A retry from `undo`: an execution that reruns the failed compensations of another.

Each compensation runs from its first node, and resends the stored requests with their idempotency keys. Its
waits keep their keys, and thus their URLs and resolutions. Completed children and events are not repeated.
"""

from typing import Final

from switchyard.definition.graph import Graph, Node
from switchyard.engine import attempts
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.snapshot import (
    ROOT_BRANCH_ID,
    ActiveCompensation,
    ActiveNodeRun,
    Branch,
    CompensationRecord,
    CompensationRequest,
    CompensationRetry,
    CompensationState,
    RetryCarryover,
    Snapshot,
)
from switchyard.nodes.outcomes import Failed, RunResult
from switchyard.values.json import compute_fingerprint
from switchyard.values.value_store import LazyValue

COMPENSATION_RETRY_FAILED: Final = Failed("undo_failed", "an undo failed again; see 'undo_failures'")
_PAGE_TYPE: Final = list[CompensationRequest]
# After these, the request is rebuilt, as its credential may have expired. Receivers do not cache them by key.
_UNAUTHORIZED_STATUSES: Final = (401, 403)


def create_snapshot(final_snapshot: Snapshot) -> Snapshot | None:
    """Return the initial snapshot of a compensation retry, or None if no compensation failed."""
    if final_snapshot.failed_compensations is None:
        return None
    root = Branch(
        ROOT_BRANCH_ID,
        compensation_state=CompensationState(
            RunResult("completed", LazyValue.of(None)), final_snapshot.failed_compensations.size
        ),
    )
    return Snapshot(
        thread=final_snapshot.thread,
        branches={ROOT_BRANCH_ID: root},
        runnable_branch_ids=[ROOT_BRANCH_ID],
        vars=final_snapshot.vars,
        has_compensated=True,
        failed_compensation_waits=final_snapshot.failed_compensation_waits,
        compensation_resolutions=final_snapshot.compensation_resolutions,
        compensation_retry=CompensationRetry(
            final_snapshot.failed_compensations, final_snapshot.failed_compensation_nodes
        ),
        secrets=final_snapshot.secrets,
        last_branch_id=final_snapshot.last_branch_id,
    )


def find_incompatibility(retry: CompensationRetry, graph: Graph) -> str | None:
    """Return why `graph` cannot run the compensations of `retry`, or None if it can."""
    for node_id in sorted(retry.nodes):
        if node_id not in graph.nodes or "undo" not in graph.nodes[node_id].next:
            return f"it has no node '{node_id}' with an undo"
    return None


def find_request(state: ExecutionState, branch: Branch, node: Node) -> RetryCarryover | None:
    """Return the carryover of `node` from an earlier run of this compensation. May raise NotLoadedError."""
    active, record = _get_active_compensation(state, branch)
    if (
        active is None
        or record is None
        or (index := _find_request_index(state, active, record, branch, node)) is None
    ):
        return None
    return (
        record.updates.get(index) or record.requests.get_item(index, state.value_store, _PAGE_TYPE).carryover
    )


def record_request(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun, node: Node) -> None:
    """Call after `find_request`, once `node_run` has made its request or started its child."""
    active, _ = _get_active_compensation(state, branch)
    # Waits in a loop inside the compensation get new keys in each run, so a stored URL would be stale.
    has_stale_link = active and len(branch.frames) > len(active.entry.frames) and node.full_config.calls
    effect = None if has_stale_link else node_run.effect_request
    carryover = RetryCarryover(
        node_run.idempotency_key, node_run.child, effect, had_no_response=True, is_inconclusive=True
    )
    node_run.request_index = record_effect(state, branch, node, carryover)


def record_effect(state: ExecutionState, branch: Branch, node: Node, carryover: RetryCarryover) -> int | None:
    """Add `carryover` to the compensation's requests, unless it is already there. Return its index."""
    active, record = _get_active_compensation(state, branch)
    if active is None or record is None:
        return None
    index = _find_request_index(state, active, record, branch, node)
    if index is None:
        index = record.requests.size
        record.requests.append(
            CompensationRequest(
                node.id, branch.get_iteration(), compute_fingerprint(node.spec.config), carryover
            ),
            state.value_store,
        )
    active.used_requests.add(index)
    while active.next_request in active.used_requests:
        active.used_requests.remove(active.next_request)
        active.next_request += 1
    return index


def record_result(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun) -> None:
    """Call when a node run inside a compensation ends or is cancelled."""
    active, record = _get_active_compensation(state, branch)
    if active is None or record is None:
        return
    output = node_run.pending_result.output if node_run.pending_result else None
    if node_run.stable_wait_key and output:
        active.resolutions[node_run.stable_wait_key] = output
    elif node_run.request_index is not None and node_run.child:
        record.updates[node_run.request_index] = attempts.get_carryover(node_run, has_failed=True)
    elif (
        node_run.request_index is not None
        and attempts.get_failed_response_status(node_run) in _UNAUTHORIZED_STATUSES
    ):
        record.updates[node_run.request_index] = RetryCarryover(node_run.idempotency_key, None)


def reset_record(record: CompensationRecord) -> CompensationRecord:
    """Return `record` for a run with new idempotency keys."""
    return CompensationRecord(record.cause, record.scope_branch_id, record.wait_run_counts)


def _get_active_compensation(
    state: ExecutionState, branch: Branch
) -> tuple[ActiveCompensation | None, CompensationRecord | None]:
    """Return the enclosing compensation and its record. Both are None if release 0.1.0 started it."""
    active = next(
        ancestor for ancestor in state.get_ancestry(branch) if ancestor.role == "undo"
    ).active_compensation
    return active, active.entry.record if active else None


def _find_request_index(
    state: ExecutionState, active: ActiveCompensation, record: CompensationRecord, branch: Branch, node: Node
) -> int | None:
    if active.next_request == record.requests.size:
        return None
    identity = node.id, branch.get_iteration(), compute_fingerprint(node.spec.config)
    for index in range(active.next_request, record.requests.size):
        request = record.requests.get_item(index, state.value_store, _PAGE_TYPE)
        if (
            index not in active.used_requests
            and (request.node, request.iteration, request.config_fingerprint) == identity
        ):
            return index
    return None
