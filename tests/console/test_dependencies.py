"""A FastAPI dependency on a console route, router or application runs, and can reject the request."""

from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from fastapi import Depends, FastAPI, Response

from switchyard.console import app as app_module
from switchyard.console.dependencies import SessionPrincipal
from switchyard.console.request import SESSION_COOKIE, ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.services.auth import session_management
from switchyard.services.auth.authorization import ADMIN
from switchyard.values.errors import ForbiddenError, UnauthorizedError
from tests.support.api import assert_status


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def authenticate_stub_session(context, token):
    if token != "valid":
        raise UnauthorizedError("sign in to continue")
    return ADMIN


async def require_tenant(request: ConsoleRequest, principal: SessionPrincipal):
    if "x-tenant" not in request.headers:
        raise ForbiddenError(f"'{principal.name}' sent no tenant", "no_tenant")


async def get_principal_name(request: ConsoleRequest):
    return Response(request.principal.name)


@pytest.mark.parametrize("location", ["route", "router", "app"])
@pytest.mark.anyio
async def test_dependency_runs_and_rejects(monkeypatch, location):
    dependencies = {"route": [], "router": [], "app": []} | {location: [Depends(require_tenant)]}
    router = ConsoleRouter(dependencies["router"])
    router.register_route("POST /name", "read", dependencies=dependencies["route"])(get_principal_name)
    monkeypatch.setattr(app_module, "ROUTE_MODULES", [SimpleNamespace(router=router)])
    monkeypatch.setattr(app_module, "FastAPI", partial(FastAPI, dependencies=dependencies["app"]))
    monkeypatch.setattr(session_management, "authenticate_session", authenticate_stub_session)
    transport = httpx.ASGITransport(app_module.mount_console(FastAPI(), context=None))
    client = httpx.AsyncClient(transport=transport, base_url="http://test")
    post = partial(client.post, "/console/name")
    client.headers.update({"X-Console": "1", "Sec-Fetch-Site": "same-origin"})

    assert_status(await post(), 401)
    client.cookies[SESSION_COOKIE] = "valid"
    assert assert_status(await post(), 403)["code"] == "no_tenant"
    client.headers["X-Tenant"] = "a"
    assert assert_status(await post(headers={"Sec-Fetch-Site": "cross-site"}), 403)["code"] == "cross_site"
    assert (await post()).text == "admin"
