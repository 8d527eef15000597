"""Describes a connection failure without quoting any part of the request."""

import os
import socket
import ssl


def describe_connection_error(error: BaseException) -> str:
    """Describe the root cause of `error`. The text of a library's wrapper may quote the full URL."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its TLS certificate is not trusted ({getattr(cause, 'verify_message', 'invalid')})"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({getattr(cause, 'reason', None) or 'unknown reason'})"
        if isinstance(cause, socket.gaierror):
            return "DNS resolution failed"
        if isinstance(cause, OSError) and cause.errno and cause.__cause__ is None:
            return os.strerror(cause.errno).lower()
        cause = cause.__cause__
    return "the connection was refused or closed before a response"
