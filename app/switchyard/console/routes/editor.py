"""Editor routes. The browser owns the source: each request sends it and receives the derived state."""

import asyncio
from typing import Annotated, Final

from fastapi import Query, Response
from pydantic import Field

from switchyard.console.editor import state
from switchyard.console.editor.operations import Edit, apply_edit
from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.console.security_headers import BASE_PATH, SECURITY_HEADERS
from switchyard.effects.registry import NODE_TYPES
from switchyard.services.workflows import publishing
from switchyard.services.workflows.publishing import Version
from switchyard.values.errors import ConflictError
from switchyard.values.json import Json
from switchyard.web.body_reader import RequestBody
from switchyard.web.responses import respond_json

router = ConsoleRouter()

_INITIAL_SOURCE: Final = "# Add nodes from the palette, or write them here.\n"


class DraftBody(RequestBody):
    key: str
    source: str
    selected: str | None = None
    edit: Edit | None = None


class PublishBody(RequestBody):
    key: str
    source: str
    # The base version (0 for a new workflow) and the digest of its YAML, for optimistic concurrency.
    version: int = Field(ge=0)
    digest: str | None = None


@router.register_route("GET /editor", "admin")
async def open_new_workflow(request: ConsoleRequest) -> Response:
    return await _render_editor_page(request, "", _INITIAL_SOURCE, None)


@router.register_route("GET /editor/{key}", "admin")
async def open_workflow(
    request: ConsoleRequest, key: str, version: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    """Open workflow `key`. Publishing from an older `version` rolls the workflow back to it."""
    context, principal = request.context, request.principal
    base_version = await (
        publishing.get_version(context, principal, key, version)
        if version
        else publishing.get_workflow(context, principal, key)
    )
    return await _render_editor_page(request, key, state.get_yaml_source(base_version), base_version)


@router.register_route("POST /editor/draft", "admin")
async def update_draft(request: ConsoleRequest, body: DraftBody) -> Response:
    source, selected_id = body.source, body.selected
    if body.edit:
        source, selected_id = await asyncio.to_thread(apply_edit, source, body.edit, request.context.limits)
    editor_state = await state.build_editor_state(
        request.context, request.principal, body.key, source, selected_id
    )
    html = request.render_template("editor/draft.html", editor_state=editor_state)
    return respond_json({"source": source, "selected": selected_id, "html": html}, headers=SECURITY_HEADERS)


@router.register_route("POST /editor/publish", "admin")
async def publish_draft(request: ConsoleRequest, body: PublishBody) -> Response:
    context, principal = request.context, request.principal
    try:
        workflow, is_new = await publishing.publish_workflow(
            context,
            principal,
            body.key,
            body.source.encode(),
            "yaml",
            body.version,
            expected_digest=body.digest,
            preserve_source=True,
        )
    except ConflictError:
        latest = await publishing.get_workflow(context, principal, body.key)
        conflict_html = request.render_template(
            "editor/publish_conflict.html", latest=latest, base_version=body.version
        )
        return respond_json(
            {"base": _build_base_fields(latest), "conflict_html": conflict_html}, headers=SECURITY_HEADERS
        )
    response = respond_json({"url": f"{BASE_PATH}/workflows/{workflow.key}"}, headers=SECURITY_HEADERS)
    notice_template = (
        "Published version {}." if is_new else "Nothing that runs has changed, so it is still version {}."
    )
    return request.attach_notice(response, notice_template.format(workflow.version))


def _build_base_fields(version: Version | None) -> dict[str, Json]:
    """Return the `version` and `digest` that a `PublishBody` needs in order to replace `version`."""
    if version is None:
        return {"version": 0}
    return {"version": version.version, "digest": publishing.compute_source_digest(version.source)}


async def _render_editor_page(
    request: ConsoleRequest, key: str, source: str, base_version: Version | None
) -> Response:
    editor_state = await state.build_editor_state(request.context, request.principal, key, source, None)
    base = _build_base_fields(base_version)
    return request.render_page(
        "editor/page.html",
        key=key,
        base=base,
        source=source,
        editor_state=editor_state,
        node_types=NODE_TYPES.values(),
    )
