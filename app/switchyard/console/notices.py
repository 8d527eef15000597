"""The message that a page shows once after a redirect, and its encoding in a cookie."""

from collections.abc import Sequence
from typing import Final, NamedTuple
from urllib.parse import quote, unquote

from switchyard.values.formatting import truncate_text

_MAX_LINE_LENGTH: Final = 200
# Browsers drop a cookie over 4 KiB, and nginx by default rejects a response whose headers exceed that.
_MAX_COOKIE_BYTES: Final = 3000
# `quote` escapes it, so no line contains it.
_SEPARATOR: Final = "|"


class Notice(NamedTuple):
    message: str
    details: Sequence[str] = ()


def encode_notice(notice: Notice) -> str:
    """Encode `notice` as a cookie value. Details that do not fit are replaced by their count."""
    cookie = quote(truncate_text(notice.message, _MAX_LINE_LENGTH), safe="")
    for index, line in enumerate(notice.details):
        encoded = quote(truncate_text(line, _MAX_LINE_LENGTH), safe="")
        if len(cookie) + len(encoded) > _MAX_COOKIE_BYTES:
            return cookie + _SEPARATOR + quote(f"and {len(notice.details) - index:,} more")
        cookie += _SEPARATOR + encoded
    return cookie


def decode_notice(cookie: str) -> Notice | None:
    message, *details = map(unquote, cookie.split(_SEPARATOR))
    return Notice(message, details) if message else None
