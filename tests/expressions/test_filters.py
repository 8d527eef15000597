"""Filters: compatibility with Jinja, then Switchyard-specific behaviour."""

from collections.abc import Iterator

import jinja2
import pytest

from switchyard.values.json import decode, encode
from tests.expressions.support import assert_same_json, evaluate_expression, get_evaluation_error

DATA = {
    "words": ["pear", "Fig", "apple", "fig", "Pear"],
    "numbers": [3, -1, 2.5, 0, 8, 3],
    "people": [
        {"name": "bo", "age": 30, "home": {"city": "Oslo"}, "admin": True},
        {"name": "Al", "age": 41, "home": {"city": "Bern"}, "admin": False, "pet": "cat"},
        {"name": "cy", "age": 30, "home": {"city": "bern"}, "admin": True},
    ],
    "record": {"z": "<é & 'ü'>", "a": [1, {"b": None}, []]},
    "text": "  Grüße, a/b?  ",
}

JINJA_COMPATIBLE_EXPRESSIONS = """
[words | length, text | length, record | length, words | first, text | last, record | first]
[words | reverse | list, text | reverse, text | list, record | list, record | items | map('list') | list]
[numbers | sum, numbers | sum(start=1), people | sum('age'), [[1], [2, 3]] | sum(start=[0]), [] | sum]
[numbers | min, words | max, words | min(case_sensitive=true), people | max(attribute='age')]
[numbers | sort, words | sort, words | sort(true), words | sort(case_sensitive=true), record | sort]
[people | sort(attribute='home.city'), people | sort(attribute='admin')]
people | sort(attribute='age,name', reverse=true)
record | items | sort | map('first')
[words | unique(false) | list, words | unique(true) | list, people | unique(false, 'home.city') | list]
[numbers | batch(4) | list, numbers | batch(4, 'x') | list, numbers | batch(linecount=3, fill_with=0) | list]
[-2 | abs, 2.5 | round, 3.14159 | round(2), 25 | round(-1)]
[2.11 | round(1, 'ceil'), -2.1 | round(method='floor')]
['12', ' 7 ', '4.9', -4.9, '1e3', 'x', '', 'nan', none, true, [], '123456789012345678901'] | map('int', 0)
['ff' | int(base=16), '0b11' | int(0, 0), 'x' | int('?')]
['1.5', 2, 'x', none, false] | map('float', default=-1)
[text | lower, text | upper, text | trim, text | trim(' ?G'), 12 | string, 12 | upper]
[text | replace(' ', '_'), text | replace(' ', '', 3), 'ab' | replace('', '-'), 101 | replace(1, 2, count=-1)]
[words | join, numbers | join(', '), people | join(d='/', attribute='name'), 'abc' | join('.')]
[people | map(attribute='pet', default='-') | list, [[1, 2]] | map(attribute=1) | list]
[words | map('replace', 'p', new='b') | list, [none, 0] | map('default', 1, true) | list]
[numbers | select | list, numbers | reject('odd') | list, numbers | select('in', [0, 8]) | list]
[numbers | select('>=', 3) | list, words | select('lower') | list, words | reject('equalto', 'fig') | list]
[people | selectattr('admin') | list, people | rejectattr('home.city', '==', 'Bern') | list]
[people | selectattr('pet', 'defined') | list, people | rejectattr('pet', 'undefined') | list]
[record | tojson, record | tojson(2), text | tojson, 0.25 | tojson]
[text | urlencode, 5 | urlencode, {'a b': text, 'n': 1} | urlencode, [['a', 1], ['a', 2]] | urlencode]
"""


