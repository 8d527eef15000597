"""Maps a path in a definition to its line and column in the source."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

from ruamel.yaml import events
from ruamel.yaml.error import YAMLError

from switchyard.definition.parser import Syntax, YamlSyntaxError
from switchyard.definition.yaml_events import parse_events
from switchyard.values.json import MalformedError, Path

_JSON_TOKEN: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_BOOLEANS: Final = ("True", "TRUE", "False", "FALSE")


class Position(NamedTuple):
    """A 1-based line and column. Columns count characters, not bytes."""

    line: int
    column: int


class _Token(NamedTuple):
    kind: Literal["{", "[", "end", "scalar"]
    position: Position
    text: str = ""


@dataclass(slots=True)
class _SourceNode:
    position: Position
    is_mapping: bool = False
    children: dict[str, "_SourceNode"] = field(default_factory=dict)


class SourceMap:
    """Parses `source` once for any number of path lookups. Accepts malformed input."""

    def __init__(self, source: bytes, syntax: Syntax) -> None:
        self.duplicate_key_position: Position | None = None
        stream = _SourceNode(Position(1, 1))
        # Paths that precede a syntax error can still be looked up.
        with suppress(YAMLError, ValueError, OverflowError, AssertionError):
            self._build_tree(_tokenize_json(source) if syntax == "json" else _tokenize_yaml(source), stream)
        self._root = stream.children.get("0", stream)

    def get_position(self, path: Path) -> Position:
        """Return the start of the key or list item at `path`, or of its nearest existing ancestor."""
        node = self._root
        for segment in path:
            if str(segment) not in node.children:
                break
            node = node.children[str(segment)]
        return node.position

    def _build_tree(self, tokens: Iterator[_Token], stream: _SourceNode) -> None:
        stack = [stream]
        key: _Token | None = None
        for token in tokens:
            parent = stack[-1]
            if token.kind == "end":
                if parent is stream:
                    return
                stack.pop()
                key = None
            elif parent.is_mapping and key is None:
                key = token
                if key.text in parent.children:
                    self.duplicate_key_position = self.duplicate_key_position or key.position
            else:
                node = _SourceNode((key or token).position, token.kind == "{")
                parent.children[key.text if key else str(len(parent.children))] = node
                key = None
                if token.kind != "scalar":
                    stack.append(node)


def locate_syntax_error(source: bytes, syntax: Syntax, error: MalformedError) -> tuple[Position, str]:
    """Return the position and reason of `error`. Document-wide errors, such as depth, are at 1:1."""
    if isinstance(error, YamlSyntaxError):
        return Position(error.line, error.column), f"not valid YAML: {error.reason}"
    if syntax == "yaml":
        return Position(1, 1), str(error)
    try:
        json.loads(_decode_source(source))
    except json.JSONDecodeError as decode_error:
        reason = decode_error.msg.removesuffix(" at").removesuffix(" starting")
        return Position(
            decode_error.lineno, decode_error.colno
        ), f"not valid JSON: {reason[0].lower()}{reason[1:]}"
    except (RecursionError, ValueError):
        return Position(1, 1), str(error)
    # The standard library accepts NaN and Infinity. msgspec rejects them, and reports a byte offset.
    if offset := re.search(r" \(byte (\d+)\)$", str(error)):
        lines = _decode_source(source.removeprefix(BOM_UTF8)[: int(offset[1])]).split("\n")
        return Position(len(lines), len(lines[-1]) + 1), str(error)[: offset.start()]
    return SourceMap(source, syntax).duplicate_key_position or Position(1, 1), str(error)


def _decode_source(source: bytes) -> str:
    return source.decode("utf-8-sig", "replace")


def _tokenize_json(source: bytes) -> Iterator[_Token]:
    # The YAML parser is unusable here: it rejects JSON with tabs or with keys over 1,024 characters.
    line, line_start = 1, 0
    for match in _JSON_TOKEN.finditer(_decode_source(source)):
        position = Position(line, match.start() - line_start + 1)
        match match[0]:
            case "\n":
                line, line_start = line + 1, match.end()
            case "{":
                yield _Token("{", position)
            case "[":
                yield _Token("[", position)
            case "}" | "]":
                yield _Token("end", position)
            case text:
                yield _Token("scalar", position, json.loads(text) if text[0] == '"' else text)


def _tokenize_yaml(source: bytes) -> Iterator[_Token]:
    for event in parse_events(source):
        position = Position(event.start_mark.line + 1, event.start_mark.column + 1)
        match event:
            case events.MappingStartEvent():
                yield _Token("{", position)
            case events.SequenceStartEvent():
                yield _Token("[", position)
            case events.CollectionEndEvent():
                yield _Token("end", position)
            case events.AliasEvent():
                yield _Token("scalar", position)
            case events.ScalarEvent():
                is_boolean = not event.style and event.value in _BOOLEANS
                yield _Token("scalar", position, event.value.lower() if is_boolean else event.value)
