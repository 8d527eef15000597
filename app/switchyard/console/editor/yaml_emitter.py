"""Emits JSON values as YAML, in the style of a handwritten definition."""

import json
import re
from typing import Final

from switchyard.values.json import Json, encode

# Strings that round-trip without quotes, in both block and flow style.
_PLAIN_SCALAR: Final = re.compile(r"[A-Za-z_](?:[\w ./@-]*[\w.])?")
_RESERVED_WORDS: Final = ("true", "false", "null")
_MAX_FLOW_LENGTH: Final = 60


def emit_document(value: Json) -> str:
    return "\n".join(emit_block(value)) + "\n"


def emit_flow(value: Json) -> str:
    """Return `value` in flow style, on one line."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{_emit_key(key)}: {emit_flow(member)}" for key, member in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(emit_flow, value)) + "]"
    if not isinstance(value, str):
        return encode(value).decode()
    if _PLAIN_SCALAR.fullmatch(value) and value.lower() not in _RESERVED_WORDS:
        return value
    return json.dumps(value, ensure_ascii=not value.replace("\n", "").isprintable())


def emit_block(value: Json) -> list[str]:
    """Return `value` in block style, with one or more lines per member."""
    if not (value and isinstance(value, dict | list)):
        return [emit_flow(value)]
    members = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    return [line for key, member in members for line in emit_entry(key, member)]


def emit_entry(key: str | None, value: Json) -> list[str]:
    """Return the lines of a mapping entry, or of a sequence item if `key` is None."""
    prefix = "-" if key is None else f"{_emit_key(key)}:"
    if _can_use_literal_style(value):
        return [f"{prefix} |{'' if value.endswith(chr(10)) else '-'}", *_indent_lines(value.splitlines())]
    # Nodes always use block style, because fields are often added to them.
    is_node = key == "nodes" or (isinstance(value, dict) and "id" in value)
    if not (value and isinstance(value, dict | list)) or (not is_node and can_use_flow_style(value)):
        return [f"{prefix} {emit_flow(value)}"]
    first, *rest = emit_block(value)
    return [f"- {first}", *_indent_lines(rest)] if key is None else [prefix, *_indent_lines([first, *rest])]


def can_use_flow_style(value: Json) -> bool:
    """Return whether `value` is short enough for one line and has no multi-line string."""
    return len(emit_flow(value)) <= _MAX_FLOW_LENGTH and not _has_literal_scalar(value)


def _has_literal_scalar(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_literal_scalar, value.values() if isinstance(value, dict) else value))
    return _can_use_literal_style(value)


def _emit_key(key: str) -> str:
    # These stay strings when used as keys, and name the ports of a `condition` node.
    return key if key in ("true", "false") else emit_flow(key)


def _can_use_literal_style(value: Json) -> bool:
    return (
        isinstance(value, str)
        and "\n" in value
        and not value.isspace()
        and value.replace("\n", "").isprintable()
        and value.strip() == value.removesuffix("\n")
    )


def _indent_lines(lines: list[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]