@pytest.mark.parametrize("code", JINJA_COMPATIBLE_EXPRESSIONS.strip().splitlines())
def test_filter_matches_jinja(code):
    expected = jinja2.Environment().compile_expression(code)(**DATA)
    actual = evaluate_expression(code, **decode(encode(DATA)))
    assert_same_json(actual, list(expected) if isinstance(expected, Iterator) else expected)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("[1, true, 1.0, [1], [true], [1.0]] | unique", [1, True, [1], [True]]),
        ("[{'a': 1, 'b': 2}, {'b': 2, 'a': 1}] | unique", [{"a": 1, "b": 2}]),
        ("['aB', 'Ab', 'aB'] | unique", ["aB", "Ab"]),
        ("[{'id': 'aB'}, {'id': 'Ab'}] | unique(attribute='id') | length", 2),
        ("[null, true, [1]] | join(' ')", "null true [1]"),
        ("{'b': true, 'a': null} | string", '{"b":true,"a":null}'),
        ("[11 | round(-1, 'ceil'), -11 | round(-1, 'floor'), 7 | round(2, 'ceil')]", [20, -20, 7]),
        (
            "[' a  b ' | split, 'a,,b' | split(','), 'a,b,c' | split(',', 1)]",
            [["a", "b"], ["a", "", "b"], ["a", "b,c"]],
        ),
        (
            """'{"z": 123456789012345678901, "a": [null]}' | fromjson""",
            {"z": 123456789012345678901, "a": [None]},
        ),
        ("'é?>' | b64encode", "w6k/Pg=="),
        (r"['w6k/Pg==', 'w6k_Pg', 'w6k/\nPg==\n'] | map('b64decode')", ["é?>"] * 3),
        ("'2030-01-01T00:00:00+02:00' | shift(-0.5)", "2029-12-31T21:59:59.500000Z"),
        ("['1970-01-02T00:00:00Z', '1970-01-01T00:00:00.25Z'] | map('timestamp')", [86400, 0.25]),
    ],
)
def test_switchyard_specific_filter_behaviour(code, expected):
    assert_same_json(evaluate_expression(code), expected)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("5 | length", "length: expected a list, an object or text, not a number"),
        ("[] | max", "max: the input is empty"),
        ("[[]] | map('first')", "map: 'first' has no result for an empty item"),
        ("people | map(attribute='pet')", "map: item.pet is missing"),
        ("people | selectattr('home.cty')", "selectattr: item.home.cty is missing; did you mean 'city'?"),
        ("people | map('z' ~ 'z')", "map: unknown filter 'zz'"),
        ("[1, true] | sum", "sum: expected numbers, not a boolean"),
        ("[1e308, 1e308] | sum", "sum: the number is too large"),
        ("[1, 'a'] | sort", "sort: cannot order items that include a number and text"),
        ("[1, true] | min", "min: cannot order items that include a boolean and a number"),
        ("[1] | batch(0)", "batch: 'linecount' must be at least 1"),
        ("[1] | items", "items: expected an object, not a list"),
        ("1 | round(1000)", "round: 'precision' must be between -308 and 308"),
        ("1 | round(0, 'up')", "round: 'method' must be 'common', 'half_up', 'ceil' or 'floor'"),
        ("'1e999' | float", "float: the number is too large"),
        ("digits | int", "int: the number is too large"),
        ("digits | int(base=16)", "int: the number is too large"),
        ("'a' | split('')", "split: empty separator"),
        ("'a!' | b64decode", "b64decode: the text is not valid Base64"),
        ("'7aC9' | b64decode", "b64decode: the decoded bytes are not text in UTF-8"),
        ("[1] | urlencode", "urlencode: expected each item to be a pair of a name and a value"),
        ("'9999-12-31T00:00:00Z' | shift('2d')", "shift: the result is out of range"),
    ],
)
def test_filter_error_message(code, message):
    assert get_evaluation_error(code, digits="9" * 5000, **DATA) == message


@pytest.mark.parametrize(
    "text", ["NaN", "1e999", r'"\ud83d"', "9" * 4301, "[" * 101 + "]" * 101, "{"], ids=len
)
def test_fromjson_rejects_invalid_or_oversized_json(text):
    assert get_evaluation_error("text | fromjson", text=text).startswith("fromjson: ")
