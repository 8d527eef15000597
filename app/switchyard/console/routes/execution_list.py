"""The execution list, and bulk cancel or retry of the executions that match its filters."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Literal, TypeVar, get_args
from urllib.parse import urlencode

from fastapi import Response
from pydantic import BaseModel, NonNegativeInt

from switchyard.console.request import ConsoleRequest
from switchyard.console.routes.execution_control import parse_cancel_form, parse_retry_form
from switchyard.console.routing import ConsoleRouter
from switchyard.console.security_headers import BASE_PATH
from switchyard.services.executions import bulk_operations, execution_queries
from switchyard.services.schemas import Execution, Page
from switchyard.values import formatting
from switchyard.values.errors import InvalidRequestError
from switchyard.values.skip_reasons import describe_skipped
from switchyard.values.statuses import State, Status
from switchyard.web.body_reader import validate_model
from switchyard.web.execution_filters import FilterParameters, PagedFilterParameters, UtcDatetime
from switchyard.web.schema_forms import group_errors_by_field

router = ConsoleRouter()

F = TypeVar("F", bound=FilterParameters)
BulkOperation = Literal["cancel", "retry"]


class _Confirmation(BaseModel):
    """The hidden fields of `bulk_confirmation.html`."""

    counted_at: UtcDatetime
    expected_count: NonNegativeInt


@router.register_route("GET /executions", "read", "trigger")
async def list_executions(request: ConsoleRequest) -> Response:
    params = [(name, value) for name, value in request.query_params.multi_items() if value]
    if len(params) < len(request.query_params.multi_items()):
        # Forms also submit empty fields. Without them, the query string is valid for the API too.
        return request.redirect_to(f"/executions?{urlencode(params)}".removesuffix("?"))
    page, filters, field_errors = Page[Execution]([]), PagedFilterParameters(), {}
    try:
        filters = _parse_filters(request, PagedFilterParameters)
        page = await execution_queries.list_executions(
            request.context, request.principal, filters.to_filter(), filters.cursor, filters.limit
        )
    except InvalidRequestError as error:
        field_errors = group_errors_by_field(error.problems)
    return request.render_page(
        "executions.html",
        422 if field_errors else 200,
        page=page,
        filters=filters,
        field_errors=field_errors,
        filter_query=urlencode([param for param in params if param[0] in FilterParameters.model_fields]),
        statuses=get_args(Status),
        states=get_args(State),
    )


@router.register_route("POST /executions/all/{operation}", "operate")
async def run_bulk_operation(request: ConsoleRequest, operation: BulkOperation) -> Response:
    """Count the matches on the first POST. Apply `operation` when the confirmation page posts again."""
    filters, form_data = _parse_filters(request, FilterParameters), await request.read_form_data()
    confirmation_fields = {
        name: form_data.pop(name) for name in _Confirmation.model_fields if name in form_data
    }
    run_operation = _bind_operation(request, operation, form_data)
    list_path, has_count_changed = f"/executions?{request.query_params}", False
    if confirmation_fields and filters != FilterParameters():
        confirmation = validate_model(_Confirmation, confirmation_fields)
        # Executions created after the count are not covered by the confirmation.
        cutoff = min(filter(None, (confirmation.counted_at, filters.created_before)))
        try:
            result = await run_operation(
                replace(filters.to_filter(), created_before=cutoff),
                expected_count=confirmation.expected_count,
            )
        except bulk_operations.CountChangedError:
            has_count_changed = True
        else:
            outcome = "Cancelled" if operation == "cancel" else "Retried"
            notice = f"{outcome} {formatting.format_count(result.count, 'execution')}."
            return request.redirect_to(list_path, notice, describe_skipped(result.skipped))
    counted_at = datetime.now(UTC)
    result = await run_operation(filters.to_filter(), dry_run=True)
    return request.render_page(
        "bulk_confirmation.html",
        409 if has_count_changed else 200,
        operation=operation,
        count=result.count,
        skipped=describe_skipped(result.skipped),
        has_count_changed=has_count_changed,
        form_data=form_data,
        counted_at=counted_at,
        list_url=BASE_PATH + list_path,
    )


def _bind_operation(
    request: ConsoleRequest, operation: BulkOperation, form_data: dict[str, str]
) -> Callable[..., Awaitable[bulk_operations.BulkResult]]:
    """Return the bulk service function with the form's options bound. It takes the filter next."""
    if operation == "cancel":
        cancel = parse_cancel_form(form_data)
        return partial(
            bulk_operations.cancel_executions,
            request.context,
            request.principal,
            reason=cancel.reason,
            force=cancel.force,
        )
    retry = parse_retry_form(form_data)
    return partial(
        bulk_operations.retry_executions, request.context, request.principal, options=retry.options
    )


def _parse_filters(request: ConsoleRequest, model: type[F]) -> F:
    return validate_model(model, {**request.query_params, "label": request.query_params.getlist("label")})
