"""The `try` node."""

from switchyard.nodes.base import Context, NoConfig, node_type
from switchyard.nodes.outcomes import Done, RunResult
from switchyard.nodes.single_branch import SingleBranchState


class TryState(SingleBranchState, tag="try"):
    """A compensation scope: nodes in its body register their compensations with it."""

    def on_branch_completed(self, result: RunResult, context: Context) -> Done:
        return Done(context.read_as_result(result.output) if result.output else None)


@node_type("try", NoConfig, ports=("body", "success"), branch_ports=("body",), icon="shield")
def try_(config: NoConfig, context: Context) -> TryState:
    """Runs `body` as a branch, so that one `error` port covers many nodes. If the body ends early, its
    compensations run first. Its output is the body's last output."""
    return TryState("body")
