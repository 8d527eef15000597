"""Routes whose body is read last: after the dependencies have run and the parameters are valid.

FastAPI reads a body parameter first, so an unauthenticated client could make it buffer and parse anything. It
also rounds decimals to floats, and supports neither gzip nor charsets. `BodyReader` replaces that one step.
"""

import inspect
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypeVar

from fastapi import Response
from fastapi.routing import APIRoute

from switchyard.web.body_reader import RequestBody, UnreadBody

Endpoint = Callable[..., Awaitable[Response]]
EndpointT = TypeVar("EndpointT", bound=Endpoint)


class DeferredBodyRoute(APIRoute):
    """An ordinary route, whose endpoint can declare `body: <a RequestBody subclass>`."""

    def __init__(self, path: str, endpoint: Endpoint, **options: Any) -> None:
        model = get_body_model(endpoint)
        super().__init__(path, _defer_body(endpoint, model) if model else endpoint, **options)
        if self.body_field:
            raise TypeError(
                f"FastAPI would read the body of '{self.name}' before authentication: declare it in the "
                "endpoint as 'body: <a RequestBody subclass>', or use 'UnreadBody'"
            )


def get_body_model(endpoint: Endpoint) -> type[RequestBody] | None:
    annotation = inspect.get_annotations(endpoint).get("body")
    return annotation if isinstance(annotation, type) and issubclass(annotation, RequestBody) else None


def _defer_body(endpoint: Endpoint, model: type[RequestBody]) -> Endpoint:
    """Wrap `endpoint`, so that FastAPI injects a `BodyReader` as `body` and the wrapper reads `model`."""

    @wraps(endpoint)
    async def call_with_body(body: UnreadBody, **arguments: Any) -> Response:
        return await endpoint(body=await body.read_model(model), **arguments)

    signature = inspect.signature(endpoint)
    parameters = {**signature.parameters, "body": signature.parameters["body"].replace(annotation=UnreadBody)}
    call_with_body.__signature__ = signature.replace(parameters=[*parameters.values()])  # type: ignore[attr-defined]
    return call_with_body
