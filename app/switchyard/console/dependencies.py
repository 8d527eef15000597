"""The FastAPI dependencies of the console: CSRF protection, sessions and scopes."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends

from switchyard.console.request import SESSION_COOKIE, ConsoleRequest
from switchyard.services.auth import session_management
from switchyard.services.auth.authorization import Principal, Scope
from switchyard.values.errors import ForbiddenError


async def require_same_origin(request: ConsoleRequest) -> None:
    """Reject a cross-site request (CSRF) other than a GET. Pages cannot forge `Sec-Fetch-Site` or `Origin`."""
    if request.method == "GET":
        return
    if "sec-fetch-site" in request.headers:
        is_same_origin = request.headers["sec-fetch-site"] == "same-origin"
    else:
        # Browsers send `Sec-Fetch-Site` only to HTTPS origins and localhost.
        allowed_hosts = (request.headers.get("host"), urlsplit(request.context.public_url).netloc)
        is_same_origin = request.headers.get("origin", "").partition("://")[2] in allowed_hosts
    if not is_same_origin:
        raise ForbiddenError("cross-site request rejected: submit the form from the console", "cross_site")


async def authenticate_session(request: ConsoleRequest) -> Principal:
    """Return the session's principal, and set it as `request.principal`."""
    token = request.cookies.get(SESSION_COOKIE, "")
    request.state.principal = await session_management.authenticate_session(request.context, token)
    return request.principal


SessionPrincipal = Annotated[Principal, Depends(authenticate_session)]


@dataclass(frozen=True)
class ScopeCheck:
    """A dependency that requires a session with any one of `scopes`."""

    scopes: tuple[Scope, ...]

    async def __call__(self, principal: SessionPrincipal) -> None:
        principal.require_scope(*self.scopes)
