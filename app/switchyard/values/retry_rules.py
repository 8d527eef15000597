"""Classifies the outcome of a call attempt for retry decisions."""

from typing import Final

from switchyard.values.json import Json

# The error codes of an attempt that got no response.
NO_RESPONSE_CODES: Final = frozenset({"connection", "timeout"})
TRANSIENT_STATUSES: Final = frozenset({408, 425, 429, *range(500, 600)})
# Returned while an earlier request with the same Idempotency-Key is in flight.
CONFLICT_STATUS: Final = 409
# After these, the remote service may have acted on the request, or may still do so.
INCONCLUSIVE_STATUSES: Final = TRANSIENT_STATUSES | {CONFLICT_STATUS}


def get_response_status(code: str, details: Json) -> int | None:
    """Return the response status in an error with this `code` and `details`, if it has one."""
    return details.get("status") if code == "http_status" and isinstance(details, dict) else None
