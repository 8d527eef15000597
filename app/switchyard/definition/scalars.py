"""Resolves unquoted YAML scalars, and preserves their source text in string-typed fields."""

import re
from typing import Any, Final

from switchyard.nodes.base import NodeTypes
from switchyard.values.json import Json, create_encoder, decode, to_text
from switchyard.values.numbers import parse_decimal

# YAML 1.2's core schema. Any other plain scalar is text: `no`, `on`, dates, `12:30`, `1_000`.
KEYWORDS: Final[dict[str, Json]] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}

_INTEGER: Final = re.compile(r"[-+]?[0-9]+")
_PREFIXED_INTEGER: Final = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_DECIMAL: Final = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE: Final = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


class AmbiguousScalar:
    """A scalar such as `01067`, which is a number in most fields and text in a config's `text_fields`.

    An alias or a merge can put one scalar in both, so it is resolved only when the document is complete.
    """

    __slots__ = ("mark", "text")

    def __init__(self, text: str, mark: Any) -> None:
        self.text, self.mark = text, mark


def resolve_scalar(text: str) -> Json:
    """Return the value of a plain scalar. Raises ValueError for a number that JSON cannot represent."""
    if text in KEYWORDS:
        return KEYWORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _PREFIXED_INTEGER.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("it is not finite")
    return parse_decimal(text) if _DECIMAL.fullmatch(text) else text


def parse_plain_scalar(text: str, mark: Any) -> Json | AmbiguousScalar:
    """Return the value of `text` if it round-trips, so that `page: 2` stays a number; otherwise defer."""
    try:
        value = resolve_scalar(text)
        if value is None or to_text(value) == text:
            return value
    except ValueError:
        pass
    return AmbiguousScalar(text, mark)


_encode_as_written: Final = create_encoder(lambda scalar: scalar.text)


def resolve_as_text(value: Json) -> Json:
    """Return a copy of `value` with the text of each AmbiguousScalar."""
    return decode(_encode_as_written(value))


def resolve_text_fields(document: Json, node_types: NodeTypes) -> Json:
    """Resolve each node's `text_fields` in a copy of `document`, since YAML aliases share containers."""
    if not isinstance(document, dict) or not isinstance(document.get("nodes"), list):
        return document
    return document | {"nodes": [_resolve_node(node, node_types) for node in document["nodes"]]}


def _resolve_node(node: Json, node_types: NodeTypes) -> Json:
    match node:
        case {"type": str(type_name), "config": dict(config)} if type_name in node_types:
            text_fields = node_types[type_name].config.text_fields
            fields = {name: resolve_as_text(config[name]) for name in text_fields if name in config}
            return node | {"config": config | fields}
    return node
