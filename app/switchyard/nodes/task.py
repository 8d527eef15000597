"""The `task` node."""

from typing import Any

from pydantic import Field

from switchyard.nodes.base import Context, Key, NodeConfig, node_type
from switchyard.nodes.outcomes import EffectRequest


class TaskConfig(NodeConfig):
    queue: Key = Field(description="The name that workers claim from.")
    input: Any = Field(None, description="The input passed to the worker.")
    max_deliveries: int = Field(
        3, ge=1, le=1_000_000, description="How many workers may lose their lease before the node fails."
    )


@node_type("task", TaskConfig, ports=("success", "timeout"), supports_retry=True)
def task(config: TaskConfig, context: Context) -> EffectRequest:
    """Queues a task for an external worker, and waits for it. Its output is the worker's result."""
    return EffectRequest(
        "task", config.queue, {"input": config.input, "max_deliveries": config.max_deliveries}
    )
