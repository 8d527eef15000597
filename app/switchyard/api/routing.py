"""Declares each operation once: its required scopes, its request body and all of its responses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

from fastapi import APIRouter, Depends, Response, params

from switchyard.api.dependencies import ScopeCheck
from switchyard.api.openapi import describe_body, describe_responses
from switchyard.services.auth.authorization import Scope
from switchyard.web.routing import DeferredBodyRoute, EndpointT, get_body_model

PUBLIC: Final[tuple[Scope, ...]] = ()


class Router(APIRouter):
    def __init__(self, tag: str, prefix: str = "/v1", dependencies: Sequence[params.Depends] = ()) -> None:
        super().__init__(prefix=prefix, tags=[tag], dependencies=dependencies, route_class=DeferredBodyRoute)

    def operation(
        self,
        method_and_path: str,
        scopes: tuple[Scope, ...],
        responses: Mapping[int, Any],
        error_statuses: tuple[int, ...] = (),
        *,
        body_schemas: Mapping[str, Any] | None = None,
        dependencies: Sequence[params.Depends] = (),
    ) -> Callable[[EndpointT], EndpointT]:
        """Return a decorator that registers an endpoint, accessible with any one of `scopes`.

        The endpoint's name is the operation id, and the first line of its docstring is the summary.
        `responses` maps each status to a response type or a media type. `body_schemas` documents an
        `UnreadBody`, by media type. `dependencies` run after the check of `scopes`.
        """
        method, path = method_and_path.split()

        def register_endpoint(endpoint: EndpointT) -> EndpointT:
            summary, _, description = (endpoint.__doc__ or "").partition("\n")
            extra: dict[str, Any] = {"x-scopes": list(scopes), "security": [{"key": []}] if scopes else []}
            statuses = {*error_statuses, 422, 503}
            if scopes:
                statuses |= {401, 403}
            if "{" in path:
                statuses |= {404}
            if body := body_schemas or get_body_model(endpoint):
                statuses |= {400, 413}
                extra["requestBody"] = describe_body(body)
            self.add_api_route(
                path,
                endpoint,
                methods=[method],
                dependencies=[Depends(ScopeCheck(scopes)), *dependencies] if scopes else dependencies,
                operation_id=endpoint.__name__,
                summary=summary,
                description=" ".join(description.split()) or summary,
                status_code=next(iter(responses)),
                response_class=Response,
                response_model=None,
                responses=describe_responses(responses, statuses),
                openapi_extra=extra,
            )
            return endpoint

        return register_endpoint
