"""Opens and closes waits. Each has a key that is unique within the execution."""

from collections.abc import Iterable, Iterator
from typing import Final, Literal

from switchyard.definition.graph import Node
from switchyard.engine.commands import CancelCall, CancelChildExecution, CancelTask, CloseWait, OpenWait
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.messages import WaitResolved
from switchyard.engine.snapshot import ROOT_BRANCH_ID, ActiveNodeRun, Branch, Snapshot
from switchyard.engine.wait_tokens import WaitIdentity, get_node_id
from switchyard.nodes.outcomes import RunResult, Wait
from switchyard.values.json import Json, compute_fingerprint, decode, encode
from switchyard.values.redaction import redact_secrets
from switchyard.values.value_store import LazyValue, ValueStore

# The key of the timer for the execution's own timeout.
EXECUTION_TIMER_KEY: Final = ".0"


def compute_event_key(name: str, key: str) -> bytes:
    return compute_fingerprint([name, key])


def get_current_or_next_key(state: ExecutionState, branch: Branch, node: Node) -> str:
    """Return the wait key of the active run of `node`, else of its next run, relative to `branch`."""
    for ancestor in state.get_ancestry(branch):
        if ancestor.node_run and ancestor.node_run.node == node.id and ancestor.node_run.wait_key:
            return ancestor.node_run.wait_key
    scope_branch_id = next(
        (frame.scope_branch_id for frame in reversed(branch.frames) if frame.loop in node.enclosing_loops),
        ROOT_BRANCH_ID,
    )
    run_count = state.get_branch(scope_branch_id).wait_run_counts.get(node.id, 0)
    latest_key = WaitIdentity(node.id, scope_branch_id, run_count - 1).key
    return (
        latest_key
        if latest_key in state.snapshot.waits
        else WaitIdentity(node.id, scope_branch_id, run_count).key
    )


def filter_upcoming_waits(snapshot: Snapshot, value_store: ValueStore, keys: Iterable[str]) -> Iterator[str]:
    """Yield the `keys` of `wait` or `approval` runs that have not opened yet and still can."""
    branches_by_key = {
        branch.node_run.stable_wait_key: branch
        for branch in snapshot.list_branches(value_store)
        if branch.node_run
    }
    resolved_keys = {
        late_message.message.wait
        for late_message in snapshot.late_messages
        if isinstance(late_message.message, WaitResolved)
    }
    for key in keys:
        if key in resolved_keys:
            continue
        if (branch := branches_by_key.get(key)) and branch.node_run:
            # The wait has already opened, so only a retry can reopen it.
            is_failed = snapshot.failure_point and snapshot.failure_point.branch == branch.id
            if is_failed or (
                not branch.node_run.pending_result
                and (snapshot.failure_point or branch.node_run.is_reopening)
            ):
                yield key
            continue
        node, scope_branch_id, run_index = WaitIdentity.parse(key)
        if scope_branch_id in snapshot.branches and run_index >= snapshot.get_branch(
            scope_branch_id, value_store
        ).wait_run_counts.get(node, 0):
            yield key


def is_awaited_by_compensation_retry(snapshot: Snapshot, key: str) -> bool:
    """Return whether `key` is a wait of a failed compensation, which a retry from `undo` can open."""
    return (
        get_node_id(key) in snapshot.failed_compensation_waits
        and key not in snapshot.compensation_resolutions
    )


def is_upcoming_wait(snapshot: Snapshot, value_store: ValueStore, key: str) -> bool:
    return key in filter_upcoming_waits(snapshot, value_store, [key])


