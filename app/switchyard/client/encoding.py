"""Encodes request bodies as JSON."""

import json
import re
from decimal import Decimal
from uuid import uuid4

from switchyard.client.models import Json


def encode_body(body: Json) -> bytes:
    """Encode `body`, preserving Decimal precision. Raise TypeError or ValueError if not serializable."""
    # `json` cannot write a Decimal as a number, so it writes a marked string, which is then unquoted.
    marker = ""

    def mark_decimal(value: object) -> str:
        nonlocal marker
        if not isinstance(value, Decimal):
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        if not value.is_finite():
            raise ValueError(f"JSON has no number {value}")
        marker = marker or uuid4().hex
        return f"{marker}{value}"

    # Not msgspec, which would silently encode NaN as null.
    text = json.dumps(body, allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=mark_decimal)
    return (re.sub(f'"{marker}([^"]+)"', r"\1", text) if marker else text).encode()
