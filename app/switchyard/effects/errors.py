"""Exceptions raised by effect attempts."""

from typing import Literal

from switchyard.values.json import Json


class AttemptError(Exception):
    def __init__(
        self,
        code: str,
        message: str,
        *,
        status: Literal["failed", "error"] = "failed",
        details: Json = None,
        retryable: bool = False,
        retry_after: float = 0,
        redacted_message: str = "",
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.status, self.details = code, message, status, details
        # Whether a `retry` policy applies, and the delay in seconds that the remote service requested.
        self.retryable, self.retry_after = retryable, retry_after
        # Replaces `message`, which can quote the request, if the request contains a sensitive value.
        self.redacted_message = redacted_message


class AttemptInterruptedError(Exception):
    """The attempt was interrupted by a signal. It has no result, and is redelivered."""
