"""The panel next to an execution's diagram: a node, one of its runs, and a loop's iterations."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Final, NamedTuple

from pydantic import BaseModel

from switchyard.console.diagram.run_overlay import StageState, get_stage_states
from switchyard.console.pagination import PageRange
from switchyard.definition.graph import Node
from switchyard.engine.history import NodeRunStarted, NodeRunUpdated
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import inspection as execution_inspection
from switchyard.services.executions.inspection import IndexedExecution
from switchyard.services.executions.run_index import RunIndex, RunSummary
from switchyard.values.statuses import Stage

_PAGE_SIZE: Final = 10


class InspectorQuery(BaseModel):
    """Query parameters that select the panel's content, so that a view can be shared as a URL."""

    # `node` alone selects that node's latest run.
    node: str | None = None
    run: int | None = None
    # For a loop's run: the iteration to expand, and whether to list only failed iterations.
    iteration: int | None = None
    wrong: bool = False
    # Pagination offset of each list.
    runs_at: int | None = None
    iterations_at: int | None = None
    steps_at: int = 0
    timeline_at: int = 0


class NodeRunPage(NamedTuple):
    page: PageRange
    # The entry has the run's output or error. It is None if earlier rows used up the read size limit.
    rows: list[tuple[RunSummary, NodeRunStarted | NodeRunUpdated | None]]


class LoopDetails(NamedTuple):
    iterations: NodeRunPage
    total: int
    failed_count: int
    # Node runs of the expanded iteration.
    steps: NodeRunPage | None


class NodeRunDetails(NamedTuple):
    summary: RunSummary
    entry: NodeRunStarted
    stages: list[tuple[Stage, StageState]]
    # Attempts that failed and were retried.
    failed_attempts: list[NodeRunStarted | NodeRunUpdated]
    loop: LoopDetails | None
    # All runs of the same node, or None if there is only one.
    sibling_runs: NodeRunPage | None


class InspectorPanel(NamedTuple):
    node: Node
    run: NodeRunDetails | None


async def build_panel(
    context: AppContext, principal: Principal, inspection: IndexedExecution, query: InspectorQuery
) -> InspectorPanel | None:
    index, run_number = inspection.index, query.run
    if run_number is None and query.node in index.nodes:
        run_number = index.nodes[query.node].runs[-1]
    if run_number is not None and 0 <= run_number < len(index):
        run = await _load_run_details(context, principal, inspection, run_number, query)
        return InspectorPanel(inspection.graph.nodes[run.summary.node], run)
    node = inspection.graph.nodes.get(query.node or "")
    return InspectorPanel(node, None) if node else None


async def _load_run_details(
    context: AppContext,
    principal: Principal,
    inspection: IndexedExecution,
    run_number: int,
    query: InspectorQuery,
) -> NodeRunDetails:
    index = inspection.index
    summary = index.get_summary(run_number)
    entry = await execution_inspection.read_node_run(context, principal, inspection, run_number)
    runs = index.nodes[summary.node].runs
    offset = bisect_left(runs, run_number) if query.runs_at is None else query.runs_at
    failed_attempts = await execution_inspection.read_entries(
        context, principal, inspection, index.failed_attempts.get(run_number, ())
    )
    return NodeRunDetails(
        summary,
        entry,
        get_stage_states(entry.status, entry.stages_passed),
        list(failed_attempts.values()),
        await _load_loop_details(context, principal, inspection, run_number, query)
        if run_number in index.loops
        else None,
        await _load_run_page(context, principal, inspection, runs, offset) if len(runs) > 1 else None,
    )


async def _load_loop_details(
    context: AppContext,
    principal: Principal,
    inspection: IndexedExecution,
    run_number: int,
    query: InspectorQuery,
) -> LoopDetails:
    index = inspection.index
    outcomes = index.get_iteration_outcomes(run_number)
    failed_runs = [run for run in outcomes if index.has_failed(run)]
    listed_runs = failed_runs if query.wrong else outcomes
    offset, steps = query.iterations_at, None
    if query.iteration is not None:
        steps = await _load_run_page(
            context,
            principal,
            inspection,
            index.list_iteration_runs(run_number, query.iteration),
            query.steps_at,
        )
        offset = _find_iteration_offset(query.iteration, listed_runs, index) if offset is None else offset
    return LoopDetails(
        await _load_run_page(context, principal, inspection, listed_runs, offset or 0),
        len(outcomes),
        len(failed_runs),
        steps,
    )


def _find_iteration_offset(iteration: int, outcomes: list[int], index: RunIndex) -> int:
    return bisect_left(outcomes, iteration, key=lambda run: index.get_summary(run).iteration[-1])


async def _load_run_page(
    context: AppContext, principal: Principal, inspection: IndexedExecution, runs: Sequence[int], offset: int
) -> NodeRunPage:
    page = PageRange.from_offset(offset, len(runs), _PAGE_SIZE)
    summaries = {
        inspection.index.last_entry[run]: inspection.index.get_summary(run) for run in page.select_items(runs)
    }
    entries = await execution_inspection.read_entries(context, principal, inspection, summaries)
    return NodeRunPage(page, [(summary, entries.get(position)) for position, summary in summaries.items()])
