"""Shorthand constructors for a definition's nodes."""

from itertools import pairwise


def node(id, type, config=None, **fields):
    return {"id": id, "type": type, **({"config": config} if config else {}), **fields}


def value(id, value, **fields):
    return node(id, "transform", {"value": value}, **fields)


def chain(*nodes):
    """Return `nodes`, each linked to its successor unless it has its own `next`."""
    return [{"next": successor["id"]} | current for current, successor in pairwise(nodes)] + [nodes[-1]]
