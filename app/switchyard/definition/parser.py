"""Parses the bytes of a definition, JSON or YAML 1.2, into a JSON value."""

import codecs
import json
from collections.abc import Callable, Iterable
from typing import Final, Literal

from ruamel.yaml import events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from switchyard.definition.scalars import (
    KEYWORDS,
    AmbiguousScalar,
    parse_plain_scalar,
    resolve_as_text,
    resolve_scalar,
    resolve_text_fields,
)
from switchyard.definition.yaml_events import parse_events
from switchyard.nodes.base import NodeTypes
from switchyard.values.formatting import truncate_text
from switchyard.values.json import Json, MalformedError, TooDeepError, create_encoder, parse_json
from switchyard.values.limits import Limits

Syntax = Literal["json", "yaml"]
SYNTAX_BY_EXTENSION: Final[dict[str, Syntax]] = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}

_CORE_TAG: Final = "tag:yaml.org,2002:"
_JSON_TAGS: Final = {
    None,
    "!",
    *(_CORE_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")),
}
_NO_KEY: Final = object()


class YamlSyntaxError(MalformedError):
    """A YAML syntax error at a 1-based `line` and `column`."""

    def __init__(self, line: int, column: int, reason: str) -> None:
        super().__init__(f"not valid YAML, at line {line}, column {column}: {reason}")
        self.line, self.column, self.reason = line, column, reason


def parse_definition(raw: bytes, syntax: Syntax, limits: Limits, node_types: NodeTypes) -> Json:
    """Parse `raw` as `syntax` within `limits`. Raises MalformedError."""
    if syntax == "json":
        value = parse_json(raw, limits.nesting)
        # msgspec silently keeps the last of two duplicate keys.
        json.loads(raw, object_pairs_hook=_reject_duplicate_keys)
        return value
    return _parse_yaml(raw, limits, lambda document: resolve_text_fields(document, node_types))


def parse_text_field(raw: bytes, limits: Limits) -> Json:
    """Parse `raw` as the YAML value of one of a node's `text_fields`. Raises MalformedError."""
    return _parse_yaml(raw, limits, resolve_as_text)


def _parse_yaml(raw: bytes, limits: Limits, resolve_text: Callable[[Json], Json]) -> Json:
    try:
        value = resolve_text(_ValueBuilder(limits).build(parse_events(raw)))
        # The round trip rejects values that JSON cannot represent, and counts the depth that aliases add.
        return parse_json(create_encoder(_resolve_as_value)(value), limits.nesting)
    except MarkedYAMLError as error:
        reason = " ".join(filter(None, (error.context, error.problem)))
        raise _create_syntax_error(error.problem_mark or error.context_mark, reason) from None
    except ReaderError as error:
        raise MalformedError(
            f"not valid YAML: {error.reason} at position {error.position}; is the file saved as UTF-8?"
        ) from None
    except MalformedError:
        raise
    except RecursionError:
        raise TooDeepError(limits.nesting) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise MalformedError("not valid YAML: " + " ".join(str(error).split())) from None


def _resolve_as_value(scalar: AmbiguousScalar) -> Json:
    try:
        return resolve_scalar(scalar.text)
    except ValueError as error:
        # Strip the `sys.set_int_max_str_digits` hint from Python's message for a long integer.
        reason = str(error).partition(";")[0]
        message = (
            f"JSON has no number {truncate_text(scalar.text, 60)} ({reason}); put it in quotes if it is text"
        )
        raise _create_syntax_error(scalar.mark, message) from None


def decode_source(raw: bytes) -> str:
    """Decode YAML that has already been parsed. Like the parser, accept UTF-8, and UTF-16 with a BOM."""
    return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


def _reject_duplicate_keys(pairs: list[tuple[str, Json]]) -> None:
    seen_keys = set()
    for key, _ in pairs:
        if key in seen_keys:
            raise MalformedError(f"the key '{key}' appears twice in one object")
        seen_keys.add(key)


def _create_syntax_error(mark: Json, message: str) -> MalformedError:
    return YamlSyntaxError(mark.line + 1, mark.column + 1, message)


class _OpenCollection:
    """A sequence or mapping whose end event has not been seen yet."""

    def __init__(self, value: Json, anchor: str | None, start_size: int) -> None:
        self.value, self.anchor, self.start_size = value, anchor, start_size
        self.key: Json = _NO_KEY
        self.merged: dict[str, Json] = {}


class _ValueBuilder:
    """Builds a value from parser events, enforcing the depth and alias expansion limits incrementally."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._documents: list[Json] = []
        self._stack = [_OpenCollection(self._documents, None, 0)]
        self._anchors: dict[str, tuple[Json, int]] = {}
        self._expanded_size = 0

    def build(self, stream: Iterable[events.Event]) -> Json:
        for event in stream:
            self._handle_event(event)
            if self._expanded_size > self._limits.value_bytes:
                raise MalformedError(
                    f"with its aliases the YAML is over the limit of {self._limits.value_bytes:,} bytes"
                )
        documents = [document for document in self._documents if document is not None]
        if len(documents) > 1:
            raise MalformedError(
                f"the YAML contains {len(documents)} documents; a definition must be exactly one"
            )
        return documents[0] if documents else None

    def _handle_event(self, event: Json) -> None:
        if getattr(event, "tag", None) not in _JSON_TAGS:
            raise _create_syntax_error(event.start_mark, f"the tag {event.tag} has no JSON equivalent")
        match event:
            case events.ScalarEvent():
                self._expanded_size += len(event.value) + 2
                self._add_value(self._parse_scalar(event), event, event.anchor, len(event.value) + 2)
            case events.AliasEvent():
                if event.anchor not in self._anchors:
                    raise _create_syntax_error(
                        event.start_mark, f"the alias *{event.anchor} has an undefined or enclosing anchor"
                    )
                value, size = self._anchors[event.anchor]
                self._expanded_size += size
                self._add_value(value, event)
            case events.CollectionStartEvent():
                if len(self._stack) > self._limits.nesting:
                    raise TooDeepError(self._limits.nesting)
                value = {} if isinstance(event, events.MappingStartEvent) else []
                self._stack.append(_OpenCollection(value, event.anchor, self._expanded_size))
                self._expanded_size += 2
            case events.CollectionEndEvent():
                closed = self._stack.pop()
                value = closed.merged | closed.value if closed.merged else closed.value
                self._add_value(value, event, closed.anchor, self._expanded_size - closed.start_size)

    def _parse_scalar(self, event: Json) -> Json:
        # JSON, a subset of YAML, escapes a character above U+FFFF as a surrogate pair.
        text: str = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        if event.tag in ("!", _CORE_TAG + "str") or (event.style and not event.tag):
            return text
        if self._stack[-1].key is _NO_KEY and isinstance(self._stack[-1].value, dict):
            return text.lower() if isinstance(KEYWORDS.get(text), bool) else text
        return parse_plain_scalar(text, event.start_mark)

    def _add_value(self, value: Json, event: Json, anchor: str | None = None, size: int = 0) -> None:
        if anchor:
            self._anchors[anchor] = value, size
        parent = self._stack[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
            # The compiler enforces this limit too, but only after parsing, which could take minutes.
            if len(parent.value) > self._limits.nodes and [
                collection.key for collection in self._stack[1:-1]
            ] == ["nodes"]:
                raise _create_syntax_error(
                    event.start_mark, f"a definition may have at most {self._limits.nodes:,} nodes"
                )
        elif parent.key is _NO_KEY:
            if not isinstance(value, str):
                raise _create_syntax_error(
                    event.start_mark, "a key must be text; a value that starts with {{ needs quotes around it"
                )
            if value in parent.value:
                raise _create_syntax_error(
                    event.start_mark, f"the key '{value}' appears twice in one mapping"
                )
            parent.key = value
        else:
            sources = value if isinstance(value, list) else [value]
            if parent.key == "<<" and all(isinstance(source, dict) for source in sources):
                for source in reversed(sources):
                    parent.merged.update(source)
            else:
                parent.value[parent.key] = value
            parent.key = _NO_KEY
