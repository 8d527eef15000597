"""Data-flow analysis of the containers that enclose each node, and the errors that it detects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from switchyard.definition.edges import iter_edges
from switchyard.definition.graph import Graph, Node
from switchyard.values.json import Path
from switchyard.values.validation_issues import ValidationIssue


@dataclass(frozen=True, slots=True)
class Nesting:
    """The containers that enclose a node, merged over all paths that reach it."""

    possible_loops: frozenset[str] = frozenset()
    guaranteed_loops: frozenset[str] = frozenset()
    # The `join` nodes of the `parallel` nodes that may enclose it.
    joins: frozenset[str] = frozenset()
    # Every path has an enclosing loop for `break` to exit. A compensation cannot exit its loop.
    can_break: bool = False
    is_always_compensating: bool = False

    def merge(self, other: "Nesting") -> "Nesting":
        return Nesting(
            self.possible_loops | other.possible_loops,
            self.guaranteed_loops & other.guaranteed_loops,
            self.joins | other.joins,
            self.can_break and other.can_break,
            self.is_always_compensating and other.is_always_compensating,
        )

    def follow_port(self, node: Node, port: str) -> "Nesting":
        """Return the nesting of the targets of `port` on `node`."""
        if port == "undo":
            return Nesting(self.possible_loops, self.guaranteed_loops, is_always_compensating=True)
        if node.type.is_loop and port in node.branch_ports:
            return Nesting(
                self.possible_loops | {node.id},
                self.guaranteed_loops | {node.id},
                self.joins,
                True,
                self.is_always_compensating,
            )
        if node.type.is_fork and port in node.branch_ports:
            joins = self.joins.union(node.next.get("success", ()))
            return Nesting(
                self.possible_loops, self.guaranteed_loops, joins, self.can_break, self.is_always_compensating
            )
        return self


def analyze_nesting(graph: Graph) -> dict[str, Nesting]:
    """Return the nesting of each reachable node, by node id."""
    nesting_by_node = {start: Nesting() for _, start in graph.threads if start in graph.nodes}
    worklist = dict.fromkeys(nesting_by_node)
    while worklist:
        node = graph.nodes[next(iter(worklist))]
        del worklist[node.id]
        for port, targets in node.next.items():
            incoming = nesting_by_node[node.id].follow_port(node, port)
            for target in targets:
                previous = nesting_by_node.get(target)
                nesting_by_node[target] = previous.merge(incoming) if previous else incoming
                if nesting_by_node[target] != previous:
                    worklist[target] = None
    return nesting_by_node


def find_nesting_errors(graph: Graph, nesting_by_node: Mapping[str, Nesting]) -> Iterator[ValidationIssue]:
    referenced_joins = {
        join for node in graph.nodes.values() if node.type.is_fork for join in node.next.get("success", ())
    }
    for index, (_, start) in enumerate(graph.threads):
        if start in referenced_joins:
            path: Path = ("threads", index, "start") if graph.spec.threads else ("nodes", 0)
            yield ValidationIssue(path, f"a thread cannot start at the join '{start}'")
    for node in graph.nodes.values():
        if node.type.is_join and node.id not in referenced_joins:
            yield ValidationIssue(node.path, f"no parallel references the join '{node.id}'")
        if (nesting := nesting_by_node.get(node.id)) is None:
            continue
        if node.type.requires_loop and not nesting.can_break:
            yield ValidationIssue(
                node.path, f"the {node.type.name} '{node.id}' can be reached outside a loop"
            )
        for path, port, target in iter_edges(node):
            if target in referenced_joins and target not in nesting.follow_port(node, port).joins:
                yield ValidationIssue(path, f"only the lanes of its parallel can lead to the join '{target}'")


def find_nesting_warnings(graph: Graph, nesting_by_node: Mapping[str, Nesting]) -> Iterator[ValidationIssue]:
    """Yield warnings about constructs that are valid but probably unintended."""
    for node in graph.nodes.values():
        if node.id not in nesting_by_node:
            yield ValidationIssue(node.path, f"the node '{node.id}' is unreachable")
        elif node.id in nesting_by_node[node.id].possible_loops:
            yield ValidationIssue(
                node.path,
                f"the body of '{node.id}' has an edge back to it, which starts a nested loop; "
                "an iteration ends automatically after its last node",
            )
