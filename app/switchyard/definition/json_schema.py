"""The JSON Schema of definitions, for editor completion. The compiler's validation is authoritative."""

from typing import Final

from switchyard.definition.models import DefinitionSpec
from switchyard.nodes.base import NodeType, NodeTypes
from switchyard.values.json import Json

_REF_PREFIX: Final = "#/$defs/"
_EXPRESSION_SCHEMA: Final = {
    "type": "string",
    "pattern": r"\{\{",
    "description": "An expression, as in {{ input.name }}.",
}
_TARGETS_SCHEMA: Final = {"type": ["string", "array", "null"], "items": {"type": "string"}}


def build_definition_schema(node_types: NodeTypes) -> dict[str, Json]:
    schema = DefinitionSpec.model_json_schema()
    definitions = schema["$defs"]
    definitions["Expression"] = _EXPRESSION_SCHEMA
    node = definitions["NodeSpec"]
    node["properties"]["type"] = {
        "anyOf": [
            {"const": name, "description": node_type.description} for name, node_type in node_types.items()
        ]
    }
    node["properties"]["config"] = {"type": ["object", "null"], "description": "Its fields depend on `type`."}
    node["properties"]["next"] = {
        "description": node["properties"]["next"]["description"],
        "anyOf": [_TARGETS_SCHEMA, {"type": "object", "additionalProperties": _TARGETS_SCHEMA}],
    }
    node["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": _build_node_type_schema(node_type, definitions),
        }
        for name, node_type in node_types.items()
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Switchyard workflow",
    }


def _build_node_type_schema(node_type: NodeType, definitions: dict[str, Json]) -> Json:
    config = node_type.config.model_json_schema(ref_template=f"{_REF_PREFIX}{node_type.name}.{{model}}")
    for name, subschema in config.pop("$defs", {}).items():
        definitions[f"{node_type.name}.{name}"] = _allow_nested_expressions(subschema)
    config = _allow_nested_expressions(config)
    is_config_required = bool(config.get("required") or node_type.config.exactly_one_of)
    ports = {"properties": dict.fromkeys((*node_type.ports, "error", "undo"), _TARGETS_SCHEMA)}
    return {
        "properties": {
            "config": config | {"type": "object" if is_config_required else ["object", "null"]},
            "next": ports,
        },
        "required": ["config"] if is_config_required else [],
    }


def _allow_nested_expressions(schema: Json) -> Json:
    """Return a copy of `schema` in which any nested value may also be an expression."""
    relaxed = dict(schema)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            relaxed[keyword] = _allow_expression(schema[keyword])
    if "properties" in schema:
        relaxed["properties"] = {
            name: _allow_expression(subschema) for name, subschema in schema["properties"].items()
        }
    if "anyOf" in schema:
        relaxed["anyOf"] = [_allow_nested_expressions(alternative) for alternative in schema["anyOf"]]
    return relaxed


def _allow_expression(schema: Json) -> Json:
    annotations = {name: schema[name] for name in ("description", "default") if name in schema}
    constraints = {name: value for name, value in schema.items() if name not in (*annotations, "title")}
    if constraints == {"type": "string"}:
        # Most string fields convert other values to text, so any type is accepted.
        return annotations
    return annotations | {
        "anyOf": [_allow_nested_expressions(constraints), {"$ref": f"{_REF_PREFIX}Expression"}]
    }
