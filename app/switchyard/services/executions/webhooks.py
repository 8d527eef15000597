"""Webhook triggers: requests from remote services, authenticated by signature instead of an API key."""

import time
from collections.abc import Mapping
from typing import Final, NamedTuple

from switchyard.definition.graph import Webhook
from switchyard.definition.models import WORKFLOW_KEY_PATTERN
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.rules import webhooks
from switchyard.orchestration.execution_factory import InheritedContext, StartRequest
from switchyard.services.auth import webhook_signatures
from switchyard.services.auth.authorization import Principal, create_webhook_principal
from switchyard.services.context import AppContext
from switchyard.services.executions import triggers
from switchyard.services.executions.triggers import IdempotentRequest
from switchyard.store import webhook_responses, workflows
from switchyard.store.executions import ExecutionRow
from switchyard.values.errors import UnauthorizedError
from switchyard.values.json import REDACTED, Json, compute_fingerprint

# Allows for clock skew between replicas.
_RESPONSE_MARGIN_SECONDS: Final = 30


class WebhookEndpoint(NamedTuple):
    workflow: str
    version: int
    webhook: Webhook


async def find_webhook(context: AppContext, key: str) -> WebhookEndpoint:
    current_version = (
        await context.database.run_grouped(workflows.get_current_versions, key)
        if WORKFLOW_KEY_PATTERN.fullmatch(key)
        else None
    )
    webhook = (
        (await context.workflow_cache.get_graph(key, current_version.version)).trigger_config.webhook
        if current_version
        else None
    )
    if current_version is None or webhook is None:
        raise webhooks.create_not_found_error(key)
    return WebhookEndpoint(key, current_version.version, webhook)


def authenticate_webhook(
    context: AppContext, endpoint: WebhookEndpoint, headers: Mapping[str, str], body: bytes
) -> Principal:
    """Verify the request's signature, and return a principal that can start only this workflow."""
    _verify_signature(context, endpoint, headers, body)
    return create_webhook_principal(endpoint.workflow)


async def receive_webhook(
    context: AppContext,
    principal: Principal,
    endpoint: WebhookEndpoint,
    input: Json,
    headers: Mapping[str, str],
    query: dict[str, Json],
    traceparent: str | None,
) -> tuple[ExecutionRow, bool] | None:
    """Return the execution and whether it is new, or None if the webhook's `when` is false."""
    principal.require_kind("webhook")
    principal.require_workflow_access(endpoint.workflow)
    webhook = endpoint.webhook
    graph = await context.workflow_cache.get_graph(endpoint.workflow, endpoint.version)
    accepted = webhooks.evaluate_request(SYSTEM_ENVIRONMENT, graph, context.secrets, input, headers, query)
    if accepted is None:
        return None
    idempotency_key = webhooks.evaluate_idempotency_key(SYSTEM_ENVIRONMENT, webhook, accepted)
    inherited_context = InheritedContext(
        traceparent=traceparent,
        secrets=accepted.secrets,
        response_deadline=time.time() + webhook.spec.wait + _RESPONSE_MARGIN_SECONDS
        if webhook.spec.wait
        else 0,
    )
    request = StartRequest(
        endpoint.workflow,
        accepted.input,
        accepted.trigger,
        principal.name,
        endpoint.version,
        inherited_context=inherited_context,
    )
    idempotency = None
    if idempotency_key is not None:
        # A redelivery may differ slightly from the original, so only the key is compared.
        key = compute_fingerprint(["webhook", endpoint.workflow, idempotency_key])
        idempotency = IdempotentRequest(key, b"")
    return await triggers.submit_start_request(
        context, principal, request, idempotency, webhook.spec.wait or 0, wait_for_duplicate=False
    )


async def consume_output(context: AppContext, principal: Principal, row: ExecutionRow) -> bytes:
    """Return the unredacted output of a completed execution, to the one request that waited for it."""
    principal.require_kind("webhook")
    principal.require_workflow_access(row.workflow)
    output = row.output or b"null"
    if REDACTED.encode() not in output:
        return output
    return await context.database.run(webhook_responses.consume_response, row.id) or output


def _verify_signature(
    context: AppContext, endpoint: WebhookEndpoint, headers: Mapping[str, str], body: bytes
) -> None:
    auth = endpoint.webhook.spec.auth
    if auth.scheme == "none":
        return
    if auth.secret not in context.secrets:
        raise UnauthorizedError(
            f"the signature cannot be verified: SWITCHYARD_SECRET_{auth.secret} is not set", "secret_not_set"
        )
    try:
        webhook_signatures.verify_signature(auth.scheme, context.secrets[auth.secret], headers, body)
    except webhook_signatures.SignatureError as error:
        raise UnauthorizedError(str(error), "bad_signature") from None
