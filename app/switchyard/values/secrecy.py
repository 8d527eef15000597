"""Which parts of a value are sensitive, and so are recorded as `***`."""

import re
from collections.abc import Iterable
from typing import Final, TypeAlias

from switchyard.values.json import REDACTED, Json, Path, decode, encode

# A stored format: 0 for nothing, the flags below, or the paths of the sensitive parts.
Secrecy: TypeAlias = int | tuple[Path, ...]
FULLY_SENSITIVE: Final = 1
# Redacts `CREDENTIAL_HEADERS` in any response inside the value. Expressions do not propagate this flag.
SENSITIVE_HEADERS_FLAG: Final = 2
CREDENTIAL_HEADERS: Final = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})

_ENCODED_REDACTED: Final = encode(REDACTED)
# Matches a string in encoded JSON, where an inner quote is always escaped.
_STRING: Final = rb'"(?:[^"\\]|\\.)*+"'
_HEADERS: Final = re.compile(rb'[{,]"headers":\{(?:%b:%b,?)*+\}' % (_STRING, _STRING))
_CREDENTIAL: Final = re.compile(
    rb'([{,]"(?:%b)":)%b' % ("|".join(sorted(CREDENTIAL_HEADERS)).encode(), _STRING)
)


def is_sensitive(secrecy: Secrecy) -> bool:
    return bool(secrecy & FULLY_SENSITIVE if isinstance(secrecy, int) else secrecy)


def create_secrecy(paths: Iterable[Path]) -> Secrecy:
    distinct = tuple(dict.fromkeys(paths))
    return FULLY_SENSITIVE if () in distinct else distinct or 0


def merge_secrecy(first: Secrecy, second: Secrecy) -> Secrecy:
    """Return a secrecy that covers both `first` and `second`."""
    if isinstance(first, int) and isinstance(second, int):
        return first | second
    return FULLY_SENSITIVE if first and second else first or second


def select_secrecy(secrecy: Secrecy, path: Path) -> Secrecy:
    """Return the secrecy of the part of a value at `path`."""
    if isinstance(secrecy, int):
        return secrecy
    return create_secrecy(
        sensitive_path[len(path) :]
        for sensitive_path in secrecy
        if sensitive_path[: len(path)] == path[: len(sensitive_path)]
    )


def get_credentials_flag(secrecy: Secrecy) -> int:
    return secrecy & SENSITIVE_HEADERS_FLAG if isinstance(secrecy, int) else 0


def redact_sensitive(encoded: bytes, secrecy: Secrecy) -> bytes:
    """Return encoded JSON with `***` in place of its sensitive parts."""
    if not secrecy:
        return encoded
    if not isinstance(secrecy, int):
        value = decode(encoded)
        for path in secrecy:
            _redact_path(value, path)
        return encode(value)
    if secrecy & FULLY_SENSITIVE:
        return _ENCODED_REDACTED
    return _HEADERS.sub(lambda headers: _CREDENTIAL.sub(rb"\1" + _ENCODED_REDACTED, headers[0]), encoded)


def _redact_path(value: Json, path: Path) -> None:
    key = path[0]
    if isinstance(value, dict):
        exists = key in value
    else:
        exists = isinstance(value, list) and isinstance(key, int) and key < len(value)
    if exists and len(path) == 1:
        value[key] = REDACTED
    elif exists:
        _redact_path(value[key], path[1:])
