"""Parses the text of a form control into a JSON value. Ambiguous text is rejected."""

import re
from typing import Final

from switchyard.values.json import Json, MalformedError, parse_json

# JSON's grammar, plus the unambiguous forms `+5`, `007`, `.5` and `5.`.
_NUMBER: Final = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<integer>[0-9]*)(?:\.(?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
)
# Digits with decimal or grouping separators of any locale, such as `12,50` or `1 250`.
_NUMBER_LIKE: Final = re.compile(r"[+\-\N{MINUS SIGN}]?[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?")
_NUMBER_FORMAT: Final = "with a point for decimals and no thousands separator, such as 1250.50"


def parse_number(text: str) -> Json:
    """Parse `text` as a number without float rounding, or raise MalformedError."""
    match = _NUMBER.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    if not match:
        raise MalformedError(f"this should be a number, {_NUMBER_FORMAT}")
    sign, integer, fraction, exponent = match.groups("")
    literal = f"{sign.lstrip('+')}{integer.lstrip('0') or '0'}{fraction and '.' + fraction}{exponent}"
    try:
        return parse_json(literal.encode(), 1)
    except MalformedError:
        raise MalformedError("this should be a number within the range of ±1e308") from None


def parse_untyped(text: str, max_depth: int) -> Json:
    """Parse `text` as JSON if it is valid, else as a string. Raise MalformedError if it is ambiguous."""
    stripped = text.strip()
    try:
        return parse_json(stripped.encode(), max_depth)
    except MalformedError as error:
        if stripped.startswith(("{", "[", '"')):
            raise MalformedError(f"{error}; if this is text, put it in double quotes") from None
    if _NUMBER_LIKE.fullmatch(stripped):
        raise MalformedError(
            f"this could be a number or text: put text in double quotes, or write a number {_NUMBER_FORMAT}"
        )
    return text
