"""Operator actions on one execution: cancel, pause, resume, retry and resolving a wait."""

from typing import Literal
from uuid import UUID

from fastapi import Response

from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.services import schemas
from switchyard.services.executions import execution_control, execution_queries, execution_retry
from switchyard.services.waits import wait_resolution
from switchyard.values.errors import ConflictError, InvalidRequestError
from switchyard.values.json import Json, encode
from switchyard.values.schemas import Schema
from switchyard.web import schema_forms
from switchyard.web.body_reader import validate_model
from switchyard.web.request_bodies import CancelBody, ResumeBody, RetryBody

router = ConsoleRouter()


def parse_cancel_form(form_data: dict[str, str]) -> CancelBody:
    return validate_model(CancelBody, {"reason": form_data.get("reason"), "force": "force" in form_data})


def parse_retry_form(form_data: dict[str, str]) -> RetryBody:
    return validate_model(RetryBody, form_data, strict=False)


@router.register_route("POST /executions/{id}/cancel", "operate")
async def cancel_execution(request: ConsoleRequest, id: UUID) -> Response:
    body = parse_cancel_form(await request.read_form_data())
    row = await execution_control.cancel_execution(
        request.context, request.principal, id, body.reason, body.force
    )
    return request.redirect_to(
        f"/executions/{id}", "" if row.finished_at else "It ends once its compensations have run."
    )


@router.register_route("POST /executions/{id}/retry", "operate")
async def retry_execution(request: ConsoleRequest, id: UUID) -> Response:
    body = parse_retry_form(await request.read_form_data())
    row, is_new = await execution_retry.retry_execution(request.context, request.principal, id, body.options)
    return request.redirect_to(
        f"/executions/{row.id}", "" if is_new else "It was already retried, as this execution."
    )


@router.register_route("GET /executions/{id}/answer", "operate")
async def show_wait_form(request: ConsoleRequest, id: UUID, wait: str) -> Response:
    return _render_wait_page(request, *await _get_open_wait(request, id, wait))


@router.register_route("POST /executions/{id}/answer", "operate")
async def resolve_wait(request: ConsoleRequest, id: UUID, wait: str) -> Response:
    execution, open_wait, schema = await _get_open_wait(request, id, wait)
    form_data = await request.read_form_data()
    try:
        status = validate_model(ResumeBody, {"status": form_data.get("status")}).status
        output = _parse_output_form(request, schema, form_data) if status == "completed" else None
    except InvalidRequestError as error:
        return _render_wait_page(request, execution, open_wait, schema, form_data, error)
    encoded = b"" if output is None else encode(output)
    await wait_resolution.resolve_as_operator(
        request.context, request.principal, id, None, wait, status, encoded
    )
    notice_details = schema_forms.describe_recorded(schema_forms.build_form_fields(schema, "output"), output)
    return request.redirect_to(
        f"/executions/{id}", f"The wait at {open_wait.node} has ended as {status}.", notice_details
    )


@router.register_route("POST /executions/{id}/{action}", "operate")
async def pause_or_resume_execution(
    request: ConsoleRequest, id: UUID, action: Literal["pause", "resume"]
) -> Response:
    await execution_control.set_execution_paused(request.context, request.principal, id, action == "pause")
    return request.redirect_to(f"/executions/{id}")


async def _get_open_wait(
    request: ConsoleRequest, id: UUID, wait: str
) -> tuple[schemas.Execution, schemas.OpenWait, Json]:
    """Return the execution, its open wait with id `wait`, and the schema of the wait's result."""
    context = request.context
    execution = schemas.build_execution_response(
        await execution_queries.get_execution(context, request.principal, id), context.public_url
    )
    open_wait = next((candidate for candidate in execution.waiting if candidate.id == wait), None)
    if open_wait is None:
        raise ConflictError("this wait is no longer open", "not_waiting")
    node = (await context.workflow_cache.get_graph(execution.workflow, execution.version)).nodes[
        open_wait.node
    ]
    schema = node.spec.config.get("schema") if open_wait.callback_url else None
    return execution, open_wait, schema if isinstance(schema, dict) else {}


def _parse_output_form(request: ConsoleRequest, schema: Json, form_data: dict[str, str]) -> Json:
    """Parse and validate the output. Return None if it is empty, so the node uses its default output."""
    output = schema_forms.read_fields(
        schema_forms.build_form_fields(schema, "output"), form_data, request.context.limits.nesting
    )
    if issues := Schema(schema).list_issues(output, ("output",)):
        raise InvalidRequestError.from_issues(issues)
    return output


def _render_wait_page(
    request: ConsoleRequest,
    execution: schemas.Execution,
    wait: schemas.OpenWait,
    schema: Json,
    form_data: dict[str, str] | None = None,
    error: InvalidRequestError | None = None,
) -> Response:
    fields = schema_forms.build_form_fields(schema, "output")
    return request.render_form_page(
        "wait_form.html", fields, form_data, error, execution=execution, wait=wait
    )
