"""Assembles the FastAPI application."""

from importlib.metadata import version
from typing import Any, Final

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from switchyard.api import openapi
from switchyard.api.fast_path import add_fast_paths
from switchyard.api.routes import (
    approvals,
    executions,
    health,
    keys,
    operations,
    retries_and_bulk,
    tasks,
    triggers,
    webhooks,
    workflows,
)
from switchyard.services.context import AppContext
from switchyard.web import problem_details
from switchyard.web.redirects import use_relative_redirects

# In matching order.
_ROUTE_MODULES: Final = (
    triggers,
    executions,
    webhooks,
    tasks,
    operations,
    retries_and_bulk,
    approvals,
    workflows,
    keys,
    health,
)
# These operations run for every execution, and FastAPI's handler would add over 10% to the CPU time of each.
FAST_PATH_OPERATIONS: Final = (
    "start_execution",
    "get_execution",
    "send_callback",
    "receive_webhook",
    "send_event",
    "claim_tasks",
    "complete_task",
)


def create_app(context: AppContext | None) -> FastAPI:
    """Create the application. If `context` is None, it can only generate its OpenAPI document."""
    app = FastAPIOffline(
        title="Switchyard",
        summary="Workflow orchestration on one process and one PostgreSQL.",
        version=version("switchyard"),
        exception_handlers=dict.fromkeys(
            problem_details.HANDLED_EXCEPTIONS, problem_details.handle_exception
        ),
        redoc_url=None,
        # FastAPI's request spans would include URLs, which can contain tokens.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in _ROUTE_MODULES:
        app.include_router(module.router)
    add_fast_paths(app, FAST_PATH_OPERATIONS)
    use_relative_redirects(app)
    app.state.context = context
    generate_base_document = app.openapi

    def generate_openapi() -> dict[str, Any]:
        return openapi.complete_document(generate_base_document())

    app.openapi = generate_openapi  # type: ignore[method-assign]
    return app
