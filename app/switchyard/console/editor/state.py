"""Editor state derived from the YAML source: the diagram, diagnostics and the selected node's form."""

import asyncio
from functools import lru_cache
from typing import NamedTuple

from switchyard.console.diagram.geometry import DiagramGeometry, compute_geometry
from switchyard.console.diagram.model import DiagramNode, get_port_targets
from switchyard.console.editor import node_form, yaml_emitter
from switchyard.definition.parser import parse_definition
from switchyard.definition.source_map import SourceMap, locate_syntax_error
from switchyard.effects.registry import NODE_TYPES
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.workflows import publishing
from switchyard.services.workflows.publishing import Version
from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import Json, MalformedError, Path, decode, encode
from switchyard.values.limits import Limits
from switchyard.web.schema_forms import FormField


class Diagnostic(NamedTuple):
    line: int
    message: str
    is_warning: bool = False
    # The node id and form field that the diagnostic refers to.
    node: str | None = None
    field: str = ""


class SelectedNode(NamedTuple):
    node: DiagramNode
    type_description: str
    fields: list[tuple[FormField, str]]
    port_targets: dict[str, list[str]]


class EditorState(NamedTuple):
    # None if the source is not valid YAML. The page then keeps the previous diagram.
    geometry: DiagramGeometry | None
    diagnostics: list[Diagnostic]
    # Start line of each node, by node id.
    lines: dict[str, int]
    selection: SelectedNode | None


def get_yaml_source(version: Version) -> str:
    """Return the YAML source of `version`, generating it if the version was published as JSON."""
    return version.source or yaml_emitter.emit_document(decode(version.definition))


@lru_cache(maxsize=4)
def parse_source(source: str, limits: Limits) -> bytes:
    """Return `source` as JSON, or raise MalformedError. Cached: YAML is slow, and each click resends it."""
    return encode(parse_definition(source.encode(), "yaml", limits, NODE_TYPES))


async def build_editor_state(
    context: AppContext, principal: Principal, key: str, source: str, selected_id: str | None
) -> EditorState:
    try:
        definition = await asyncio.to_thread(parse_source, source, context.limits)
    except MalformedError as error:
        position, reason = locate_syntax_error(source.encode(), "yaml", error)
        return EditorState(None, [Diagnostic(position.line, reason)], {}, None)
    geometry, source_map = await asyncio.gather(
        compute_geometry(definition, include_all_ports=True), asyncio.to_thread(_build_source_map, source)
    )
    nodes_by_index = {str(diagram_node.node_index): diagram_node for diagram_node, _ in geometry.nodes}

    def create_diagnostic(path: Path, message: str, is_warning: bool) -> Diagnostic:
        diagram_node = nodes_by_index.get(str(path[1])) if path[:1] == ("nodes",) and len(path) > 1 else None
        field = ".".join(map(str, path[2:4] if path[2:3] == ("config",) else path[2:3]))
        return Diagnostic(
            source_map.get_position(path).line,
            message,
            is_warning,
            diagram_node.id if diagram_node else None,
            field,
        )

    selected_node = next(
        (diagram_node for diagram_node in nodes_by_index.values() if diagram_node.id == selected_id), None
    )
    return EditorState(
        geometry,
        [
            create_diagnostic(*issue)
            for issue in await _validate_definition(context, principal, key, definition)
        ],
        {
            diagram_node.id: source_map.get_position(("nodes", diagram_node.node_index)).line
            for diagram_node in nodes_by_index.values()
        },
        _build_selected_node(selected_node, decode(definition)["nodes"][selected_node.node_index])
        if selected_node
        else None,
    )


@lru_cache(maxsize=4)
def _build_source_map(source: str) -> SourceMap:
    return SourceMap(source.encode(), "yaml")


async def _validate_definition(
    context: AppContext, principal: Principal, key: str, definition: bytes
) -> list[tuple[Path, str, bool]]:
    if definition == b"null":
        return []  # The source is empty.
    try:
        _, _, warnings = await publishing.validate_definition(context, principal, definition, "json", key)
    except InvalidRequestError as error:
        return [(path, message, False) for path, message in error.problems]
    # A warning's path contains only keywords of the language, so its JSON Pointer has no escapes.
    return [(tuple(warning.pointer.split("/")[1:]), warning.message, True) for warning in warnings]


def _build_selected_node(diagram_node: DiagramNode, node: Json) -> SelectedNode:
    type_description = NODE_TYPES[diagram_node.type].description if diagram_node.type in NODE_TYPES else ""
    return SelectedNode(
        diagram_node, type_description, node_form.get_fields_with_text(node), get_port_targets(node)
    )
