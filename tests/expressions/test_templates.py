"""Template evaluation: string interpolation and nested structures."""

import pytest

from switchyard.expressions import (
    ExpressionError,
    compile_template,
    has_expression,
    is_single_expression,
    split_text,
)
from tests.expressions.support import DataScope, assert_same_json, render_template


@pytest.mark.parametrize("text", ["{{ x }}", "{{x}}", "{{ x }}\n", "\n  {{\n x\n }}\r\n\r\n"])
def test_single_expression_keeps_type(text):
    assert is_single_expression(text)
    assert render_template(text, x=[1]) == [1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" {{ x }}", " [1]"),
        ("{{ x }} ", "[1] "),
        ("{{ x }}{{ x }}", "[1][1]"),
        ("a\r\n{{ x }}\rb\n\n", "a\r\n[1]\rb\n\n"),
        ("{% if %} {# {{ x }} #} }}", "{% if %} {# [1] #} }}"),
        ('{"a":{{ x }}}', '{"a":[1]}'),
        ("{{ null }} {{ true }} {{ 1.0 }} {{ 'é' }} {{ {'a': 'é'} }}", 'null true 1.0 é {"a":"é"}'),
        ("<{{ 'a' if false }}>", "<>"),
    ],
)
def test_interpolation_preserves_literal_text(text, expected):
    assert has_expression(text)
    assert not is_single_expression(text)
    assert render_template(text, x=[1]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ '}}' }}", "}}"),
        (r"""{{ "\"}}" ~ '\\' }}""", '"}}\\'),
        ("{{ {'a': {'b': 1}} }}", {"a": {"b": 1}}),
        ("{{{'a':{}}}}", {"a": {}}),
        ("{{-1}}", -1),
    ],
)
def test_braces_inside_an_expression_do_not_end_it(text, expected):
    assert render_template(text) == expected


def test_data_and_keys_are_not_evaluated():
    assert render_template({"{{ x }}": "{{ x }}"}, x="{{ 1 }}") == {"{{ x }}": "{{ 1 }}"}


def test_template_preserves_key_order_and_is_reusable():
    template = compile_template({"z": ["{{ x }}", 1], "m": None, "a": "{{ x + 1 }}"})

    first, second = (template.evaluate(DataScope(x=x)) for x in (1, 5))

    assert_same_json([first, second], [{"z": [1, 1], "m": None, "a": 2}, {"z": [5, 1], "m": None, "a": 6}])


def test_verbatim_paths_are_not_evaluated():
    template = compile_template(
        {"code": "{{ (", "all": [{"a": "{{ y }}"}, "{{ x }}"]}, [("code",), ("all", 0)]
    )

    assert template.problems == []
    assert [reference.name for reference in template.references] == ["x"]
    assert template.evaluate(DataScope(x=1)) == {"code": "{{ (", "all": [{"a": "{{ y }}"}, 1]}


@pytest.mark.parametrize(
    ("value", "is_constant"), [(None, True), ({"{{ a }}": ["}}", "{%"]}, True), ({"a": ["{{ 1 }}"]}, False)]
)
def test_template_without_expressions_is_constant(value, is_constant):
    assert compile_template(value).is_constant is is_constant


def test_split_segments_evaluate_to_strings():
    segments = split_text("/a/{{ x }}{{ 'b' if false }}?{{ [x] }}\n")

    values = [render_template(segment, x=1) if is_code else segment for segment, is_code in segments]

    assert values == ["/a/", "1", "", "?", "[1]", "\n"]


def test_single_expression_is_one_segment():
    [(segment, is_code)] = split_text("{{ x }}\n")
    assert (render_template(segment, x=1), is_code) == (1, True)


def test_error_quotes_failing_expression():
    with pytest.raises(ExpressionError) as exc_info:
        render_template({"a": "{{ x }} of {{ 1 / x }}"}, x=0)
    assert str(exc_info.value) == "division by zero (in {{ 1 / x }})"
