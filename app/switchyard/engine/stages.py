"""Runs the stages of a node. Nothing here mutates the execution."""

from collections.abc import Iterable
from typing import Final

from pydantic import ValidationError

from switchyard.definition.graph import Guard, Node
from switchyard.engine.node_context import NodeRunContext
from switchyard.engine.redaction import redact_value
from switchyard.expressions import ExpressionError, Template
from switchyard.nodes.deferred_config import DeferredConfig, DeferredConfigBuilder
from switchyard.nodes.outcomes import (
    ContainerState,
    Done,
    EffectRequest,
    Failed,
    RunResult,
    SpawnBranch,
    Wait,
    create_limit_failure,
)
from switchyard.values.durations import parse_duration
from switchyard.values.json import REDACTED, Json, encode, is_too_deep, to_text
from switchyard.values.limits import Limits
from switchyard.values.secrecy import FULLY_SENSITIVE, Secrecy, select_secrecy
from switchyard.values.statuses import ENTRY_VALIDATE, POST_GUARDS, POST_PROCESS, PRE_GUARDS, PROCESS
from switchyard.values.validation_issues import convert_pydantic_error
from switchyard.values.value_store import LazyValue

_NO_INPUT: Final = b"null"
# Allowance for a config's own fields, in addition to a value of the maximum size.
_CONFIG_OVERHEAD_BYTES: Final = 2**16
_CONFIG_OVERHEAD_LEVELS: Final = 2


class StageFailedError(Exception):
    def __init__(self, failed: Failed, *, is_message_sensitive: bool = False) -> None:
        self.failed = failed
        self.sensitive_fields = ("message",) if is_message_sensitive else ()


def run_initial_stages(
    node: Node, context: NodeRunContext
) -> tuple[bytes, float | None, Done | Wait | EffectRequest | ContainerState | RunResult]:
    """Run the stages up to `process`. Return the redacted evaluated config, the timeout and the outcome."""
    stage, input, timeout = ENTRY_VALIDATE, _NO_INPUT, None
    try:
        evaluated = node.config.evaluate(context)
        displayed_config = evaluated
        if node.config_builder:
            context.deferred_config = _build_deferred_config(node.config_builder, evaluated, context)
            evaluated = context.deferred_config.config
            displayed_config = node.type.config.redact_for_history(evaluated)
        encoded = encode(displayed_config)
        if len(encoded) > context.limits.value_bytes + _CONFIG_OVERHEAD_BYTES:
            raise StageFailedError(_create_size_failure("the evaluated config", context.limits))
        if is_too_deep(encoded, context.limits.nesting + _CONFIG_OVERHEAD_LEVELS):
            raise StageFailedError(_create_depth_failure("the evaluated config", context.limits))
        if context.has_read_sensitive:
            context.config_secrecy = context.get_secrecy(node.full_config)
            if node.type.result_field:
                context.add_result_secrecy(select_secrecy(context.config_secrecy, (node.type.result_field,)))
        input = (
            redact_input(node, context, encoded) if context.has_read_sensitive or context.secrets else encoded
        )
        config = node.validate_config(evaluated)
        if node.timeout:
            timeout = _parse_timeout(node.timeout.evaluate(context))
        if node.pre_guards:
            stage = PRE_GUARDS
            _enforce_guards(node.pre_guards, context)
        stage = PROCESS
        outcome = node.type.run(config, context)
    except (StageFailedError, ExpressionError, ValidationError) as error:
        return input, timeout, create_error_result(error, context, node.id, stage)
    if type(outcome) is Failed:
        return (
            input,
            timeout,
            create_failure_result(outcome, context, node.id, stage, list_sensitive_error_fields(context)),
        )
    return input, timeout, outcome


def redact_input(node: Node, context: NodeRunContext, config: bytes) -> bytes:
    """Return the node's evaluated `config` as the history records it."""
    secrecy = FULLY_SENSITIVE if node.spec.sensitive else context.config_secrecy
    if node.spec.sensitive is False and not node.output and not isinstance(secrecy, int):
        # `result_field` becomes the unredacted output, so it is not redacted in the input either.
        secrecy = tuple(path for path in secrecy if path[0] != node.type.result_field)
    return redact_value(config, secrecy, context.secrets)


def list_sensitive_error_fields(context: NodeRunContext) -> list[str]:
    """Return the error fields that a `fail` or `end` node has computed from a sensitive value."""
    return [name for name in ("code", "message") if select_secrecy(context.config_secrecy, (name,))]


