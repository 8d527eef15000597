"""Routes for external systems: triggers, callbacks and events."""

from typing import Annotated, Any, Final

from fastapi import Header, Query, Request, Response
from msgspec import Struct
from pydantic import AfterValidator, Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import PUBLIC, Router
from switchyard.nodes.base import Key
from switchyard.services import schemas
from switchyard.services.auth import link_authentication
from switchyard.services.executions import triggers
from switchyard.services.waits import event_delivery, wait_resolution
from switchyard.values.labels import parse_labels
from switchyard.web.body_reader import RequestBody, UnreadBody
from switchyard.web.responses import respond_json, respond_masked_json

router = Router("Triggers")

ANY_BODY: Final[dict[str, Any]] = {"application/json": {}, "*/*": {}}

WaitSeconds = Annotated[
    float,
    Query(ge=0, le=60, description="Long polling: wait up to this many seconds for the execution to end."),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        description="A repeated request with the same key and body gets the first response, with 200.",
    ),
]


class TriggerBody(RequestBody):
    input: Any = Field(default_factory=dict, examples=[{"order": "A-17", "amount": 40}])
    version: int | None = Field(None, ge=1, description="Default: the current one. Requires `operate`.")
    labels: Annotated[dict[str, Any], AfterValidator(parse_labels)] = Field(
        default_factory=dict, description="Labels to filter executions by.", examples=[{"shop": "north"}]
    )


class EventBody(RequestBody):
    name: Key = Field(examples=["payment.settled"])
    key: Key = Field(examples=["A-17"])
    payload: Any = Field(None, examples=[{"amount": 40}])


class Accepted(Struct):
    accepted: bool = True


class Ignored(Struct):
    ignored: bool = True


@router.operation(
    "POST /workflows/{key}/executions", ("trigger",), {202: schemas.Execution, 200: schemas.Execution}, (409,)
)
async def start_execution(
    request: Request,
    context: Context,
    principal: CurrentPrincipal,
    key: str,
    body: TriggerBody,
    wait: WaitSeconds = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Start a workflow

    Returns 202 once the execution is committed, or 200 if it ended within `wait` or the request is a repeat.
    An `Idempotency-Key` that another API key used gets 409, unless the caller may read that execution.
    """
    with context.tracing.start_span(
        "trigger", request.headers.get("traceparent"), workflow=key
    ) as traceparent:
        row, is_new = await triggers.start_execution(
            context,
            principal,
            key,
            body.input,
            version=body.version,
            labels=body.labels,
            idempotency_key=idempotency_key,
            wait_seconds=wait,
            traceparent=traceparent,
        )
    status = 202 if is_new and not row.finished_at else 200
    return respond_masked_json(
        principal,
        schemas.build_execution_response(row, context.public_url),
        status,
        {"Location": f"/v1/executions/{row.id}"},
    )


@router.operation(
    "POST /callbacks/{token}",
    PUBLIC,
    {202: Accepted, 200: dict[str, bool]},
    (409, 410),
    body_schemas=ANY_BODY,
)
async def send_callback(context: Context, token: str, body: UnreadBody) -> Response:
    """Resume a wait

    The body, parsed by its content type, becomes the wait's output. A duplicate body gets 200, and so does
    one that the wait's `when` ignores, with `ignored: true`.
    """
    principal = await link_authentication.authenticate_link(context, "callback", token)
    outcome = await wait_resolution.receive_callback(context, principal, await body.read_payload())
    return respond_json(
        Ignored() if outcome == "ignored" else Accepted(), 202 if outcome == "accepted" else 200
    )


@router.operation("POST /events", ("trigger",), {202: Accepted, 200: Accepted})
async def send_event(
    context: Context, principal: CurrentPrincipal, body: EventBody, idempotency_key: IdempotencyKey = None
) -> Response:
    """Send an event

    It resumes every wait with this name and key. If there is none, it is buffered for 24 hours, for the first
    that opens. If the API key has `workflows`, it resumes only the waits of those workflows.
    """
    is_new = await event_delivery.send_event(
        context, principal, body.name, body.key, body.payload, idempotency_key
    )
    return respond_json(Accepted(), 202 if is_new else 200)
