from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from switchyard.definition.parser import parse_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.json import MalformedError, encode, to_text
from switchyard.values.limits import Limits


def parse_source(text, syntax="yaml"):
    return parse_definition(text if isinstance(text, bytes) else text.encode(), syntax, Limits(), NODE_TYPES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[yes, off, 2030-01-31, 1:30, 1_000, '7', !!str 7]",
            ["yes", "off", "2030-01-31", "1:30", "1_000", "7", "7"],
        ),
        (
            "[~, null, True, 010, 0x1f, 0o17, -1.5e2, 99999999999999999999]",
            [None, None, True, 10, 31, 15, -150.0, 10**20 - 1],
        ),
        ("{true: a, False: b, 404: c, null: d}", {"true": "a", "false": "b", "404": "c", "null": "d"}),
        ("a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}", {"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 3}}),
        ("a: |\n  12\nb: >-\n  true\nc:\n", {"a": "12\n", "b": "true", "c": None}),
        ("%YAML 1.2\n---\na: 1 # note\n...\n---\n", {"a": 1}),
        ('{"a": "\\ud83d\\ude82"}', {"a": "🚂"}),
        ('{\n\t"a": 1\n}', {"a": 1}),
    ],
)
def test_yaml_follows_version_1_2(text, expected):
    assert parse_source(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: |\n  \n    x\n", {"a": "\nx\n"}),
        ("a: |\n        \n    # x\n    y\n", {"a": "\n# x\ny\n"}),
        ("a: >\r\n \r\n   \r\n    x\r\n    y\r\n", {"a": "\n\nx y\n"}),
        ("a: |\n\t\n  x\n\t\n \t \n  # y\nb: 1", {"a": "\nx\n\n\n# y\n", "b": 1}),
        ("a: |\n  x\n  \ty\t# z\n  \t\n", {"a": "x\n\ty\t# z\n\t\n"}),
        ("a: |\n \n   \nb: 1", {"a": "", "b": 1}),
        ("a: x\t# c\nb: 'y'\t# c\nc: [1]\t# c\nd:\t# c\n  - 1\t\n", {"a": "x", "b": "y", "c": [1], "d": [1]}),
        ("a: |\t# c\n  x\nb: >-\t\n  y\n", {"a": "x\n", "b": "y"}),
        ("\t# c\na:\n  b: x\n\t\n\t# c\n \t\n  c: y\n\t", {"a": {"b": "x", "c": "y"}}),
        ("a:\t1\nb\t: !!str\t2\nc: &x\t3\nd:\n-\t*x\t\n", {"a": 1, "b": "2", "c": 3, "d": [3]}),
        ("a: x\ty \t z\nb: x\n \ty\nc: [x\ty,\tz\t]", {"a": "x\ty \t z", "b": "x y", "c": ["x\ty", "z"]}),
        ("%YAML\t1.2\t# c\n---\t# c\na: 1", {"a": 1}),
    ],
)
def test_yaml_accepts_blank_lines_and_separating_tabs(text, expected):
    assert parse_source(text) == expected


@pytest.mark.parametrize(
    "text", ["a:\n\tb: 1", "a:\n  b: x\n\t\tc: 1", "a:\n  - x\n \t- y", "a: |\n  x\n\ty\n"]
)
def test_tab_indentation_is_rejected(text):
    with pytest.raises(MalformedError, match=f"line {len(text.splitlines())}, .*a tab cannot indent"):
        parse_source(text)


@pytest.mark.parametrize("syntax", ["json", "yaml"])
def test_numbers_keep_their_digits(syntax):
    text = "[10.50,3.000000000000000125,0.00000001,-0.0,12345678901234567890123]"
    assert encode(parse_source(text, syntax)).decode() == text


