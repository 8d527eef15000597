"""The `parallel` node, and the `join` that follows it."""

from itertools import filterfalse
from typing import Annotated, Literal

from msgspec import field
from pydantic import Field

from switchyard.nodes.base import Context, FieldMarker, NoConfig, NodeConfig, node_type
from switchyard.nodes.outcomes import ContainerState, Done, Failed, RunResult, SpawnBranch
from switchyard.values.value_store import LazyValue

Mode = Literal["all", "any", "race", "all_settled"]


class ParallelConfig(NodeConfig):
    mode: Mode = Field(
        "all",
        description="`all`: every branch must complete. `any`: one must. `race`: the first to end decides. "
        "`all_settled`: every branch must end, with any status.",
    )
    join: Annotated[str | None, FieldMarker.FIXED] = Field(
        None, description="The `join` node to continue from."
    )


class ParallelState(ContainerState, tag="parallel"):
    mode: Mode
    # Status by started branch. A branch that is still open when the outcome is decided is cancelled, so
    # its status is `cancelled` until it ends.
    statuses: dict[str, str] = {}  # noqa: RUF012
    results: dict[str, LazyValue] = {}  # noqa: RUF012
    # The result of the branch that decided the node's outcome.
    deciding_result: RunResult | None = field(default=None, name="decisive")

    def advance(
        self, context: Context, open_branch_count: int
    ) -> SpawnBranch | Done | Failed | RunResult | None:
        branch_names = context.get_targets("lanes")
        if self.deciding_result:
            return (
                self.deciding_result.propagate_to_container()
                if self.deciding_result.error
                else Done(self._build_output(context))
            )
        if branch_name := self._find_unstarted_branch(branch_names):
            self.statuses[branch_name] = "cancelled"
            return SpawnBranch((branch_name,), branch_name)
        if open_branch_count:
            return None
        if self.mode == "any":
            return Failed("no_lane_completed", "no lane completed", details={"statuses": self.statuses})
        return Done(self._build_output(context))

    def on_branch_ended(self, label: int | str, result: RunResult, context: Context) -> None:
        assert isinstance(label, str)
        is_completed = result.status == "completed"
        self.statuses[label] = result.status
        if is_completed:
            self.results[label] = result.output or LazyValue.of(None)
        if self.mode in ("race", "any" if is_completed else "all"):
            self.deciding_result = result

    def _find_unstarted_branch(self, branch_names: tuple[str, ...]) -> str | None:
        # Normally the next of `branch_names`, unless a retry migrated to a version with different branches.
        started_count = len(self.statuses)
        if started_count < len(branch_names) and branch_names[started_count] not in self.statuses:
            return branch_names[started_count]
        return next(filterfalse(self.statuses.__contains__, branch_names), None)

    def _build_output(self, context: Context) -> dict[str, object]:
        branch_names = context.get_targets("lanes")
        completed = [branch_name for branch_name in branch_names if branch_name in self.results]
        results = context.collect_values([self.results[branch_name] for branch_name in completed])
        return {
            "results": dict(zip(completed, results, strict=True)),
            "statuses": {
                branch_name: self.statuses.get(branch_name, "skipped") for branch_name in branch_names
            },
        }


@node_type("parallel", ParallelConfig, ports=("lanes",), branch_ports=("lanes",), is_fork=True, icon="lanes")
def parallel(config: ParallelConfig, context: Context) -> ParallelState:
    """Starts a parallel branch at each target of `lanes`, so that their waits overlap. Its output is their
    `results` and `statuses`."""
    return ParallelState(config.mode)


@node_type("join", NoConfig, is_join=True, icon="lanes")
def join(config: NoConfig, context: Context) -> Done:
    """Runs once when the `parallel` that references it completes. Its output is that node's."""
    return Done(context.read_as_result(context.prev))
