"""Checks a response's status against the `expect` of an `http` node."""

import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Final

from switchyard.effects.errors import AttemptError
from switchyard.values.json import Json
from switchyard.values.retry_rules import TRANSIENT_STATUSES

# Enough for a daily quota. A wrong `Retry-After` must not delay an execution for years.
_MAX_RETRY_AFTER_SECONDS: Final = 24 * 3600.0


def is_expected_status(status: int, expect: list[int] | None) -> bool:
    return 200 <= status < 300 if expect is None else status in expect


def require_expected_status(
    response: dict[str, Json], host_port: str, expect: list[int] | None
) -> dict[str, Json]:
    status = response["status"]
    if is_expected_status(status, expect):
        return response
    retry_after = response["headers"].get("retry-after")
    raise AttemptError(
        "http_status",
        f"{host_port} responded with status {status}",
        details=response,
        retryable=status in TRANSIENT_STATUSES or retry_after is not None,
        retry_after=_parse_retry_after(retry_after or ""),
    )


def _parse_retry_after(value: str) -> float:
    try:
        if value.replace(".", "", 1).isdecimal():
            seconds = float(value)
        else:
            retry_at = parsedate_to_datetime(value)
            seconds = retry_at.replace(tzinfo=retry_at.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)
