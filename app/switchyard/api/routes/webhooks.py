"""Webhooks."""

from typing import Any
from uuid import UUID

from fastapi import Request, Response
from msgspec import Raw, Struct

from switchyard.api.dependencies import Context
from switchyard.api.routes.triggers import ANY_BODY, Ignored
from switchyard.api.routing import PUBLIC, Router
from switchyard.services.executions import webhooks
from switchyard.values.http_body import group_fields
from switchyard.web.body_reader import UnreadBody
from switchyard.web.problem_details import build_problem_response
from switchyard.web.responses import respond_json

router = Router("Triggers")


class Started(Struct):
    id: UUID


@router.operation(
    "POST /hooks/{key}", PUBLIC, {202: Started, 200: Any}, (401, 409, 502), body_schemas=ANY_BODY
)
async def receive_webhook(request: Request, context: Context, key: str, body: UnreadBody) -> Response:
    """Start a workflow by its webhook

    Returns 202 with the execution's `id`, or 200 with it for a known idempotency key, or 200 with
    `ignored: true`. A webhook with `wait` returns 200 with the output itself, or 502 if the execution ended
    without completing.
    """
    webhook = await webhooks.find_webhook(context, key)
    raw_body = await body.read_raw_bytes()
    headers = {name: ", ".join(request.headers.getlist(name)) for name in request.headers}
    principal = webhooks.authenticate_webhook(context, webhook, headers, raw_body)
    query = group_fields(request.query_params.multi_items())
    with context.tracing.start_span(
        "webhook", request.headers.get("traceparent"), workflow=key
    ) as traceparent:
        started = await webhooks.receive_webhook(
            context, principal, webhook, body.parse_payload(raw_body), headers, query, traceparent
        )
    if started is None:
        return respond_json(Ignored())
    row, is_new = started
    location = {"Location": f"/v1/executions/{row.id}"}
    if not (is_new and row.finished_at):
        return respond_json(Started(row.id), 202 if is_new else 200, location)
    if row.status != "completed":
        # The execution's error is omitted: reading it requires an API key.
        return build_problem_response(
            502, "not_completed", f"the execution {row.id} ended as {row.status}", headers=location
        )
    return respond_json(Raw(await webhooks.consume_output(context, principal, row)), 200, location)
