"""Filters that compare items with each other. All but `unique` ignore case by default."""

from collections.abc import Callable

from switchyard.expressions.access import extract_attribute
from switchyard.expressions.comparison import compute_equality_key, compute_sort_key
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import ALLOCATION_COST, ITEM_COST, STEP_COST, Evaluation
from switchyard.expressions.registry import FILTERS, Function
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import require_items
from switchyard.values.json import Json, describe_type


def _extract_comparison_values(
    evaluation: Evaluation, items: list[Json], attribute: Json, case_sensitive: Json
) -> list[Json]:
    """Return the value that each of `items` is compared by."""
    evaluation.consume_fuel(4 * STEP_COST + ALLOCATION_COST * len(items))
    values = extract_attribute(evaluation, items, attribute)
    if case_sensitive:
        return values
    evaluation.consume_fuel(sum(len(value) for value in values if type(value) is str))
    return [value.lower() if type(value) is str else value for value in values]


def _rank_indexes(
    evaluation: Evaluation, values: list[Json], rank: Function, comparisons_per_item: int, **options: Json
) -> Json:
    """Apply `rank` (`sorted`, `min` or `max`) to the indexes of `values`, and charge for the comparisons."""
    initial_fuel = evaluation.fuel
    keys = [compute_sort_key(evaluation, value) for value in values]
    # Computing a key costs as much as ten comparisons of it.
    evaluation.consume_fuel((initial_fuel - evaluation.fuel) * comparisons_per_item * ITEM_COST // STEP_COST)
    try:
        return rank(range(len(keys)), key=keys.__getitem__, **options)
    except TypeError:
        type_names = " and ".join(sorted({describe_type(value) for value in values}))
        raise EvaluationError(f"cannot order items that include {type_names}") from None


@FILTERS.register("sort")
def sort_items(
    evaluation: Evaluation,
    value: Json,
    /,
    reverse: Json = False,
    case_sensitive: Json = False,
    attribute: Json = None,
) -> list[Json]:
    items = require_items(evaluation, value)
    attributes = evaluation.convert_to_text(attribute).split(",") if type(attribute) is str else [attribute]
    # The sort is stable, so the primary attribute is sorted last.
    for sort_attribute in reversed(attributes):
        values = _extract_comparison_values(evaluation, items, sort_attribute, case_sensitive)
        order = _rank_indexes(evaluation, values, sorted, len(items).bit_length(), reverse=bool(reverse))
        items = [items[index] for index in order]
    return items


def _create_extremum_filter(select_index: Callable[..., int]) -> Function:
    def find_extremum(
        evaluation: Evaluation, value: Json, /, case_sensitive: Json = False, attribute: Json = None
    ) -> Json:
        items = require_items(evaluation, value)
        values = _extract_comparison_values(evaluation, items, attribute, case_sensitive)
        return items[_rank_indexes(evaluation, values, select_index, 1)] if items else MISSING

    return find_extremum


FILTERS.register("min")(_create_extremum_filter(min))
FILTERS.register("max")(_create_extremum_filter(max))


@FILTERS.register("unique")
def deduplicate_items(
    evaluation: Evaluation, value: Json, /, case_sensitive: Json = True, attribute: Json = None
) -> list[Json]:
    items = require_items(evaluation, value)
    first_by_key: dict[bytes, Json] = {}
    for item, criterion in zip(
        items, _extract_comparison_values(evaluation, items, attribute, case_sensitive), strict=True
    ):
        first_by_key.setdefault(compute_equality_key(evaluation, criterion), item)
    return list(first_by_key.values())
