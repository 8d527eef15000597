"""The effect handlers, and the complete table of node types."""

from collections.abc import Mapping
from typing import Final

from switchyard.effects.email.handler import EmailHandler
from switchyard.effects.handler import AnyEffectHandler
from switchyard.effects.http.handler import HttpHandler
from switchyard.effects.script.handler import ScriptHandler
from switchyard.nodes.base import NodeTypes
from switchyard.nodes.registry import build_node_types

# In the order in which the API lists their node types.
_HANDLERS: Final[tuple[AnyEffectHandler, ...]] = (
    HttpHandler(),
    EmailHandler(),
    ScriptHandler(),
)

HANDLERS_BY_KIND: Final[Mapping[str, AnyEffectHandler]] = {handler.kind: handler for handler in _HANDLERS}
NODE_TYPES: Final[NodeTypes] = build_node_types(handler.node_type for handler in _HANDLERS)
