"""Human-readable output for one execution: its summary, node run tree and open waits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Final

from switchyard.cli.output.terminal import (
    Segment,
    build_line,
    get_status_icon,
    print_stdout,
    print_truncated_line,
    style_by_status,
)
from switchyard.cli.output.times import format_relative_time
from switchyard.client import ApiError, Client, Execution, ExecutionSummary, Failure, NodeRun, OpenWait
from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.values.formatting import format_duration, truncate_text
from switchyard.values.terminal_text import format_json

_MAX_VALUE_CHARS: Final = 200
_MAX_MESSAGE_CHARS: Final = 2000
_MAX_CHILDREN_SHOWN: Final = 5


def format_status(execution: ExecutionSummary) -> Segment:
    """Return the styled status, with `in_progress` split into held, waiting and running."""
    if execution.status != "in_progress":
        return style_by_status(execution.status)
    return style_by_status(
        "", "held" if execution.held else "waiting" if execution.state == "paused" else "running"
    )


def format_run_duration(run: ExecutionSummary | NodeRun) -> str:
    return (
        format_duration((run.finished_at - run.started_at).total_seconds())
        if run.started_at and run.finished_at
        else ""
    )


def format_failure(error: Failure) -> str:
    location = f" at {error.node}" if error.node else ""
    return f"{truncate_text(error.message, _MAX_MESSAGE_CHARS)} ({error.code}{location})"


def describe_wait(client: Client, execution: Execution, wait: OpenWait) -> Iterator[list[Segment]]:
    """Yield a line that describes `wait`, then one for each way to resolve it."""
    awaited = get_awaited(wait.type)
    deadline = (
        f", {'due' if awaited is Awaited.TIME else 'deadline'} {format_relative_time(wait.deadline)}"
        if wait.deadline
        else ""
    )
    name = wait.node + "".join(f"[{index}]" for index in wait.iteration)
    yield [get_status_icon("waiting"), (name, "bold"), f" is waiting ({wait.type}{deadline})"]
    if wait.callback_url:
        yield ["    POST ", (wait.callback_url, "cyan")]
    # A key with only the `trigger` scope can list neither approvals nor executions.
    with suppress(ApiError):
        if awaited is Awaited.DECISION:
            approvals = client.approvals(execution_id=execution.id)
            for approval in islice((candidate for candidate in approvals if candidate.id == wait.id), 1):
                yield ["    ", truncate_text(approval.title, _MAX_VALUE_CHARS)]
                for assignee in approval.undecided:
                    yield [f"    {assignee}: ", (approval.links[assignee], "cyan")]
                yield [("    or: ", "dim"), f"switchyard approve {wait.id}"]
        elif awaited is Awaited.CHILD:
            for child in client.executions(parent_id=execution.id, limit=_MAX_CHILDREN_SHOWN):
                if not child.ended:
                    yield [(f"    {child.workflow}: ", "dim"), f"switchyard watch {child.id}"]


def print_execution(client: Client, execution: Execution, runs: list[NodeRun]) -> None:
    print_stdout(
        get_status_icon(execution.status),
        (execution.workflow, "bold"),
        f" v{execution.version}  ",
        format_status(execution),
    )
    created = f"{execution.created_at.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    fields = {
        "id": execution.id,
        "created": f"{created} ({format_relative_time(execution.created_at)}) by {execution.actor}",
        "took": format_run_duration(execution),
        "labels": ", ".join(f"{name}:{value}" for name, value in execution.labels.items()),
        "parent": execution.parent_id,
        "retry of": execution.retry_of,
        "retried by": execution.retried_by,
        "input": _format_value_preview(execution.input),
        "output": _format_value_preview(execution.output) if execution.status == "completed" else None,
        "error": execution.error and format_failure(execution.error),
    }
    for name, field_value in fields.items():
        if field_value:
            print_stdout((f"  {name:<11}", "dim"), field_value)
    for thread in _build_run_tree(runs).children:
        print_stdout()
        print_stdout(*thread.label)
        _print_children(thread, "")
    if execution.waiting:
        print_stdout()
    for wait in execution.waiting:
        for segments in describe_wait(client, execution, wait):
            print_stdout(*segments)


@dataclass
class _TreeNode:
    label: list[Segment]
    children: list["_TreeNode"] = field(default_factory=list)

    def add_child(self, *label: Segment) -> "_TreeNode":
        self.children.append(_TreeNode(list(label)))
        return self.children[-1]


def _build_run_tree(runs: list[NodeRun]) -> _TreeNode:
    """Group `runs` into a tree: thread, run, loop iteration, and nested runs."""
    root = _TreeNode([])
    parents: dict[tuple[str, tuple[int, ...]], _TreeNode] = {}
    # The loops started under each parent. Parallel branches can have several open at once.
    loops_by_parent: dict[int, list[tuple[NodeRun, _TreeNode, dict[int, _TreeNode]]]] = {}
    width = min(max((len(run.node) for run in runs), default=0), 24)
    for run in runs:
        if (run.thread, ()) not in parents:
            parents[run.thread, ()] = root.add_child((run.thread, "bold"))
        parent = parents[run.thread, ()]
        for index in run.iteration:
            open_loops = loops_by_parent.get(id(parent), [])
            while (
                open_loops and (finished_at := open_loops[-1][0].finished_at) and finished_at < run.started_at
            ):
                open_loops.pop()
            if not open_loops:  # A compensation, which runs after its loop has ended.
                break
            _, loop, iterations = open_loops[-1]
            if index not in iterations:
                iterations[index] = loop.add_child((f"#{index}", "dim"))
            parent = iterations[index]
        tree_node = parent.add_child(*_format_run_label(run, width))
        if get_awaited(run.type) is Awaited.ITERATIONS:
            loops_by_parent.setdefault(id(parent), []).append((run, tree_node, {}))
    return root


def _format_run_label(run: NodeRun, width: int) -> Iterator[Segment]:
    yield from (
        get_status_icon(run.status),
        run.node.ljust(width),
        (f"  {run.type:<9} {format_run_duration(run):>6}  ", "dim"),
    )
    if run.attempts > 1:
        yield f"attempt {run.attempts}  ", "yellow"
    if run.error:
        yield style_by_status(
            run.status, f"{run.error.code}: {truncate_text(run.error.message, _MAX_VALUE_CHARS)}"
        )
    elif run.status != "completed":
        yield style_by_status(run.status)
    elif run.port not in ("success", None):
        yield f"→ {run.port}", "cyan"
    else:
        yield _format_value_preview(run.output)


def _print_children(tree_node: _TreeNode, indent: str) -> None:
    for child in tree_node.children:
        is_last = child is tree_node.children[-1]
        print_truncated_line(build_line((indent + ("└─ " if is_last else "├─ "), "dim"), *child.label))
        _print_children(child, indent + ("   " if is_last else "│  "))


def _format_value_preview(value: object) -> str:
    return truncate_text(format_json(value, indent=0), _MAX_VALUE_CHARS)
