"""Calls the endpoints of the most frequent operations without FastAPI's dependency resolver.

The resolver inspects every dependency and parameter again for each request. The fast path does that once, and
is matched before the ordinary route, which remains the source of the OpenAPI document. It supports only the
built-in dependencies, and `app.dependency_overrides` does not apply to it.
"""

import inspect
from collections.abc import Collection
from typing import Any, Final

from fastapi import FastAPI, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import RouteContext, iter_route_contexts
from pydantic import BaseModel, ValidationError, create_model
from starlette.routing import Route

from switchyard.api.dependencies import ScopeCheck, authenticate_request, get_context
from switchyard.web.body_reader import create_body_reader

# Each takes only the request.
_SUPPORTED_DEPENDENCIES: Final = (get_context, authenticate_request, create_body_reader)


def add_fast_paths(app: FastAPI, operation_ids: Collection[str]) -> None:
    """Serve `operation_ids` by the fast path. Raise TypeError if one has a dependency that it would skip."""
    routes = {route.name: route for route in iter_route_contexts(app.routes)}
    app.router.routes[:0] = [_build_fast_route(routes[operation_id]) for operation_id in operation_ids]


def _build_fast_route(route: RouteContext) -> Route:
    assert route.path and route.endpoint
    endpoint, dependant = route.endpoint, route.dependant
    scope_checks: list[ScopeCheck] = []
    injected: dict[str, Any] = {}
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, ScopeCheck) and not dependency.name:
            scope_checks.append(dependency.call)
        elif dependency.call in _SUPPORTED_DEPENDENCIES and dependency.name:
            injected[dependency.name] = dependency.call
        else:
            raise _create_unsupported_error(route, f"dependency {dependency.call!r}")
    signature = inspect.signature(endpoint)
    parser = _ParameterParser(dependant)
    if unsupported := signature.parameters.keys() - {*injected, *parser.names, dependant.request_param_name}:
        raise _create_unsupported_error(route, f"parameter '{min(unsupported)}'")

    async def handle_request(request: Request) -> Response:
        # The result of each dependency that has run, so that a request is authenticated only once.
        resolved: dict[Any, object] = {}
        if scope_checks:
            principal = resolved[authenticate_request] = await authenticate_request(request)
            for check_scopes in scope_checks:
                await check_scopes(principal)
        arguments = {name: resolved.get(call) or await call(request) for name, call in injected.items()}
        if dependant.request_param_name:
            arguments[dependant.request_param_name] = request
        response: Response = await endpoint(**arguments, **parser.parse_request(request))
        return response

    return Route(route.path, handle_request, methods=route.methods, include_in_schema=False)


def _create_unsupported_error(route: RouteContext, subject: str) -> TypeError:
    return TypeError(
        f"'{route.name}' uses the fast path, which would skip the {subject}: "
        "remove the operation from FAST_PATH_OPERATIONS in api/app.py"
    )


class _ParameterParser:
    """Validates an endpoint's single-valued path, query and header parameters, with one pydantic model."""

    def __init__(self, dependant: Dependant) -> None:
        self._query_names = [field.alias for field in dependant.query_params]
        self._header_names = [field.alias for field in dependant.header_params]
        fields = {
            "path": dependant.path_params,
            "query": dependant.query_params,
            "header": dependant.header_params,
        }
        self._locations = {field.alias: location for location in fields for field in fields[location]}
        definitions: dict[str, Any] = {
            field.name: (field.field_info.annotation, field.field_info)
            for location in fields
            for field in fields[location]
        }
        self.names = definitions.keys()
        self._model: type[BaseModel] = create_model("Parameters", **definitions)

    def parse_request(self, request: Request) -> dict[str, Any]:
        """Return the endpoint's keyword arguments, or raise RequestValidationError as FastAPI does."""
        raw_values = request.path_params.copy()
        raw_values |= {name: request.headers[name] for name in self._header_names if name in request.headers}
        if request.scope["query_string"]:
            query = request.query_params
            raw_values |= {name: query[name] for name in self._query_names if name in query}
        try:
            return vars(self._model.model_validate(raw_values))
        except ValidationError as validation_error:
            raise RequestValidationError(
                [
                    error | {"loc": (self._locations[str(error["loc"][0])], *error["loc"])}
                    for error in validation_error.errors()
                ]
            ) from None
