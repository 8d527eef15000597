"""An execution's progress at each node and edge of the diagram."""

from functools import cache
from typing import Final, Literal, NamedTuple

from switchyard.console.diagram.model import JOIN, DiagramEdge
from switchyard.definition.graph import Graph
from switchyard.engine.history import get_current_stage
from switchyard.services.executions.run_index import FAILURE_STATUSES, NodeStats, RunIndex
from switchyard.values.statuses import EXIT, PROCESS, STAGES, RunStatus, Stage

StageState = Literal["passed", "current", "stopped", "skipped", "pending"]


class NodeOverlay(NamedTuple):
    # None until the node has run.
    status: RunStatus | None
    run_count: int
    failure_count: int
    stages: list[tuple[Stage, StageState]]


_NOT_RUN_OVERLAY: Final = NodeOverlay(None, 0, 0, [(stage, "pending") for stage in STAGES])


@cache
def get_stage_states(status: RunStatus, stages_passed: int) -> list[tuple[Stage, StageState]]:
    """Return the state of each of the eleven stages of a node run."""

    def get_stage_state(stage_index: int) -> StageState:
        if status == "waiting":
            return "passed" if stage_index < PROCESS else "current" if stage_index == PROCESS else "pending"
        if STAGES[stage_index] == get_current_stage(status):
            return "passed" if status == "completed" else "stopped"
        if stage_index < stages_passed or stage_index == EXIT:
            return "passed"
        return "stopped" if stage_index == stages_passed else "skipped"

    return [(stage, get_stage_state(stage_index)) for stage_index, stage in enumerate(STAGES)]


def build_node_overlay(stats: NodeStats | None) -> NodeOverlay:
    if stats is None:
        return _NOT_RUN_OVERLAY
    status = "waiting" if stats.statuses["waiting"] else stats.status
    failure_count = sum(stats.statuses[failure_status] for failure_status in FAILURE_STATUSES)
    return NodeOverlay(status, len(stats.runs), failure_count, get_stage_states(status, stats.stages_passed))


def is_edge_taken(edge: DiagramEdge, graph: Graph, index: RunIndex) -> bool:
    source, target = index.nodes.get(edge.source), index.nodes.get(edge.target)
    if source and edge.port != JOIN and graph.nodes[edge.target].type.is_join:
        return edge.port in source.ports  # This parallel branch has arrived; the others may not have.
    if not (source and target):
        return False
    # Nodes do not emit on branch ports, so the branch taken is inferred from the node that ran next.
    node = graph.nodes[edge.source]
    if edge.port in node.branch_ports and len(node.branch_ports) > 1:
        return not source.successors.isdisjoint(node.next.get(edge.port, ())[:1])
    is_join_edge = node.type.is_fork and edge.port == JOIN
    is_implicit_port = is_join_edge or edge.port in (*node.branch_ports, "undo")
    return (is_implicit_port or edge.port in source.ports) and target.runs[-1] > source.runs[0]
