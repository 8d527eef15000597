"""Field access, indexing and slicing."""

from typing import Final

from switchyard.expressions.errors import EvaluationError, truncate_quote
from switchyard.expressions.evaluation import ITEM_COST, STEP_COST, Evaluation
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import create_type_error, require_integer, require_string
from switchyard.values.json import Json, describe_type, to_text
from switchyard.values.validation_issues import format_suggestion

# Fuzzy matching is slow, and an object with more keys than this is a lookup table, not a record.
_MAX_SUGGESTION_KEYS: Final = 100


def get_item(container: Json, key: Json) -> Json:
    """Return `container[key]`, or MISSING."""
    if type(container) is dict:
        return container.get(key, MISSING) if type(key) is str else MISSING
    if type(key) is int and type(container) in (list, str) and -len(container) <= key < len(container):
        return container[key]
    return MISSING


def extend_path(path: str, key: Json) -> str:
    if type(key) is not str:
        return f"{path}[{truncate_quote(to_text(key))}]"
    return f"{path}.{truncate_quote(key)}" if key.isidentifier() else f"{path}[{truncate_quote(key)!r}]"


def create_missing_key_error(path: str, container: Json, key: Json) -> EvaluationError:
    """Return the error for `key` being absent from `container`, the value at `path`."""
    message = f"{extend_path(path, key)} is missing"
    if type(container) is dict and type(key) is str:
        return EvaluationError(
            message + (format_suggestion(key, container) if len(container) <= _MAX_SUGGESTION_KEYS else "")
        )
    if type(container) in (list, str) and type(key) is int:
        return EvaluationError(f"{message}: the length of {path} is {len(container)}")
    return EvaluationError(f"{message}: {path} is {describe_type(container)}")


def get_slice(evaluation: Evaluation, value: Json, bounds: list[Json]) -> Json:
    if type(value) not in (list, str):
        raise create_type_error(value, "a list or text to slice")
    index_slice = slice(*(None if bound is None else require_integer(bound) for bound in bounds))
    if index_slice.step == 0:
        raise EvaluationError("the step of a slice cannot be zero")
    evaluation.consume_fuel(len(range(len(value))[index_slice]) * (ITEM_COST if type(value) is list else 1))
    return value[index_slice]


def extract_attribute(
    evaluation: Evaluation, items: list[Json], attribute: Json, *, optional: bool = False
) -> list[Json]:
    """Return each item's value at the path `attribute`, such as `lines.0.price`, or `items` if it is None."""
    if attribute is None:
        return items
    text = str(attribute) if type(attribute) is int else require_string(attribute)
    evaluation.consume_fuel((len(items) + 2) * (STEP_COST * (text.count(".") + 1) + len(text)))
    path = "item"
    for name in text.split("."):
        index = int(name) if name.removeprefix("-").isdecimal() else name
        values = [item.get(name, MISSING) if type(item) is dict else get_item(item, index) for item in items]
        if not optional:
            if MISSING in values:
                raise create_missing_key_error(path, items[values.index(MISSING)], index)
            path = truncate_quote(extend_path(path, index))
        items = values
    return items
