"""Pydantic models of the definition language."""

import re
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from switchyard.expressions import has_expression
from switchyard.values.durations import Duration
from switchyard.values.json import Json
from switchyard.values.schedules import validate_timezone

WORKFLOW_KEY_PATTERN: Final = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
# A node id is embedded in wait keys and URLs.
_NODE_ID_PATTERN: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")


def _validate_node_id(text: str) -> str:
    if not _NODE_ID_PATTERN.fullmatch(text):
        raise ValueError(
            f"'{text[:60]}' is not a valid node id: use up to 200 letters, digits and _, not starting with a digit"
        )
    return text


def validate_workflow_key(text: str) -> str:
    if not WORKFLOW_KEY_PATTERN.fullmatch(text):
        raise ValueError(f"{text[:60]!r} is not a workflow key: use up to 128 letters, digits, _, . and -")
    return text


def _validate_positive_duration(seconds: float) -> float:
    if not seconds:
        raise ValueError("the duration must be greater than 0 seconds")
    return seconds


def _validate_no_expression(text: str) -> str:
    if has_expression(text):
        raise ValueError("the value cannot contain an expression")
    return text


def _validate_webhook_wait(seconds: float) -> float:
    if seconds > 60:
        raise ValueError(f"the duration must be at most 60 seconds, not {seconds:g}")
    return seconds


def normalize_edges(raw_next: Json) -> dict[str, list[str]]:
    """Expand the shorthand forms of `next` to a mapping of port to target node ids."""
    ports = raw_next if isinstance(raw_next, dict) else {} if raw_next is None else {"success": raw_next}
    targets_by_port = {}
    for port, targets in ports.items():
        targets_by_port[port] = [targets] if isinstance(targets, str) else [] if targets is None else targets
        if not isinstance(targets_by_port[port], list) or not all(
            isinstance(target, str) for target in targets_by_port[port]
        ):
            raise ValueError(f"the target of port '{port}' must be a node id or a list of node ids")
    return targets_by_port


class SpecModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class GuardSpec(SpecModel):
    check: bool | str = Field(description="An expression that must be true.")
    message: str | None = Field(None, description="The error message if the check is false.")


class GuardsSpec(SpecModel):
    pre: list[GuardSpec] = Field([], description="Preconditions, checked before the node runs.")
    post: list[GuardSpec] = Field([], description="Postconditions, checked with `result` in scope.")


class RetrySpec(SpecModel):
    max_attempts: int = Field(1, ge=1, le=1_000_000, description="The maximum number of attempts.")
    delay: Duration = Field(1.0, description="The delay before the second attempt.")
    backoff: float = Field(2, ge=1, le=1000, description="The exponential backoff multiplier.")
    max_delay: Duration = Field(3600.0, description="The maximum delay between attempts.")
    on: list[Annotated[int, Field(ge=100, le=599)]] = Field(
        [], description="For `http`: additional response status codes to retry."
    )


class RateSpec(SpecModel):
    limit: int = Field(ge=1, le=1_000_000, description="The maximum number of attempts started per window.")
    per: Annotated[Duration, AfterValidator(_validate_positive_duration)] = Field(
        description="The length of the window."
    )
    key: Annotated[str, AfterValidator(_validate_no_expression)] | None = Field(
        None,
        min_length=1,
        description="Nodes with the same key share the rate limit. Default: this workflow and node.",
    )


class NodeSpec(SpecModel):
    id: Annotated[str, AfterValidator(_validate_node_id)] = Field(
        description="Unique. Letters, digits and `_`, not starting with a digit."
    )
    type: str = Field(description="The name of a node type.")
    description: str | None = Field(None, description="Free-form documentation.")
    config: Annotated[dict[str, Any], BeforeValidator(lambda config: {} if config is None else config)] = (
        Field({}, description="The configuration fields of the node type.")
    )
    next: Annotated[
        dict[str, list[str]],
        BeforeValidator(normalize_edges, json_schema_input_type=str | list[str] | dict[str, str | list[str]]),
    ] = Field({}, description="The target nodes of each port. A bare id or list connects `success`.")
    output: Any = Field(None, description="Replaces the node's output. The raw output is in `result`.")
    guards: GuardsSpec = Field(
        default_factory=GuardsSpec, description="A false check fails the node, with the code `guard`."
    )
    timeout: Any = Field(None, description="A duration, or an expression that returns one.")
    retry: RetrySpec | None = Field(None, description="The retry policy, for node types that support one.")
    rate: RateSpec | None = Field(None, description="The rate limit, for node types that support one.")
    sensitive: bool | None = Field(
        None,
        description="`true` shows `***` for its input, output and error details. `false` shows its output "
        "even if it reads a sensitive value. Default: as sensitive as the values that it reads.",
    )


class ThreadSpec(SpecModel):
    name: str = Field(min_length=1, max_length=200)
    start: str = Field(description="The id of its first node.")


class ConcurrencySpec(SpecModel):
    limit: int = Field(
        ge=1, le=1_000_000, description="The maximum number of in-progress executions with the same key."
    )
    key: str | None = Field(
        None, min_length=1, description="Can read `input` and `trigger`. Default: one shared key."
    )


class AuthSpec(SpecModel):
    scheme: Literal["standard", "github", "stripe", "token", "none"]
    secret: str | None = Field(
        None, pattern="^[A-Za-z0-9_]+$", description="The NAME in `SWITCHYARD_SECRET_NAME`."
    )


class WebhookSpec(SpecModel):
    type: Literal["webhook"]
    auth: AuthSpec
    idempotency_key: str | None = Field(None, min_length=1, description="A repeated key starts no execution.")
    when: bool | str = Field(True, description="If false, no execution starts.")
    wait: Annotated[Duration, AfterValidator(_validate_webhook_wait)] | None = Field(
        None, description="Respond with the execution's output, if it ends within this duration."
    )


class CronSpec(SpecModel):
    type: Literal["cron"]
    expression: str = Field(description="Five fields, or six with seconds first.")
    timezone: Annotated[str, AfterValidator(validate_timezone)] = "UTC"
    input: Any = Field(default_factory=dict)
    missed: Literal["latest", "all", "skip"] = Field(
        "latest", description="Which missed ticks fire after downtime."
    )


class DefinitionSpec(SpecModel):
    name: str | None = None
    description: str | None = None
    input_schema: Any = Field(None, description="A JSON Schema that each trigger's input must match.")
    variables: dict[str, Any] = Field({}, description="The initial `vars`.")
    nodes: list[NodeSpec] = Field(min_length=1)
    threads: list[ThreadSpec] = Field(
        default_factory=list, min_length=1, description="Run in order. Default: `main`, from the first node."
    )
    output: Any = Field(None, description="Default: the output of the last node that completed.")
    timeout: Duration | None = Field(None, description="Measured from the start of the execution.")
    concurrency: ConcurrencySpec | None = None
    labels: dict[str, Any] = Field(
        {}, description="Strings for filtering executions. They can read `input` and `trigger`."
    )
    on_failure: Annotated[str, AfterValidator(validate_workflow_key)] | None = Field(
        None, description="A workflow to start when this one ends `failed` or `error`."
    )
    triggers: list[Annotated[WebhookSpec | CronSpec, Field(discriminator="type")]] = []
