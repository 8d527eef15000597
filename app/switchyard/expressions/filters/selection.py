"""Selection and projection filters: `default`, `map`, `select`, `reject` and their `attr` variants."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Final

from switchyard.expressions.access import extract_attribute
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import ITEM_COST, SLOW_STEP_COST, STEP_COST, Evaluation
from switchyard.expressions.predicates import EXISTENCE_TESTS
from switchyard.expressions.registry import FILTERS, TESTS, FunctionRegistry, bind_signature
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import require_items, require_string
from switchyard.values.json import Json

# Filters that take the name of a filter or test: its registry, and the argument index of the name.
_HIGHER_ORDER_FILTERS: Final = {
    "map": (FILTERS, 0),
    "select": (TESTS, 0),
    "reject": (TESTS, 0),
    "selectattr": (TESTS, 1),
    "rejectattr": (TESTS, 1),
}
_MAP_ATTRIBUTE_SIGNATURE: Final = signature(lambda *, attribute, default=None: None)


def validate_delegated_call(name: str, arguments: Sequence[Json], keywords: Mapping[str, Json]) -> None:
    """Validate the call that the filter `name` delegates. A non-constant argument is passed as MISSING."""
    if name not in _HIGHER_ORDER_FILTERS:
        return
    registry, name_index = _HIGHER_ORDER_FILTERS[name]
    if len(arguments) > name_index:
        if arguments[name_index] is not MISSING:
            delegate, delegate_arguments = require_string(arguments[name_index]), arguments[name_index + 1 :]
            registry.resolve_function(delegate, delegate_arguments, keywords)
            if registry is FILTERS:
                validate_delegated_call(delegate, delegate_arguments, keywords)
    elif name == "map":
        bind_signature("the filter 'map'", _MAP_ATTRIBUTE_SIGNATURE, (), keywords)
    elif keywords:
        raise EvaluationError(
            f"wrong arguments for the filter '{name}': '{next(iter(keywords))}' needs a test"
        )


def _apply_to_each(
    evaluation: Evaluation,
    registry: FunctionRegistry,
    items: list[Json],
    call: Sequence[Json],
    keywords: Mapping[str, Json],
) -> list[Json]:
    """Apply the filter or test that `call` names, with the arguments that follow the name."""
    name, *arguments = call
    evaluation.consume_fuel(
        2 * SLOW_STEP_COST + len(items) * (STEP_COST + ITEM_COST * (len(arguments) + len(keywords)))
    )
    function = registry.resolve_function(require_string(name), arguments, keywords)
    return [function(evaluation, item, *arguments, **keywords) for item in items]


def should_use_default(value: Json, boolean: Json) -> bool:
    return value is MISSING or value is None or bool(boolean and not value)


@FILTERS.register("default")
def apply_default(
    evaluation: Evaluation, value: Json, /, default_value: Json = "", boolean: Json = False
) -> Json:
    """Implement `map('default')`. A direct `default` is compiled separately, with a lazy fallback."""
    if not should_use_default(value, boolean):
        return value
    evaluation.charge_size(default_value)
    return default_value


@FILTERS.register("map")
def map_items(evaluation: Evaluation, value: Json, /, *call: Json, **keywords: Json) -> list[Json]:
    items = require_items(evaluation, value)
    if call:
        results = _apply_to_each(evaluation, FILTERS, items, call, keywords)
        if MISSING in results:
            raise EvaluationError(f"'{call[0]}' has no result for an empty item")
        return results
    evaluation.consume_fuel(SLOW_STEP_COST + ITEM_COST * len(items))
    validate_delegated_call("map", call, keywords)
    values = extract_attribute(evaluation, items, keywords["attribute"], optional="default" in keywords)
    if "default" not in keywords:
        return values
    evaluation.charge_size(keywords["default"], copies=max(1, values.count(MISSING)))
    return [keywords["default"] if item is MISSING else item for item in values]


def _register_selection_filters(name: str, keep: bool) -> None:
    def select_by_attribute(
        evaluation: Evaluation, value: Json, attribute: Json, /, *call: Json, **keywords: Json
    ) -> Json:
        items = require_items(evaluation, value)
        evaluation.consume_fuel(2 * STEP_COST + 2 * ITEM_COST * len(items))
        test_results = extract_attribute(
            evaluation, items, attribute, optional=bool(call) and require_string(call[0]) in EXISTENCE_TESTS
        )
        if call:
            test_results = _apply_to_each(evaluation, TESTS, test_results, call, keywords)
        return [
            item for item, test_result in zip(items, test_results, strict=True) if bool(test_result) is keep
        ]

    def select_by_item(evaluation: Evaluation, value: Json, /, *call: Json, **keywords: Json) -> Json:
        return select_by_attribute(evaluation, value, None, *call, **keywords)

    FILTERS.register(name)(select_by_item)
    FILTERS.register(f"{name}attr")(select_by_attribute)


_register_selection_filters("select", keep=True)
_register_selection_filters("reject", keep=False)
