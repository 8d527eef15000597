"""Formats counts, durations and long text for the CLI and the console."""

from datetime import datetime
from typing import Final

_UNITS: Final = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def truncate_text(text: str, width: int = 300) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float, units: int = 2) -> str:
    seconds = max(seconds, 0)  # Clock skew can make it negative.
    if seconds < 1:
        return f"{int(seconds * 1e6)}µs" if seconds < 0.001 else f"{int(seconds * 1000)}ms"
    if seconds < 10 and units > 1:
        return f"{seconds:.1f}s"
    parts: list[tuple[int, str]] = []
    remaining_seconds = round(seconds)
    for unit, unit_seconds in _UNITS:
        count, remaining_seconds = divmod(remaining_seconds, unit_seconds)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count:,}{unit}" for count, unit in parts[:units] if count)


def format_relative_time(timestamp: datetime, now: datetime) -> str:
    offset_seconds = (timestamp - now).total_seconds()
    if abs(offset_seconds) < 1:
        return "now"
    return (
        f"in {format_duration(offset_seconds)}"
        if offset_seconds > 0
        else f"{format_duration(-offset_seconds, units=1)} ago"
    )
