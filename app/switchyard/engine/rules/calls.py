"""The result of a call that does not finish within its timeout."""

from switchyard.engine.messages import WaitResolved


def create_timeout_message(key: str, timeout_seconds: float) -> WaitResolved:
    message = f"no result within {timeout_seconds:g} s"
    return WaitResolved(key, "failed", code="timeout", message=message, retryable=True)
