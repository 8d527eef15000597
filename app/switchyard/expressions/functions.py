"""Built-in functions: `range`, and those that the scope implements."""

from inspect import signature
from typing import Final

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import BYTE_COST, ITEM_COST, SLOW_STEP_COST, Evaluation
from switchyard.expressions.type_checks import require_integer, require_string
from switchyard.values.json import Json

SIGNATURES: Final = {
    "range": signature(lambda start, stop=None, step=None, /: None),
    "now": signature(lambda: None),
    "uuid": signature(lambda: None),
    "callback_url": signature(lambda node: None),
    "approval_url": signature(lambda node, assignee: None),
}


def call_function(evaluation: Evaluation, name: str, arguments: list[Json]) -> Json:
    if name == "range":
        return _build_range(evaluation, [require_integer(argument) for argument in arguments])
    evaluation.consume_fuel(SLOW_STEP_COST)
    for argument in arguments:
        # A URL embeds its arguments, which percent-encoding may triple in size.
        evaluation.charge_size(require_string(argument), copies=3)
    return evaluation.scope.call_function(name, arguments)


def _build_range(evaluation: Evaluation, bounds: list[int]) -> list[int]:
    if bounds[2:] == [0]:
        raise EvaluationError("the step of a range cannot be zero")
    numbers = range(*bounds)
    max_item_bytes = max(evaluation.charge_size(bound) for bound in bounds)
    # `len(numbers)` would raise OverflowError for a very large range.
    count = max(0, -((numbers.start - numbers.stop) // numbers.step))
    evaluation.consume_fuel(count * (ITEM_COST + BYTE_COST * (max_item_bytes + 1)))
    return list(numbers)