def advance_container(
    node: Node, context: NodeRunContext, container: ContainerState, open_branch_count: int
) -> SpawnBranch | Done | RunResult | None:
    """Run one step of the `process` stage of a node that runs branches."""
    try:
        outcome = container.advance(context, open_branch_count)
    except ExpressionError as error:
        return create_error_result(error, context, node.id, PROCESS)
    return create_failure_result(outcome, context, node.id, PROCESS) if type(outcome) is Failed else outcome


def run_final_stages(node: Node, context: NodeRunContext, done: Done) -> RunResult:
    """Run the stages after `process`."""
    stage = POST_PROCESS
    context.result, context.pending_assignments = done.result, done.assignments
    try:
        if node.output:
            output = evaluate_output(node.output, context)
            if done.assignments or done.command:
                create_bounded_value(done.result, context.limits)
        else:
            output = create_bounded_value(done.result, context.limits, context.sensitive)
        if node.post_guards:
            stage = POST_GUARDS
            _enforce_guards(node.post_guards, context)
    except (StageFailedError, ExpressionError) as error:
        return create_error_result(error, context, node.id, stage)
    return RunResult("completed", output, None, done.port)


def evaluate_output(template: Template, context: NodeRunContext) -> LazyValue:
    """Evaluate `template` as an output. Raises ExpressionError and StageFailedError."""
    value = template.evaluate(context)
    return create_bounded_value(value, context.limits, context.get_output_secrecy(template))


def create_bounded_value(value: Json, limits: Limits, sensitive: Secrecy = 0) -> LazyValue:
    """Wrap `value`. Raises StageFailedError if its size or nesting exceeds `limits`."""
    encoded = encode(value)
    if len(encoded) > limits.value_bytes:
        raise StageFailedError(_create_size_failure("the output", limits))
    if is_too_deep(encoded, limits.nesting):
        raise StageFailedError(_create_depth_failure("the output", limits))
    return LazyValue.of(value, sensitive, encoded)


def create_error_result(
    error: StageFailedError | ExpressionError | ValidationError,
    context: NodeRunContext,
    node_id: str | None,
    stage: int | None,
) -> RunResult:
    if isinstance(error, StageFailedError):
        return create_failure_result(error.failed, context, node_id, stage, error.sensitive_fields)
    if isinstance(error, ExpressionError):
        failed = Failed("expression", str(error), "error", redacted_message=error.redacted_message)
    else:
        details = error.errors()[:5]
        field = str(next(iter(details[0]["loc"]), "config"))
        failed = _create_config_failure(
            field, "; ".join(convert_pydantic_error(detail).message for detail in details)
        )
    return create_failure_result(failed, context, node_id, stage)


def create_failure_result(
    failed: Failed,
    context: NodeRunContext,
    node_id: str | None,
    stage: int | None,
    sensitive_fields: Iterable[str] = (),
) -> RunResult:
    return failed.to_run_result(
        node_id, stage, context.sensitive, sensitive_fields, context.has_read_sensitive
    )


def _create_config_failure(field: str, message: str) -> Failed:
    return Failed("invalid_config", message, "error", redacted_message=f"'{field}': {REDACTED} is not valid")


def _build_deferred_config(
    builder: DeferredConfigBuilder, evaluated: Json, context: NodeRunContext
) -> DeferredConfig:
    try:
        return builder.build(evaluated, context, context.limits)
    except OverflowError:
        raise StageFailedError(_create_size_failure("the evaluated config", context.limits)) from None
    except ValueError as error:
        raise StageFailedError(_create_config_failure("url", f"'url': {error}")) from None


def _enforce_guards(guards: tuple[Guard, ...], context: NodeRunContext) -> None:
    for guard in guards:
        if not context.evaluate_boolean(guard.check, "check"):
            failed = Failed("guard", to_text(guard.message.evaluate(context)))
            raise StageFailedError(failed, is_message_sensitive=bool(context.get_secrecy(guard.message)))


def _parse_timeout(value: Json) -> float | None:
    try:
        return parse_duration(value)
    except ValueError as error:
        raise StageFailedError(_create_config_failure("timeout", f"'timeout': {error}")) from None


def _create_size_failure(subject: str, limits: Limits) -> Failed:
    return create_limit_failure(f"{subject} is over the limit of {limits.value_bytes:,} bytes")


def _create_depth_failure(subject: str, limits: Limits) -> Failed:
    return create_limit_failure(f"{subject} is nested more than {limits.nesting} levels deep")
