"""The `subflow` node."""

from typing import Any

from pydantic import Field

from switchyard.nodes.base import Context, NodeConfig, node_type
from switchyard.nodes.outcomes import Done, EffectRequest, Failed, Outcome, StartChild
from switchyard.values.json import REDACTED


class SubflowConfig(NodeConfig):
    workflow: str = Field(min_length=1, description="The key of the workflow to start.")
    version: int | None = Field(None, ge=1, description="Default: its current version.")
    input: Any = Field({}, description="The child's input.")
    wait: bool = Field(
        True,
        description="Whether to wait for the child. An awaited child is cancelled with its parent.",
    )


@node_type("subflow", SubflowConfig, ports=("success", "timeout"), supports_retry=True)
def subflow(config: SubflowConfig, context: Context) -> Outcome:
    """Starts another workflow as a child. Its output is the child's or, without `wait`, the child's
    `execution_id`."""
    version = context.resolve_child_version(config.workflow, config.version, config.input)
    if isinstance(version, Failed):
        if version.code != "limit":
            version.redacted_message = f"the child cannot start with this 'workflow' and 'input': {REDACTED}"
        return version
    secrecy = context.get_child_input_secrecy()
    if config.wait:
        return EffectRequest(
            "subflow", config.workflow, {"version": version, "input": config.input, "secrecy": secrecy}
        )
    child = StartChild(config.workflow, version, config.input, context.generate_execution_id(), secrecy)
    return Done({"execution_id": child.id}, command=child)
