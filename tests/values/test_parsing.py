from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchyard.values import json
from switchyard.values.durations import parse_duration
from switchyard.values.json import (
    MalformedError,
    TooDeepError,
    compute_fingerprint,
    encode,
    format_pointer,
    is_too_deep,
    parse_json,
)
from switchyard.values.schemas import Schema
from switchyard.values.times import format_time, parse_time
from tests.support.seeded import seeded


@pytest.mark.parametrize(
    ("raw_value", "seconds"),
    [
        (0, 0),
        (1.5, 1.5),
        ("45", 45),
        ("250ms", 0.25),
        ("1h30m", 5400),
        ("1m5ms", 60.005),
        ("2d", 172_800),
        ("P1DT5M", 86_700),
    ],
)
def test_valid_duration_is_parsed(raw_value, seconds):
    assert parse_duration(raw_value) == seconds


@pytest.mark.parametrize(
    "raw_value", ["", "P", "soon", "P1M", "30m1h", "-1s", -1, True, None, 10**400, "366000d"]
)
def test_invalid_duration_is_rejected(raw_value):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(raw_value)


def test_time_is_converted_to_utc():
    assert format_time(parse_time("2030-01-01T01:00:00+02:00")) == "2029-12-31T23:00:00Z"


@pytest.mark.parametrize("raw_value", ["2030-01-01T00:00:00", "0001-01-01T00:00:00+02:00", "noon", 5])
def test_invalid_or_naive_time_is_rejected(raw_value):
    with pytest.raises(ValueError, match="ISO time"):
        parse_time(raw_value)


def test_json_keeps_key_order_big_integers_and_nul():
    raw = b'{"z":123456789012345678901234567890,"a":"\\u0000","f":1.0}'

    assert encode(parse_json(b"\xef\xbb\xbf" + raw, 100)) == raw


@pytest.mark.parametrize("raw", [b"", b"NaN", b"1e999", b'"\\udc00"', b'"\xff"', b"[1,]", b"9" * 5000])
def test_invalid_json_is_rejected(raw):
    with pytest.raises(MalformedError):
        parse_json(raw, 100)


@pytest.mark.parametrize("depth", [4, 100_000])
def test_nesting_is_bounded(depth):
    assert parse_json(b'[[["[[[["],[]]]', 3) == [[["[[[["], []]]
    with pytest.raises(TooDeepError):
        parse_json(b"[" * depth + b"]" * depth, 3)


structural_text = st.text('[]{}"\\x', max_size=5)
nested_values = st.recursive(
    structural_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(structural_text, inner, max_size=3),
)


def get_depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(get_depth, value.values() if isinstance(value, dict) else value), default=0)


@seeded
@given(nested_values, st.sampled_from([1, 3, 1000]))
def test_structural_characters_in_strings_are_not_nesting(value, chunk_bytes):
    encoded, depth = encode([value]), get_depth([value])

    with patch.object(json, "_CHUNK_BYTES", chunk_bytes):
        assert (is_too_deep(encoded, depth - 1), is_too_deep(encoded, depth)) == (True, False)


def test_fingerprint_ignores_key_order():
    assert (
        compute_fingerprint({"a": 1, "b": 2})
        == compute_fingerprint({"b": 2, "a": 1})
        != compute_fingerprint({"a": 2, "b": 1})
    )


def test_pointer_escapes_segments():
    assert format_pointer(["a/b", 0, "~"]) == "/a~1b/0/~0"


def test_schema_issue_has_path():
    schema = Schema({"properties": {"n": {"items": {"type": "integer"}}}})

    assert [problem.path for problem in schema.list_issues({"n": [2**80, "x"]}, ("input",))] == [
        ("input", "n", 1)
    ]


@pytest.mark.parametrize("document", [3, {"type": "text"}, {"$ref": "#/nowhere"}, {"pattern": "("}])
def test_invalid_schema_is_rejected(document):
    with pytest.raises(ValueError, match="JSON Schema"):
        Schema(document)
