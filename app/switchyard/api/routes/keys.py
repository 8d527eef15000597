"""API keys."""

from typing import Annotated
from uuid import UUID

from fastapi import Response
from pydantic import AfterValidator, Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import Router
from switchyard.definition.models import validate_workflow_key
from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import Scope
from switchyard.services.schemas import Page
from switchyard.web.body_reader import RequestBody
from switchyard.web.pagination import DEFAULT_LIMIT, Cursor, Limit
from switchyard.web.responses import respond_json

router = Router("Keys")


def _validate_printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("it is shown as the actor, so it must be printable")
    return name


class KeyBody(RequestBody):
    name: Annotated[str, AfterValidator(_validate_printable)] = Field(
        min_length=1, max_length=200, examples=["shop"]
    )
    scopes: list[Scope] = Field(min_length=1, examples=[["trigger"]])
    workflows: list[Annotated[str, AfterValidator(validate_workflow_key)]] | None = Field(
        None, max_length=1000, description="The workflows that the key can access. Default: all."
    )
    queues: list[str] | None = Field(
        None, max_length=1000, description="The task queues that the key can access. Default: all."
    )


@router.operation("POST /keys", ("admin",), {201: key_management.Key})
async def create_key(context: Context, principal: CurrentPrincipal, body: KeyBody) -> Response:
    """Create an API key

    The key itself is returned only in this response.
    """
    grants = key_management.Grants(body.scopes, body.workflows, body.queues)
    return respond_json(
        await key_management.create_key(context, principal, body.name, grants),
        201,
        {"Cache-Control": "no-store"},
    )


@router.operation("GET /keys", ("admin",), {200: Page[key_management.Key]})
async def list_keys(
    context: Context, principal: CurrentPrincipal, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Response:
    """List API keys"""
    return respond_json(await key_management.list_keys(context, principal, cursor, limit))


@router.operation("DELETE /keys/{id}", ("admin",), {204: None})
async def revoke_key(context: Context, principal: CurrentPrincipal, id: UUID) -> Response:
    """Revoke an API key

    Other replicas reject it within two seconds.
    """
    await key_management.revoke_key(context, principal, id)
    return Response(status_code=204)
