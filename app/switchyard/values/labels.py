"""Labels and keys: user-supplied values that are compared as text."""

from decimal import Decimal
from typing import Final

from switchyard.values.json import Json, describe_type, to_text

# Labels are indexed, and are included in every list response.
_MAX_LABELS: Final = 100
_MAX_LABEL_LENGTH: Final = 16_384


def parse_labels(raw_labels: dict[str, Json]) -> dict[str, str]:
    """Validate `raw_labels` and convert their values to text. Raises ValueError."""
    if len(raw_labels) > _MAX_LABELS:
        raise ValueError(f"there may be at most {_MAX_LABELS} labels")
    for name, value in raw_labels.items():
        if value is None or isinstance(value, list | dict):
            raise ValueError(f"the label '{name[:60]}' should be text, not {describe_type(value)}")
        if len(name) + len(to_text(value)) > _MAX_LABEL_LENGTH:
            raise ValueError(f"the label '{name[:60]}' is longer than {_MAX_LABEL_LENGTH:,} characters")
    return {name: _format_label(value) for name, value in raw_labels.items()}


def _format_label(value: Json) -> str:
    """Format `value` without trailing zeros (`10.50` as `10.5`), as in stored labels and idempotency digests."""
    if type(value) is not Decimal:
        return to_text(value)
    integer_part, _, fraction = to_text(value).partition(".")
    return f"{integer_part}.{fraction.rstrip('0') or '0'}"


def parse_key(value: Json) -> str:
    """Return `value` as key text: `7`, `7.0` and `"7"` are the same key. Raises ValueError."""
    if value is None or value == "":
        raise ValueError("a key cannot be null or empty")
    if isinstance(value, list | dict):
        raise ValueError(f"a key must be text or a number, not {describe_type(value)}")
    if type(value) is Decimal:
        # Stored keys hold the text of the nearest float.
        nearest = float(value)
        return to_text(int(nearest) if nearest.is_integer() else nearest)
    return to_text(value)
