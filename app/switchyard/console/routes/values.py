"""Viewer for a large input, output or error, paginated by nesting level."""

from typing import Annotated, Literal
from uuid import UUID

from fastapi import Query, Response

from switchyard.console import json_viewer
from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.console.security_headers import SECURITY_HEADERS
from switchyard.services.executions import execution_queries, inspection

router = ConsoleRouter()


@router.register_route("GET /executions/{id}/values/{name}", "read", "trigger")
async def show_value(
    request: ConsoleRequest,
    id: UUID,
    name: Literal["input", "output", "error"],
    run: int | None = None,
    path: Annotated[str, Query(pattern=r"^(/[0-9]{1,9})*$")] = "",
    at: int = 0,
    download: bool = False,
) -> Response:
    """Show value `name` of node run `run`, or of the execution if `run` is None."""
    context, principal = request.context, request.principal
    if run is None:
        execution = await execution_queries.get_execution(context, principal, id)
        node, value = None, getattr(execution, name) or b"null"
    else:
        entry = await inspection.read_node_run(
            context,
            principal,
            await request.run_index_cache.load_indexed_execution(context, principal, id),
            run,
        )
        node, value = entry.node, bytes(getattr(entry, name))
    path_segments = path.split("/")[1:]
    # Mask before paginating: a token split across two pages would not be recognised.
    level = json_viewer.get_json_level(principal.mask_tokens(value), [*map(int, path_segments)], at)
    if download:
        download_headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
        return Response(
            level.value, headers=SECURITY_HEADERS | download_headers, media_type="application/json"
        )
    return request.render_page(
        "value.html",
        id=id,
        name=name,
        run=run,
        node=node,
        path=path,
        path_segments=path_segments,
        level=level,
    )
