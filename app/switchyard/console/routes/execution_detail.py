"""The execution detail page, with its diagram."""

from typing import Annotated, Final
from uuid import UUID

from fastapi import Query, Response

from switchyard.console import charts, inspector
from switchyard.console.diagram import run_overlay
from switchyard.console.diagram.geometry import compute_geometry
from switchyard.console.inspector import InspectorQuery
from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.console.security_headers import SECURITY_HEADERS
from switchyard.services import schemas
from switchyard.services.executions import execution_queries
from switchyard.services.executions import inspection as execution_inspection
from switchyard.services.executions.execution_retry import RETRYABLE_STATUSES
from switchyard.services.workflows import publishing
from switchyard.store.execution_search import ExecutionFilter

router = ConsoleRouter()

_MAX_LISTED_CHILDREN: Final = 8
# Well below the idle timeout of common proxies.
_LONG_POLL_TIMEOUT_SECONDS: Final = 15


@router.register_route("GET /executions/{id}", "read", "trigger")
async def show_execution(
    request: ConsoleRequest, id: UUID, query: Annotated[InspectorQuery, Query()]
) -> Response:
    context, principal = request.context, request.principal
    inspection = await request.run_index_cache.load_indexed_execution(context, principal, id)
    row, graph, index = inspection.row, inspection.graph, inspection.index
    geometry = None
    # A `trigger` key may see the executions that it started, but not their definition.
    if request.has_any_scope("read"):
        version = await publishing.get_version(context, principal, row.workflow, row.version)
        geometry = await compute_geometry(bytes(version.definition))
    panel = await inspector.build_panel(context, principal, inspection, query)
    return request.render_page(
        "execution.html",
        execution=schemas.build_execution_response(row, context.public_url),
        inspection=inspection,
        query=query,
        geometry=geometry,
        panel=panel,
        # The input and output may be large, and are not shown while a node's panel is open.
        full_execution=None if panel else await execution_queries.get_execution(context, principal, id),
        children=await execution_queries.list_executions(
            context, principal, ExecutionFilter(parent_id=id), None, _MAX_LISTED_CHILDREN
        ),
        timeline=charts.build_timeline(index, query.timeline_at),
        overlays={node: run_overlay.build_node_overlay(index.nodes.get(node)) for node in graph.nodes},
        taken_edges={edge for edge, *_ in geometry.edges if run_overlay.is_edge_taken(edge, graph, index)}
        if geometry
        else (),
        is_retryable=row.status in RETRYABLE_STATUSES and not row.retried_by,
    )


@router.register_route("GET /executions/{id}/changes", "read", "trigger")
async def wait_for_changes(request: ConsoleRequest, id: UUID, entries: int) -> Response:
    """Long poll: respond once the page should be refreshed, or after the timeout."""
    await execution_inspection.wait_for_history_change(
        request.context, request.principal, id, entries, _LONG_POLL_TIMEOUT_SECONDS
    )
    return Response(headers=SECURITY_HEADERS)
