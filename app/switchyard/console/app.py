"""Builds the console application and mounts it next to the API."""

from typing import Final
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from switchyard.console import assets
from switchyard.console.request import ConsoleRequest
from switchyard.console.routes import (
    approvals,
    auth,
    editor,
    execution_control,
    execution_detail,
    execution_list,
    overview,
    values,
    workflows,
)
from switchyard.console.security_headers import BASE_PATH
from switchyard.services.context import AppContext
from switchyard.services.executions.inspection import RunIndexCache
from switchyard.values.errors import InvalidRequestError, NotFoundError, RequestError, UnauthorizedError
from switchyard.values.json import decode
from switchyard.values.validation_issues import convert_pydantic_error
from switchyard.web import problem_details
from switchyard.web.redirects import use_relative_redirects

ROUTE_MODULES: Final = (
    auth,
    overview,
    execution_list,
    execution_detail,
    values,
    execution_control,
    approvals,
    workflows,
    editor,
)


def mount_console(app: FastAPI, context: AppContext) -> FastAPI:
    """Mount the console on `app` after the API routes, so it affects neither their latency nor OpenAPI."""
    console = FastAPI(
        exception_handlers=dict.fromkeys(problem_details.HANDLED_EXCEPTIONS, _handle_error),
        openapi_url=None,
        # Telemetry is off because the sign-in link has a token in its URL.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in ROUTE_MODULES:
        console.include_router(module.router)
    use_relative_redirects(console)
    console.state.context, console.state.run_index_cache = context, RunIndexCache()
    console.mount(assets.ROUTE, assets.StaticAssets())
    app.mount(BASE_PATH, console)
    for path in ("/", BASE_PATH):
        app.add_route(path, _redirect_to_console, include_in_schema=False)
    return app


async def _redirect_to_console(_: Request) -> Response:
    return RedirectResponse(f"{BASE_PATH}/")


async def _handle_error(request: Request, error: Exception) -> Response:
    """Return problem details JSON to the console's JavaScript, and an HTML error page otherwise."""
    if isinstance(error, RequestValidationError):
        error = _convert_validation_error(error)
    problem = await problem_details.handle_exception(request, error)
    console_request = ConsoleRequest(request.scope, request.receive)
    if console_request.is_fetch_request:
        return problem
    if isinstance(error, UnauthorizedError):
        redirect_params = (
            {"next": console_request.build_page_url()} if console_request.method == "GET" else {}
        )
        return console_request.redirect_to(f"/sign-in?{urlencode(redirect_params)}")
    return console_request.render_page(
        "problem.html", problem.status_code, problem=decode(bytes(problem.body))
    )


def _convert_validation_error(validation_error: RequestValidationError) -> RequestError:
    if any(error["loc"][0] == "path" for error in validation_error.errors()):
        return NotFoundError("no page exists at this URL")
    return InvalidRequestError.from_issues(
        [convert_pydantic_error(error) for error in validation_error.errors()]
    )
