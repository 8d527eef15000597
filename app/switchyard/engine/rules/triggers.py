"""Validates the start of an execution: its version, input, labels and concurrency key."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from switchyard.definition.graph import Graph
from switchyard.definition.input_defaults import apply_input_schema
from switchyard.engine.environment import StandaloneEnvironment, WorkflowState
from switchyard.engine.redaction import redact_value
from switchyard.engine.standalone_evaluation import StandaloneScope
from switchyard.expressions import ExpressionError, Template
from switchyard.values.errors import (
    ConflictError,
    InvalidRequestError,
    NotFoundError,
    create_workflow_not_found_error,
)
from switchyard.values.json import Json, decode, encode
from switchyard.values.labels import parse_key, parse_labels
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy, create_secrecy, is_sensitive, select_secrecy

T = TypeVar("T")


def resolve_version(state: WorkflowState | None, workflow: str, requested_version: int | None) -> int:
    if state is None:
        raise create_workflow_not_found_error(workflow)
    if not state.enabled:
        raise ConflictError(f"the workflow '{workflow}' is disabled", "workflow_disabled")
    if requested_version is not None and requested_version > state.version:
        raise NotFoundError(f"the workflow '{workflow}' has no version {requested_version}")
    return requested_version or state.version


def validate_input(graph: Graph, input: Json) -> Json:
    """Return `input` with the defaults of the workflow's `input_schema`. Raises InvalidRequestError."""
    input_with_defaults, issues = apply_input_schema(graph, input, ("input",))
    if issues:
        raise InvalidRequestError.from_issues(issues, "invalid_input")
    return input_with_defaults


def fill_input_defaults(graph: Graph, input: Json) -> Json:
    """Return `input` with the schema's defaults, without validating it."""
    return apply_input_schema(graph, input)[0] if graph.has_input_defaults else input


class TriggerScope(StandaloneScope):
    """The variables of the templates that are evaluated before an execution exists."""

    def __init__(self, environment: StandaloneEnvironment, input: Json, trigger: Json) -> None:
        super().__init__(environment, input=input, trigger=trigger)

    def evaluate_field(self, template: Template, field_name: str, parse: Callable[[Json], T]) -> T:
        """Evaluate `template` and parse the result. Raises InvalidRequestError."""
        try:
            return parse(template.evaluate(self))
        except (ExpressionError, ValueError) as error:
            raise InvalidRequestError.for_field(
                "input", f"the workflow's '{field_name}' fails on this trigger: {error}", "invalid_input"
            ) from None


def evaluate_labels(
    graph: Graph, scope: TriggerScope, input_secrecy: Secrecy = 0, secrets: Sequence[Secret] = ()
) -> dict[str, str]:
    """Return the workflow's labels, with `secrets` and the labels that read sensitive input redacted."""
    if (template := graph.trigger_config.labels) is None:
        return {}
    labels = scope.evaluate_field(template, "labels", parse_labels)
    if input_secrecy or secrets:
        secrecy = create_secrecy(
            path
            for path, name, members in template.references
            if name == "input" and is_sensitive(select_secrecy(input_secrecy, members))
        )
        labels = decode(redact_value(encode(labels), secrecy, secrets))
    return labels


def evaluate_concurrency_key(graph: Graph, scope: TriggerScope) -> str:
    """Return the workflow's `concurrency.key`, or an empty string if it has none."""
    template = graph.trigger_config.concurrency_key
    return scope.evaluate_field(template, "concurrency.key", parse_key) if template else ""
