"""Timestamps: Unix seconds internally, ISO 8601 in UTC externally."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

from switchyard.values.json import Json, to_text


def parse_time(value: Json) -> datetime:
    """Parse an ISO 8601 time with an offset, and convert it to UTC. Raises ValueError."""
    try:
        timestamp = datetime.fromisoformat(value)
        if timestamp.tzinfo:
            return timestamp.astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(
        f"'{to_text(value)[:60]}' is not an ISO time with an offset, such as 2030-01-31T09:00:00Z"
    )


def format_time(timestamp: datetime) -> str:
    return timestamp.astimezone(UTC).isoformat().replace("+00:00", "Z")


def from_unix_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


Time = Annotated[
    datetime, PlainValidator(parse_time), WithJsonSchema({"type": "string", "format": "date-time"})
]
