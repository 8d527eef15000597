"""Workflow pages: the list, details with versions and triggers, version diffs, and the run form."""

import asyncio
import difflib
import secrets
from typing import Annotated, Final, Literal

from fastapi import Query, Response

from switchyard.console.diagram.geometry import compute_geometry
from switchyard.console.editor.state import get_yaml_source
from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.services.executions import triggers
from switchyard.services.workflows import publishing
from switchyard.services.workflows.publishing import Workflow
from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import decode
from switchyard.values.statuses import FINAL_STATE_BY_STATUS
from switchyard.web import schema_forms

router = ConsoleRouter()

_WORKFLOW_PAGE_SIZE: Final = 100
_VERSION_PAGE_SIZE: Final = 10

VersionNumber = Annotated[int, Query(ge=1, lt=2**31)]


@router.register_route("GET /workflows", "read")
async def list_workflows(request: ConsoleRequest, cursor: str | None = None) -> Response:
    page = await publishing.list_workflows(request.context, request.principal, cursor, _WORKFLOW_PAGE_SIZE)
    return request.render_page("workflows.html", page=page)


@router.register_route("GET /workflows/{key}", "read")
async def show_workflow(
    request: ConsoleRequest,
    key: str,
    version: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    cursor: str | None = None,
) -> Response:
    context, principal = request.context, request.principal
    workflow = await publishing.get_workflow(context, principal, key)
    selected_version = await publishing.get_version(context, principal, key, version) if version else workflow
    return request.render_page(
        "workflow.html",
        workflow=workflow,
        selected_version=selected_version,
        source=get_yaml_source(selected_version),
        geometry=await compute_geometry(bytes(selected_version.definition)),
        versions=await publishing.list_versions(context, principal, key, cursor, _VERSION_PAGE_SIZE),
    )


@router.register_route("GET /workflows/{key}/difference", "read")
async def show_diff(request: ConsoleRequest, key: str, old: VersionNumber, new: VersionNumber) -> Response:
    before, after = [
        await publishing.get_version(request.context, request.principal, key, version_number)
        for version_number in (old, new)
    ]
    lines = difflib.unified_diff(
        get_yaml_source(before).splitlines(),
        get_yaml_source(after).splitlines(),
        fromfile=f"version {old}",
        tofile=f"version {new}",
        n=5,
        lineterm="",
    )
    diff = await asyncio.to_thread("\n".join, lines)
    return request.render_page("workflow_diff.html", before=before, after=after, diff=diff)


@router.register_route("GET /workflows/{key}/run", "read")
async def show_run_form(request: ConsoleRequest, key: str, json: bool = False) -> Response:
    request.principal.require_scope("trigger")
    return _render_run_page(
        request, await publishing.get_workflow(request.context, request.principal, key), json
    )


@router.register_route("POST /workflows/{key}/run", "read")
async def run_workflow(request: ConsoleRequest, key: str, json: bool = False) -> Response:
    context, principal, form_data = request.context, request.principal, await request.read_form_data()
    principal.require_scope("trigger")
    workflow = await publishing.get_workflow(context, principal, key)
    try:
        input = schema_forms.read_fields(_get_input_fields(workflow, json), form_data, context.limits.nesting)
        row, _ = await triggers.start_execution(
            context, principal, key, {} if input is None else input, idempotency_key=form_data.get("once")
        )
    except InvalidRequestError as error:
        return _render_run_page(request, workflow, json, form_data, error)
    if row.status in FINAL_STATE_BY_STATUS and not row.finished_at:
        notice = f"This form was already submitted. Its execution ended as {row.status} and has been pruned."
        return request.redirect_to(f"/workflows/{key}", notice)
    return request.redirect_to(f"/executions/{row.id}")


@router.register_route("POST /workflows/{key}/{action}", "admin")
async def update_workflow_state(
    request: ConsoleRequest, key: str, action: Literal["enable", "disable", "pause", "resume"]
) -> Response:
    enabled, paused = {"enable": True, "disable": False}, {"pause": True, "resume": False}
    await publishing.set_workflow_state(
        request.context, request.principal, key, enabled.get(action), paused.get(action)
    )
    return request.redirect_to(f"/workflows/{key}")


def _get_input_fields(workflow: Workflow, as_json: bool) -> list[schema_forms.FormField]:
    schema = decode(workflow.definition).get("input_schema")
    return schema_forms.build_form_fields(schema if isinstance(schema, dict) and not as_json else {}, "input")


def _render_run_page(
    request: ConsoleRequest,
    workflow: Workflow,
    as_json: bool,
    form_data: dict[str, str] | None = None,
    error: InvalidRequestError | None = None,
) -> Response:
    # Ensures that a double click starts only one execution.
    idempotency_key = secrets.token_urlsafe()
    fields = _get_input_fields(workflow, as_json)
    return request.render_form_page(
        "run.html",
        fields,
        form_data,
        error,
        workflow=workflow,
        as_json=as_json,
        idempotency_key=idempotency_key,
    )
