"""The `approval` node."""

from typing import Any, Literal

from pydantic import Field

from switchyard.nodes.base import Context, JsonSchema, Key, NodeConfig, Text, node_type
from switchyard.nodes.outcomes import Wait
from switchyard.values.value_store import LazyValue

Mode = Literal["first", "any", "all"]
Decision = Literal["approve", "reject"]


class ApprovalConfig(NodeConfig):
    title: Text = Field(description="The title of the approval request.")
    assignees: list[Key] = Field(min_length=1, description="The names of the approvers.")
    mode: Mode = Field(
        "first",
        description="`first`: the first decision counts. `any`: one approval completes it, and it is "
        "rejected only if all reject. `all`: all must approve, and one rejection rejects it.",
    )
    form: JsonSchema = Field(None, description="A JSON Schema for the `data` submitted with an approval.")
    details: Any = Field(None, description="Additional data to show to the assignees.")


@node_type(
    "approval",
    ApprovalConfig,
    ports=("success", "rejected", "timeout", "meanwhile"),
    branch_ports=("meanwhile",),
    icon="person",
)
def approval(config: ApprovalConfig, context: Context) -> Wait:
    """Pauses until its assignees decide. Its output is their `decisions`."""
    request = {
        "title": config.title,
        "assignees": list(dict.fromkeys(config.assignees)),
        "mode": config.mode,
        "form": config.form,
        "details": config.details,
    }
    return Wait("waiting", result=LazyValue.of({"decisions": []}), details=request)
