"""Sends requests, retries idempotent ones, and converts error responses to exceptions."""

import random
import time
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Final, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from switchyard.client.encoding import encode_body
from switchyard.client.errors import ApiError, ConfigurationError, UnreachableError
from switchyard.client.models import Json, Page, Remark

T = TypeVar("T")

_UNAVAILABLE_STATUSES: Final = (502, 503, 504)
_LOOPBACK_HOSTS: Final = ("localhost", "127.0.0.1", "::1")
_INITIAL_BACKOFF_SECONDS: Final = 0.1
_MAX_BACKOFF_SECONDS: Final = 2
_MAX_PAGE_SIZE: Final = 1000


class _ProblemDetails(msgspec.Struct):
    code: str
    detail: str
    errors: tuple[Remark, ...] = ()


def quote_segment(text: str) -> str:
    """Percent-encode `text` as exactly one URL path segment."""
    return quote(str(text), safe="", errors="replace").replace(".", "%2E") or "%20"


def omit_none(**fields: Json) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}


class Transport:
    def __init__(
        self, url: str, key: str, timeout: float, retry_timeout: float, decimals: bool = False
    ) -> None:
        base_url = _parse_base_url(url)
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError("The API key must be printable ASCII. Check SWITCHYARD_KEY.")
        self.url = str(base_url).rstrip("/")
        self._timeout, self._retry_timeout = timeout, retry_timeout
        self._has_connected = False
        self._float_hook = Decimal if decimals else None
        self._http = httpx.Client(
            base_url=f"{self.url}/v1",
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            # HTTP_PROXY would send a local server's key to another host.
            trust_env=base_url.host not in _LOOPBACK_HOSTS,
            limits=httpx.Limits(max_connections=None),
        )

    def close(self) -> None:
        self._http.close()

    def send_request(
        self,
        request_line: str,
        body: Json = None,
        *,
        query: Mapping[str, Json] | None = None,
        headers: Mapping[str, str] | None = None,
        idempotent: bool = False,
        long_poll_seconds: float = 0,
        stream: bool = False,
    ) -> httpx.Response:
        """Send `request_line`, as in "GET /queue". `long_poll_seconds` is added to the timeout."""
        method, path = request_line.split()
        if body is not None and not isinstance(body, bytes):
            body = encode_body(body)
        request = self._http.build_request(
            method,
            path,
            content=body,
            params=query,
            headers=headers,
            timeout=self._timeout + long_poll_seconds,
        )
        deadline, backoff_seconds = None, _INITIAL_BACKOFF_SECONDS
        while True:
            try:
                return self._send_once(request, stream)
            except UnreachableError as error:
                is_connect_error = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
                # If no connection has ever succeeded, a wrong URL is more likely than a restart.
                can_retry = self._has_connected if is_connect_error else idempotent or method == "GET"
                deadline = deadline or time.monotonic() + self._retry_timeout
                if not can_retry or time.monotonic() >= deadline:
                    raise
            time.sleep(backoff_seconds * random.uniform(0.5, 1))
            backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)

    def decode_response(self, response: httpx.Response, response_type: type[T]) -> T:
        try:
            return msgspec.json.Decoder(response_type, float_hook=self._float_hook).decode(response.content)
        except msgspec.MsgspecError:
            raise self.create_unexpected_response_error(response) from None

    def paginate(
        self, path: str, response_type: type[Page[T]], limit: int | None, **query: Json
    ) -> Iterator[T]:
        cursor = None
        while limit is None or limit > 0:
            page_size = min(limit or _MAX_PAGE_SIZE, _MAX_PAGE_SIZE)
            page = self.decode_response(
                self.send_request(f"GET {path}", query=omit_none(**query, limit=page_size, cursor=cursor)),
                response_type,
            )
            yield from page.items
            if not (cursor := page.next_cursor):
                return
            limit = limit and limit - len(page.items)

    def create_unexpected_response_error(self, response: httpx.Response) -> ConfigurationError:
        return ConfigurationError(
            f"{self.url} did not return a Switchyard response (status {response.status_code}). Check SWITCHYARD_URL."
        )

    def _send_once(self, request: httpx.Request, stream: bool) -> httpx.Response:
        try:
            response = self._http.send(request, stream=stream)
            self._has_connected = True
            if response.is_success:
                return response
            response.read()
        except httpx.RequestError as error:
            raise UnreachableError(f"Cannot reach {self.url}: {error or type(error).__name__}") from error
        if response.status_code in _UNAVAILABLE_STATUSES:
            raise UnreachableError(
                f"The service at {self.url} is unavailable (status {response.status_code})"
            )
        if response.status_code == 413:  # May come from a proxy, with a body in another format.
            raise ApiError(413, "too_large", "the request body exceeds the service's size limit")
        problem = self.decode_response(response, _ProblemDetails)
        raise ApiError(response.status_code, problem.code, problem.detail, problem.errors)


def _parse_base_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        is_base_url = parsed.host and not (parsed.userinfo or parsed.query or parsed.fragment)
        if parsed.scheme in ("http", "https") and is_base_url and 0 <= (parsed.port or 0) < 2**16:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise ConfigurationError("SWITCHYARD_URL should be an address such as https://flows.example.com.")
