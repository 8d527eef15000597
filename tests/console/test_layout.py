import asyncio
import random
import sys
from itertools import combinations

import pytest

from switchyard.console.diagram import layout
from switchyard.console.diagram.geometry import compute_geometry
from switchyard.console.diagram.model import NODE_HEIGHT
from switchyard.values.json import encode
from tests.support.nodes import node


def lay_out_random_graph(size):
    """Lay out a cycle of `size` nodes, each with a second edge to a random node."""
    rng = random.Random(size)
    port_targets = [{"true": f"n{(n + 1) % size}", "false": f"n{rng.randrange(size)}"} for n in range(size)]
    nodes = [node(f"n{n}", "condition", next=targets) for n, targets in enumerate(port_targets)]
    return asyncio.run(compute_geometry(encode({"nodes": nodes})))


def assert_valid_geometry(geometry, size):
    assert (len(geometry.nodes), len(geometry.edges)) == (size, 2 * size)
    for (first, (x1, y1)), (second, (x2, y2)) in combinations(geometry.nodes, 2):
        assert abs(y1 - y2) >= NODE_HEIGHT or x1 + first.width <= x2 or x2 + second.width <= x1
    path_prefixes = {
        (diagram_node.id, handle.port): f"M{x + handle.x:.0f} {y + NODE_HEIGHT:.0f}C"
        for diagram_node, (x, y) in geometry.nodes
        for handle in diagram_node.handles
    }
    assert all(path.startswith(path_prefixes[edge.source, edge.port]) for edge, path, _ in geometry.edges)


@pytest.mark.parametrize("size", [1, 12, 300])
def test_nodes_do_not_overlap_and_edges_start_at_handles(size):
    assert_valid_geometry(geometry := lay_out_random_graph(size), size)
    assert not geometry.layout_warning


@pytest.mark.parametrize(
    ("size", "program", "expected_warning"),
    [(5, "raise SystemExit(1)", "failed"), (6, "raise ImportError('libX11.so.6')", "install libexpat1")],
)
def test_fallback_layout_when_graphviz_fails(monkeypatch, size, program, expected_warning):
    monkeypatch.setattr(layout, "_PROGRAM", (sys.executable, "-c", program))
    assert_valid_geometry(geometry := lay_out_random_graph(size), size)
    assert expected_warning in geometry.layout_warning
