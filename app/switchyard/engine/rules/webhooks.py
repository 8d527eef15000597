"""Decides whether an authenticated webhook request starts an execution, and with which trigger."""

import re
from collections.abc import Mapping
from typing import Final, NamedTuple

from switchyard.definition.graph import Graph, Webhook
from switchyard.engine.environment import StandaloneEnvironment
from switchyard.engine.redaction import find_referenced_secrets
from switchyard.engine.rules.triggers import TriggerScope, fill_input_defaults
from switchyard.engine.standalone_evaluation import require_boolean
from switchyard.values.errors import NotFoundError
from switchyard.values.json import Json, encode
from switchyard.values.labels import parse_key
from switchyard.values.redaction import Secret

# Matching headers are omitted from `trigger`. With the signature and the body, anyone who can read the
# execution could replay the webhook.
_CREDENTIAL_HEADER: Final = re.compile(
    r"authoriz|authentic|cookie|signature|token|secret|apikey|hmac|jwt|assertion|passw|passphrase|credential|bearer"
    r"|(?:^|[-_])(?:auth|sig|otp|oidc|saml|session|principal)(?:$|[-_])"
    r"|(?:api|access|account|admin|app|application|client|functions|license|master|private|shared|signing"
    r"|subscription|webhook|^x)[-_]?key$"
)


class AcceptedWebhook(NamedTuple):
    # With the defaults of `input_schema`, but not validated yet.
    input: Json
    trigger: dict[str, Json]
    # The workflow's secrets that occur in the request.
    secrets: tuple[Secret, ...]


def create_not_found_error(workflow: str) -> NotFoundError:
    return NotFoundError(f"there is no webhook {workflow[:128]!r}")


def evaluate_request(
    environment: StandaloneEnvironment,
    graph: Graph,
    secrets: Mapping[str, str],
    input: Json,
    headers: Mapping[str, str],
    query: dict[str, Json],
) -> AcceptedWebhook | None:
    """Return None if the webhook's `when` is false. `headers` has lower-case names."""
    webhook = graph.trigger_config.webhook
    assert webhook
    trigger = {
        "type": "webhook",
        "headers": {name: value for name, value in headers.items() if not _CREDENTIAL_HEADER.search(name)},
        "query": query,
    }
    found_secrets = (
        find_referenced_secrets(graph, secrets, encode([input, trigger])) if graph.secret_names else ()
    )
    input = fill_input_defaults(graph, input)
    scope = TriggerScope(environment, input, trigger)
    if webhook.when and not scope.evaluate_field(
        webhook.when, "when", lambda value: require_boolean(value, "when")
    ):
        return None
    return AcceptedWebhook(input, trigger, found_secrets)


def evaluate_idempotency_key(
    environment: StandaloneEnvironment, webhook: Webhook, accepted: AcceptedWebhook
) -> str | None:
    """The simulation deduplicates no requests, so a test case need not have what the key reads."""
    if not webhook.idempotency_key:
        return None
    scope = TriggerScope(environment, accepted.input, accepted.trigger)
    return scope.evaluate_field(webhook.idempotency_key, "idempotency_key", parse_key)
