"""The editor's form for a node, generated from the schema of its type.

Almost any field may contain an expression, so there are no number inputs or checkboxes: a field is a select,
plain text, or a YAML value.
"""

from functools import cache
from typing import Final

from pydantic import BaseModel

from switchyard.console.diagram.model import get_node_config
from switchyard.console.editor import yaml_emitter
from switchyard.definition.models import NodeSpec
from switchyard.definition.parser import parse_definition, parse_text_field
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.json import Json, to_text
from switchyard.values.limits import Limits
from switchyard.web.schema_forms import FormField, build_form_fields

# Edited through the diagram and the palette.
_EXCLUDED_FIELDS: Final = ("type", "config", "next")


def get_fields_with_text(node: Json) -> list[tuple[FormField, str]]:
    """Return each form field of `node` with its current text. A field's default is only a placeholder."""
    fields_with_text = []
    for field in _get_node_fields(node):
        mapping = get_node_config(node) if field.name.startswith("config.") else node
        fields_with_text.append(
            (field, _format_field(field, mapping[field.label]) if field.label in mapping else "")
        )
    return fields_with_text


def parse_field(node: Json, name: str, text: str, limits: Limits) -> Json:
    """Parse the `text` entered for field `name`. Raises MalformedError."""
    is_text = any(field.name == name and field.control == "text" for field in _get_node_fields(node))
    if is_text or _is_template(text):
        return text
    type = NODE_TYPES.get(str(node.get("type")))
    if type and any(name == f"config.{field}" for field in type.config.text_fields):
        return parse_text_field(text.encode(), limits)
    return parse_definition(text.encode(), "yaml", limits, NODE_TYPES)


def _is_template(text: str) -> bool:
    """Return whether `text` is a template that needs no quotes: it has `{{` and does not start like YAML."""
    prefix, braces, _ = text.partition("{{")
    return bool(braces) and not prefix.lstrip().startswith(("{", "[", '"', "'", "- ")) and ": " not in prefix


def _format_field(field: FormField, value: Json) -> str:
    if isinstance(value, str) and (field.control == "text" or _is_template(value)):
        return value
    line = yaml_emitter.emit_flow(value)
    return line if len(line) <= 40 else _format_block(value)


def _format_block(value: Json) -> str:
    """Format `value` as block YAML, without the final newline unless a literal scalar includes it."""
    text = yaml_emitter.emit_document(value)
    return text if " |\n" in text else text.removesuffix("\n")


def _get_node_fields(node: Json) -> list[FormField]:
    type = NODE_TYPES.get(str(node.get("type")))
    is_applicable = {"retry": type and type.supports_retry, "rate": type and type.is_outbound}
    common_fields = [
        field
        for field in _get_model_fields(NodeSpec, "")
        if field.key not in _EXCLUDED_FIELDS and (field.key in node or is_applicable.get(field.name, True))
    ]
    return [*(_get_model_fields(type.config, "config.") if type else ()), *common_fields]


@cache
def _get_model_fields(model: type[BaseModel], prefix: str) -> list[FormField]:
    model_schema = model.model_json_schema()
    properties = {key: _strip_null_type(schema) for key, schema in model_schema.get("properties", {}).items()}
    fields = []
    for field in build_form_fields(model_schema | {"properties": properties}, "") if properties else ():
        schema = properties[field.key]
        choices = [yaml_emitter.emit_flow(choice) for choice in schema.get("enum", ())]
        default = schema.get("default")
        fields.append(
            field._replace(
                name=f"{prefix}{field.key}",
                label=str(field.key),
                control=field.control if field.control in ("text", "select") else "json",
                initial_value="" if default in (None, {}, []) else to_text(default),
                options=[(choice, choice) for choice in choices],
            )
        )
    return fields


def _strip_null_type(schema: Json) -> Json:
    """Remove the `null` variant that marks an optional field from `schema`."""
    non_null_variants = [variant for variant in schema.get("anyOf", ()) if variant != {"type": "null"}]
    return schema | non_null_variants[0] if len(non_null_variants) == 1 else schema
