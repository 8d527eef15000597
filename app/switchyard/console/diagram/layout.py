"""Node and edge layout. Graphviz receives only indexes and sizes, never user-supplied text."""

import subprocess
import sys
import threading
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Final, NamedTuple

import structlog

from switchyard.console.diagram.model import NODE_HEIGHT, Diagram, DiagramNode
from switchyard.values.json import Json, decode

log = structlog.get_logger()

Point = tuple[float, float]

# Graphviz's run time grows steeply with the number of ranks that edges cross. Above this limit, the longest
# edges are omitted from its input and drawn as simple curves.
_MAX_RANKS_CROSSED: Final = 500
_TIMEOUT_SECONDS: Final = 10
_MARGIN_PX: Final = 36
_PROGRAM: Final = (sys.executable, "-P", str(Path(__file__).with_name("graphviz.py")))
_graphviz_lock: Final = threading.Lock()

_MISSING_LIBRARIES_WARNING: Final = (
    "Graphviz cannot be loaded, so this layout is approximate. It needs these system libraries: on Debian, "
    "install libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1, and restart Switchyard."
)


class Layout(NamedTuple):
    width: int
    height: int
    # One per node, in diagram order.
    centres: list[Point]
    # Keyed by edge index. An edge without a route is drawn as a simple curve.
    routes: dict[int, list[Point]]
    # Set if Graphviz failed and this is the fallback layout.
    layout_warning: str = ""


def compute_layout(diagram: Diagram) -> Layout:
    try:
        return _run_graphviz(_build_dot(diagram))
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        cause = (error.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2]
        log.warning("Graphviz could not lay out a workflow", cause=cause or str(error))
        if cause.startswith("ImportError"):
            return _compute_fallback_layout(diagram, _MISSING_LIBRARIES_WARNING)
        return _compute_fallback_layout(
            diagram, "Graphviz failed on this graph, so this layout is approximate."
        )


def _compute_fallback_layout(diagram: Diagram, warning: str) -> Layout:
    ranks = _estimate_ranks(diagram)
    rank_widths = defaultdict[int, int](int)
    centres = []
    rank_height = NODE_HEIGHT + 2 * _MARGIN_PX
    for id, node in diagram.nodes.items():
        rank_widths[ranks[id]] += _MARGIN_PX + node.width
        centres.append((rank_widths[ranks[id]] - node.width / 2, (ranks[id] + 0.5) * rank_height))
    return Layout(
        max(rank_widths.values()) + _MARGIN_PX, (max(rank_widths) + 1) * rank_height, centres, {}, warning
    )


def _build_dot(diagram: Diagram) -> str:
    node_indexes = {id: index for index, id in enumerate(diagram.nodes)}
    lines = ["digraph { nodesep=0.4 ranksep=0.6 nslimit=4 node [shape=plain] edge [dir=none]"]
    lines += [f"{node_indexes[id]} [label=<{_build_node_label(node)}>]" for id, node in diagram.nodes.items()]
    for index in _select_routed_edges(diagram):
        edge = diagram.edges[index]
        weight = 4 if edge.port == "success" else 1
        lines.append(
            f"{node_indexes[edge.source]}:x{diagram.get_handle_x(edge)}:s -> {node_indexes[edge.target]}:n"
            f" [id={index} weight={weight}]"
        )
    return "\n".join([*lines, "}"])


def _build_node_label(node: DiagramNode) -> str:
    """Return an HTML-like table label of the size of `node`, with a narrow cell at each handle."""
    cell = f'<td fixedsize="true" height="{NODE_HEIGHT}" width="{{}}" port="{{}}"></td>'
    cells, right_edge = [], 0
    for handle in node.handles:
        cells += [cell.format(handle.x - 2 - right_edge, "gap"), cell.format(4, f"x{handle.x}")]
        right_edge = handle.x + 2
    cells.append(cell.format(node.width - right_edge, "gap"))
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'


def _select_routed_edges(diagram: Diagram) -> list[int]:
    """Return the indexes of the edges that Graphviz routes: one into each node, then the shortest."""
    ranks = _estimate_ranks(diagram)
    spans = [ranks[edge.target] - ranks[edge.source] for edge in diagram.edges]
    routed = set(
        {edge.target: index for index, edge in enumerate(diagram.edges) if spans[index] == 1}.values()
    )
    ranks_crossed = 0
    for index in sorted(set(range(len(spans))) - routed, key=lambda index: abs(spans[index])):
        ranks_crossed += abs(spans[index]) + 1
        if ranks_crossed > _MAX_RANKS_CROSSED:
            break
        routed.add(index)
    return sorted(routed)


def _estimate_ranks(diagram: Diagram) -> dict[str, int]:
    """Estimate each node's rank: below all of its predecessors, ignoring back edges."""
    targets = defaultdict(list)
    for edge in diagram.edges:
        targets[edge.source].append(edge.target)
    # Depth-first search with an explicit stack: a chain can exceed Python's recursion limit.
    finished: dict[str, None] = {}
    visited, stack = set(), [(id, False) for id in reversed(diagram.nodes)]
    while stack:
        id, is_done = stack.pop()
        if is_done:
            finished[id] = None
        elif id not in visited:
            visited.add(id)
            stack += [(id, True), *((target, False) for target in reversed(targets[id]))]
    ranks = dict.fromkeys(diagram.nodes, 0)
    while finished:
        id, _ = finished.popitem()
        for target in targets[id]:
            if target in finished:
                ranks[target] = max(ranks[target], ranks[id] + 1)
    return ranks


@lru_cache(maxsize=64)
def _run_graphviz(dot: str) -> Layout:
    with _graphviz_lock:
        process = subprocess.run(
            _PROGRAM, input=dot.encode(), capture_output=True, timeout=_TIMEOUT_SECONDS, check=True
        )
    graph: Json = decode(process.stdout)
    *_, width, height = map(float, graph["bb"].split(","))

    def parse_point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return x + _MARGIN_PX, height - y + _MARGIN_PX

    return Layout(
        round(width) + 2 * _MARGIN_PX,
        round(height) + 2 * _MARGIN_PX,
        [parse_point(node["pos"]) for node in graph["objects"]],
        {
            int(edge["id"]): [*map(parse_point, edge["pos"].split())]
            for edge in graph.get("edges", ())
            if "pos" in edge
        },
    )
