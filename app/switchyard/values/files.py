"""Reads a file that the user names in a command."""

from pathlib import Path

from switchyard.values.command_error import CommandError


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
