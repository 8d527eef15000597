"""Positions of a definition's nodes and edges: the input of the SVG template."""

import asyncio
from functools import lru_cache
from typing import NamedTuple

from switchyard.console.diagram.layout import Point, compute_layout
from switchyard.console.diagram.model import NODE_HEIGHT, DiagramEdge, DiagramNode, build_diagram
from switchyard.values.json import decode


class DiagramGeometry(NamedTuple):
    width: int
    height: int
    # (node, top left corner)
    nodes: list[tuple[DiagramNode, Point]]
    # (edge, SVG path, approximate midpoint)
    edges: list[tuple[DiagramEdge, str, Point]]
    layout_warning: str = ""


async def compute_geometry(definition: bytes, *, include_all_ports: bool = False) -> DiagramGeometry:
    """Lay out `definition`, which is encoded JSON, in a worker thread."""
    return await asyncio.to_thread(_compute_geometry, definition, include_all_ports)


@lru_cache(maxsize=16)
def _compute_geometry(definition: bytes, include_all_ports: bool) -> DiagramGeometry:
    diagram = build_diagram(decode(definition), include_all_ports=include_all_ports)
    if not diagram.nodes:
        return DiagramGeometry(0, 0, [], [])
    layout = compute_layout(diagram)
    corners = {
        node.id: (x - node.width / 2, y - NODE_HEIGHT / 2)
        for node, (x, y) in zip(diagram.nodes.values(), layout.centres, strict=True)
    }
    edges = []
    for edge_index, edge in enumerate(diagram.edges):
        (left, top), target = corners[edge.source], corners[edge.target]
        start = left + diagram.get_handle_x(edge), top + NODE_HEIGHT
        end = target[0] + diagram.nodes[edge.target].width / 2, target[1] - 1
        curve = _build_curve(start, layout.routes.get(edge_index), end)
        path = "M{:.0f} {:.0f}C".format(*start) + " ".join(f"{x:.0f} {y:.0f}" for x, y in curve[1:])
        edges.append((edge, path, _get_midpoint(curve)))
    nodes = [(node, corners[id]) for id, node in diagram.nodes.items()]
    return DiagramGeometry(layout.width, layout.height, nodes, edges, layout.layout_warning)


def _build_curve(start: Point, route: list[Point] | None, end: Point) -> list[Point]:
    """Return the control points of a cubic Bézier spline from `start` to `end`."""
    if route is None or (len(route) == 4 and end[1] > start[1]):
        control_offset = min(abs(end[1] - start[1]) * 0.6, 120) + (0 if end[1] > start[1] else 60)
        route = [start, (start[0], start[1] + control_offset), (end[0], end[1] - control_offset), end]
    return [start, *route[1:-1], end]


def _get_midpoint(curve: list[Point]) -> Point:
    segment_start = (len(curve) - 1) // 6 * 3
    x, y = (
        (a + 3 * b + 3 * c + d) / 8
        for a, b, c, d in zip(*curve[segment_start : segment_start + 4], strict=True)
    )
    return x, y
