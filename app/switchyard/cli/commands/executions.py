"""Commands that read workflows and executions."""

from typing import TYPE_CHECKING, Annotated

import typer

from switchyard.cli.arguments import AsJson, ExecutionId, Limit
from switchyard.cli.connection import EXECUTION_NOT_FOUND_HINT, open_client
from switchyard.cli.filters import add_filter_options
from switchyard.cli.output.times import format_relative_time
from switchyard.values.formatting import truncate_text

if TYPE_CHECKING:
    from switchyard.client import ExecutionSummary, Filters


def workflows(as_json: AsJson = False) -> None:
    """List the published workflows."""
    from switchyard.cli.output.terminal import print_json, print_table

    with open_client() as client:
        results = list(client.workflows())
    if as_json:
        return print_json(results)
    rows = (
        (
            (workflow.key, "bold"),
            str(workflow.version),
            ("disabled", "red")
            if not workflow.enabled
            else ("paused", "yellow")
            if workflow.paused
            else ("enabled", "green"),
            format_relative_time(workflow.created_at),
            truncate_text(" ".join((workflow.description or workflow.name or "").split()), 100),
        )
        for workflow in results
    )
    headings = ("key", "version", "state", "published", "description")
    return print_table(headings, rows, "There are no workflows yet. Add one with 'switchyard publish FILE'.")


@add_filter_options
def executions(filters: "Filters", limit: Limit = 20, as_json: AsJson = False) -> None:
    """List executions, newest first."""
    from switchyard.cli.output.execution import format_run_duration, format_status
    from switchyard.cli.output.terminal import print_json, print_stderr, print_table

    with open_client() as client:
        results = list(client.executions(limit=limit + 1, **filters))
    if as_json:
        print_json(results[:limit])
    else:
        rows = (
            (
                execution.id,
                (execution.workflow, "bold"),
                format_status(execution),
                format_relative_time(execution.created_at),
                format_run_duration(execution),
                _format_detail(execution),
            )
            for execution in results[:limit]
        )
        print_table(("id", "workflow", "status", "created", "took", "detail"), rows, "No execution matches.")
    if len(results) > limit:
        print_stderr(("More executions match. Raise --limit to see them.", "dim"))


def show(
    id: ExecutionId,
    node: Annotated[
        str | None, typer.Option("--node", metavar="NODE", help="Only the runs of this node.")
    ] = None,
    limit: Limit = 200,
    as_json: AsJson = False,
) -> None:
    """Show an execution, with a tree of its node runs.

    With --json, the node runs are under 'nodes', with untruncated inputs and outputs.
    """
    from msgspec.structs import asdict

    from switchyard.cli.output.execution import print_execution
    from switchyard.cli.output.terminal import print_json, print_stderr

    with open_client(not_found_hint=EXECUTION_NOT_FOUND_HINT) as client:
        execution = client.get(id)
        runs = list(client.node_runs(id, node=node, limit=limit + 1))
        if as_json:
            print_json(asdict(execution) | {"nodes": runs[:limit]})
        else:
            print_execution(client, execution, runs[:limit])
    if len(runs) > limit:
        print_stderr((f"These are the first {limit:,} node runs. Raise --limit, or choose a --node.", "dim"))


def _format_detail(execution: "ExecutionSummary") -> str:
    if error := execution.error:
        return truncate_text(f"{error.node}: {error.message}" if error.node else error.message, 100)
    return truncate_text(", ".join(dict.fromkeys(wait.node for wait in execution.waiting)), 100)
