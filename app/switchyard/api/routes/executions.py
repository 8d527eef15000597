"""Routes that read executions and their history."""

from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import Header, Query, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse
from pydantic import BeforeValidator

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routes.triggers import WaitSeconds
from switchyard.api.routing import Router
from switchyard.services import schemas
from switchyard.services.auth.authorization import EXECUTION_READ_SCOPES
from switchyard.services.executions import execution_queries, history_queries
from switchyard.values.json import encode
from switchyard.values.statuses import RunStatus, normalize_status
from switchyard.web.execution_filters import PagedFilterParameters
from switchyard.web.pagination import DEFAULT_LIMIT, Cursor, Limit
from switchyard.web.responses import respond_json, respond_masked_json

router = Router("Executions")


@router.operation("GET /executions/{id}", EXECUTION_READ_SCOPES, {200: schemas.Execution})
async def get_execution(
    context: Context, principal: CurrentPrincipal, id: UUID, wait: WaitSeconds = 0
) -> Response:
    """Get an execution"""
    row = await execution_queries.get_execution(context, principal, id, wait)
    return respond_masked_json(principal, schemas.build_execution_response(row, context.public_url))


@router.operation("GET /executions", EXECUTION_READ_SCOPES, {200: schemas.Page[schemas.Execution]})
async def list_executions(
    context: Context, principal: CurrentPrincipal, query: Annotated[PagedFilterParameters, Query()]
) -> Response:
    """List executions

    Newest first, without `input` and `output`.
    """
    return respond_masked_json(
        principal,
        await execution_queries.list_executions(
            context, principal, query.to_filter(), query.cursor, query.limit
        ),
    )


@router.operation("GET /executions/{id}/nodes", EXECUTION_READ_SCOPES, {200: schemas.Page[schemas.NodeRun]})
async def list_node_runs(
    context: Context,
    principal: CurrentPrincipal,
    id: UUID,
    node: str | None = None,
    status: Annotated[RunStatus | None, BeforeValidator(normalize_status), Query()] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Response:
    """List an execution's node runs

    In start order. A page with very large values may have fewer than `limit` items.
    """
    return respond_masked_json(
        principal, await history_queries.list_node_runs(context, principal, id, node, status, cursor, limit)
    )


@router.operation("GET /executions/{id}/actions", EXECUTION_READ_SCOPES, {200: schemas.Page[schemas.Action]})
async def list_actions(
    context: Context,
    principal: CurrentPrincipal,
    id: UUID,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Response:
    """List who did what to an execution"""
    return respond_json(await history_queries.list_actions(context, principal, id, cursor, limit))


@router.operation("GET /executions/{id}/events", EXECUTION_READ_SCOPES, {200: "text/event-stream"})
async def stream_events(
    context: Context,
    principal: CurrentPrincipal,
    id: UUID,
    after: Annotated[int | None, Header(alias="Last-Event-ID", ge=0, lt=2**34)] = None,
) -> Response:
    """Follow an execution

    Server-sent events, from the start or after `Last-Event-ID`, until the execution has ended. `stage` has
    `seq`, `node` and `stage`. `execution` has `status` and `state`.
    """
    stream = await history_queries.open_event_stream(context, principal, id, after)

    # Each write has a batch of events, because a long execution has millions of them.
    async def generate_frames() -> AsyncIterator[bytes]:
        async for events in stream:
            yield (
                b"".join(
                    b"id: %d\nevent: %b\ndata: %b\n\n" % (event_id, kind.encode(), encode(data))
                    for event_id, kind, data in events
                )
                or KEEPALIVE_COMMENT
            )

    return EventSourceResponse(
        generate_frames(), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    )
