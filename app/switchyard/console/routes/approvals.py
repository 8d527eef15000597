"""The list of pending approvals, and the decision form."""

from typing import Final

from fastapi import Response

from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.services.waits import approval_decisions
from switchyard.services.waits.approval_decisions import Approval
from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import encode
from switchyard.web import schema_forms
from switchyard.web.request_bodies import parse_decision_form

router = ConsoleRouter()

_PAGE_SIZE: Final = 25


@router.register_route("GET /approvals", "read", "approve")
async def list_approvals(request: ConsoleRequest, assignee: str = "", cursor: str | None = None) -> Response:
    page = await approval_decisions.list_approvals(
        request.context, request.principal, assignee or None, None, cursor, _PAGE_SIZE
    )
    return request.render_page("approvals.html", page=page, assignee=assignee)


@router.register_route("GET /approvals/{id}", "read", "approve")
async def show_approval(request: ConsoleRequest, id: str, assignee: str = "") -> Response:
    return _render_approval_page(
        request, await approval_decisions.get_open_approval(request.context, request.principal, id), assignee
    )


@router.register_route("POST /approvals/{id}", "approve")
async def decide_approval(request: ConsoleRequest, id: str, watching: bool = False) -> Response:
    context, form_data = request.context, await request.read_form_data()
    approval = await approval_decisions.get_open_approval(context, request.principal, id)
    assignee = form_data.get("assignee", "")
    try:
        if not assignee:
            raise InvalidRequestError.for_field("assignee", "select the assignee to decide as")
        body = parse_decision_form(approval, form_data, context.limits.nesting)
        await approval_decisions.submit_decision(
            context, request.principal, id, assignee, body.decision, body.comment, body.data
        )
    except InvalidRequestError as error:
        return _render_approval_page(request, approval, assignee, form_data, error)
    outcome = "Approved" if body.decision == "approve" else "Rejected"
    # Return to the referring page: the execution, or the approval list with its filter.
    return_path = f"/executions/{approval.execution_id}" if watching else f"/approvals?{request.query_params}"
    notice_details = [
        f"Decided as {assignee}",
        *schema_forms.describe_recorded(schema_forms.build_form_fields(approval.form, "data"), body.data),
    ]
    return request.redirect_to(return_path.removesuffix("?"), f"{outcome}: {approval.title}", notice_details)


def _render_approval_page(
    request: ConsoleRequest,
    approval: Approval,
    assignee: str,
    form_data: dict[str, str] | None = None,
    error: InvalidRequestError | None = None,
) -> Response:
    decided_assignees = {decision["assignee"] for decision in approval.decisions}
    return request.render_form_page(
        "approval_detail.html",
        schema_forms.build_form_fields(approval.form, "data"),
        form_data,
        error,
        approval=approval,
        details=encode(approval.details),
        pending_assignees=[name for name in approval.assignees if name not in decided_assignees],
        assignee=assignee,
    )
