"""Adapts a checkpoint to another version of its workflow, for a retry under that version."""

from switchyard.definition.graph import Graph, Node
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.snapshot import (
    ActiveNodeRun,
    FailurePoint,
    Snapshot,
)
from switchyard.engine.wait_tokens import parse_identity
from switchyard.expressions import has_expression
from switchyard.nodes.loop import LoopState
from switchyard.values.durations import parse_duration
from switchyard.values.json import compute_fingerprint
from switchyard.values.value_store import ValueStore


def prepare_retry(
    failure_point: FailurePoint, old_graph: Graph, new_graph: Graph, *, new_idempotency_keys: bool
) -> None:
    """Record in `failure_point` which requests a retry under `new_graph` sends with new idempotency keys."""
    failure_point.new_idempotency_keys |= new_idempotency_keys
    if new_graph is not old_graph:
        failure_point.changed_nodes |= {
            node_id
            for node_id in old_graph.nodes.keys() & new_graph.nodes.keys()
            if compute_fingerprint(old_graph.nodes[node_id].spec.config)
            != compute_fingerprint(new_graph.nodes[node_id].spec.config)
        }


def find_incompatibility(
    snapshot: Snapshot, value_store: ValueStore, old_graph: Graph, new_graph: Graph
) -> str | None:
    """Return why a checkpoint cannot resume under `new_graph`, or None if it can."""
    pending_node_ids = [
        node_id for branch in snapshot.list_branches(value_store) for node_id, _ in branch.stack
    ]
    for node_id in pending_node_ids:
        if node_id not in new_graph.nodes:
            return f"it has no node '{node_id}', which is still to run"
    for _, node_run in snapshot.list_active_node_runs(value_store):
        node = new_graph.nodes.get(node_run.node)
        if node is None or node.type is not old_graph.nodes[node_run.node].type:
            return (
                f"it has no {old_graph.nodes[node_run.node].type.name} node '{node_run.node}', which is open"
            )
        if _is_while_loop(node_run) and "while" not in node.spec.config:
            return f"its loop '{node_run.node}' has no 'while'"
        pending_node_ids.append(node_run.node)
    for node_id in pending_node_ids:
        if loops := new_graph.nodes[node_id].enclosing_loops - old_graph.nodes[node_id].enclosing_loops:
            return f"its node '{node_id}' has moved into the loop '{min(loops)}'"
    started_threads = [name for name, _ in old_graph.threads[: snapshot.thread + 1]]
    if [name for name, _ in new_graph.threads[: len(started_threads)]] != started_threads:
        return f"its threads do not start with {', '.join(started_threads)}"
    return None


def can_reuse_result(state: ExecutionState, node_run: ActiveNodeRun, failure_point: FailurePoint) -> bool:
    """Return whether `node_run` failed after producing a result, in a stage the new version may have fixed."""
    had_result = node_run.pending_result is not None and node_run.pending_result.output is not None
    return had_result and failure_point.code != "guard" and failure_point.version != state.info.version


def release_changed_wait(state: ExecutionState, node_run: ActiveNodeRun, failure_point: FailurePoint) -> bool:
    """If the new version changed the failed wait, release its key for a new node run and return True."""
    if node_run.stable_wait_key is None or failure_point.config in (
        None,
        compute_fingerprint(state.graph.nodes[node_run.node].spec.config),
    ):
        return False
    if wait := parse_identity(node_run.stable_wait_key):
        run_counts = state.get_branch(wait.scope_branch_id).wait_run_counts
        if run_counts[wait.node] != wait.run_index + 1:  # Another parallel branch has run the node since.
            return False
        run_counts[wait.node] = wait.run_index
    return True


def apply_version_settings(node: Node, node_run: ActiveNodeRun) -> None:
    """Apply the literal `timeout` and the `while` of `node`. A computed timeout keeps its value."""
    timeout = node.spec.timeout
    if not (isinstance(timeout, str) and has_expression(timeout)):
        node_run.timeout = None if timeout is None else parse_duration(timeout)
    if isinstance(node_run.container, LoopState) and _is_while_loop(node_run):
        node_run.container.condition = node.spec.config["while"]


def _is_while_loop(node_run: ActiveNodeRun) -> bool:
    return isinstance(node_run.container, LoopState) and node_run.container.item_count is None
