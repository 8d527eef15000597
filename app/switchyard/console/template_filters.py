"""Jinja filters that format statuses, times, sizes and counts."""

from datetime import UTC, datetime, timedelta

from markupsafe import Markup

from switchyard.services.schemas import Execution
from switchyard.values import formatting
from switchyard.values.times import from_unix_seconds


def get_display_status(execution: Execution) -> str:
    """Return the badge text: the state while `execution` is in progress, and otherwise its status."""
    return execution.state if execution.status == "in_progress" else execution.status


def shorten_id(id: object) -> str:
    """Return the random suffix of `id`. The prefix is a timestamp, which many ids share."""
    return str(id)[-8:]


def format_label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def format_sentence(message: str) -> str:
    return message[:1].upper() + message[1:] + ("" if message.endswith((".", "?")) else ".")


def format_inline_code(text: str) -> Markup:
    """Convert the backtick-quoted spans of `text` to `code` elements."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if index % 2 else part for index, part in parts)


def format_number(count: int) -> str:
    return f"{count:,}"


def format_size(byte_count: int) -> str:
    if byte_count < 2**10:
        return formatting.format_count(byte_count, "byte")
    return f"{byte_count / 2**10:.1f} KiB" if byte_count < 2**20 else f"{byte_count / 2**20:.1f} MiB"


def format_duration(duration: timedelta | float) -> str:
    return formatting.format_duration(
        duration.total_seconds() if isinstance(duration, timedelta) else duration
    )


def format_timestamp(timestamp: datetime | float) -> str:
    return f"{_to_datetime(timestamp):%Y-%m-%d %H:%M:%S} UTC"


def format_relative_time(timestamp: datetime | float) -> str:
    return formatting.format_relative_time(_to_datetime(timestamp), datetime.now(UTC))


def _to_datetime(timestamp: datetime | float) -> datetime:
    return timestamp.astimezone(UTC) if isinstance(timestamp, datetime) else from_unix_seconds(timestamp)
