"""Extracts the names and URL functions that an expression uses, for validation at publish time."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from jinja2 import nodes

from switchyard.expressions.parser import get_string_literal, walk_tree
from switchyard.values.json import Path

_URL_FUNCTIONS: Final = frozenset({"callback_url", "approval_url"})


class Reference(NamedTuple):
    """A use of a top-level name, with the constant string keys that follow it."""

    path: Path
    name: str
    members: tuple[str, ...]


class UrlCall(NamedTuple):
    """A call to `callback_url` or `approval_url`. `node` is None if it is not a literal."""

    path: Path
    function: str
    node: str | None


def find_references(tree: nodes.Expr, path: Path) -> Iterator[Reference]:
    # The walk is pre-order, so each parent records the keys that follow its operand. AST nodes compare
    # by value, so they are keyed by `id()`.
    trailing_keys: dict[int, tuple[str, ...]] = {}
    callees = set()
    for node, _ in walk_tree(tree):
        members = trailing_keys.pop(id(node), ())
        match node:
            case nodes.Getattr():
                trailing_keys[id(node.node)] = (node.attr, *members)
            case nodes.Getitem() if (key := get_string_literal(node.arg)) is not None:
                trailing_keys[id(node.node)] = (key, *members)
            case nodes.Call():
                callees.add(id(node.node))
            case nodes.Name() if node.name != "null" and id(node) not in callees:
                yield Reference(path, node.name, members)


def find_url_calls(tree: nodes.Expr, path: Path) -> Iterator[UrlCall]:
    for node, _ in walk_tree(tree):
        match node:
            case nodes.Call(node=nodes.Name(name=name)) if name in _URL_FUNCTIONS:
                node_arguments = [
                    *node.args,
                    *(keyword.value for keyword in node.kwargs if keyword.key == "node"),
                ]
                yield UrlCall(path, name, get_string_literal(node_arguments[0]) if node_arguments else None)