def start_wait(
    state: ExecutionState, branch: Branch, node_run: ActiveNodeRun, node: Node, wait: Wait
) -> None:
    """Suspend `branch` at a node that waits for a resolution or a time."""
    node_run.result = wait.result
    key = f"{node.id}.{node_run.seq}"
    if node.type.is_addressable:
        scope_branch = state.get_branch(
            branch.frames[-1].scope_branch_id if branch.frames else ROOT_BRANCH_ID
        )
        run_count = scope_branch.wait_run_counts.get(node.id, 0)
        scope_branch.wait_run_counts[node.id] = run_count + 1
        key = WaitIdentity(node.id, scope_branch.id, run_count).key
        if buffered_output := scope_branch.buffered_callbacks.pop(
            key, None
        ) or state.snapshot.compensation_resolutions.pop(key, None):
            node_run.pending_result = RunResult("completed", buffered_output)
    node_run.stable_wait_key = key
    node_run.event = compute_event_key(*wait.event) if wait.event else None
    node_run.until = wait.until
    node_run.details = None if wait.details is None else LazyValue.of(wait.details)
    if node_run.pending_result is None:
        open_wait(state, branch, node_run, key, wait.until, "complete", wait.details)


def reopen_wait(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun) -> None:
    details, decisions = (
        lazy_value.get() if lazy_value else None for lazy_value in (node_run.details, node_run.decisions)
    )
    node_run.is_reopening = False
    if node_run.wait_key:
        open_wait(state, branch, node_run, node_run.wait_key, node_run.until, "complete", details, decisions)


def open_wait(
    state: ExecutionState,
    branch: Branch,
    node_run: ActiveNodeRun,
    key: str,
    until: float | None = None,
    deadline_action: Literal["complete", "attempt"] = "complete",
    details: Json = None,
    decisions: Json = None,
) -> None:
    """Open a listed, resolvable wait. Apply `deadline_action` at `until`, unless the node times out first."""
    if until is None or (node_run.deadline is not None and node_run.deadline < until):
        until, node_run.deadline_action = node_run.deadline, "time_out"
    else:
        node_run.deadline_action = deadline_action
    node_run.wait_key = key
    state.snapshot.waits[key] = branch.id
    if details and state.snapshot.secrets:
        displayed = encode({name: details[name] for name in ("title", "details")})
        details = details | decode(redact_secrets(displayed, state.snapshot.secrets))
    iteration = branch.get_iteration()
    node_type = state.graph.nodes[node_run.node].type.name
    state.turn_output.add_command(
        OpenWait(
            key, node_run.node, node_type, node_run.seq, iteration, until, node_run.event, details, decisions
        )
    )


def set_container_deadline(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun) -> None:
    """Set the deadline for the `timeout` of a node that runs branches."""
    if node_run.deadline is not None:
        node_run.wait_key = f".{node_run.seq}"
        state.snapshot.waits[node_run.wait_key] = branch.id
        set_deadline(state, node_run.wait_key, node_run.deadline)


def set_deadline(state: ExecutionState, key: str, deadline: float) -> None:
    """Set a deadline, enforced by the clock while the execution runs and by a timer while it is paused."""
    state.snapshot.deadlines[key] = deadline
    state.next_deadline = min(state.next_deadline, deadline)
    state.turn_output.add_command(OpenWait(key, deadline=deadline))


def clear_deadline(state: ExecutionState, key: str) -> None:
    if state.snapshot.deadlines.pop(key, None) is not None:
        state.turn_output.add_command(CloseWait(key))


def cancel_wait(state: ExecutionState, node_run: ActiveNodeRun) -> None:
    """Close the unresolved wait of `node_run`, and cancel its in-flight effect."""
    if node_run.wait_key is not None:
        state.turn_output.add_command(CloseWait(node_run.wait_key, node_run.event))
        remove_wait(state, node_run, cancel_effect=True)


def remove_wait(state: ExecutionState, node_run: ActiveNodeRun, *, cancel_effect: bool) -> None:
    """Remove the wait of `node_run` from the snapshot. Emits no `CloseWait`: it is already closed."""
    assert node_run.wait_key is not None
    if cancel_effect and node_run.active_effect:
        cancel_command = (
            CancelTask(node_run.wait_key)
            if node_run.active_effect == "task"
            else CancelCall(node_run.wait_key)
        )
        state.turn_output.add_command(
            CancelChildExecution(node_run.child) if node_run.child else cancel_command
        )
    if node_run.active_effect == "call":
        state.snapshot.active_call_count -= 1
    node_run.active_effect = None
    del state.snapshot.waits[node_run.wait_key]
    state.snapshot.deadlines.pop(node_run.wait_key, None)
    node_run.wait_key = None
