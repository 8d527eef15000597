"""The FastAPI dependencies of the API: the application context, authentication and scopes.

They are coroutines because FastAPI runs a synchronous dependency in a thread.
"""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import Principal, Scope
from switchyard.services.context import AppContext
from switchyard.values.errors import UnauthorizedError


async def get_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


async def authenticate_request(request: Request) -> Principal:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise UnauthorizedError("send an API key, as 'Authorization: Bearer <key>'")
    return await key_management.authenticate_key(await get_context(request), key.strip())


Context = Annotated[AppContext, Depends(get_context)]
CurrentPrincipal = Annotated[Principal, Depends(authenticate_request)]


@dataclass(frozen=True)
class ScopeCheck:
    """A dependency that requires an authenticated principal with any one of `scopes`."""

    scopes: tuple[Scope, ...]

    async def __call__(self, principal: CurrentPrincipal) -> None:
        principal.require_scope(*self.scopes)
