"""Approval routes: listing, decisions, and the HTML page of a personal link."""

from typing import Final
from uuid import UUID

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from pydantic import Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routes.triggers import Accepted
from switchyard.api.routing import PUBLIC, Router
from switchyard.engine.wait_tokens import WaitLink
from switchyard.nodes.base import Key
from switchyard.services.auth import link_authentication
from switchyard.services.auth.authorization import LinkPrincipal
from switchyard.services.context import AppContext
from switchyard.services.schemas import Page
from switchyard.services.waits import approval_decisions
from switchyard.services.waits.approval_decisions import Approval
from switchyard.values.errors import InvalidRequestError, RequestError
from switchyard.values.http_body import is_json
from switchyard.values.json import Json, to_text
from switchyard.web import schema_forms
from switchyard.web.body_reader import BodyReader, UnreadBody
from switchyard.web.pagination import DEFAULT_LIMIT, Cursor, Limit
from switchyard.web.request_bodies import LinkDecisionBody, parse_decision_form
from switchyard.web.responses import respond_json, respond_masked_json

router = Router("Approvals")

_templates: Final = Environment(loader=PackageLoader("switchyard.web"), autoescape=True, trim_blocks=True)
_templates.filters["as_text"] = to_text

# The URL is the credential, so it must not leak through a cache, a referrer or a frame.
_PAGE_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
    "frame-ancestors 'none'",
}
_HTML: Final = "text/html"


class DecisionBody(LinkDecisionBody):
    assignee: Key = Field(examples=["finance"])


@router.operation("GET /approvals", ("read", "approve"), {200: Page[Approval]})
async def list_approvals(
    context: Context,
    principal: CurrentPrincipal,
    assignee: str | None = None,
    execution_id: UUID | None = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Response:
    """List open approvals

    `assignee` selects the approvals that await that assignee's decision. `execution_id` selects those of
    one execution.
    """
    return respond_masked_json(
        principal,
        await approval_decisions.list_approvals(context, principal, assignee, execution_id, cursor, limit),
    )


@router.operation("POST /approvals/{id}/decisions", ("approve",), {202: Accepted}, (409,))
async def decide_approval(
    context: Context, principal: CurrentPrincipal, id: str, body: DecisionBody
) -> Response:
    """Approve or reject"""
    await approval_decisions.submit_decision(
        context, principal, id, body.assignee, body.decision, body.comment, body.data
    )
    return respond_json(Accepted(), 202)


@router.operation("GET /approval-links/{token}", PUBLIC, {200: _HTML, 404: _HTML, 409: _HTML}, (409,))
async def show_approval_page(request: Request, context: Context, token: str) -> Response:
    """Show an assignee's page

    It has no side effects, so a mail client may prefetch it.
    """
    try:
        principal = await link_authentication.authenticate_link(context, "approval", token)
        return _render_page(await approval_decisions.get_linked_approval(context, principal), principal.link)
    except RequestError as error:
        if _HTML not in request.headers.get("accept", ""):
            raise
        return _render_error_page(error)


@router.operation(
    "POST /approval-links/{token}",
    PUBLIC,
    {202: Accepted, 200: _HTML, 403: _HTML, 404: _HTML, 409: _HTML, 422: _HTML},
    (403, 409),
    body_schemas={
        "application/json": LinkDecisionBody,
        "application/x-www-form-urlencoded": {"type": "object"},
    },
)
async def decide_by_link(request: Request, context: Context, token: str, body: UnreadBody) -> Response:
    """Approve or reject by a personal link

    A JSON request gets a 202 response. A form submission gets an HTML page.
    """
    try:
        principal = await link_authentication.authenticate_link(context, "approval", token)
        if not is_json(body.content_type):
            return await _submit_decision_form(context, principal, body)
        await _submit_decision(context, principal, await body.read_model(LinkDecisionBody))
    except RequestError as error:
        if _HTML not in request.headers.get("accept", ""):
            raise
        return _render_error_page(error)
    return respond_json(Accepted(), 202)


async def _submit_decision(context: AppContext, principal: LinkPrincipal, body: LinkDecisionBody) -> None:
    await approval_decisions.submit_link_decision(context, principal, body.decision, body.comment, body.data)


async def _submit_decision_form(
    context: AppContext, principal: LinkPrincipal, reader: BodyReader
) -> Response:
    approval, link = await approval_decisions.get_linked_approval(context, principal), principal.link
    submitted = await reader.read_form_fields()
    try:
        body = parse_decision_form(approval, submitted, context.limits.nesting)
        await _submit_decision(context, principal, body)
    except InvalidRequestError as error:
        return _render_page(
            approval,
            link,
            error.status,
            form_data=submitted,
            field_errors=schema_forms.group_errors_by_field(error.problems),
        )
    return _render_page(approval, link, decision=dict(body))


def _render_page(
    approval: Approval, link: WaitLink, status: int = 200, decision: Json = None, **extra_variables: Json
) -> Response:
    """Render the approval page. `decision` is one that was recorded after `approval` was read."""
    decision = decision or next(
        (recorded for recorded in approval.decisions if recorded["assignee"] == link.assignee), None
    )
    fields = schema_forms.build_form_fields(approval.form, "data")
    variables: dict[str, Json] = {
        "decided": decision,
        "recorded": schema_forms.describe_recorded(fields, decision["data"]) if decision else [],
        "form_data": None,
        "field_errors": {},
        "fields": fields,
    } | extra_variables
    page = _templates.get_template("approval.html").render(
        variables, approval=approval, assignee=link.assignee
    )
    return HTMLResponse(page, status, _PAGE_HEADERS)


def _render_error_page(error: RequestError) -> Response:
    page = _templates.get_template("approval.html").render(notice=str(error))
    return HTMLResponse(page, error.status, _PAGE_HEADERS)
