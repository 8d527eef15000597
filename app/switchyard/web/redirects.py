"""Redirects a path with a missing or extra trailing slash, with a relative `Location`.

Starlette's own redirect is absolute and uses the connection's scheme, which is `http` behind a TLS proxy.
"""

from urllib.parse import quote

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.routing import Match
from starlette.types import Receive, Scope, Send


def use_relative_redirects(app: FastAPI) -> None:
    """Install the redirect as the handler for unmatched paths, so that matched requests have no overhead."""
    router = app.router

    async def redirect_unmatched(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/") if scope["path"].endswith("/") else scope["path"] + "/"
        if any(route.matches({**scope, "path": path})[0] != Match.NONE for route in router.routes):
            query = scope["query_string"].decode("latin-1")
            await RedirectResponse(quote(path) + (query and f"?{query}"))(scope, receive, send)
        else:
            await router.not_found(scope, receive, send)

    router.redirect_slashes, router.default = False, redirect_unmatched
