"""Validates the edges of a definition, and resolves each node's targets."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from switchyard.definition.graph import Node
from switchyard.values.json import Path
from switchyard.values.validation_issues import ValidationIssue, format_suggestion


def connect_edges(
    node: Node, nodes: Mapping[str, Node], node_ids: Collection[str]
) -> Iterator[ValidationIssue]:
    """Populate `node.next` and yield edge errors. `node_ids` includes nodes that failed to compile."""
    ports = _get_ports(node)
    for port, targets in node.spec.next.items():
        path = (*node.path, "next", port)
        if port in ("waiting", "pending"):
            yield ValidationIssue(path, f"the port '{port}' suspends the branch, and cannot be wired")
        elif port not in ports:
            port_names = ", ".join(dict.fromkeys(ports))
            yield ValidationIssue(path, f"'{node.id}' has no port '{port}'; its ports are {port_names}")
        for target in targets:
            if target not in node_ids:
                yield ValidationIssue(
                    path, f"there is no node '{target}'{format_suggestion(target, node_ids)}"
                )
        if targets:
            node.next[port] = tuple(
                target_id for target_id in targets if target_id in nodes and not nodes[target_id].type.is_join
            )
    if node.type.is_fork:
        yield from _connect_parallel(node, nodes)
    elif "success" in node.branch_ports:
        yield ValidationIssue(
            (*node.path, "config", "cases"), "in branch mode, a case cannot be called 'success'"
        )


def iter_edges(node: Node) -> Iterator[tuple[Path, str, str]]:
    """Yield `(path, port, target)` for each edge of `node`, including edges to a `join`."""
    for port, targets in node.spec.next.items():
        for target in targets:
            yield (*node.path, "next", port), port, target


def _get_ports(node: Node) -> tuple[str, ...]:
    type_ports = node.type.get_ports(node.spec.config) if node.type.get_ports else node.type.ports
    return (*type_ports, *(("timeout",) if node.timeout else ()), "error", "undo")


def _connect_parallel(node: Node, nodes: Mapping[str, Node]) -> Iterator[ValidationIssue]:
    branch_starts, path = node.spec.next.get("lanes", []), (*node.path, "next", "lanes")
    if not branch_starts:
        yield ValidationIssue(path, f"the parallel '{node.id}' requires at least one target in 'lanes'")
    for start_id, count in Counter(branch_starts).items():
        if count > 1:
            yield ValidationIssue(
                path, f"'lanes' lists '{start_id}' {count} times; a branch is named by its first node"
            )
        if start_id in nodes and nodes[start_id].type.is_join:
            yield ValidationIssue(path, f"a parallel branch cannot start at the join '{start_id}'")
    join = node.spec.config.get("join")
    if isinstance(join, str):
        if join in nodes and nodes[join].type.is_join:
            node.next["success"] = (join,)
        else:
            yield ValidationIssue((*node.path, "config", "join"), f"there is no node '{join}' of type 'join'")
