"""Declares each console route with its access rules."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from fastapi import APIRouter, Depends, Request, Response, params

from switchyard.console.dependencies import ScopeCheck, authenticate_session, require_same_origin
from switchyard.console.request import ConsoleRequest
from switchyard.services.auth.authorization import Scope
from switchyard.web.routing import DeferredBodyRoute, EndpointT


class _ConsoleRoute(DeferredBodyRoute):
    """Passes FastAPI's handler a `ConsoleRequest`, which endpoints and dependencies then receive."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            return await handler(ConsoleRequest(request.scope, request.receive))

        return handle_request


class ConsoleRouter(APIRouter):
    def __init__(self, dependencies: Sequence[params.Depends] = ()) -> None:
        super().__init__(
            dependencies=[Depends(require_same_origin), *dependencies], route_class=_ConsoleRoute
        )

    def register_route(
        self,
        method_and_path: str,
        *scopes: Scope,
        is_public: bool = False,
        dependencies: Sequence[params.Depends] = (),
    ) -> Callable[[EndpointT], EndpointT]:
        """Register a route. Unless `is_public`, it requires a session and one of `scopes`, if any."""
        method, path = method_and_path.split()
        if scopes or not is_public:
            dependencies = [Depends(ScopeCheck(scopes) if scopes else authenticate_session), *dependencies]
        return self.api_route(path, methods=[method], response_model=None, dependencies=dependencies)
