"""Publishing and reading workflows."""

from typing import Annotated, Any, Final

from fastapi import Path, Response
from msgspec import Struct
from pydantic import Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import Router
from switchyard.definition.models import DefinitionSpec
from switchyard.definition.parser import Syntax
from switchyard.effects.registry import NODE_TYPES
from switchyard.services.schemas import Page
from switchyard.services.workflows import publishing
from switchyard.services.workflows.publishing import Remark, Version, Workflow
from switchyard.values.http_body import is_json
from switchyard.web.body_reader import BodyReader, RequestBody, UnreadBody
from switchyard.web.pagination import DEFAULT_LIMIT, Cursor, Limit
from switchyard.web.responses import respond_json

router = Router("Workflows")

_DEFINITION_BODY: Final = {"application/json": DefinitionSpec, "application/yaml": DefinitionSpec}


class SwitchBody(RequestBody):
    enabled: bool | None = Field(
        None, description="A disabled workflow rejects new triggers; accepted executions continue."
    )
    paused: bool | None = Field(
        None, description="A paused workflow accepts triggers, but none of its executions advances."
    )


class Validation(Struct):
    warnings: list[Remark]


class NodeType(Struct):
    type: str
    description: str
    config_schema: dict[str, Any]
    ports: list[str]


def _detect_syntax(body: BodyReader) -> Syntax:
    return "json" if is_json(body.content_type) else "yaml"


@router.operation(
    "PUT /workflows/{key}", ("admin",), {201: Workflow, 200: Workflow}, body_schemas=_DEFINITION_BODY
)
async def publish_workflow(
    context: Context, principal: CurrentPrincipal, key: str, body: UnreadBody
) -> Response:
    """Publish a workflow

    Returns 201 with a new version, or 200 if the definition is unchanged.
    """
    workflow, is_new = await publishing.publish_workflow(
        context, principal, key, await body.read_utf8_bytes(), _detect_syntax(body)
    )
    return respond_json(workflow, 201 if is_new else 200)


@router.operation("POST /workflows/validate", ("admin",), {200: Validation}, body_schemas=_DEFINITION_BODY)
async def validate_workflow(context: Context, principal: CurrentPrincipal, body: UnreadBody) -> Response:
    """Check a definition without storing it"""
    _, _, warnings = await publishing.validate_definition(
        context, principal, await body.read_utf8_bytes(), _detect_syntax(body)
    )
    return respond_json(Validation(warnings))


@router.operation("GET /workflows", ("read",), {200: Page[Workflow]})
async def list_workflows(
    context: Context, principal: CurrentPrincipal, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Response:
    """List workflows"""
    return respond_json(await publishing.list_workflows(context, principal, cursor, limit))


@router.operation("GET /workflows/{key}", ("read",), {200: Workflow})
async def get_workflow(context: Context, principal: CurrentPrincipal, key: str) -> Response:
    """Get a workflow, with its current version"""
    return respond_json(await publishing.get_workflow(context, principal, key))


@router.operation("PATCH /workflows/{key}", ("admin",), {200: Workflow})
async def switch_workflow(
    context: Context, principal: CurrentPrincipal, key: str, body: SwitchBody
) -> Response:
    """Enable, disable, pause or resume a workflow"""
    return respond_json(
        await publishing.set_workflow_state(context, principal, key, body.enabled, body.paused)
    )


@router.operation("GET /workflows/{key}/versions", ("read",), {200: Page[Version]})
async def list_versions(
    context: Context,
    principal: CurrentPrincipal,
    key: str,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Response:
    """List a workflow's versions, newest first"""
    return respond_json(await publishing.list_versions(context, principal, key, cursor, limit))


@router.operation("GET /workflows/{key}/versions/{version}", ("read",), {200: Version})
async def get_version(
    context: Context, principal: CurrentPrincipal, key: str, version: Annotated[int, Path(ge=1, lt=2**31)]
) -> Response:
    """Get one version of a workflow"""
    return respond_json(await publishing.get_version(context, principal, key, version))


@router.operation("GET /node-types", ("read",), {200: Page[NodeType]})
async def list_node_types() -> Response:
    """List the node types, with their config schemas and ports"""
    types = [
        NodeType(name, type.description, type.config.model_json_schema(), [*type.ports, "error"])
        for name, type in NODE_TYPES.items()
    ]
    return respond_json(Page(types))
