"""Reads, decodes and validates a request body, within the size and nesting limits."""

from typing import Annotated, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, ValidationError

from switchyard.values import http_body
from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import Json, parse_json
from switchyard.values.limits import Limits
from switchyard.values.validation_issues import convert_pydantic_error

ModelT = TypeVar("ModelT", bound=BaseModel)


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class BodyReader:
    def __init__(self, request: Request, limits: Limits) -> None:
        self._request = request
        self._limits = limits

    @property
    def content_type(self) -> str:
        return self._request.headers.get("content-type", "")

    async def read_raw_bytes(self) -> bytes:
        """Return the body without decoding it. Raise BodyTooLargeError above `limits.value_bytes`."""
        max_bytes = self._limits.value_bytes
        if int(self._request.headers.get("content-length", 0)) > max_bytes:
            raise http_body.BodyTooLargeError(max_bytes)
        chunks, size = [], 0
        async for chunk in self._request.stream():
            chunks.append(chunk)
            size += len(chunk)
            if size > max_bytes:
                raise http_body.BodyTooLargeError(max_bytes)
        return b"".join(chunks)

    async def read_utf8_bytes(self) -> bytes:
        """Return the decompressed body, converted to UTF-8 if it declares a charset."""
        return http_body.transcode_to_utf8(self._decompress(await self.read_raw_bytes()), self.content_type)

    async def read_model(self, model: type[ModelT]) -> ModelT:
        """Parse the body as JSON, even if typed as a form (`curl -d`), into `model`. Empty means `{}`."""
        encoded = await self.read_utf8_bytes()
        # The enclosing object does not count towards the nesting limit of its values.
        value = parse_json(encoded, self._limits.nesting, envelope_depth=1) if encoded.strip() else {}
        return validate_model(model, value)

    async def read_payload(self) -> Json:
        return self.parse_payload(await self.read_raw_bytes())

    async def read_form_fields(self) -> dict[str, Json]:
        """Return the fields of a submitted HTML form."""
        payload = await self.read_payload()
        return payload if isinstance(payload, dict) else {}

    def parse_payload(self, raw_body: bytes) -> Json:
        """Decompress `raw_body` and parse it according to its content type."""
        return http_body.parse_body(self._decompress(raw_body), self.content_type, self._limits)

    def _decompress(self, raw_body: bytes) -> bytes:
        content_encoding = self._request.headers.get("content-encoding", "")
        return http_body.decompress_body(raw_body, content_encoding, self._limits.value_bytes)


async def create_body_reader(request: Request) -> BodyReader:
    return BodyReader(request, request.app.state.context.limits)


# For an endpoint whose body is not a JSON model, or that decides itself when to read it.
UnreadBody = Annotated[BodyReader, Depends(create_body_reader)]


def validate_model(model: type[ModelT], value: Json, *, strict: bool | None = None) -> ModelT:
    try:
        return model.model_validate(value, strict=strict)
    except ValidationError as validation_error:
        raise InvalidRequestError.from_issues(
            [convert_pydantic_error(error) for error in validation_error.errors()[:100]]
        ) from None
