"""The `set` node."""

from typing import Any

from pydantic import Field

from switchyard.nodes.base import Context, NodeConfig, node_type
from switchyard.nodes.outcomes import Done


class SetConfig(NodeConfig):
    variables: dict[str, Any] = Field(
        description="New values by name. All are computed before any is assigned."
    )


@node_type("set", SetConfig, result_field="variables", icon="braces")
def set_(config: SetConfig, context: Context) -> Done:
    """Assigns variables, which the whole execution reads as `vars`. Its output is those variables."""
    return Done(config.variables, assignments=config.variables)
