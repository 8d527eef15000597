"""Renders the reference pages from the code."""

import inspect
import json

import typer

from switchyard.cli.command_base import Command
from switchyard.cli.main import app
from switchyard.definition.models import NodeSpec
from switchyard.effects.registry import NODE_TYPES
from switchyard.settings import Settings

NOTICE = "<!-- Generated from the code by `make generated`. -->"
TYPE_LABELS = {"string": "text", "array": "list"}


def render_page(title, *blocks):
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, blocks)]) + "\n"


def render_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if len(lines) > 2 else ""


def format_code(names, separator=", "):
    return separator.join(f"`{name}`" for name in names)


def describe_type(schema):
    if "enum" in schema or "const" in schema:
        return format_code(schema.get("enum") or [schema["const"]])
    if "anyOf" in schema:
        return " or ".join(
            dict.fromkeys(describe_type(item) for item in schema["anyOf"] if item.get("type") != "null")
        )
    if "30s" in schema.get("examples", ()):
        return "duration"
    types = "object" if "$ref" in schema else schema.get("type", "any")
    return " or ".join(TYPE_LABELS.get(item, item) for item in ([types] if isinstance(types, str) else types))


def describe_default(schema):
    default = schema.get("default")
    if default in (None, "", [], {}):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default).removesuffix('.0')}`"


def list_field_rows(schema, definitions, prefix=""):
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else describe_default(field)
        yield f"`{prefix}{name}`", describe_type(field), default, field.get("description", "")
        for choice in field.get("anyOf", [field]):
            for inner, suffix in ((choice, "."), (choice.get("items", {}), "[].")):
                if "$ref" in inner:
                    yield from list_field_rows(
                        definitions[inner["$ref"].rpartition("/")[2]], definitions, prefix + name + suffix
                    )


def render_fields(model):
    schema = model.model_json_schema()
    for name in getattr(model, "exactly_one_of", ()):
        schema["properties"][name].pop("default", None)
    return render_table(
        ["Field", "Type", "Default", "Meaning"], list_field_rows(schema, schema.get("$defs", {}))
    )


def render_node_type(type):
    config = type.config
    rules = [
        f"Ports: {format_code([*type.ports, 'error'])}"
        + (", as its config allows." if type.get_ports else "."),
        config.exactly_one_of and f"It needs exactly one of {format_code(config.exactly_one_of)}.",
        config.at_least_one_of and f"It needs at least one of {format_code(config.at_least_one_of)}.",
        *(f"It takes at most one of {format_code(group)}." for group in config.exclusive),
        type.supports_retry and ("It takes `retry` and `rate`." if type.is_outbound else "It takes `retry`."),
    ]
    return "\n\n".join(
        filter(
            None, [f"## {type.name}", type.description, " ".join(filter(None, rules)), render_fields(config)]
        )
    )


def render_node_types():
    return render_page(
        "Node types",
        " · ".join(f"[{name}](#{name})" for name in NODE_TYPES),
        "Each type's table lists the fields of its `config`. Any node may also wire the port `undo`, and has these:",
        render_fields(NodeSpec),
        *map(render_node_type, NODE_TYPES.values()),
    )


def render_settings():
    rows = [
        (f"`SWITCHYARD_{name.upper()}`", describe_default(field), field["description"])
        for name, field in Settings.model_json_schema()["properties"].items()
    ]
    return render_page(
        "Settings",
        "The service reads these environment variables when it starts. An empty one counts as unset.",
        render_table(
            ["Variable", "Default", "Meaning"],
            [*rows, ("`SWITCHYARD_SECRET_<NAME>`", "", "The value of `secrets.NAME`.")],
        ),
        "The [command line](../cli.md) and the [client](../client.md) read `SWITCHYARD_URL` and `SWITCHYARD_KEY`.",
    )


def render_command_sections(command, parent):
    context = typer.Context(command, parent, info_name=command.name)
    arguments = command.arguments if isinstance(command, Command) else []
    options = [item.get_help_record(context) for item in command.params if item.param_type_name == "option"]
    yield f"## {context.command_path}"
    yield f"```\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield inspect.cleandoc(command.help)
    yield render_table(
        ["Argument or option", "Meaning"], ((f"`{name}`", help) for name, help in [*arguments, *options])
    )
    for inner in getattr(command, "commands", {}).values():
        yield from render_command_sections(inner, context)


def render_commands():
    return render_page(
        "Commands",
        "[The command line](../cli.md) shows how they are used together.",
        *render_command_sections(typer.main.get_command(app), None),
    )
