"""Parses the URL of an SMTP server."""

from contextlib import suppress
from typing import TYPE_CHECKING

from switchyard.values.hostnames import encode_host

if TYPE_CHECKING:
    from yarl import URL


def validate_smtp_url(text: str) -> str:
    """Return `text` if it is an SMTP URL. The ValueError omits the URL, which may contain a password."""
    with suppress(ValueError):
        url = parse_smtp_url(text)
        has_server = url.scheme in ("smtp", "smtps") and url.raw_host and url.port != 0
        if has_server and url.path_qs in ("", "/") and not url.fragment and (url.user or not url.password):
            return text
    raise ValueError(
        "expected smtp://user:password@host:port or smtps://…, where user, password and port are optional; "
        "percent-encode any / ? # or @ in the user and password"
    )


def parse_smtp_url(text: str) -> "URL":
    """Parse `text`, or raise ValueError. Encodes the host here, since yarl can fall back to IDNA 2003."""
    from yarl import URL  # Every command reads the settings, and few have an SMTP URL.

    return URL(text).with_host(encode_host(URL(text, encoded=True).raw_host or ""))
