"""The `switch` node."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from switchyard.nodes.base import Context, FieldMarker, LazyCheck, NodeConfig, node_type
from switchyard.nodes.outcomes import Done, Outcome
from switchyard.nodes.single_branch import SingleBranchState
from switchyard.values.json import Json


def _validate_case_port(port: str) -> str:
    if port in ("waiting", "pending", "error", "undo"):
        raise ValueError(f"a case cannot use the reserved port name '{port}'")
    return port


class Case(NodeConfig):
    when: LazyCheck = Field(description="An expression that returns a boolean.")
    port: Annotated[str, FieldMarker.FIXED, AfterValidator(_validate_case_port)] = Field(
        min_length=1, description="The port to take."
    )


class SwitchConfig(NodeConfig):
    cases: Annotated[list[Case], FieldMarker.FIXED] = Field(
        description="Each has a `when` and a `port`. The first true one wins; later ones are not evaluated."
    )
    mode: Annotated[Literal["route", "branch"], FieldMarker.FIXED] = Field(
        "route",
        description="`route` emits on the chosen port. `branch` runs that port's targets as a branch, then "
        "emits on `success`.",
    )


def _get_case_ports(config: Mapping[str, Json]) -> tuple[str, ...]:
    cases = config.get("cases")
    ports = (case.get("port") for case in cases if isinstance(case, dict)) if isinstance(cases, list) else ()
    return (*dict.fromkeys(port for port in ports if isinstance(port, str)), "default")


def _get_branch_ports(config: Mapping[str, Json]) -> tuple[str, ...]:
    return _get_case_ports(config) if config.get("mode") == "branch" else ()


def _get_ports(config: Mapping[str, Json]) -> tuple[str, ...]:
    return (
        (*_get_case_ports(config), "success") if config.get("mode") == "branch" else _get_case_ports(config)
    )


@node_type(
    "switch",
    SwitchConfig,
    ports=("default",),
    get_ports=_get_ports,
    branch_ports=_get_branch_ports,
    icon="fork",
)
def switch(config: SwitchConfig, context: Context) -> Outcome:
    """Takes the port of the first true case, or `default`. Its output is that port's name."""
    matching_ports = (
        case.port
        for index, case in enumerate(config.cases)
        if context.evaluate_check(("cases", index, "when"), case.when)
    )
    port = next(matching_ports, "default")
    return SingleBranchState(port, port) if config.mode == "branch" else Done(port, port)
