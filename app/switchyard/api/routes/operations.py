"""Routes that cancel, pause and resume an execution, and pause and resume the queue."""

from uuid import UUID

from fastapi import Response

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import Router
from switchyard.services import schemas
from switchyard.services.executions import execution_control
from switchyard.services.executions.execution_control import QueueStatus
from switchyard.services.waits import wait_resolution
from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import encode
from switchyard.web.request_bodies import CancelBody, ResumeBody
from switchyard.web.responses import respond_json, respond_masked_json

router = Router("Operations")


@router.operation(
    "POST /executions/{id}/cancel", ("operate",), {200: schemas.Execution, 202: schemas.Execution}, (409,)
)
async def cancel_execution(
    context: Context, principal: CurrentPrincipal, id: UUID, body: CancelBody
) -> Response:
    """Cancel an execution

    Returns 200 once it is cancelled, also for a repeated request, and 202 while its compensations run.
    """
    row = await execution_control.cancel_execution(context, principal, id, body.reason, body.force)
    return respond_masked_json(
        principal, schemas.build_execution_response(row, context.public_url), 200 if row.finished_at else 202
    )


@router.operation("POST /executions/{id}/pause", ("operate",), {200: schemas.Execution}, (409,))
async def pause_execution(context: Context, principal: CurrentPrincipal, id: UUID) -> Response:
    """Pause an execution

    No further node starts. Callbacks, events and results that arrive meanwhile are buffered.
    """
    row = await execution_control.set_execution_paused(context, principal, id, True)
    return respond_masked_json(principal, schemas.build_execution_response(row, context.public_url))


@router.operation("POST /executions/{id}/resume", ("operate",), {202: schemas.Execution}, (409,))
async def resume_execution(
    context: Context, principal: CurrentPrincipal, id: UUID, body: ResumeBody
) -> Response:
    """Resume an execution, or end one of its waits

    With no body it resumes a paused execution. With `node` or `wait` it resolves that wait.
    """
    if not body.model_fields_set:
        row = await execution_control.set_execution_paused(context, principal, id, False)
    elif body.node is None and body.wait is None:
        raise InvalidRequestError.for_field("node", "'node' or 'wait' is required, to say which wait to end")
    else:
        output = encode(body.output) if "output" in body.model_fields_set else b""
        row = await wait_resolution.resolve_as_operator(
            context, principal, id, body.node, body.wait, body.status, output
        )
    return respond_masked_json(principal, schemas.build_execution_response(row, context.public_url), 202)


@router.operation("GET /queue", ("read",), {200: QueueStatus})
async def get_queue(context: Context, principal: CurrentPrincipal) -> Response:
    """Get the queue's depth"""
    return respond_json(await execution_control.get_queue_status(context, principal))


@router.operation("POST /queue/pause", ("operate",), {200: QueueStatus})
async def pause_queue(context: Context, principal: CurrentPrincipal) -> Response:
    """Pause the queue

    Triggers are still accepted, and nothing runs.
    """
    return respond_json(await execution_control.set_queue_paused(context, principal, True))


@router.operation("POST /queue/resume", ("operate",), {200: QueueStatus})
async def resume_queue(context: Context, principal: CurrentPrincipal) -> Response:
    """Resume the queue"""
    return respond_json(await execution_control.set_queue_paused(context, principal, False))
