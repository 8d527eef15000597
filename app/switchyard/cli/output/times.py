"""Formats timestamps relative to the current time."""

from datetime import UTC, datetime

from switchyard.values import formatting


def format_relative_time(timestamp: datetime) -> str:
    return formatting.format_relative_time(timestamp, datetime.now(UTC))
