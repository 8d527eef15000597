"""Durations: a number of seconds, `1h30m` or `PT5M`."""

import re
from decimal import Decimal
from typing import Annotated, Final

from pydantic import PlainValidator, WithJsonSchema

from switchyard.values.json import Json, to_text

_UNIT_SECONDS: Final = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
MAX_DURATION_SECONDS: Final = 1000 * 365.25 * _UNIT_SECONDS["d"]

_NUMBER: Final = r"[0-9]{1,20}(?:\.[0-9]{1,20})?"
_SHORT_PATTERN: Final = re.compile(
    "".join(rf"(?:(?P<{unit}>{_NUMBER}){unit} ?)?" for unit in reversed(_UNIT_SECONDS))
)
# Years and months are left out: they have no fixed length.
_ISO_PATTERN: Final = re.compile(
    rf"P(?:(?P<w>{_NUMBER})W)?(?:(?P<d>{_NUMBER})D)?"
    rf"(?:T(?:(?P<h>{_NUMBER})H)?(?:(?P<m>{_NUMBER})M)?(?:(?P<s>{_NUMBER})S)?)?"
)
_SECONDS_PATTERN: Final = re.compile(rf"(?P<s>{_NUMBER})")


def parse_signed_duration(value: Json) -> float:
    """Return `value` in seconds, which may be negative. Raises ValueError."""
    seconds = value if type(value) in (int, float, Decimal) else _parse_duration_text(value)
    if not abs(seconds) <= MAX_DURATION_SECONDS:
        raise ValueError("a duration may be at most 1,000 years")
    return float(seconds)


def parse_duration(value: Json) -> float:
    """Return `value` in non-negative seconds. Raises ValueError."""
    seconds = parse_signed_duration(value)
    if seconds < 0:
        raise ValueError(f"a duration cannot be negative, got {to_text(value)}")
    return seconds


def _parse_duration_text(value: Json) -> float:
    if isinstance(value, str):
        text = value.removeprefix("-")
        match = (
            _SHORT_PATTERN.fullmatch(text) or _ISO_PATTERN.fullmatch(text) or _SECONDS_PATTERN.fullmatch(text)
        )
        if match and any(match.groups()):
            seconds = sum(
                float(count) * _UNIT_SECONDS[unit] for unit, count in match.groupdict().items() if count
            )
            return seconds if text == value else -seconds
    raise ValueError(f"'{to_text(value)[:60]}' is not a duration such as 30, 250ms, 30s, 1h30m, 7d or PT5M")


Duration = Annotated[
    float,
    PlainValidator(parse_duration),
    WithJsonSchema({"type": ["number", "string"], "examples": ["30s", "1h30m"]}),
]
