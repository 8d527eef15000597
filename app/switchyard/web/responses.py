"""JSON responses. FastAPI's own encoder supports neither msgspec structs nor exact decimals."""

from collections.abc import Mapping

from fastapi import Response

from switchyard.services.auth.authorization import Principal
from switchyard.values.json import encode


def respond_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


def respond_masked_json(
    principal: Principal, content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Respond with `content`, masking the callback tokens and approval links hidden from `principal`."""
    return Response(principal.mask_tokens(encode(content)), status, headers, "application/json")
