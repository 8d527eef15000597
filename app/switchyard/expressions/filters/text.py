"""Filters on text."""

from collections.abc import Callable

from switchyard.expressions.access import extract_attribute
from switchyard.expressions.evaluation import ALLOCATION_COST, STEP_COST, Evaluation
from switchyard.expressions.registry import FILTERS
from switchyard.expressions.type_checks import require_integer, require_items, require_string
from switchyard.values.json import Json, to_text


def convert_text(evaluation: Evaluation, text: str, conversion: Callable[[str], Json]) -> Json:
    """Apply `conversion`, whose result must be at most a few times the size of `text`."""
    evaluation.consume_fuel(STEP_COST)
    size = evaluation.charge_size(text)
    result = conversion(text)
    evaluation.charge_size(result, charged_bytes=size)
    return result


@FILTERS.register("string")
def to_string(evaluation: Evaluation, value: Json, /) -> str:
    return value if type(value) is str else evaluation.convert_to_text(value)


@FILTERS.register("lower")
def to_lowercase(evaluation: Evaluation, value: Json, /) -> Json:
    return convert_text(evaluation, to_text(value), str.lower)


@FILTERS.register("upper")
def to_uppercase(evaluation: Evaluation, value: Json, /) -> Json:
    return convert_text(evaluation, to_text(value), str.upper)


@FILTERS.register("trim")
def trim_text(evaluation: Evaluation, value: Json, /, chars: Json = None) -> str:
    text = evaluation.convert_to_text(value)
    if chars is not None:
        # Each character of the text may be compared with every character of `chars`.
        evaluation.consume_fuel((len(text) + 1) * (len(require_string(chars)) // 16))
    return text.strip(chars)


@FILTERS.register("replace")
def replace_text(evaluation: Evaluation, value: Json, /, old: Json, new: Json, count: Json = None) -> str:
    evaluation.consume_fuel(2 * STEP_COST)
    text = evaluation.convert_to_text(value)
    old = evaluation.convert_to_text(old)
    new = evaluation.convert_to_text(new)
    evaluation.charge_search(text, old)
    replacement_count = text.count(old)
    if count is not None and require_integer(count) >= 0:
        replacement_count = min(replacement_count, count)
    evaluation.charge_size(new, copies=replacement_count)
    return text.replace(old, new, replacement_count)


@FILTERS.register("split")
def split_string(evaluation: Evaluation, value: Json, /, sep: Json = None, maxsplit: Json = -1) -> list[str]:
    text = evaluation.convert_to_text(require_string(value))
    if sep is not None:
        evaluation.charge_search(text, require_string(sep))
    # The substring count is not known in advance, so cap it by the remaining fuel.
    max_splits = evaluation.fuel // ALLOCATION_COST
    substrings = text.split(sep, maxsplit if 0 <= require_integer(maxsplit) < max_splits else max_splits)
    evaluation.consume_fuel(ALLOCATION_COST * len(substrings))
    return substrings


@FILTERS.register("join")
def join_items(evaluation: Evaluation, value: Json, /, d: Json = "", attribute: Json = None) -> str:
    items = extract_attribute(evaluation, require_items(evaluation, value), attribute)
    evaluation.consume_fuel(2 * STEP_COST + ALLOCATION_COST * len(items))
    separator = evaluation.convert_to_text(d)
    evaluation.charge_size(separator, copies=len(items) - 1)
    size = evaluation.charge_size(items)
    texts = [to_text(item) for item in items]
    evaluation.charge_size(texts, charged_bytes=size)
    return separator.join(texts)
