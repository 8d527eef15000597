"""Interpolates values into a URL without altering its structure, and tracks whether data set its host."""

import re
from collections.abc import Iterable
from typing import Final, NamedTuple
from urllib.parse import quote

# The scheme is optional because it may come from an unresolved secret.
_ORIGIN: Final = re.compile(r"(?:[^:/?#]*://)?+(?P<user>[^/?#]*@)?(?P<host>[^/?#]*)")
_PATH: Final = re.compile(r"[^?#]*")


class RenderedSegment(NamedTuple):
    text: str
    # The result of an expression, not literal text.
    is_value: bool
    # The expression reads more than secrets and constants.
    is_data: bool


def build_url(segments: Iterable[RenderedSegment]) -> tuple[str, bool]:
    """Return the URL, and whether execution data contributed to its host. Raises ValueError."""
    url, value_offsets, data_spans = "", [], []
    for index, (text, is_value, is_data) in enumerate(segments):
        if is_value and index:
            text = quote(text, safe=":[]" if match_origin(url).end() == len(url) else "")
            value_offsets.append(len(url))
        if is_data:
            data_spans.append((len(url), len(url) + len(text)))
        url += text
    origin = match_origin(url)
    path_end = origin.end() + len(_PATH.findall(url, origin.end())[0])
    for start in value_offsets:
        if origin.end() < start <= path_end:
            path_segment = url[url.rindex("/", 0, start) + 1 : path_end].partition("/")[0]
            if path_segment.replace("%2e", ".").replace("%2E", ".") in ("", ".", ".."):
                raise ValueError(f"a value makes a segment of the path '{path_segment}'")
    user_start, host_start = origin.span("user")
    is_host_from_data = any(
        start < origin.end() and not (user_start <= start and end < host_start) for start, end in data_spans
    )
    return url, is_host_from_data


def match_origin(url: str) -> re.Match[str]:
    origin = _ORIGIN.match(url)
    assert origin
    return origin
