"""Routes that retry one execution, and retry or cancel executions in bulk."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Response
from pydantic import Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import Router
from switchyard.services import schemas
from switchyard.services.executions import bulk_operations, execution_retry
from switchyard.services.executions.bulk_operations import BulkResult
from switchyard.web.execution_filters import FilterParameters
from switchyard.web.request_bodies import CancelBody, RetryBody
from switchyard.web.responses import respond_json, respond_masked_json

router = Router("Operations")

DryRun = Annotated[bool, Field(description="Count the matching executions without changing them.")]
ExpectedCount = Annotated[
    int | None,
    Field(ge=0, description="If `count` would be higher, change nothing and return 409 `count_changed`."),
]


class BulkRetryBody(RetryBody):
    dry_run: DryRun = False
    expected_count: ExpectedCount = None


class BulkCancelBody(CancelBody):
    dry_run: DryRun = False
    expected_count: ExpectedCount = None


@router.operation(
    "POST /executions/{id}/retry", ("operate",), {202: schemas.Execution, 200: schemas.Execution}, (409,)
)
async def retry_execution(
    context: Context, principal: CurrentPrincipal, id: UUID, body: RetryBody
) -> Response:
    """Retry an execution

    Returns 202 with a new execution, or 200 with that execution for a repeated request.
    """
    row, is_new = await execution_retry.retry_execution(context, principal, id, body.options)
    location = {"Location": f"/v1/executions/{row.id}"}
    return respond_masked_json(
        principal, schemas.build_execution_response(row, context.public_url), 202 if is_new else 200, location
    )


@router.operation("POST /executions/retry", ("operate",), {200: BulkResult}, (409,))
async def retry_executions(
    context: Context,
    principal: CurrentPrincipal,
    query: Annotated[FilterParameters, Query()],
    body: BulkRetryBody,
) -> Response:
    """Retry the executions that match a filter

    `skipped` counts the others by reason: `not_retryable`, `already_retried`, `has_parent`, `not_resumable`,
    `version_not_found`, `incompatible_version`, `invalid_input` or `no_failed_undo`.
    """
    result = await bulk_operations.retry_executions(
        context,
        principal,
        query.to_filter(),
        body.options,
        dry_run=body.dry_run,
        expected_count=body.expected_count,
    )
    return respond_json(result)


@router.operation("POST /executions/cancel", ("operate",), {200: BulkResult}, (409,))
async def cancel_executions(
    context: Context,
    principal: CurrentPrincipal,
    query: Annotated[FilterParameters, Query()],
    body: BulkCancelBody,
) -> Response:
    """Cancel the executions that match a filter

    `skipped` counts those that have ended, as `already_ended`.
    """
    result = await bulk_operations.cancel_executions(
        context,
        principal,
        query.to_filter(),
        body.reason,
        body.force,
        dry_run=body.dry_run,
        expected_count=body.expected_count,
    )
    return respond_json(result)
