"""The `transform` node."""

from typing import Any

from pydantic import Field

from switchyard.nodes.base import Context, NodeConfig, node_type
from switchyard.nodes.outcomes import Done


class TransformConfig(NodeConfig):
    value: Any = Field(description="Any JSON value, with expressions in its strings.")


@node_type("transform", TransformConfig, result_field="value", icon="braces")
def transform(config: TransformConfig, context: Context) -> Done:
    """Computes a value, which is its output."""
    return Done(config.value)
