"""The `end` node."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from switchyard.nodes.base import Context, NodeConfig, Text, node_type
from switchyard.nodes.outcomes import Done, StopExecution
from switchyard.values.statuses import normalize_status


class EndConfig(NodeConfig):
    status: Annotated[
        Literal["completed", "failed", "rejected", "cancelled"], BeforeValidator(normalize_status)
    ] = Field("completed", description="The execution's status.")
    output: Any = Field(None, description="The execution's output. Default: `prev`.")
    message: Text = Field("", description="The reason, for any status except `completed`.")


@node_type("end", EndConfig, ports=(), result_field="output", icon="flag")
def end(config: EndConfig, context: Context) -> Done:
    """Ends the execution, from any nesting depth."""
    output = config.output if "output" in config.model_fields_set else context.read_as_result(context.prev)
    return Done(
        output, None, control_flow=StopExecution(config.status, config.message or f"ended as {config.status}")
    )
