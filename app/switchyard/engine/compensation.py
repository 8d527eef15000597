"""Compensation (`undo`): registers pending compensations and runs them in reverse order.

The execution has one compensation log. An entry lists each `try` that encloses its node, so the entries of
a `try` that completes or is cancelled pass to the enclosing scope without any update.
"""

from typing import Final

from msgspec.structs import replace

from switchyard.definition.graph import Node
from switchyard.engine import branches, compensation_retry
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.node_context import NodeRunContext
from switchyard.engine.redaction import redact_error
from switchyard.engine.snapshot import (
    MAX_COMPENSATION_FAILURES,
    ROOT_BRANCH_ID,
    ActiveCompensation,
    Branch,
    CompensationEntry,
    CompensationRecord,
    CompensationRetry,
    CompensationState,
)
from switchyard.nodes.outcomes import RunResult
from switchyard.values.json import decode
from switchyard.values.value_store import LazyValue, PagedList

_PAGE_TYPE: Final = list[CompensationEntry | int]


def register_compensation(
    state: ExecutionState, context: NodeRunContext, branch: Branch, node: Node, output: LazyValue
) -> None:
    referenced_ids = state.graph.get_compensation_reads(node)
    visible_outputs = (
        context.get_visible_outputs()
        if referenced_ids is None
        else {id: context.get_node_output(id) for id in sorted(referenced_ids)}
    )
    log = state.snapshot.compensation_log = state.snapshot.compensation_log or PagedList()
    log.append(
        CompensationEntry(node.id, output, visible_outputs, branch.frames, branch.enclosing_try_seqs),
        state.value_store,
    )


def get_log_size(state: ExecutionState) -> int:
    return state.snapshot.compensation_log.size if state.snapshot.compensation_log else 0


def begin_compensations(state: ExecutionState, branch: Branch, run_result: RunResult) -> None:
    """Start compensating the active `try` of `branch` or, if it has no active node, the execution."""
    branch.compensation_state = CompensationState(run_result, get_log_size(state))
    state.schedule_first(branch)


def start_next_compensation(
    state: ExecutionState, branch: Branch, compensation_state: CompensationState
) -> bool:
    """Start the most recent pending compensation. Return False if there is none."""
    log, node_run = state.snapshot.compensation_log, branch.node_run
    if state.snapshot.compensation_retry:
        return _start_next_failed_compensation(
            state, branch, compensation_state, state.snapshot.compensation_retry
        )
    if compensation_state.run_result.status == "completed":
        return False
    while log and compensation_state.cursor > (node_run.compensation_log_start if node_run else 0):
        entry = log.get_item(compensation_state.cursor - 1, state.value_store, _PAGE_TYPE)
        compensation_state.cursor -= 1
        if isinstance(entry, int):
            compensation_state.compensated_indexes.add(entry)
        elif compensation_state.cursor in compensation_state.compensated_indexes:
            compensation_state.compensated_indexes.remove(compensation_state.cursor)
        elif node_run is None or node_run.seq in entry.enclosing_try_seqs:
            _start_compensation(state, branch, compensation_state, entry)
            return True
    return False


def finish_compensation(
    state: ExecutionState,
    branch: Branch,
    compensation_state: CompensationState,
    undo_branch: Branch,
    run_result: RunResult,
) -> None:
    branches.record_compensation(state, branch, compensation_state, undo_branch, run_result.error)
    if run_result.fatal and branch.node_run:
        compensation_state.run_result = run_result.propagate_to_container()


def attach_failures(run_result: RunResult, failures: list[LazyValue]) -> RunResult:
    if not failures or run_result.error is None:
        return run_result
    error = run_result.error.get()
    reported = [*error.get("undo_failures", ()), *(decode(redact_error(failure, ())) for failure in failures)]
    extended = LazyValue.of(
        error | {"undo_failures": reported[:MAX_COMPENSATION_FAILURES]}, run_result.error.sensitive
    )
    extended.redacted_message = run_result.error.redacted_message
    return replace(run_result, error=extended)


def _start_next_failed_compensation(
    state: ExecutionState, root: Branch, compensation_state: CompensationState, retry: CompensationRetry
) -> bool:
    """Start the next compensation of `retry`. `compensation_state.cursor` counts the remaining entries."""
    while compensation_state.cursor:
        entry = retry.entries.get_item(
            retry.entries.size - compensation_state.cursor, state.value_store, list[CompensationEntry]
        )
        compensation_state.cursor -= 1
        assert entry.record
        if not retry.is_skipping:
            record = (
                compensation_retry.reset_record(entry.record) if retry.new_idempotency_keys else entry.record
            )
            _start_compensation(state, root, compensation_state, replace(entry, record=record))
            return True
        branches.record_failed_compensation(state, entry)
    return False


def _start_compensation(
    state: ExecutionState, parent: Branch, compensation_state: CompensationState, entry: CompensationEntry
) -> None:
    compensation_state.runs_before, state.snapshot.has_compensated = state.snapshot.node_run_count, True
    # A retry may run under a version that has removed the node or its `undo`.
    node = state.graph.nodes.get(entry.node)
    targets = node.next.get("undo", ()) if node else ()
    # A retry reuses the record's `scope_branch_id` as the branch id, so that wait keys are stable.
    child = branches.create_child_branch(
        state, parent, entry.record.scope_branch_id if entry.record and entry.frames else None
    )
    child.role, child.label, child.is_compensating = "undo", next(iter(targets), entry.node), True
    # If the iteration has ended, the compensation's branch holds its `wait_run_counts` instead.
    live_branches = state.snapshot.branches
    child.frames = tuple(
        frame if frame.scope_branch_id in live_branches else replace(frame, scope_branch_id=child.id)
        for frame in entry.frames
    )
    scope_branch = state.get_branch(child.frames[-1].scope_branch_id if child.frames else ROOT_BRANCH_ID)
    record = entry.record or CompensationRecord(
        compensation_state.run_result.error, scope_branch.id, dict(scope_branch.wait_run_counts)
    )
    scope_branch.wait_run_counts |= {
        id: count
        for id, count in record.wait_run_counts.items()
        if count > scope_branch.wait_run_counts.get(id, 0)
    }
    child.nodes, child.error = dict(entry.nodes), record.cause
    child.active_compensation = ActiveCompensation(replace(entry, record=record))
    branches.push_targets(child, targets, entry.output)
