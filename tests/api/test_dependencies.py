"""A FastAPI dependency runs on an ordinary route, and is refused on the fast path. It is never skipped."""

from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any
from unittest.mock import patch
from uuid import uuid4

import httpx
import pytest
from fastapi import Cookie, Depends, FastAPI, HTTPException, Request
from pydantic import BaseModel

from switchyard.api import app as app_module
from switchyard.api import openapi
from switchyard.api.dependencies import CurrentPrincipal
from switchyard.api.fast_path import add_fast_paths
from switchyard.api.routing import PUBLIC, Router
from switchyard.values.errors import ForbiddenError
from switchyard.values.limits import Limits
from switchyard.web.body_reader import RequestBody
from switchyard.web.responses import respond_json
from tests.support.api import assert_status
from tests.support.service import ADMIN_KEY

# Authenticating the admin key and reading a body need no database.
CONTEXT = SimpleNamespace(admin_key=ADMIN_KEY, limits=Limits())
AUTHORIZATION = {"Authorization": f"Bearer {ADMIN_KEY}"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module", autouse=True)
def isolate_schema_registry():
    """Declaring a route registers its schemas globally, which would change the document for other tests."""
    with patch.dict(openapi._schemas):
        yield


def create_client(app, headers=None):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test", headers=headers)


class EchoBody(RequestBody):
    value: Any = None


async def require_tenant(request: Request, principal: CurrentPrincipal):
    if "x-tenant" not in request.headers:
        raise ForbiddenError(f"'{principal.name}' sent no tenant", "no_tenant")


async def echo(principal: CurrentPrincipal, body: EchoBody, count: int = 1):
    return respond_json([principal.name, body.value, count])


async def echo_for_tenant(body: EchoBody, _: Annotated[None, Depends(require_tenant)]):
    return respond_json(body.value)


def create_echo_app(dependency_location=None):
    """Return the API with `POST /v1/echo` added, and `require_tenant` declared at `dependency_location`."""

    def get_dependencies(location):
        return [Depends(require_tenant)] if location == dependency_location else []

    router = Router("Tests", dependencies=get_dependencies("router"))
    router.operation("POST /echo", ("read",), {200: None}, dependencies=get_dependencies("route"))(
        echo_for_tenant if dependency_location == "parameter" else echo
    )
    app = app_module.create_app(CONTEXT)
    app.router.dependencies += get_dependencies("app")
    app.include_router(router, dependencies=get_dependencies("include"))
    return app


parametrize_locations = pytest.mark.parametrize(
    "location", ["parameter", "route", "router", "include", "app"]
)


@parametrize_locations
@pytest.mark.anyio
async def test_dependency_runs_and_rejects_before_body_is_read(location):
    client = create_client(create_echo_app(location), headers=AUTHORIZATION)

    assert assert_status(await client.post("/v1/echo", content=b"{"), 403)["code"] == "no_tenant"
    assert_status(await client.post("/v1/echo", content=b"{", headers={"X-Tenant": "a"}), 400)
    assert_status(await client.post("/v1/echo", content=b"{}", headers={"X-Tenant": "a"}), 200)


@parametrize_locations
def test_fast_path_refuses_dependency(location):
    app = create_echo_app(location)

    with pytest.raises(TypeError, match=r"'echo\w*' uses the fast path, .* dependency .*require_tenant"):
        add_fast_paths(app, ["echo_for_tenant" if location == "parameter" else "echo"])


@pytest.mark.anyio
async def test_app_dependency_is_refused_unless_no_operation_uses_fast_path(monkeypatch):
    create_fastapi = partial(app_module.FastAPIOffline, dependencies=[Depends(require_tenant)])
    monkeypatch.setattr(app_module, "FastAPIOffline", create_fastapi)

    with pytest.raises(TypeError, match="'start_execution' uses the fast path"):
        app_module.create_app(CONTEXT)

    monkeypatch.setattr(app_module, "FAST_PATH_OPERATIONS", ())
    client = create_client(app_module.create_app(CONTEXT), headers=AUTHORIZATION)
    for path in ("/v1/keys", f"/v1/executions/{uuid4()}"):
        assert assert_status(await client.get(path), 403)["code"] == "no_tenant"


def test_fast_path_refuses_unsupported_parameter():
    app, router = FastAPI(), Router("Tests")

    @router.operation("GET /theme", PUBLIC, {200: None})
    async def get_theme(theme: Annotated[str, Cookie()] = "light"): ...

    app.include_router(router)
    with pytest.raises(TypeError, match="would skip the parameter 'theme'"):
        add_fast_paths(app, ["get_theme"])


def test_body_that_fastapi_would_read_before_authentication_is_refused():
    class PlainModel(BaseModel):
        value: int

    async def create_item(body: PlainModel): ...

    with pytest.raises(TypeError, match="body of 'create_item' before authentication"):
        Router("Tests").operation("POST /items", ("admin",), {200: None})(create_item)


@pytest.fixture(scope="module", params=["ordinary", "fast"])
def echo_client(request):
    app = create_echo_app()
    add_fast_paths(app, ["echo"] if request.param == "fast" else [])
    return create_client(app)


@pytest.mark.anyio
async def test_authentication_precedes_parameters_which_precede_body(echo_client):
    async def generate_unreadable_body():
        pytest.fail("the body was read")
        yield

    assert_status(await echo_client.post("/v1/echo?count=x", content=generate_unreadable_body()), 401)
    response = await echo_client.post(
        "/v1/echo?count=x", content=generate_unreadable_body(), headers=AUTHORIZATION
    )
    assert assert_status(response, 422)["errors"][0]["pointer"] == "/count"


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"", b"null"), (b'{"value": 0.10000000000000000001}', b"0.10000000000000000001")],
)
@pytest.mark.anyio
async def test_body_model_is_read_exactly_without_content_type(echo_client, content, expected):
    response = await echo_client.post("/v1/echo?count=2", content=content, headers=AUTHORIZATION)

    assert response.content == b'["admin",%b,2]' % expected


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.anyio
async def test_http_exception_from_dependency_keeps_its_detail(status):
    def reject_tenant():
        raise HTTPException(status, "unknown tenant")

    router = Router("Tests", dependencies=[Depends(reject_tenant)])
    router.operation("POST /echo", ("read",), {200: None})(echo)
    app = app_module.create_app(CONTEXT)
    app.include_router(router)
    client = create_client(app, headers=AUTHORIZATION)

    assert assert_status(await client.post("/v1/echo"), status)["detail"] == "unknown tenant"
    assert (
        assert_status(await client.post("/v1/other"), 404)["detail"] == "no route matches this POST request"
    )
