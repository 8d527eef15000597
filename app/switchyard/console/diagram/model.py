"""Nodes and edges of a definition's diagram. Accepts invalid definitions, since the editor draws drafts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Final, NamedTuple

from switchyard.definition.models import normalize_edges
from switchyard.effects.registry import NODE_TYPES
from switchyard.nodes.base import DEFAULT_ICON
from switchyard.values.formatting import truncate_text
from switchyard.values.json import Json

# A `parallel` node names its `join` in its config. The diagram shows that as an additional port.
JOIN: Final = "join"

NODE_HEIGHT: Final = 76
# In pixels. Labels use a monospace font, so their widths can be computed without a browser.
_TITLE_CHARACTER_WIDTH, _PORT_CHARACTER_WIDTH = 8, 6
_MIN_NODE_WIDTH: Final = 200


class PortHandle(NamedTuple):
    port: str
    text: str
    # Offset from the node's left edge.
    x: int


class DiagramNode(NamedTuple):
    id: str
    # Index in the definition's `nodes` list.
    node_index: int
    type: str
    title: str
    icon: str
    description: str
    width: int
    handles: list[PortHandle]
    # Names of the threads that start at this node.
    threads: list[str]


class DiagramEdge(NamedTuple):
    source: str
    port: str
    target: str


class Diagram(NamedTuple):
    nodes: dict[str, DiagramNode]
    edges: list[DiagramEdge]

    def get_handle_x(self, edge: DiagramEdge) -> int:
        return next(handle.x for handle in self.nodes[edge.source].handles if handle.port == edge.port)


def _get_icon_name(type: str) -> str:
    return NODE_TYPES[type].icon if type in NODE_TYPES else DEFAULT_ICON


def build_diagram(definition: Json, *, include_all_ports: bool = False) -> Diagram:
    """Build the diagram. Unless `include_all_ports` is set, an unconnected `undo` port is omitted."""
    nodes_by_id = {}
    for index, node in _iter_objects(definition, "nodes"):
        if isinstance(node.get("id"), str) and node["id"] not in nodes_by_id:
            nodes_by_id[node["id"]] = index, node
    threads = [
        (str(thread.get("name")), thread.get("start")) for _, thread in _iter_objects(definition, "threads")
    ]
    threads = threads or [("main", id) for id in list(nodes_by_id)[:1]]
    nodes, edges = {}, []
    for id, (index, node) in nodes_by_id.items():
        port_targets = get_port_targets(node)
        type = str(node.get("type", ""))
        title = truncate_text(id, 26)
        ports = [*_iter_ports(node), *port_targets, *(["undo"] if include_all_ports else [])]
        width, handles = _position_handles(
            list(dict.fromkeys(ports)), len(title) * _TITLE_CHARACTER_WIDTH + 84
        )
        thread_names = [name for name, start in threads if start == id]
        description = truncate_text(str(node.get("description") or ""))
        nodes[id] = DiagramNode(
            id, index, type, title, _get_icon_name(type), description, width, handles, thread_names
        )
        edges += [
            DiagramEdge(id, port, target)
            for port in port_targets
            for target in dict.fromkeys(port_targets[port])
            if target in nodes_by_id
        ]
    return Diagram(nodes, edges)


def get_node_config(node: Json) -> dict[str, Json]:
    config = node.get("config")
    return config if isinstance(config, dict) else {}


def is_join_port(node: Json, port: str) -> bool:
    type = NODE_TYPES.get(str(node.get("type")))
    return port == JOIN and type is not None and type.is_fork


def get_port_targets(node: Json) -> dict[str, list[str]]:
    port_targets = {}
    with suppress(ValueError):
        port_targets = normalize_edges(node.get("next"))
    if is_join_port(node, JOIN) and isinstance(join := get_node_config(node).get(JOIN), str):
        port_targets[JOIN] = [join]
    return port_targets


def _iter_objects(definition: Json, field: str) -> Iterator[tuple[int, dict[str, Json]]]:
    items = definition.get(field) if isinstance(definition, dict) else None
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def _iter_ports(node: Json) -> Iterator[str]:
    if type := NODE_TYPES.get(str(node.get("type"))):
        yield from type.get_ports(get_node_config(node)) if type.get_ports else type.ports
    if is_join_port(node, JOIN):
        yield JOIN
    if node.get("timeout") is not None:
        yield "timeout"
    yield "error"


def _position_handles(ports: list[str], title_width: int) -> tuple[int, list[PortHandle]]:
    """Return the node's width and handles. The main port is centred, so that a chain is drawn straight."""
    main_port = next((port for port in ("success", JOIN) if port in ports), None)
    if main_port:
        ports.remove(main_port)
        ports.insert(len(ports) // 2, main_port)
    labels = [truncate_text(port, 14) for port in ports]
    centres, total_width = [], 0
    for label in labels:
        label_width = len(label) * _PORT_CHARACTER_WIDTH + 20
        centres.append(total_width + label_width // 2)
        total_width += label_width
    centre = centres[ports.index(main_port)] if main_port else total_width // 2
    half_width = max(centre, total_width - centre, _MIN_NODE_WIDTH // 2, title_width // 2)
    return 2 * half_width, [
        PortHandle(*handle[:2], half_width - centre + handle[2])
        for handle in zip(ports, labels, centres, strict=True)
    ]
