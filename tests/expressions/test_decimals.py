"""Decimal arithmetic, conversions and number formatting."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchyard.values.json import decode, encode
from tests.expressions.support import (
    evaluate_expression,
    get_compile_problems,
    get_evaluation_error,
    render_template,
)
from tests.support.seeded import seeded


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1.10 - 1", "0.10"),
        ("1.1 * 3", "3.3"),
        ("2 / 3", "0." + "6" * 33 + "7"),
        ("4 / 2", "2.0"),
        ("100 / 0.1", "1000.0"),
        ("1e3", "1000.0"),
        ("1_0.5_0", "10.50"),
        ("0 * -1.5", "0.0"),
        ("1e40 + 1", "1" + "0" * 40 + ".0"),
        ("1 / 10000000", "0.0000001"),
        ("-1." + "1" * 50, "-1." + "1" * 50),
        ("-1." + "1" * 50 + " | abs", "1." + "1" * 50),
        ("[0.3 // 0.1, -7.5 // 2, 7.5 // -2, 1e50 // 1e10 == 1e40]", "[3.0,-4.0,-4.0,true]"),
        ("[0.3 % 0.1, -7.5 % 2, 7.5 % -2, -4.0 % 2, 1e300 % 7]", "[0.0,0.5,-0.5,0.0,1.0]"),
        ("[0.1, 0.1, 0.1] | sum", "0.3"),
        ("[1e40, 1, 0.5, -1e40] | sum", "1.5"),
        ("(0.29 * 100) | int", "29"),
        ("[-4.9, '12345678901234567890.9', 1e25] | map('int')", f"[-4,12345678901234567890,{10**25}]"),
        ("[' 10.50 ', 3, '1e2', '.5'] | map('float')", "[10.50,3.0,100.0,0.5]"),
        ("['x' | int(null), 'inf' | float(-1), [] | int(default=0)]", "[null,-1,0]"),
        ("[1.005, 1.015, -1.005, 2.5] | map('round', 2)", "[1.00,1.02,-1.00,2.5]"),
        ("[1.005, -1.005, -0.001] | map('round', 2, 'half_up')", "[1.01,-1.01,0.00]"),
        ("[25, -25, 25.0] | map('round', -1, 'half_up')", "[30,-30,30.0]"),
        (f"{10**50 + 15} | round(-1)", str(10**50 + 20)),
        ("'9999-01-01T00:00:00.000001Z' | timestamp", "253370764800.000001"),
        ("'[10.50, 1e-7]' | fromjson | tojson", "[10.50, 0.0000001]"),
        ("{'b': 1e40, 'a': [1e-40]} | tojson", f'{{"a": [0.{"0" * 39}1], "b": {10**40}.0}}'),
        ("[1e-7, 1e40] | join(' ')", f"0.0000001 {10**40}.0"),
        ("[0.1, 0.10, 0.10000000000000000001, 1e2, 100] | unique", "[0.1,0.10000000000000000001,100.0]"),
        (
            "[[0.1] == [0.10], [0.1] == [0.10000000000000000001], 0.1 in [0.10], 1.0 in [true]]",
            "[true,false,true,false]",
        ),
        (f"[1e40 == {10**40}, 1e40 < {10**40 + 1}, [{10**40 + 1}, 1e40] | min == 1e40]", "[true,true,true]"),
        ("[(4 / 2) is float, 19.99 is divisibleby 0.01, -3.0 is odd]", "[true,true,true]"),
    ],
)
def test_result_has_the_same_type_and_text_after_storage(code, expected):
    result = evaluate_expression(code)
    restored = decode(encode(result))
    assert repr(restored) == repr(result)
    assert render_template("={{ x }}", x=restored) == f"={expected}"


def test_every_amount_in_cents_is_exact():
    code = "[(x * 100) | int, x | round(2, 'floor'), x | round(2, 'ceil')]"
    amounts = [Decimal(cents).scaleb(-2) for cents in range(0, 10_000, 7)]
    assert [evaluate_expression(code, x=x) for x in amounts] == [[x * 100, x, x] for x in amounts]


@pytest.mark.parametrize("name", ["int", "float"])
@pytest.mark.parametrize("value", ["12,50", "", "nan", "-Infinity", "1__0", "12 EUR", None, [1], {}])
def test_conversion_of_a_non_number_fails_without_a_default(name, value):
    assert "is not a number; pass 'default'" in get_evaluation_error(f"x | {name}", x=value)
    assert evaluate_expression(f"x | {name}(default='none')", x=value) == "none"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("0.0 / 0", "division by zero"),
        ("1.5 % 0.0", "division by zero"),
        ("1e308 * 10", "the number is too large"),
        ("1e-308 / 10", "the number is closer to zero than 1e-308"),
        ("1e-999999999", "the number is closer to zero than 1e-308"),
        ("'1e999999999' | int", "int: the number is too large"),
        ("'1e99999999999999999999' | float", "float: the number's exponent is out of range"),
        ("digits | float", "float: the number has more than 1,000 digits"),
    ],
)
def test_number_out_of_range_is_an_error(code, message):
    assert get_evaluation_error(code, digits="0." + "1" * 2**20) == message


def test_oversized_literal_is_rejected_at_compilation():
    assert get_compile_problems("1e999999999") == ["the number is too large"]


@seeded
@given(
    st.dictionaries(st.text(), st.text(st.sampled_from('\\"u0\0\n\x7fé🚂')) | st.lists(st.text(), max_size=2))
)
def test_tojson_escapes_text_like_the_standard_library(value):
    expected = json.dumps(value, sort_keys=True).translate(
        {ord(character): f"\\u{ord(character):04x}" for character in "<>&'"}
    )
    assert evaluate_expression("x | tojson", x=value) == expected
