"""Validates a PostgreSQL URL before the driver parses it, since the driver's errors quote parts of it."""

import re
from contextlib import suppress
from typing import Final
from urllib.parse import parse_qsl, urlsplit

from switchyard.values.hostnames import encode_host

_HOST_AND_PORT: Final = re.compile(r"(?P<host>\[[^\]]+\]|[^:@\[\]]+)(?P<port>:[0-9]*)?")
# Parameters that may contain `@`. In any other, `@` indicates an unescaped `?` in the password.
_TEXT_PARAMETER: Final = re.compile(r"user|password|passfile|host|dbname|database|application_name|ssl\w+")


def normalize_database_url(url: str) -> str:
    """Return `url` with its hosts in ASCII. Raises ValueError, whose message quotes no part of `url`."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("it should start with postgresql://")
    with suppress(ValueError):
        parts = urlsplit(url)
        parameters = parse_qsl(parts.query, strict_parsing=True)
        credentials, separator, hosts = parts.netloc.rpartition("@")
        is_ambiguous = (
            "#" in url
            or "@" in credentials + parts.path
            or any("@" in name + value and not _TEXT_PARAMETER.fullmatch(name) for name, value in parameters)
        )
        if not is_ambiguous:
            encoded_hosts = hosts and ",".join(map(_encode_host_and_port, hosts.split(",")))
            return url.replace(f"//{parts.netloc}", f"//{credentials}{separator}{encoded_hosts}", 1)
    raise ValueError(
        "expected postgresql://user:password@host:port/database; "
        "percent-encode any / ? # @ & [ ] or % in the user, password and database (/ is %2F)"
    )


def _encode_host_and_port(text: str) -> str:
    if (match := _HOST_AND_PORT.fullmatch(text)) is None:
        raise ValueError
    # An ASCII host may be a percent-encoded socket directory, which is case-sensitive.
    return text if text.isascii() else encode_host(match["host"]) + (match["port"] or "")
