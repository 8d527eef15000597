"""Large realistic workloads fit the fuel budget, and excessive ones exceed it."""

from decimal import Decimal

import pytest

from switchyard.expressions import ExpressionError
from switchyard.values.limits import MIB
from tests.expressions.support import evaluate_expression, get_evaluation_error, render_template

MAX_SIZE_STRING = "a" * (16 * MIB - 2)
OUT_OF_FUEL_MESSAGE = (
    "exceeded the evaluation budget of 110,000,000 units; reduce its input or use a 'script' node"
)


def test_single_value_is_not_measured():
    opaque = object()
    assert render_template("{{ input }}", input=opaque) is opaque
    assert render_template({"a": ["{{ input }}"]}, input=opaque) == {"a": [opaque]}


def test_max_size_value_can_be_copied_three_times():
    assert evaluate_expression("[x, x, x]", x=MAX_SIZE_STRING) == [MAX_SIZE_STRING] * 3
    assert evaluate_expression("x | b64encode | length", x=MAX_SIZE_STRING) == 22_369_620


def test_100k_record_pipeline_fits_budget():
    records = [{"n": n * 7919 % 100_000} for n in range(100_000)]
    code = "x | selectattr('n', '>=', 0) | sort(attribute='n') | map(attribute='n') | select('odd') | sum"
    assert evaluate_expression(code, x=records) == 50_000**2


def test_million_item_range_fits_budget():
    assert evaluate_expression("range(1000000) | list") == list(range(1_000_000))


@pytest.mark.parametrize(
    "code",
    [
        "[x, x, x, x]",
        "{'a': x, 'b': [x, {'c': x}], x: 1}",
        "x ~ x ~ x ~ x",
        "x + x + x",
        "[1] | batch(5, x)",
        "[1] | batch(1000000000000, 0)",
        "range(5) | map(attribute='a', default=x)",
        "[null, null, null, null] | map('default', x)",
        "['a', 'b', 'c', 'd'] | map('int', x)",
        "['a', 'b', 'c', 'd'] | map('float', x)",
        "[[], [], [], []] | map('sum', start=[x])",
        "range(5) | join(x)",
        "'aaaa' | replace('a', x)",
        r"x | replace('a', '\x00')",
        "x | list",
        "x | urlencode",
        "[[1]] | tojson(1000000000)",
        "range(100000000)",
        "range(huge)",
        "range(huge, huge + 100000)",
        "range(100000) | select('in', range(100000))",
        "range(1000) | select('ne', 0) | map('string') | select('in', x)",
        "vars",
    ],
)
def test_expensive_expression_exceeds_budget(code):
    variables = dict.fromkeys("abcde", MAX_SIZE_STRING)
    assert get_evaluation_error(code, x=MAX_SIZE_STRING, huge=10**4000, vars=variables).endswith(
        OUT_OF_FUEL_MESSAGE
    )


@pytest.mark.parametrize(
    "template", [["{{ x }}"] * 5, "{{ x }}" * 4, {"a": "{{ [x, x] }}", "b": "{{ [x, x] }}"}]
)
def test_budget_is_shared_across_template(template):
    with pytest.raises(ExpressionError, match=OUT_OF_FUEL_MESSAGE):
        render_template(template, x=MAX_SIZE_STRING)


@pytest.mark.parametrize(
    "code",
    [
        "small | select('<', huge)",
        "small | select('==', huge)",
        "small | select('in', [huge])",
        "small | batch(1) | select('in', [[huge]])",
        "small | map('round', 308)",
        "large | string",
        "large | join",
        "large | tojson",
    ],
)
def test_expensive_decimal_expression_exceeds_budget(code):
    small, large = [Decimal("1.5")] * 100_000, [Decimal("1e308")] * 200_000
    assert get_evaluation_error(code, small=small, large=large, huge=10**4000).endswith(OUT_OF_FUEL_MESSAGE)


def test_100k_decimal_pipeline_fits_budget():
    records = [{"price": Decimal(n * 7919 % 100_000).scaleb(-2)} for n in range(100_000)]
    code = "x | selectattr('price', '>=', 0) | sort(attribute='price') | map(attribute='price') | map('round', 2) | sum"
    assert evaluate_expression(code, x=records) == Decimal("49999500.00")


def test_unique_resists_integer_hash_collisions():
    colliding = [n * (2**61 - 1) for n in range(100_000)]
    assert evaluate_expression("x | unique", x=colliding) == colliding
