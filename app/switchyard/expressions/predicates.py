"""The tests that follow `is`, and that filters such as `select` take by name."""

from collections.abc import Set
from decimal import Decimal
from typing import Final

from switchyard.expressions.arithmetic import ARITHMETIC_OPERATORS
from switchyard.expressions.comparison import COMPARISON_OPERATORS
from switchyard.expressions.evaluation import STEP_COST, Evaluation
from switchyard.expressions.registry import TESTS, Function
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import COLLECTION_TYPES
from switchyard.values.json import Json
from switchyard.values.numbers import NUMBER_TYPES

# The only tests that accept MISSING.
EXISTENCE_TESTS: Final = frozenset({"defined", "undefined"})


def _create_type_test(types: Set[type]) -> Function:
    return lambda evaluation, value: type(value) in types


TESTS.register("defined")(lambda evaluation, value: value is not MISSING)
TESTS.register("undefined")(lambda evaluation, value: value is MISSING)
TESTS.register("none", "null")(lambda evaluation, value: value is None)
TESTS.register("true")(lambda evaluation, value: value is True)
TESTS.register("false")(lambda evaluation, value: value is False)

TESTS.register("boolean")(_create_type_test({bool}))
TESTS.register("number")(_create_type_test(NUMBER_TYPES))
TESTS.register("integer")(_create_type_test({int}))
TESTS.register("float")(_create_type_test({Decimal}))
TESTS.register("string")(_create_type_test({str}))
TESTS.register("list")(_create_type_test({list}))
TESTS.register("mapping")(_create_type_test({dict}))
TESTS.register("sequence", "iterable")(_create_type_test(COLLECTION_TYPES))

TESTS.register("eq", "==", "equalto")(COMPARISON_OPERATORS["eq"])
TESTS.register("ne", "!=")(COMPARISON_OPERATORS["ne"])
TESTS.register("lt", "<", "lessthan")(COMPARISON_OPERATORS["lt"])
TESTS.register("le", "<=")(COMPARISON_OPERATORS["lteq"])
TESTS.register("gt", ">", "greaterthan")(COMPARISON_OPERATORS["gt"])
TESTS.register("ge", ">=")(COMPARISON_OPERATORS["gteq"])
TESTS.register("in")(lambda evaluation, value, /, seq: COMPARISON_OPERATORS["in"](evaluation, value, seq))

TESTS.register("lower")(lambda evaluation, value: evaluation.convert_to_text(value).islower())
TESTS.register("upper")(lambda evaluation, value: evaluation.convert_to_text(value).isupper())


def _compute_remainder(evaluation: Evaluation, value: Json, divisor: Json) -> Json:
    evaluation.consume_fuel(STEP_COST)
    return ARITHMETIC_OPERATORS["%"](evaluation, value, divisor)


TESTS.register("odd")(lambda evaluation, value: _compute_remainder(evaluation, value, 2) == 1)
TESTS.register("even")(lambda evaluation, value: _compute_remainder(evaluation, value, 2) == 0)
TESTS.register("divisibleby")(
    lambda evaluation, value, /, num: _compute_remainder(evaluation, value, num) == 0
)
