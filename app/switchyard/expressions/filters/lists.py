"""Filters on lists. An object is treated as its keys, and a string as its characters."""

from switchyard.expressions.access import get_item, get_slice
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import ALLOCATION_COST, ITEM_COST, STEP_COST, Evaluation
from switchyard.expressions.registry import FILTERS
from switchyard.expressions.type_checks import (
    create_type_error,
    require_collection,
    require_integer,
    require_items,
)
from switchyard.values.json import Json


def _to_sequence(evaluation: Evaluation, value: Json) -> Json:
    return value if type(value) is str else require_items(evaluation, value)


@FILTERS.register("length")
def get_length(evaluation: Evaluation, value: Json, /) -> int:
    return len(require_collection(value))


@FILTERS.register("list")
def to_list(evaluation: Evaluation, value: Json, /) -> list[Json]:
    return require_items(evaluation, value)


@FILTERS.register("first")
def get_first_item(evaluation: Evaluation, value: Json, /) -> Json:
    return get_item(_to_sequence(evaluation, value), 0)


@FILTERS.register("last")
def get_last_item(evaluation: Evaluation, value: Json, /) -> Json:
    return get_item(_to_sequence(evaluation, value), -1)


@FILTERS.register("reverse")
def reverse_items(evaluation: Evaluation, value: Json, /) -> Json:
    evaluation.consume_fuel(3 * STEP_COST)
    return get_slice(evaluation, _to_sequence(evaluation, value), [None, None, -1])


@FILTERS.register("items")
def list_pairs(evaluation: Evaluation, value: Json, /) -> list[Json]:
    if type(value) is not dict:
        raise create_type_error(value, "an object")
    evaluation.consume_fuel(STEP_COST + ALLOCATION_COST * len(value))
    return [[key, item] for key, item in value.items()]


@FILTERS.register("batch")
def batch_items(
    evaluation: Evaluation, value: Json, /, linecount: Json, fill_with: Json = None
) -> list[Json]:
    if require_integer(linecount) < 1:
        raise EvaluationError("'linecount' must be at least 1")
    items = require_items(evaluation, value)
    starts = range(0, len(items), linecount)
    evaluation.consume_fuel(2 * STEP_COST + STEP_COST * len(starts) + ITEM_COST * len(items))
    batches = [items[start : start + linecount] for start in starts]
    if fill_with is not None and (padding_count := -len(items) % linecount):
        evaluation.consume_fuel(ITEM_COST * padding_count)
        evaluation.charge_size(fill_with, copies=padding_count)
        batches[-1] += [fill_with] * padding_count
    return batches
