"""Formats values as text that is safe to write to a terminal."""

import re
from typing import Any, Final

# Control codes, line separators, bidirectional controls and lone surrogates.
_UNSAFE_CHARACTERS: Final = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_TEXT: Final = re.compile(f"[\x00-\x1f{_UNSAFE_CHARACTERS}]")
_UNSAFE_IN_JSON: Final = re.compile(f"[{_UNSAFE_CHARACTERS}]")


def escape_control_characters(text: str) -> str:
    """Return `text` as one line, with control characters escaped, as in `\\x1b`."""
    return _UNSAFE_IN_TEXT.sub(lambda match: ascii(match[0])[1:-1], text)


def format_json(value: Any, indent: int = 2) -> str:
    """Return `value` as JSON with unsafe characters escaped. An `indent` of 0 gives one line."""
    import msgspec

    from switchyard.values.json import encode

    text = msgspec.json.format(encode(value), indent=indent).decode()
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
