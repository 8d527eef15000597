"""Decimal numbers: their range, their canonical form and their text.

A JSON number is an `int`, or a `Decimal` if it is written with a fraction or an exponent. No `Decimal` has the
exponent 0: it would be encoded like an `int`, and so change its type when it is stored and loaded.
"""

import decimal
import sys
from decimal import Context, Decimal
from typing import Final

NUMBER_TYPES: Final = frozenset({int, Decimal})

# Scripts and stored digests convert to floats, so every number must fit one.
MAX_DECIMAL: Final = Decimal(sys.float_info.max)
MIN_EXPONENT: Final = -308
# The exact value of a float has up to 767 digits. Schema validation takes time quadratic in the digits.
MAX_DIGITS: Final = 1_000
# Larger exponents stay in scientific notation: `1e300` would otherwise expand from 5 to over 300 bytes.
MAX_EXPANDED_EXPONENT: Final = 32

# Never rounds. Use it only on operands that are in range, and never to divide.
EXACT_CONTEXT: Final = Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)

_ZERO: Final = Decimal("0.0")

# Runs in C. It gives the canonical form, or raises a DecimalException for a number that needs `parse_decimal`.
# `clamp` pads with zeros until the exponent is at most `Emax - prec + 1`, which is -1.
parse_common_decimal: Final = Context(
    prec=MAX_EXPANDED_EXPONENT + 2,
    Emax=MAX_EXPANDED_EXPONENT,
    Emin=MIN_EXPONENT,
    clamp=1,
    traps=[decimal.Overflow, decimal.Rounded, decimal.Subnormal],
).create_decimal


class NumberRangeError(ValueError):
    """A number is too large, too close to zero, or has too many digits."""


def parse_decimal(text: str) -> Decimal:
    """Convert `text`, whose syntax the caller has checked. Raises NumberRangeError."""
    try:
        return check_decimal(Decimal(text))
    except decimal.InvalidOperation:
        raise NumberRangeError("the number's exponent is out of range") from None


def check_decimal(number: Decimal) -> Decimal:
    """Return `number` in canonical form. Raises NumberRangeError."""
    magnitude = number.adjusted()
    if not MIN_EXPONENT <= magnitude < -MIN_EXPONENT:
        if not number:
            return _ZERO
        if magnitude < 0:
            raise NumberRangeError(f"the number is closer to zero than 1e{MIN_EXPONENT}")
        if number.copy_abs() > MAX_DECIMAL:
            raise NumberRangeError("the number is too large")
    text = str(number)
    if len(text) > MAX_DIGITS and len(text.partition("E")[0].replace(".", "").lstrip("-0")) > MAX_DIGITS:
        raise NumberRangeError(f"the number has more than {MAX_DIGITS:,} digits")
    has_fraction = "E-" in text or ("." in text and "E+" not in text)
    keeps_exponent = "E+" in text and magnitude > MAX_EXPANDED_EXPONENT and not number.is_zero()
    return number if has_fraction or keeps_exponent else Decimal(format_decimal(number))


def format_decimal(number: Decimal) -> str:
    """Return all the digits of `number`, with a fraction and without an exponent."""
    text = f"{number:f}"
    return text if "." in text else f"{text}.0"
