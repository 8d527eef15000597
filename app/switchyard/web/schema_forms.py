"""Builds HTML form fields from a JSON Schema, and parses the submitted values."""

from collections.abc import Iterable, Mapping
from typing import Final, Literal, NamedTuple

from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import Json, MalformedError, encode, parse_json, to_text
from switchyard.values.validation_issues import ValidationIssue
from switchyard.web.form_values import parse_number, parse_untyped

Control = Literal["text", "date", "email", "number", "integer", "checkbox", "select", "json", "untyped"]

_CONTROLS_BY_TYPE: Final[dict[str, Control]] = {
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "checkbox",
}
_CONTROLS_BY_FORMAT: Final[dict[str, Control]] = {"date": "date", "email": "email"}
_TYPE_KEYWORDS: Final = ("type", "properties", "items")


class FormField(NamedTuple):
    # Its name in the HTML form.
    name: str
    # Its key in the value, or None if the field is the entire value.
    key: str | None
    label: str
    help: str
    control: Control
    required: bool
    # The control's initial value, and the value and label of each option of a select.
    initial_value: str
    options: list[tuple[str, str]]


def build_form_fields(schema: Json, name: str) -> list[FormField]:
    """Return a field for each property of `schema`. One with no matching control is entered as JSON."""
    if not isinstance(schema, dict):
        return []
    required = schema.get("required", [])
    properties = schema.get("properties", {})
    undeclared = {key: schema.get("additionalProperties") for key in required if key not in properties}
    if not properties and not undeclared:
        return [_build_field(name, None, schema, required=False)]
    return [
        _build_field(f"{name}.{key}", key, property_schema, key in required)
        for key, property_schema in (properties | undeclared).items()
    ]


def read_fields(fields: list[FormField], submitted: Mapping[str, Json], max_depth: int) -> Json:
    """Parse `submitted` into a value. An empty control is omitted, except a checkbox that needs a value."""
    value: dict[str | None, Json] = {}
    issues = []
    for field in fields:
        text = normalize_form_text(submitted.get(field.name, ""))
        if (
            field.control == "checkbox"
            and not text
            and (field.required or field.initial_value or field.key is None)
        ):
            text = "false"
        if text:
            try:
                value[field.key] = _read_field(field, text, max_depth)
            except MalformedError as error:
                issues.append(ValidationIssue(tuple(field.name.split(".", 1)), str(error)))
    if issues:
        raise InvalidRequestError.from_issues(issues)
    return value.get(None) if not fields or fields[0].key is None else value


def describe_recorded(fields: list[FormField], value: Json) -> list[str]:
    """Return a `label: JSON` line for each member of `value`. JSON distinguishes `200` from `"200"`."""
    if value is None:
        return []
    labels = {field.key: field.label for field in fields}
    members = value if isinstance(value, dict) and None not in labels else {None: value}
    return [f"{labels.get(key, key or 'Data')}: {encode(member).decode()}" for key, member in members.items()]


def normalize_form_text(submitted: Json) -> str:
    """Return `submitted` as text with LF line breaks. A browser sends them as CR LF."""
    return to_text(submitted).replace("\r\n", "\n")


def group_errors_by_field(issues: Iterable[ValidationIssue]) -> dict[str, str]:
    """Return the joined messages of `issues` by field name."""
    messages: dict[str, list[str]] = {}
    for path, message in issues:
        messages.setdefault(".".join(map(str, path[:2])), []).append(message)
    return {name: "; ".join(field_messages) for name, field_messages in messages.items()}


def _read_field(field: FormField, text: str, max_depth: int) -> Json:
    """Parse `text` for the control of `field`, or raise MalformedError."""
    if field.control in ("text", "date", "email"):
        return text
    if field.control == "checkbox":
        return text != "false"
    if field.control in ("number", "integer"):
        return parse_number(text)
    if field.control == "untyped":
        return parse_untyped(text, max_depth)
    return parse_json(text.encode(), max_depth)


def _strip_nullable(schema: dict[str, Json]) -> dict[str, Json]:
    """Remove null from the `type` or `anyOf` of `schema`: a nullable type uses the same control."""
    types, choices = schema.get("type"), schema.get("anyOf", [])
    if isinstance(types, list) and len(non_null_types := set(types) - {"null"}) == 1:
        return schema | {"type": non_null_types.pop()}
    choices = [choice for choice in choices if choice != {"type": "null"}]
    return choices[0] | schema if len(choices) == 1 and isinstance(choices[0], dict) else schema


def _build_field(name: str, key: str | None, schema: Json, required: bool) -> FormField:
    schema = _strip_nullable(schema) if isinstance(schema, dict) else {}
    control: Control = (
        "select" if "enum" in schema else _CONTROLS_BY_TYPE.get(str(schema.get("type")), "json")
    )
    if control == "text":
        control = _CONTROLS_BY_FORMAT.get(str(schema.get("format")), "text")
    if key is not None and control == "json" and schema.keys().isdisjoint(_TYPE_KEYWORDS):
        control = "untyped"
    initial_value = ""
    if schema.get("default") is not None:
        is_json = control in ("select", "json", "untyped")
        initial_value = encode(schema["default"]).decode() if is_json else to_text(schema["default"])
    label = schema.get("title") or (key or name).replace("_", " ").capitalize()
    options = [(encode(option).decode(), to_text(option)) for option in schema.get("enum", ())]
    return FormField(
        name, key, label, schema.get("description", ""), control, required, initial_value, options
    )
