"""Runtime type checks on operands. A boolean is never a number."""

from decimal import Decimal
from typing import Final

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import ALLOCATION_COST, ITEM_COST, Evaluation
from switchyard.values.json import Json, describe_type
from switchyard.values.numbers import NUMBER_TYPES

COLLECTION_TYPES: Final = frozenset({str, list, dict})


def create_type_error(value: Json, expected: str) -> EvaluationError:
    return EvaluationError(
        f"expected {expected}, not {'a decimal number' if type(value) is Decimal else describe_type(value)}"
    )


def require_string(value: Json) -> str:
    if type(value) is str:
        return value
    raise create_type_error(value, "text")


def require_integer(value: Json) -> int:
    if type(value) is int:
        return value
    raise create_type_error(value, "an integer")


def require_number(value: Json) -> Json:
    if type(value) in NUMBER_TYPES:
        return value
    raise create_type_error(value, "a number")


def require_collection(value: Json) -> Json:
    if type(value) in COLLECTION_TYPES:
        return value
    raise create_type_error(value, "a list, an object or text")


def require_items(evaluation: Evaluation, value: Json) -> list[Json]:
    """Return `value` as a list: a list unchanged, an object's keys, or a string's characters."""
    if type(value) is list:
        return value
    evaluation.consume_fuel(
        len(require_collection(value)) * (ALLOCATION_COST if type(value) is str else ITEM_COST)
    )
    return list(value)
