"""The `emit` node."""

from typing import Any

from pydantic import Field

from switchyard.nodes.base import Context, node_type
from switchyard.nodes.outcomes import Done, EmitEvent
from switchyard.nodes.wait import EventName


class EmitConfig(EventName):
    payload: Any = Field(None, description="The data delivered to the matching waits.")


@node_type("emit", EmitConfig, result_field="payload", icon="bolt")
def emit(config: EmitConfig, context: Context) -> Done:
    """Sends an event to every wait with that name and key. Its output is the payload."""
    event = EmitEvent(
        config.name, config.key, config.payload, context.sensitive, context.find_secrets(config.payload)
    )
    return Done(config.payload, command=event)
