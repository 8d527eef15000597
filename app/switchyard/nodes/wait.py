"""The `wait` node."""

from pydantic import Field

from switchyard.nodes.base import Context, JsonSchema, Key, LazyCheck, NodeConfig, node_type
from switchyard.nodes.outcomes import Wait


class EventName(NodeConfig):
    name: Key = Field(description="The event's name.")
    key: Key = Field(description="The correlation key. Keys are compared as text.")


class WaitConfig(NodeConfig):
    payload_schema: JsonSchema = Field(
        True, alias="schema", description="A JSON Schema that the payload must match."
    )
    when: LazyCheck = Field(
        True, description="A payload for which this is false is ignored. It can read only `payload`."
    )
    event: EventName | None = Field(None, description="The `name` and `key` of an event that resumes it too.")


@node_type(
    "wait", WaitConfig, ports=("success", "timeout", "meanwhile"), branch_ports=("meanwhile",), icon="waiting"
)
def wait(config: WaitConfig, context: Context) -> Wait:
    """Pauses until its callback URL is called or its event arrives. Its output is the payload."""
    return Wait(event=(config.event.name, config.event.key) if config.event else None)
