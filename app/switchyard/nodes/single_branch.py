"""Container state for nodes that run a single branch: `try`, `meanwhile`, and `branch` mode."""

from msgspec import field

from switchyard.nodes.base import Context
from switchyard.nodes.outcomes import ContainerState, Done, RunResult, SpawnBranch
from switchyard.values.json import Json


class SingleBranchState(ContainerState, tag="enclosure"):
    """Runs the targets of `port` as a branch, and propagates its status if it does not complete."""

    port: str
    result: Json = None
    started: bool = False
    branch_result: RunResult | None = field(default=None, name="ending")

    def advance(self, context: Context, open_branch_count: int) -> SpawnBranch | Done | RunResult | None:
        if not self.started:
            self.started = True
            return SpawnBranch(context.get_targets(self.port))
        if self.branch_result is None:
            return None
        if self.branch_result.status != "completed":
            return self.branch_result.propagate_to_container()
        return self.on_branch_completed(self.branch_result, context)

    def on_branch_completed(self, result: RunResult, context: Context) -> Done | None:
        return Done(self.result)

    def on_branch_ended(self, label: int | str, result: RunResult, context: Context) -> None:
        self.branch_result = result


class MeanwhileState(SingleBranchState, tag="meanwhile"):
    """Runs a branch concurrently with a wait. The wait stays open when the branch completes."""

    def on_branch_completed(self, result: RunResult, context: Context) -> None:
        return None
