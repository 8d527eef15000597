"""The exception that a command reports without a traceback."""


class CommandError(Exception):
    """An error that the user can correct. The message states the cause and the fix."""
