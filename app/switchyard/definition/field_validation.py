"""Validates a definition's fields, and keeps the valid ones so that later checks can still run."""

from typing import Any, Final, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from switchyard.definition.models import CronSpec, DefinitionSpec, NodeSpec, SpecModel, WebhookSpec
from switchyard.values.json import Json, Path, to_text
from switchyard.values.validation_issues import ValidationIssue, convert_pydantic_error, format_suggestion

P = TypeVar("P", bound=SpecModel)

# By trigger type: its model, and placeholders for its required fields.
_TRIGGER_MODELS: Final[dict[Any, tuple[Any, dict[str, Json]]]] = {
    "webhook": (WebhookSpec, {"auth": {"scheme": "none"}}),
    "cron": (CronSpec, {"expression": "* * * * *"}),
}


def validate_fields(
    document: dict[str, Json], problems: list[ValidationIssue]
) -> tuple[DefinitionSpec, dict[int, NodeSpec]]:
    """Return the top-level spec of `document`, and its usable node specs by index."""
    raw_nodes = document.get("nodes")
    nodes = {}
    if isinstance(raw_nodes, list) and raw_nodes:
        for index, node in enumerate(raw_nodes):
            spec = _validate_with_recovery(
                NodeSpec, node, ("nodes", index), problems, {"id": f"_{index}", "type": ""}
            )
            if spec:
                nodes[index] = spec
    else:
        problems.append(ValidationIssue(("nodes",), "'nodes' must be a list of at least one node"))
    # Nodes and triggers are validated individually, so placeholders replace them here.
    definition = _validate_with_recovery(
        DefinitionSpec, document | {"nodes": [{"id": "_", "type": ""}], "triggers": []}, (), problems, {}
    )
    assert definition
    definition.nodes = list(nodes.values())
    return definition, nodes


def validate_triggers(
    document: dict[str, Json], definition: DefinitionSpec, problems: list[ValidationIssue]
) -> dict[int, WebhookSpec | CronSpec]:
    """Return the valid triggers by index, and assign them to `definition.triggers`."""
    raw_triggers, triggers = document.get("triggers") or [], {}
    if not isinstance(raw_triggers, list):
        problems.append(ValidationIssue(("triggers",), "'triggers' should be a list"))
    for index, trigger in enumerate(raw_triggers if isinstance(raw_triggers, list) else ()):
        trigger_type = trigger.get("type") if isinstance(trigger, dict) else None
        if trigger_type not in tuple(_TRIGGER_MODELS):
            message = f"a trigger's 'type' is 'webhook' or 'cron', not {to_text(trigger_type)[:60]!r}"
            problems.append(ValidationIssue(("triggers", index, "type"), message))
            continue
        model, placeholders = _TRIGGER_MODELS[trigger_type]
        if spec := _validate_with_recovery(model, trigger, ("triggers", index), problems, placeholders):
            triggers[index] = spec
    definition.triggers = list(triggers.values())
    return triggers


def convert_field_error(error: ErrorDetails, base_path: Path, fields: list[str]) -> ValidationIssue:
    path, message = convert_pydantic_error(error, base_path)
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
        message += format_suggestion(str(path[-1]), fields)
    return ValidationIssue(path, message)


def _validate_with_recovery(
    model: type[P],
    raw_value: Json,
    base_path: Path,
    problems: list[ValidationIssue],
    placeholders: dict[str, Json],
) -> P | None:
    """Append the errors of `raw_value` to `problems`, then parse it without the invalid fields."""
    try:
        return model.model_validate(raw_value)
    except ValidationError as validation_error:
        errors = validation_error.errors()
    problems += (convert_field_error(error, base_path, list(model.model_fields)) for error in errors)
    if not isinstance(raw_value, dict):
        return None
    invalid_fields = {error["loc"][0] for error in errors}
    return model.model_validate(
        placeholders | {name: value for name, value in raw_value.items() if name not in invalid_fields}
    )
