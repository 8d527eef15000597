"""Literals, operators and tests."""

import pytest

from tests.expressions.support import assert_same_json, evaluate_expression, get_evaluation_error


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("[null, none, None, (1, 2), 1_000, 0x10]", [None, None, None, [1, 2], 1000, 16]),
        (r"'\ud83d\ude82'", "🚂"),
        ("[6 / 2, -7 // 2, -7 % 2, 10 * 1.5, -(1 - 3), +1]", [3.0, -4, 1, 15.0, 2, 1]),
        ("100000000000000000001 * 3 - 1", 300000000000000000002),
        ("['a' + 'b', [1] + [2], 1 ~ null ~ [true] ~ ('x' if false)]", ["ab", [1, 2], "1null[true]"]),
        ("[0 or 'a', 1 and [], not '', false and 1 / 0, true or 1 / 0]", ["a", [], True, False, True]),
        ("[1 if [] else 2, 1 if false]", [2, None]),
        ("{'a' ~ 1: 2}", {"a1": 2}),
    ],
)
def test_operator_result(code, expected):
    assert_same_json(evaluate_expression(code), expected)


@pytest.mark.parametrize(
    "code",
    [
        "1 == 1.0 and [{'a': 1, 'b': 2}] == [{'b': 2.0, 'a': 1}]",
        "true != 1 and false != 0 and null != false and '1' != 1",
        "[[true]] != [[1]] and {'a': [0]} != {'a': [false]}",
        "9007199254740993 != 9007199254740992.0",
        "1 not in [true] and [true] not in [[1]] and 1 in [true, 1.0]",
        "'a' in {'a': 1} and [] not in {'a': 1} and 'ell' in 'hello' and 'a' in ['a']",
        "1 < 2 <= 2 != 3 and not (2 < 1 < 1 / 0)",
        "'B' < 'a' and [1, 'b'] > [1, 'a'] and false < true",
        "true is boolean and true is not number and true is not integer and 1 is not true",
        "1 is integer and 1.0 is float and 1.0 is number and null is null",
        "[] is list and 'a' is not list and 'a' is sequence and {} is mapping",
        "3 is odd and -4 is even and 9 is divisibleby 3 and 9 is not divisibleby(num=2)",
        "1 is in [1] and 1 is eq 1.0 and 1 is ne true and 1 is lt 2 and 2 is ge 2",
    ],
)
def test_condition_is_true(code):
    assert evaluate_expression(code) is True


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("'5' > 1", "cannot compare text with a number"),
        ("true > 0", "cannot compare a boolean with a number"),
        ("null <= null", "cannot compare null with null"),
        ("[true] < [2]", "cannot compare the items of a list with a list"),
        ("1 in 'a1'", "cannot apply 'in' to a number and text"),
        ("true + 1", "cannot apply '+' to a boolean and a number"),
        ("'a' + 1", "cannot apply '+' to text and a number; '~' joins values as text"),
        ("'a' * 3", "cannot apply '*' to text and a number"),
        ("'%s' % 1", "cannot apply '%' to text and a number"),
        ("-true", "expected a number, not a boolean"),
        ("1 % 0", "division by zero"),
        ("1e308 + 1e308", "the number is too large"),
        ("largest + 1", "the number is too large"),
        ("-largest", "the number is too large"),
        ("largest / 1", "the number is too large"),
        ("{largest: 1}", "expected text as the key of an object, not a number"),
        ("true is odd", "odd: cannot apply '%' to a boolean and a number"),
    ],
)
def test_operator_error_message(code, message):
    assert get_evaluation_error(code, largest=10**4300 - 1) == message
