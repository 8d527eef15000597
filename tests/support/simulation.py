"""Publishes definitions to a simulation, which takes only compiled graphs."""

from switchyard.definition.compiler import compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.limits import Limits


def publish_workflow(simulation, workflow, definition):
    """Compile `definition` and return its version number. Raises InvalidDefinitionError."""
    return simulation.register_graph(workflow, compile_definition(definition, NODE_TYPES, Limits().nodes))
