"""Converts OS and PostgreSQL errors to one-line messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from switchyard.values.command_error import CommandError

_ERROR_LINE_PATTERN = re.compile(r"\b(?:FATAL|PANIC|error): +(.+)")


@contextmanager
def wrap_os_errors(prefix: str) -> Iterator[None]:
    """Re-raise an `OSError` as a `CommandError` whose message begins with `prefix`."""
    try:
        yield
    except OSError as error:
        location = f" ({error.filename})" if error.filename else ""
        raise CommandError(f"{prefix}: {error.strerror or error}{location}.") from error


def extract_error_message(output: str) -> str:
    """Return the fatal error in a PostgreSQL program's `output`, or else its last line."""
    if match := _ERROR_LINE_PATTERN.search(output):
        return match[1]
    return output.strip().rpartition("\n")[2] or "no error output"
