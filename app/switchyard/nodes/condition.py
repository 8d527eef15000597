"""The `condition` node."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from switchyard.nodes.base import Check, Context, FieldMarker, NodeConfig, node_type
from switchyard.nodes.outcomes import Done, Failed, Outcome
from switchyard.nodes.single_branch import SingleBranchState
from switchyard.values.json import Json


class ConditionConfig(NodeConfig):
    when: Check = Field(description="An expression that returns a boolean.")
    mode: Annotated[Literal["route", "branch", "gate"], FieldMarker.FIXED] = Field(
        "route",
        description="`route` emits on `true` or `false`. `branch` runs that port's targets as a branch, then "
        "emits on `success`. `gate` emits on `success`, or fails with the code `condition`.",
    )


def _get_ports(config: Mapping[str, Json]) -> tuple[str, ...]:
    match config.get("mode"):
        case "gate":
            return ("success",)
        case "branch":
            return ("true", "false", "success")
    return ("true", "false")


@node_type(
    "condition",
    ConditionConfig,
    ports=("true", "false", "success"),
    get_ports=_get_ports,
    result_field="when",
    branch_ports=lambda config: ("true", "false") if config.get("mode") == "branch" else (),
    icon="fork",
)
def condition(config: ConditionConfig, context: Context) -> Outcome:
    """Selects one of two ports, or continues only if a check is true. Its output is the boolean."""
    if config.mode == "gate":
        return Done(True) if config.when else Failed("condition", "the condition is false")
    port = "true" if config.when else "false"
    return SingleBranchState(port, config.when) if config.mode == "branch" else Done(config.when, port)
