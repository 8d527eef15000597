"""HTTP connection pools, one per destination policy, so that no connection is reused across policies."""

import socket
import ssl
from collections.abc import Callable
from typing import Final

import aiohttp

from switchyard.values.allowed_hosts import AllowedHosts, is_public

# Not a real errno. It is preserved when the failures of several addresses are merged into one error.
BLOCKED_ERRNO: Final = 40_300

# A request sent just as the server closes the connection fails and is not resent, since it may have arrived.
# So the client closes first: gunicorn's keep-alive timeout is 2 s; that of Node, uvicorn and Apache is 5 s.
_KEEPALIVE_TIMEOUT_SECONDS: Final = 1.0
# Content security policies and cookies can exceed aiohttp's default of 8 KiB.
_MAX_HEADER_BYTES: Final = 2**16


class ConnectionPools:
    def __init__(self, allowed_hosts: AllowedHosts) -> None:
        tls_context = ssl.create_default_context()
        self.unrestricted = _create_session(tls_context, lambda address, port: True)
        self.allowlisted = _create_session(tls_context, allowed_hosts.has_address)
        self.public_or_allowlisted = _create_session(
            tls_context, lambda address, port: is_public(address) or allowed_hosts.has_address(address, port)
        )

    async def close(self) -> None:
        for session in (self.unrestricted, self.allowlisted, self.public_or_allowlisted):
            await session.close()


def _create_session(
    tls_context: ssl.SSLContext, is_allowed: Callable[[str, int], bool]
) -> aiohttp.ClientSession:
    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        # Checks the resolved address that is connected to, so DNS rebinding cannot bypass the check.
        family, kind, protocol, _, address = target
        if not is_allowed(address[0], address[1]):
            raise OSError(BLOCKED_ERRNO, "blocked")
        return socket.socket(family, kind, protocol)

    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, ssl=tls_context, keepalive_timeout=_KEEPALIVE_TIMEOUT_SECONDS, socket_factory=open_socket
        ),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "Switchyard", "Accept-Encoding": "gzip"},
        auto_decompress=False,
        max_field_size=_MAX_HEADER_BYTES,
    )
    # Otherwise aiohttp resends a GET, PUT or DELETE that got no response. It has no public option for this.
    # `test_reused_connection_sends_no_cookies_and_no_resend` fails if the attribute stops working.
    session._retry_connection = False
    return session
