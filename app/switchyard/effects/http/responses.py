"""Converts an HTTP response to a node's output, or to an AttemptError."""

import asyncio
from contextlib import suppress
from typing import Final

import aiohttp

from switchyard.effects.errors import AttemptError
from switchyard.effects.http.statuses import is_expected_status, require_expected_status
from switchyard.values.http_body import (
    BodyTooLargeError,
    decode_text,
    decompress_body,
    is_json,
    parse_body,
    transcode_to_utf8,
)
from switchyard.values.json import Json, MalformedError, TooDeepError
from switchyard.values.limits import Limits

# A larger body is decompressed and parsed in a thread.
_MAX_INLINE_PARSE_BYTES: Final = 2**18
# Long enough that polling a thousand stalled responses has negligible cost.
_POLL_INTERVAL_SECONDS: Final = 1.0


async def read_response(
    response: aiohttp.ClientResponse, host_port: str, expect: list[int] | None, limits: Limits
) -> dict[str, Json]:
    status, headers = response.status, _decode_headers(response)
    output: dict[str, Json] = {"status": status, "headers": headers, "body": None}
    try:
        raw = await _receive_body(response, limits.value_bytes)
        if len(raw) > _MAX_INLINE_PARSE_BYTES:
            output["body"] = await asyncio.to_thread(_parse_body, raw, headers, limits)
        else:
            output["body"] = _parse_body(raw, headers, limits)
    except (
        BodyTooLargeError,
        MalformedError,
        aiohttp.ClientError,
        aiohttp.http.HttpProcessingError,
    ) as error:
        if is_expected_status(status, expect):
            raise _convert_body_error(error, host_port, output) from None
    return require_expected_status(output, host_port, expect)


def _decode_headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def _receive_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    stream, raw = response.content, bytearray()
    while not stream.at_eof():
        if max(len(raw), response.content_length or 0) > max_bytes:
            raise BodyTooLargeError(max_bytes)
        raw += stream.read_nowait() or await _read_chunk(response)
    if len(raw) > max_bytes:
        raise BodyTooLargeError(max_bytes)
    return bytes(raw)


async def _read_chunk(response: aiohttp.ClientResponse) -> bytes:
    """Return the next bytes of `response`, or `b""` if none arrive within the poll interval.

    On a malformed chunk, aiohttp closes the connection without waking the reader, so this polls for the error.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(_POLL_INTERVAL_SECONDS):
            return await response.content.readany()
    protocol = response.connection and response.connection.protocol
    if protocol is not None and (error := protocol.exception()):
        raise error
    return b""


def _parse_body(raw: bytes, headers: dict[str, str], limits: Limits) -> Json:
    content_type = headers.get("content-type", "")
    raw = decompress_body(raw, headers.get("content-encoding", ""), limits.value_bytes)
    try:
        return parse_body(raw, content_type, limits)
    except MalformedError as error:
        if isinstance(error, TooDeepError) or not is_json(content_type):
            raise
        return decode_text(transcode_to_utf8(raw, content_type))


def _convert_body_error(error: Exception, host_port: str, output: Json) -> AttemptError:
    if isinstance(error, BodyTooLargeError | TooDeepError):
        return AttemptError("limit", f"the response of {host_port} exceeds a limit: {error}", status="error")
    if isinstance(error, MalformedError):
        return AttemptError(
            "bad_response", f"the response of {host_port} cannot be read: {error}", details=output
        )
    return AttemptError("connection", f"the response of {host_port} was truncated", retryable=True)
