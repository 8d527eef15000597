"""Filters on numbers."""

import decimal
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Final

from switchyard.expressions.access import extract_attribute
from switchyard.expressions.arithmetic import DECIMAL_CONTEXT, check_range, convert_to_decimal, count_words
from switchyard.expressions.errors import EvaluationError, truncate_quote
from switchyard.expressions.evaluation import ITEM_COST, STEP_COST, Evaluation
from switchyard.expressions.registry import FILTERS
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import (
    create_type_error,
    require_integer,
    require_items,
    require_number,
)
from switchyard.values.json import Json, describe_type
from switchyard.values.numbers import EXACT_CONTEXT, MIN_EXPONENT, NUMBER_TYPES, parse_decimal

_MAX_PRECISION: Final = -MIN_EXPONENT
_ROUNDING_MODES: Final = {
    "common": decimal.ROUND_HALF_EVEN,
    "half_up": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}


@FILTERS.register("abs")
def get_absolute_value(evaluation: Evaluation, value: Json, /) -> Json:
    evaluation.consume_fuel(ITEM_COST * count_words(value) + (STEP_COST if type(value) is Decimal else 0))
    return value.copy_abs() if type(value) is Decimal else abs(require_number(value))


@FILTERS.register("round")
def round_number(
    evaluation: Evaluation, value: Json, /, precision: Json = 0, method: Json = "common"
) -> Json:
    if abs(require_integer(precision)) > _MAX_PRECISION:
        raise EvaluationError(f"'precision' must be between -{_MAX_PRECISION} and {_MAX_PRECISION}")
    if type(method) is not str or method not in _ROUNDING_MODES:
        raise EvaluationError("'method' must be 'common', 'half_up', 'ceil' or 'floor'")
    # Rounding processes every decimal digit, before and after the point.
    evaluation.consume_fuel(
        STEP_COST + 2 * STEP_COST * count_words(require_number(value)) + ITEM_COST * abs(precision)
    )
    if type(value) is int and precision >= 0:
        return value
    if type(value) is Decimal and int(value.as_tuple().exponent) >= -precision:
        return value  # `quantize` would add zeros.
    unit = Decimal((0, (1,), -precision))
    result = convert_to_decimal(evaluation, value).quantize(unit, _ROUNDING_MODES[method], EXACT_CONTEXT)
    return check_range(int(result) if type(value) is int else result)


@FILTERS.register("int")
def to_integer(evaluation: Evaluation, value: Json, /, default: Json = MISSING, base: Json = 10) -> Json:
    if require_integer(base) not in (0, *range(2, 37)):
        raise EvaluationError("'base' must be 0, or between 2 and 36")
    number = value if type(value) is int else _parse_number(evaluation, value, base)
    result = _require_default(value, default) if number is None else check_range(int(number))
    evaluation.charge_size(result)
    return result


@FILTERS.register("float")
def to_float(evaluation: Evaluation, value: Json, /, default: Json = MISSING) -> Json:
    number = _parse_number(evaluation, value)
    result = (
        _require_default(value, default)
        if number is None
        else check_range(convert_to_decimal(evaluation, number))
    )
    evaluation.charge_size(result)
    return result


def _require_default(value: Json, default: Json) -> Json:
    if default is MISSING:
        description = repr(truncate_quote(value)) if type(value) is str else describe_type(value)
        raise EvaluationError(f"{description} is not a number; pass 'default' to get a fallback instead")
    return default


def _parse_number(evaluation: Evaluation, value: Json, base: int | None = None) -> int | Decimal | None:
    """Convert `value` to a number, or return None. With `base`, a string may be an integer in that base."""
    evaluation.consume_fuel(4 * STEP_COST)
    if type(value) is not str:
        return value if type(value) is Decimal else int(value) if isinstance(value, int) else None
    evaluation.charge_size(value)
    if base is not None:
        with suppress(ValueError):
            return int(value, base)
    try:
        float(value)  # Syntax check: Decimal would also accept `1__0`.
    except ValueError:
        return None
    return None if value.rstrip()[-1].isalpha() else parse_decimal(value)  # `nan`, `inf` and `infinity`.


@FILTERS.register("sum")
def sum_items(evaluation: Evaluation, value: Json, /, attribute: Json = None, start: Json = 0) -> Json:
    items = extract_attribute(evaluation, require_items(evaluation, value), attribute)
    evaluation.consume_fuel(4 * STEP_COST + 2 * ITEM_COST * len(items))
    terms = [start, *items]
    types, expected = ({list}, "lists") if type(start) is list else (set(NUMBER_TYPES), "numbers")
    if not types.issuperset(map(type, terms)):
        raise create_type_error(next(term for term in terms if type(term) not in types), expected)
    if type(start) is list:
        evaluation.charge_size(terms)
        return list(chain.from_iterable(terms))
    result = check_range(_sum_numbers(evaluation, terms))
    evaluation.charge_size(result)
    return result


def _sum_numbers(evaluation: Evaluation, terms: list[Json]) -> Json:
    """Add exactly and round once, so that the order of `terms` does not matter."""
    integers = [term for term in terms if type(term) is int] or [0]
    # One long number makes every addition after it slow.
    evaluation.consume_fuel(len(integers) * max(count_words(min(integers)), count_words(max(integers))))
    integer_total = sum(integers)
    if not (decimals := [term for term in terms if type(term) is Decimal]):
        return integer_total
    evaluation.consume_fuel(4 * STEP_COST + 2 * ITEM_COST * len(decimals))
    with decimal.localcontext(EXACT_CONTEXT):
        decimal_total = sum(decimals, Decimal(0))
    evaluation.consume_fuel(len(decimals) * count_words(decimal_total))
    return DECIMAL_CONTEXT.add(decimal_total, convert_to_decimal(evaluation, integer_total))
