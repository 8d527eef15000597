"""The `fail` node."""

from pydantic import Field

from switchyard.nodes.base import Context, NodeConfig, Text, node_type
from switchyard.nodes.outcomes import Failed


class FailConfig(NodeConfig):
    message: Text = Field("failed on purpose", description="The error message, recorded in the history.")
    code: str = Field("failed", min_length=1, description="A stable name, readable as `error.code`.")


@node_type("fail", FailConfig, ports=(), icon="flag")
def fail(config: FailConfig, context: Context) -> Failed:
    """Fails with the configured message and code."""
    return Failed(config.code, config.message)
