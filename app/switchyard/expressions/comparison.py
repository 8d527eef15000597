"""Equality, ordering and membership. Unlike in Python, `true` does not equal 1, at any depth."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Final

from switchyard.expressions.arithmetic import Operator, convert_to_decimal, count_words
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import BYTE_COST, ITEM_COST, STEP_COST, Evaluation
from switchyard.values.json import Json, describe_type, encode_scientific, encode_sorted
from switchyard.values.numbers import EXACT_CONTEXT, NUMBER_TYPES

# Strings are compared by memcmp, which handles more than this many characters per unit of fuel.
_CHARACTERS_PER_UNIT: Final = 16
# Comparing a decimal with a longer integer is slow enough to require a fuel charge.
_SHORT_INTEGER_BITS: Final = 128
_DECIMAL_OR_LONG_INTEGER: Final = re.compile(rb"[0-9](?:[.E]|[0-9]{38})")


def is_equal(evaluation: Evaluation, left: Json, right: Json) -> bool:
    if type(left) is not type(right):
        return (
            type(left) in NUMBER_TYPES
            and type(right) in NUMBER_TYPES
            and _compare_mixed_numbers(evaluation, operator.eq, left, right)
        )
    if type(left) is str:
        evaluation.consume_fuel(min(len(left), len(right)) // _CHARACTERS_PER_UNIT)
    elif type(left) is list or type(left) is dict:
        return len(left) == len(right) and _are_containers_equal(evaluation, left, right)
    return bool(left == right)


def _compare_mixed_numbers(
    evaluation: Evaluation, predicate: Callable[[Json, Json], bool], left: Json, right: Json
) -> bool:
    """Compare an integer and a decimal, in either order."""
    integer = left if type(left) is int else right
    if integer.bit_length() > _SHORT_INTEGER_BITS:
        return predicate(convert_to_decimal(evaluation, left), convert_to_decimal(evaluation, right))
    return predicate(left, right)


def _are_containers_equal(evaluation: Evaluation, left: Json, right: Json) -> bool:
    encoded_left, encoded_right = encode_scientific(left), encode_scientific(right)
    evaluation.consume_fuel(STEP_COST + BYTE_COST * (len(encoded_left) + len(encoded_right)))
    # Two fast checks, both implemented in C, decide nearly every case.
    return encoded_left == encoded_right or (
        left == right and compute_equality_key(evaluation, left) == compute_equality_key(evaluation, right)
    )


def compute_equality_key(evaluation: Evaluation, value: Json) -> bytes:
    """Return a key that only equal values share. Bytes, unlike integers, resist hash collision attacks."""
    key = encode_sorted(_normalize_numbers(evaluation, value))
    evaluation.consume_fuel(2 * STEP_COST + BYTE_COST * len(key))
    return key


def _normalize_numbers(evaluation: Evaluation, value: Json) -> Json:
    """Canonicalize numbers: an integral decimal becomes an integer, and others lose trailing zeros."""
    if type(value) is list:
        evaluation.consume_fuel(STEP_COST * (len(value) + 1))
        return [_normalize_numbers(evaluation, item) for item in value]
    if type(value) is dict:
        evaluation.consume_fuel(STEP_COST * (len(value) + 1))
        return {key: _normalize_numbers(evaluation, item) for key, item in value.items()}
    if type(value) is Decimal:
        evaluation.consume_fuel(STEP_COST)
        if value != value.to_integral_value():
            return value.normalize(EXACT_CONTEXT)
        value = int(value)
    # A long integer is slow to serialize.
    evaluation.consume_fuel(2 * STEP_COST * (count_words(value) - 1))
    return value


def compute_sort_key(evaluation: Evaluation, value: Json, depth: int = 1) -> Json:
    """Return a Python sort key for `value`. Comparing the keys of unordered types raises TypeError."""
    # Python compares an item of a nested list once for each level above it.
    evaluation.consume_fuel(STEP_COST * depth)
    if type(value) is list:
        return [compute_sort_key(evaluation, item, depth + 1) for item in value]
    if type(value) is str:
        evaluation.consume_fuel(depth * len(value) // _CHARACTERS_PER_UNIT)
    elif type(value) is dict:
        evaluation.charge_size(value, copies=depth)
    elif type(value) is int and value.bit_length() > _SHORT_INTEGER_BITS:
        return convert_to_decimal(evaluation, value)  # Converted once, not at each comparison.
    return bytes([value]) if type(value) is bool else value


def _create_ordering_operator(predicate: Callable[[Json, Json], bool]) -> Operator:
    def compare(evaluation: Evaluation, left: Json, right: Json) -> bool:
        if type(left) in NUMBER_TYPES and type(right) in NUMBER_TYPES:
            return (
                predicate(left, right)
                if type(left) is type(right)
                else _compare_mixed_numbers(evaluation, predicate, left, right)
            )
        try:
            return predicate(compute_sort_key(evaluation, left), compute_sort_key(evaluation, right))
        except TypeError:
            qualifier = "the items of " if type(left) is type(right) is list else ""
            raise EvaluationError(
                f"cannot compare {qualifier}{describe_type(left)} with {describe_type(right)}"
            ) from None

    return compare


def is_in(evaluation: Evaluation, value: Json, container: Json) -> bool:
    if type(container) is list:
        return _is_in_list(evaluation, value, container)
    if type(container) is dict:
        evaluation.consume_fuel(len(value) // _CHARACTERS_PER_UNIT if type(value) is str else 0)
        return type(value) is str and value in container
    if type(container) is str and type(value) is str:
        evaluation.charge_search(container, value)
        return value in container
    raise EvaluationError(f"cannot apply 'in' to {describe_type(value)} and {describe_type(container)}")


def _is_in_list(evaluation: Evaluation, value: Json, items: list[Json]) -> bool:
    size = evaluation.charge_size(value)
    if type(value) is str:
        evaluation.consume_fuel(len(items) * (2 + size // _CHARACTERS_PER_UNIT))
        return value in items
    if _DECIMAL_OR_LONG_INTEGER.search(encode_scientific(value)):
        # Python's `==` could convert a long integer for each item, and only `is_equal` charges for that.
        evaluation.consume_fuel(len(items) * 4 * ITEM_COST)
        return any(is_equal(evaluation, item, value) for item in items)
    evaluation.consume_fuel(len(items) * (ITEM_COST + size // 2))
    for item in items:
        if item == value:
            evaluation.consume_fuel(STEP_COST)
            if is_equal(evaluation, item, value):
                return True
    return False


# Keyed by Jinja's operator names.
COMPARISON_OPERATORS: Final[dict[str, Operator]] = {
    "eq": is_equal,
    "ne": lambda evaluation, left, right: not is_equal(evaluation, left, right),
    "lt": _create_ordering_operator(operator.lt),
    "lteq": _create_ordering_operator(operator.le),
    "gt": _create_ordering_operator(operator.gt),
    "gteq": _create_ordering_operator(operator.ge),
    "in": is_in,
    "notin": lambda evaluation, value, container: not is_in(evaluation, value, container),
}
