"""One attempt of an `http` node: sends the request, follows redirects and checks each destination."""

import base64
from collections.abc import Sequence
from typing import Final, Self
from urllib.parse import quote, unquote_to_bytes

import aiohttp
import msgspec
from yarl import URL

from switchyard.effects.connection_errors import describe_connection_error
from switchyard.effects.errors import AttemptError
from switchyard.effects.http.connection_pools import BLOCKED_ERRNO, ConnectionPools
from switchyard.effects.http.request import HttpRequest
from switchyard.effects.http.responses import read_response
from switchyard.values.allowed_hosts import AllowedHosts
from switchyard.values.json import Json
from switchyard.values.limits import Limits

_REDIRECT_STATUSES: Final = frozenset({301, 302, 303, 307, 308})
_MAX_REDIRECTS: Final = 10
# The only headers that are forwarded in a cross-origin redirect.
_CROSS_ORIGIN_HEADERS: Final = frozenset({"content-type", "idempotency-key"})


class HttpClient:
    """Sends HTTP requests. The caller limits their duration and concurrency, and may cancel at any point."""

    def __init__(self, allowed_hosts: Sequence[str], limits: Limits) -> None:
        self._allowed_hosts, self._limits = AllowedHosts(allowed_hosts), limits

    async def __aenter__(self) -> Self:
        self._pools = ConnectionPools(self._allowed_hosts)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pools.close()

    async def send_request(self, request: HttpRequest) -> dict[str, Json]:
        """Send `request` and return `{status, headers, body}`, or raise AttemptError."""
        try:
            url = _normalize_url(URL(request.url, encoded=True))
        except ValueError:
            raise _create_config_error("the URL needs http:// or https://, a host and a valid port") from None
        if "@" in url.raw_authority:
            request, url = _add_basic_auth(request, url), url.with_user(None)
        visited: list[tuple[str, URL]] = []
        while True:
            # On exit, the connection returns to the pool if the body was read, and is closed otherwise.
            async with await self._send_once(request, url) as response:
                status = response.status
                if (
                    status not in _REDIRECT_STATUSES
                    or status in (request.expect or ())
                    or "Location" not in response.headers
                ):
                    return await read_response(response, _format_host_port(url), request.expect, self._limits)
            visited.append((request.method, url))
            request, target = _build_redirect_request(request, url, status, response.headers["Location"])
            if (request.method, target) in visited:
                raise _create_redirect_error(url, "in a loop")
            if len(visited) > _MAX_REDIRECTS:
                raise _create_redirect_error(url, f"more than {_MAX_REDIRECTS} times")
            url = target

    async def _send_once(self, request: HttpRequest, url: URL) -> aiohttp.ClientResponse:
        try:
            return await self._select_pool(request, url).request(
                request.method, url, headers=request.headers, data=request.body, allow_redirects=False
            )
        except aiohttp.ClientResponseError:
            message = f"the response of {_format_host_port(url)} is not valid HTTP"
            raise AttemptError("bad_response", message) from None
        except (aiohttp.InvalidURL, UnicodeError):
            # aiohttp rejects addresses such as 2130706433 and 127.1, and the DNS resolver rejects a..b.
            if not request.trusted_host:
                raise _create_blocked_host_error(request, url) from None
            raise _create_config_error(
                f"{_format_host_port(url)} is not a valid host name or address"
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, OSError) and error.errno == BLOCKED_ERRNO:
                raise _create_blocked_host_error(request, url) from None
            message = f"no response from {_format_host_port(url)}: {describe_connection_error(error)}"
            raise AttemptError("connection", message, retryable=True) from None

    def _select_pool(self, request: HttpRequest, url: URL) -> aiohttp.ClientSession:
        if request.trusted_host or self._allowed_hosts.has_name(url.raw_host or "", url.port):
            return self._pools.unrestricted
        if not request.uses_secret:
            return self._pools.public_or_allowlisted
        if self._allowed_hosts.has_addresses:
            return self._pools.allowlisted
        raise _create_blocked_host_error(request, url)


def _normalize_url(url: URL) -> URL:
    """Return `url` with its host in lower-case ASCII, or raise ValueError."""
    host = url.raw_host
    if url.scheme not in ("http", "https") or not host or not url.port:
        raise ValueError
    return url if host.isascii() and host == host.lower() else url.with_host(host)


def _add_basic_auth(request: HttpRequest, url: URL) -> HttpRequest:
    if any(name.lower() == "authorization" for name in request.headers):
        raise _create_config_error(
            "the URL contains credentials and there is an Authorization header; remove one of them"
        )
    credentials = base64.b64encode(unquote_to_bytes(f"{url.raw_user or ''}:{url.raw_password or ''}"))
    headers = {**request.headers, "Authorization": f"Basic {credentials.decode()}"}
    return msgspec.structs.replace(request, headers=headers)


def _build_redirect_request(
    request: HttpRequest, url: URL, status: int, location: str
) -> tuple[HttpRequest, URL]:
    try:
        # Encode only the characters that cannot be sent: a signed URL must stay byte-identical.
        location = quote(location, safe="%/?#[]@!$&'()*+,;=:", errors="surrogateescape")
        target = _normalize_url(url.join(URL(location, encoded=True))).with_user(None).with_fragment(None)
    except ValueError:
        raise _create_redirect_error(url, "to something that is not an http or https URL") from None
    method, headers, body, is_trusted = request.method, request.headers, request.body, request.trusted_host
    if (status == 303 and method != "HEAD") or (status == 302 and method == "POST"):
        method, body = "GET", None
        headers = {name: value for name, value in headers.items() if not name.lower().startswith("content-")}
    if (target.scheme, target.raw_host, target.port) != (url.scheme, url.raw_host, url.port):
        if status == 301 and method not in ("GET", "HEAD"):
            raise _create_redirect_error(
                url,
                f"to {_format_host_port(target)} with 301, and a {method} follows a 301 only within its origin",
            )
        if body and request.uses_secret:
            raise _create_redirect_error(
                url,
                f"to {_format_host_port(target)}, and a body that may contain a secret is not sent to another origin",
            )
        # Clear `trusted_host`, so that the target cannot redirect back to the private host (SSRF).
        is_trusted = False
        has_effect = bool(body) or (method not in ("GET", "HEAD") and not request.uses_secret)
        headers = {
            name: value
            for name, value in headers.items()
            if has_effect and name.lower() in _CROSS_ORIGIN_HEADERS
        }
    return msgspec.structs.replace(
        request, method=method, headers=headers, body=body, trusted_host=is_trusted
    ), target


def _format_host_port(url: URL) -> str:
    """Return the host and port of `url`, for error messages. Its other parts can contain secrets."""
    return f"{url.host_subcomponent}:{url.port}"


def _create_config_error(message: str) -> AttemptError:
    return AttemptError("invalid_config", message, status="error")


def _create_redirect_error(url: URL, description: str) -> AttemptError:
    return AttemptError("bad_redirect", f"{_format_host_port(url)} redirects {description}")


def _create_blocked_host_error(request: HttpRequest, url: URL) -> AttemptError:
    reason = "the request uses a secret" if request.uses_secret else "it is not a public address"
    return AttemptError(
        "blocked_host",
        f"{_format_host_port(url)} comes from data or a redirect and {reason}; "
        "to allow it, list it in SWITCHYARD_ALLOWED_HOSTS",
    )