@pytest.mark.parametrize("field", ["query", "headers", "form"])
@pytest.mark.parametrize(
    "scalar",
    ["01067", "+15550100", "2.10", "0x1F", "0o17", "1e3", "12e45678", ".5", "1.", "-0", "True", ".inf", "7"],
)
def test_text_field_preserves_unquoted_scalar(field, scalar):
    (node,) = parse_source(
        f"nodes: [{{config: {{{field}: {{a: {scalar}, b: [{{c: {scalar}}}]}}}}, type: http}}]"
    )["nodes"]
    values = node["config"][field]
    assert [to_text(values["a"]), to_text(values["b"][0]["c"])] == [scalar, scalar]


def test_aliased_scalar_is_preserved_only_in_text_fields():
    document = parse_source("""
        variables: &shared {postcode: &postcode 01067, page: 2, empty: ~}
        nodes:
          - &first {type: http, config: {query: *shared, json: *shared}}
          - {<<: *first, config: {form: {<<: *shared, other: *postcode}}}
          - {<<: *first, type: task}
    """)
    as_numbers = {"postcode": 1067, "page": 2, "empty": None}
    as_written = as_numbers | {"postcode": "01067"}
    assert document["variables"] == as_numbers
    assert [node["config"] for node in document["nodes"]] == [
        {"query": as_written, "json": as_numbers},
        {"form": as_written | {"other": "01067"}},
        {"query": as_numbers, "json": as_numbers},
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_accepts_common_encodings_and_crlf(encoding):
    assert parse_source("# café\r\na: |\r\n  日本\r\n  🚂\r\n".encode(encoding)) == {"a": "日本\n🚂\n"}


def test_json_accepts_byte_order_mark():
    assert parse_source('\ufeff{"a": 1}\r\n', "json") == {"a": 1}


@pytest.mark.parametrize(
    ("syntax", "text", "reason"),
    [
        ("json", '{"a": {"b": 1, "b": 2}}', "'b' appears twice"),
        ("json", "a: 1", "not valid JSON"),
        ("yaml", "a: 1\nb: 2\na: 3", "line 3, column 1: the key 'a' appears twice"),
        ("yaml", "true: 1\n'true': 2", "appears twice"),
        ("yaml", "when: {{ input.ok }}", "needs quotes"),
        ("yaml", "a:\n\tb: 1", "line 2"),
        ("yaml", "a: 1\n---\nb: 2", "contains 2 documents"),
        ("yaml", "a: .nan", "JSON has no number"),
        ("yaml", "a:\n  b: 1e999999999", "line 2, column 6: JSON has no number 1e999999999"),
        ("yaml", "a: 1e-400", "closer to zero"),
        ("yaml", "a: !!binary aGk=", "no JSON equivalent"),
        ("yaml", "a: &x [*x]", "undefined or enclosing anchor"),
        ("yaml", 'a: "\\ud800"', "not valid YAML"),
        ("yaml", "a: café".encode("latin-1"), "at position 6; is the file saved as UTF-8"),
        ("yaml", "a: b".encode("utf-16-le"), "saved as UTF-8"),
        ("yaml", "[" * 101 + "]" * 101, "nested more than 100"),
    ],
)
def test_malformed_source_is_rejected_with_reason(syntax, text, reason):
    with pytest.raises(MalformedError, match=reason):
        parse_source(text, syntax)


def test_alias_expansion_is_size_limited():
    levels = [f"- &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(12)]

    with pytest.raises(MalformedError, match="with its aliases"):
        parse_source("\n".join(["- &l0 word", *levels]))


YAML_FRAGMENTS = [
    *"[]{}:,-?#|>'\"\n\t \\a1%!",
    "&a ",
    "*a",
    ": ",
    "<<",
    "---",
    "!!int ",
    "%YAML 1.1\n",
    "\\U",
    "ffffffff",
    "\0",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(YAML_FRAGMENTS), max_size=12).map("".join), st.sampled_from(["json", "yaml"]))
def test_arbitrary_text_parses_or_raises_malformed_error(text, syntax):
    with suppress(MalformedError):
        parse_source(text, syntax)
