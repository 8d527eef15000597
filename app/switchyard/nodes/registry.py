"""The node types that the engine implements itself. `effects/registry.py` adds the effect node types."""

from collections.abc import Iterable
from typing import Final, TypeAlias

from switchyard.nodes import (
    approval,
    condition,
    delay,
    emit,
    end,
    fail,
    loop,
    parallel,
    set,
    subflow,
    switch,
    task,
    transform,
    try_,
    wait,
)
from switchyard.nodes.base import NodeType
from switchyard.nodes.single_branch import MeanwhileState, SingleBranchState

_CONTROL_FLOW_TYPES: Final = (
    transform.transform,
    set.set_,
    condition.condition,
    switch.switch,
    fail.fail,
    end.end,
    loop.loop,
    loop.break_,
    loop.continue_,
    parallel.parallel,
    parallel.join,
    try_.try_,
    subflow.subflow,
    delay.delay,
    wait.wait,
    emit.emit,
    approval.approval,
)

# The node type that each URL function of the expression language addresses.
NODE_TYPE_BY_URL_FUNCTION: Final = {"callback_url": wait.wait, "approval_url": approval.approval}

# The container states that a snapshot can store.
AnyContainerState: TypeAlias = (
    SingleBranchState | MeanwhileState | try_.TryState | loop.LoopState | parallel.ParallelState
)


def build_node_types(effect_types: Iterable[NodeType] = ()) -> dict[str, NodeType]:
    """Return the built-in types and `effect_types` by name, in the order in which the API lists them."""
    node_types: dict[str, NodeType] = {}
    for node_type in (*_CONTROL_FLOW_TYPES, *effect_types, task.task):
        if node_type.name in node_types:
            raise ValueError(f"the node type '{node_type.name}' is registered twice")
        node_types[node_type.name] = node_type
    return node_types
