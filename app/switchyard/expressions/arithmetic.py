"""Arithmetic with JSON-representable results: exact on integers, and otherwise decimal."""

import decimal
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Final, TypeAlias

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import STEP_COST, Evaluation
from switchyard.expressions.type_checks import require_number
from switchyard.values.json import Json, describe_type
from switchyard.values.numbers import EXACT_CONTEXT, NUMBER_TYPES, NumberRangeError, check_decimal

Operator: TypeAlias = Callable[[Evaluation, Json, Json], Json]

# The precision of IEEE 754 decimal128. `check_range` checks the exponent.
DECIMAL_CONTEXT: Final = Context(prec=34, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)

# Python converts at most 4,300 characters between text and integer, and the JSON decoder counts the sign.
_INTEGER_UPPER_BOUND: Final = 10**4300
_INTEGER_LOWER_BOUND: Final = -(10**4299)
_DIGITS_PER_WORD: Final = 19


def check_range(number: Json) -> Json:
    """Return `number` in canonical form (unsigned zero). Raises EvaluationError if it is out of range."""
    if type(number) is int:
        if _INTEGER_LOWER_BOUND < number < _INTEGER_UPPER_BOUND:
            return number
        raise EvaluationError("the number is too large")
    try:
        return check_decimal(number or number.copy_abs())
    except NumberRangeError as error:
        raise EvaluationError(str(error)) from None


def count_words(number: Json) -> int:
    """Return the size of `number` in machine words without an exponent, which determines arithmetic cost."""
    if type(number) is Decimal:
        return (len(str(number)) + abs(number.adjusted())) // _DIGITS_PER_WORD + 1
    return number.bit_length() // 64 + 1 if type(number) is int else 1


def convert_to_decimal(evaluation: Evaluation, number: int | Decimal) -> Decimal:
    """Convert `number` exactly. Python would convert it in every mixed operation, in quadratic time."""
    if isinstance(number, Decimal):
        return number
    evaluation.consume_fuel(count_words(number) ** 2)
    return Decimal(number)


def _create_operator(
    symbol: str,
    integer_operation: Callable[[int, int], int] | None,
    decimal_operation: Callable[[Decimal, Decimal], Decimal],
) -> Operator:
    """Return the operator for `symbol`. If `integer_operation` is None, integers yield a decimal too."""
    is_division = symbol in ("/", "//", "%")

    def apply_operator(evaluation: Evaluation, left: Json, right: Json) -> Json:
        if type(left) not in NUMBER_TYPES or type(right) not in NUMBER_TYPES:
            raise EvaluationError(
                f"cannot apply '{symbol}' to {describe_type(left)} and {describe_type(right)}"
            )
        if is_division and not right:
            raise ZeroDivisionError  # For 0 / 0, `decimal` would raise InvalidOperation.
        evaluation.consume_fuel(2 * count_words(left) * count_words(right))
        if integer_operation and type(left) is type(right) is int:
            return check_range(integer_operation(left, right))
        evaluation.consume_fuel(5 * STEP_COST)
        return check_range(
            decimal_operation(convert_to_decimal(evaluation, left), convert_to_decimal(evaluation, right))
        )

    return apply_operator


def _divide_with_remainder(dividend: Decimal, divisor: Decimal) -> tuple[Decimal, Decimal]:
    """Round the quotient down, as for integers. `decimal` rounds it towards zero."""
    quotient, remainder = EXACT_CONTEXT.divmod(dividend, divisor)
    if remainder and remainder.is_signed() != divisor.is_signed():
        return DECIMAL_CONTEXT.subtract(quotient, 1), DECIMAL_CONTEXT.add(remainder, divisor)
    return DECIMAL_CONTEXT.plus(quotient), DECIMAL_CONTEXT.plus(remainder)


_add_numbers: Final = _create_operator("+", operator.add, DECIMAL_CONTEXT.add)


def add_values(evaluation: Evaluation, left: Json, right: Json) -> Json:
    if type(left) is type(right) is int:
        return check_range(left + right)
    if type(left) in NUMBER_TYPES and type(right) in NUMBER_TYPES:
        return _add_numbers(evaluation, left, right)
    if type(left) is type(right) and type(left) in (str, list):
        evaluation.charge_size(left)
        evaluation.charge_size(right)
        return left + right
    hint = "; '~' joins values as text" if str in (type(left), type(right)) else ""
    raise EvaluationError(f"cannot apply '+' to {describe_type(left)} and {describe_type(right)}{hint}")


def negate_number(value: Json) -> Json:
    """Negate `value` exactly. Unary `-` on a Decimal would round to the thread's context precision."""
    return check_range(value.copy_negate() if type(value) is Decimal else -require_number(value))


ARITHMETIC_OPERATORS: Final[dict[str, Operator]] = {
    "+": add_values,
    "-": _create_operator("-", operator.sub, DECIMAL_CONTEXT.subtract),
    "*": _create_operator("*", operator.mul, DECIMAL_CONTEXT.multiply),
    "/": _create_operator("/", None, DECIMAL_CONTEXT.divide),
    "//": _create_operator("//", operator.floordiv, lambda *operands: _divide_with_remainder(*operands)[0]),
    "%": _create_operator("%", operator.mod, lambda *operands: _divide_with_remainder(*operands)[1]),
}

SIGN_OPERATORS: Final[dict[str, Callable[[Json], Json]]] = {"-": negate_number, "+": require_number}
