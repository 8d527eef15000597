"""Exceptions raised by expressions, and helpers for their messages."""

from typing import Final

from switchyard.values.json import REDACTED

# Enough to recognise an expression or a key, which may be very long.
_MAX_QUOTE_CHARACTERS: Final = 80


class ExpressionError(Exception):
    """An evaluation failed. The message is meant for the workflow's author."""

    def __init__(self, message: str, redacted_message: str | None = None) -> None:
        """Pass `redacted_message`, which contains no evaluated value, if `message` can contain one."""
        super().__init__(message)
        self.redacted_message = redacted_message or message


class EvaluationError(Exception):
    """An error without its source expression. Internal to this package; converted to ExpressionError."""

    # Contains no evaluated value. An instance may override it with a more specific message.
    redacted_message = f"{REDACTED}: the cause is redacted, since the node reads a sensitive value"


# What Python raises for invalid operands. Catch these only around code that cannot call the scope,
# whose exceptions must propagate.
OPERAND_ERRORS: Final = (ValueError, ArithmeticError, RecursionError)


def describe_error(error: Exception) -> str:
    match error:
        case ZeroDivisionError():
            return "division by zero"
        case OverflowError():
            return "the result is out of range"
        case RecursionError():
            return "the value is nested too deeply"
    return str(error)


def truncate_quote(text: str) -> str:
    return text if len(text) <= _MAX_QUOTE_CHARACTERS else text[:_MAX_QUOTE_CHARACTERS] + "…"
