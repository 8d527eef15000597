"""The config of an outbound request, evaluated in two phases so that no secret is ever stored.

A turn evaluates every expression that reads no secret, and captures the values that the others need.
Immediately before sending, those are evaluated from the captured values and the secrets.
"""

import html
from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

from msgspec import Struct, field

from switchyard.expressions import (
    MISSING,
    Scope,
    Template,
    compile_template,
    is_single_expression,
    split_text,
)
from switchyard.nodes.urls import RenderedSegment, build_url
from switchyard.values.json import REDACTED, Json, Path, to_text
from switchyard.values.limits import Limits

Escape: TypeAlias = Literal["url", "html"]


class Segment(Struct, omit_defaults=True):
    """A segment of a string: literal text, an evaluated value, or an expression that reads a secret."""

    kind: Literal["text", "value", "secret"]
    content: Json
    is_data: bool = False
    # For an expression that reads a secret: the other values that it reads, by top-level name.
    captured_values: dict[str, Json] | None = field(default=None, name="names")


class DeferredField(Struct):
    """A config string that is assembled from its segments."""

    path: tuple[str | int, ...]
    escape: Escape | None
    # Whether the string is exactly one expression, whose value keeps its type.
    is_single_expression: bool = field(name="is_whole")
    segments: list[Segment] = field(name="parts")


class DeferredConfig(Struct, omit_defaults=True):
    # Contains `***` in place of each secret.
    config: Json
    deferred_fields: list[DeferredField] = field(default=[], name="gaps")
    host_from_data: bool = False
    # Whether `config` contains a secret that a response echoed, and whether it targets the same origin.
    has_echoed_secret: bool = False
    returns_to_origin: bool = False

    def render_field(self, deferred_field: DeferredField, resolve_secret: Callable[[Segment], Json]) -> None:
        """Render `deferred_field` and store the value in `config`. Raises ValueError."""
        values = [
            resolve_secret(segment) if segment.kind == "secret" else segment.content
            for segment in deferred_field.segments
        ]
        rendered = [
            RenderedSegment(to_text(value), segment.kind != "text", segment.is_data)
            for segment, value in zip(deferred_field.segments, values, strict=True)
        ]
        value: Json
        if deferred_field.escape == "url":
            value, self.host_from_data = build_url(rendered)
        elif deferred_field.escape == "html" and values != [None]:
            value = "".join(html.escape(text) if is_value else text for text, is_value, _ in rendered)
        else:
            value = (
                values[0] if deferred_field.is_single_expression else "".join(text for text, _, _ in rendered)
            )
        self.config = _replace_at_path(self.config, deferred_field.path, value)


class DeferredConfigBuilder:
    """Evaluates the config strings that require escaping or that read secrets."""

    def __init__(self, strings: Mapping[Path, tuple[str, Escape | None]]) -> None:
        self._strings = [
            (
                path,
                escape,
                is_single_expression(text),
                [
                    (source, is_expression and compile_template(source))
                    for source, is_expression in split_text(text)
                ],
            )
            for path, (text, escape) in strings.items()
        ]

    def build(self, partial_config: Json, scope: Scope, limits: Limits) -> DeferredConfig:
        """Complete `partial_config`, in which all other fields are already evaluated.

        Raises ExpressionError, ValueError, or OverflowError if the strings exceed `limits.value_bytes`.
        """
        deferred_config, size = DeferredConfig(partial_config), 0
        for path, escape, is_single, segments in self._strings:
            deferred_field = DeferredField(path, escape, is_single, [])
            for source, template in segments:
                deferred_field.segments.append(
                    _evaluate_segment(source, template, scope) if template else Segment("text", source)
                )
                size += len(
                    to_text(
                        deferred_field.segments[-1].captured_values or deferred_field.segments[-1].content
                    )
                )
                if size > limits.value_bytes:
                    raise OverflowError
            deferred_config.render_field(deferred_field, lambda _: REDACTED)
            if any(segment.kind == "secret" for segment in deferred_field.segments):
                deferred_config.deferred_fields.append(deferred_field)
        return deferred_config


def _evaluate_segment(source: str, template: Template, scope: Scope) -> Segment:
    data_references = [reference for reference in template.references if reference.name != "secrets"]
    if len(data_references) == len(template.references):
        return Segment("value", template.evaluate(scope), bool(data_references or template.calls))
    captured_values: dict[str, Json] = {}
    # Longest paths first, so that a parent value overwrites its captured members.
    for _, name, members in sorted(data_references, key=lambda reference: -len(reference.members)):
        path, value = _read_referenced_value(scope, name, members)
        if value is not MISSING:
            container = captured_values
            for key in path[:-1]:
                container[key] = dict(container.get(key, {}))
                container = container[key]
            container[path[-1]] = value
    return Segment("secret", source, bool(data_references), captured_values)


def _read_referenced_value(scope: Scope, name: str, members: tuple[str, ...]) -> tuple[list[str], Json]:
    """Return the deepest path and value that `members` selects, to minimize what the outbox stores."""
    path = [name]
    if members and name in ("nodes", "vars", "loop", "loops"):
        path.append(members[0])
        value = scope.read_member(name, members[0])
    else:
        value = scope.read_name(name)
    for member in members[len(path) - 1 :]:
        if not isinstance(value, dict) or member not in value:
            break
        path.append(member)
        value = value[member]
    return path, value


def _replace_at_path(container: Json, path: Path, value: Json) -> Json:
    """Return a copy of `container` with `value` at `path`. The original may be shared with a template."""
    copy = container.copy()
    copy[path[0]] = _replace_at_path(container[path[0]], path[1:], value) if path[1:] else value
    return copy
