"""Validates the URL of an `http` node, and converts it to its wire format."""

import re
from functools import lru_cache
from typing import Final
from urllib.parse import quote, urlsplit

from switchyard.nodes.urls import match_origin
from switchyard.values.hostnames import encode_host
from switchyard.values.json import REDACTED

_HOST: Final = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")
_SAFE_CHARACTERS: Final = "%/:?@!$&'()*+,;=[]"
# Browsers strip these too, so a long URL may span several lines.
_LINE_BREAKS: Final = dict.fromkeys(b"\t\r\n")
# Large enough for a token in the password component.
_MAX_ORIGIN_CHARACTERS: Final = 8192
_DEFAULT_PORTS: Final = {"http": 80, "https": 443}


def normalize_url(url: str) -> str:
    """Return `url` in its wire format. Raises ValueError, whose message never contains `url`."""
    stripped_url = url.strip().translate(_LINE_BREAKS)
    origin = match_origin(stripped_url).group()
    if REDACTED in origin:
        return url
    if len(origin) > _MAX_ORIGIN_CHARACTERS:
        raise ValueError(f"its scheme, credentials and host exceed {_MAX_ORIGIN_CHARACTERS:,} characters")
    path, _, query = stripped_url[len(origin) :].partition("#")[0].partition("?")
    target = f"{path or '/'}?{query}" if query else path or "/"
    return _normalise_origin(origin) + quote(target, safe=_SAFE_CHARACTERS)


@lru_cache(maxsize=256)
def _normalise_origin(origin: str) -> str:
    try:
        parts = urlsplit(origin)
        host, port = parts.hostname or "", parts.port
        # `hostname` is lower-cased by Python's rules, which map a final sigma differently from UTS 46.
        raw_host = parts.netloc.rpartition("@")[2].partition(":")[0]
        host = encode_host(host if host.isascii() else raw_host)
    except ValueError:
        raise ValueError("its host or port is not valid") from None
    if parts.scheme not in _DEFAULT_PORTS:
        raise ValueError("it should start with http:// or https://")
    if not _HOST.fullmatch(host):
        raise ValueError("its host is missing or not valid")
    user, at, _ = parts.netloc.rpartition("@")
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{user}{at}{host}" + ("" if port is None else f":{port}")


def get_host_and_port(url: str) -> str:
    host = match_origin(url)["host"]
    return host if re.search(r":\d+$", host) else f"{host}:{_DEFAULT_PORTS.get(url.partition(':')[0], '')}"


def get_origin(url: str) -> str:
    return f"{url.partition(':')[0]}://{get_host_and_port(url)}"
