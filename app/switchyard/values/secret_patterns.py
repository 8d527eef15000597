"""The patterns that match a secret in text, however it has been escaped."""

import base64
import html
import json
import re
from typing import Final, NamedTuple
from urllib.parse import quote, quote_plus

from switchyard.values.json import encode

# A shorter string can occur in a response by chance.
MIN_DISTINCTIVE_LENGTH: Final = 6

# No escaping changes these characters, so they identify a secret even if all others are escaped.
_ESCAPE_INVARIANT_RUN: Final = re.compile(r"([A-Za-z0-9_.-]+)")
_MIN_INVARIANT_LENGTH: Final = 8
_MAX_ESCAPED_SECRET_LENGTH: Final = 2**13
# The alternatives must be unambiguous, or a response could cause exponential backtracking.
_ESCAPED: Final = "(?:{})".format(
    "|".join(
        (
            r"%(?:25)*[0-9A-Fa-f]{2}",
            r"(?:\\|%5[Cc])(?:u[0-9A-Fa-f]{4}|[nrt])",
            r"(?:&|&amp;|%26)(?:#|%23)?[A-Za-z0-9]{1,8}(?:;|%3[Bb])",
            r"[^A-Za-z0-9_.-]",
        )
    )
)
# Each layer of JSON doubles the backslashes.
_MAX_ESCAPES_PER_BYTE: Final = 16


class SecretPattern(NamedTuple):
    # A fast prefilter: encoded JSON without this substring has no match.
    required_substring: bytes
    pattern: str


def build_secret_patterns(secret: str) -> list[SecretPattern]:
    """Return the exact encodings of `secret`, longest first, then a pattern that allows any escaping."""
    exact_encodings = {
        secret,
        quote(secret, safe=""),
        quote(secret, safe=":[]"),
        quote(secret),
        quote_plus(secret),
    }
    exact_encodings |= {html.escape(secret), json.dumps(secret)[1:-1], encode(secret)[1:-1].decode()}
    exact_encodings.add(secret.encode().decode("latin-1"))  # Many servers decode headers as Latin-1.
    if len(secret) >= MIN_DISTINCTIVE_LENGTH:
        exact_encodings |= {base64.b64encode(secret.encode()).decode(), secret.strip()}
    patterns = [
        SecretPattern(encode(text)[1:-1], re.escape(text))
        for text in sorted(exact_encodings, key=len, reverse=True)
        if text
    ]
    segments = _ESCAPE_INVARIANT_RUN.split(secret)[1:-1] if len(secret) <= _MAX_ESCAPED_SECRET_LENGTH else []
    if len(segments) > 1 and sum(map(len, segments[::2])) >= _MIN_INVARIANT_LENGTH:
        pattern = "".join(
            f"{_ESCAPED}{{1,{_MAX_ESCAPES_PER_BYTE * len(segment.encode())}}}?"
            if index % 2
            else re.escape(segment)
            for index, segment in enumerate(segments)
        )
        patterns.append(SecretPattern(max(segments[::2], key=len).encode(), pattern))
    return patterns
