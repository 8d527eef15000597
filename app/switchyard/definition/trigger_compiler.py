"""Compiles a workflow's triggers, labels and concurrency key."""

from typing import Final

from switchyard.definition.graph import Cron, TemplateSite, TriggerConfig, Webhook
from switchyard.definition.models import CronSpec, DefinitionSpec, WebhookSpec
from switchyard.definition.node_compiler import validate_check
from switchyard.expressions import Template, compile_template
from switchyard.values.json import Json, Path, compute_fingerprint
from switchyard.values.labels import parse_labels
from switchyard.values.schedules import Schedule
from switchyard.values.validation_issues import ValidationIssue

TRIGGER_NAMES: Final = frozenset({"input", "trigger"})


def compile_triggers(
    spec: DefinitionSpec,
    triggers: dict[int, WebhookSpec | CronSpec],
    problems: list[ValidationIssue],
) -> TriggerConfig:
    trigger_config = TriggerConfig()
    if spec.labels:
        trigger_config.labels = _compile_trigger_template(trigger_config, spec.labels, ("labels",))
        try:
            parse_labels(spec.labels)
        except ValueError as error:
            problems.append(ValidationIssue(("labels",), str(error)))
    if spec.concurrency and spec.concurrency.key:
        trigger_config.concurrency_key = _compile_trigger_template(
            trigger_config, spec.concurrency.key, ("concurrency", "key")
        )
    for index, trigger in triggers.items():
        if isinstance(trigger, WebhookSpec):
            _add_webhook(trigger_config, trigger, ("triggers", index), problems)
        else:
            _add_cron(trigger_config, trigger, ("triggers", index), problems)
    return trigger_config


def _compile_trigger_template(trigger_config: TriggerConfig, raw_value: Json, path: Path) -> Template:
    template = compile_template(raw_value)
    trigger_config.template_sites.append(TemplateSite(template, path, TRIGGER_NAMES))
    return template


def _add_webhook(
    trigger_config: TriggerConfig, spec: WebhookSpec, path: Path, problems: list[ValidationIssue]
) -> None:
    if trigger_config.webhook:
        problems.append(ValidationIssue(path, "a workflow can have only one webhook"))
    if (spec.auth.scheme == "none") != (spec.auth.secret is None):
        requirement = "takes no 'secret'" if spec.auth.secret else "needs a 'secret'"
        problems.append(
            ValidationIssue((*path, "auth", "secret"), f"the scheme '{spec.auth.scheme}' {requirement}")
        )
    problems += validate_check(spec.when, (*path, "when"))
    key = spec.idempotency_key
    trigger_config.webhook = Webhook(
        spec,
        None if spec.when is True else _compile_trigger_template(trigger_config, spec.when, (*path, "when")),
        None if key is None else _compile_trigger_template(trigger_config, key, (*path, "idempotency_key")),
    )


def _add_cron(
    trigger_config: TriggerConfig, spec: CronSpec, path: Path, problems: list[ValidationIssue]
) -> None:
    try:
        schedule = Schedule(spec.expression, spec.timezone)
    except ValueError as error:
        problems.append(ValidationIssue((*path, "expression"), str(error)))
        return
    key = compute_fingerprint([spec.expression.split(), spec.timezone])
    while key in trigger_config.crons:  # A duplicate schedule, which may have a different input.
        key = compute_fingerprint(key.hex())
    trigger_config.crons[key] = Cron(spec, schedule)
