"""The errors and references that compilation extracts for publish-time validation."""

import pytest

from switchyard.expressions import ExpressionError, Reference, UrlCall, compile_template
from tests.expressions.support import DataScope, evaluate_expression, get_compile_problems


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "bad syntax: the expression ends too early"),
        ("1 +", "bad syntax: the expression ends too early"),
        ("1 2", "bad syntax: unexpected 'integer'"),
        ("a && b", "bad syntax: unexpected char '&' at 3"),
        ("'open", "bad syntax: '{{' is never closed; look for a missing '}}', brace or quote"),
        ("a[1:2, 3]", "bad syntax: a slice cannot be combined with other subscripts"),
        ("2 ** 3", "the operator '**' is not supported"),
        ("a | lenght", "unknown filter 'lenght'; did you mean 'length'?"),
        ("a is defind", "unknown test 'defind'; did you mean 'defined'?"),
        ("uid()", "unknown function 'uid'; did you mean 'uuid'?"),
        ("a | map('map', 'lowr')", "unknown filter 'lowr'; did you mean 'lower'?"),
        ("a | selectattr('b', 'od')", "unknown test 'od'; did you mean 'odd'?"),
        ("a | upper(1)", "wrong arguments for the filter 'upper': too many positional arguments"),
        ("a | map", "wrong arguments for the filter 'map': missing a required argument: 'attribute'"),
        ("a | select(b=1)", "wrong arguments for the filter 'select': 'b' needs a test"),
        ("a | select('>')", "wrong arguments for the test '>': missing a required argument: 'right'"),
        ("now(1)", "wrong arguments for the function 'now': too many positional arguments"),
        ("a | join(d=1, d=2)", "wrong arguments: a keyword is given twice"),
        ("range(*a)", "arguments cannot be spread with '*' or '**'"),
        ("a.lower()", "values have no methods, so '.lower()' cannot be called; use the filter: | lower"),
        ("a[0]()", "a[0] is not a function"),
        ("{1: 2}", "expected text as the key of an object, not a number"),
        ("1e999", "the number is too large"),
        (r"'\ud83d'", "the string contains a lone surrogate, which is not a valid character"),
    ],
)
def test_compile_problem_message(code, message):
    # Python 3.12 has a different message for a missing keyword-only argument.
    assert [problem.replace("keyword-only ", "") for problem in get_compile_problems(code)] == [message]


@pytest.mark.parametrize(
    ("code", "expected_message"),
    [
        pytest.param("9" * 4301, "too long", id="digits"),
        pytest.param("0x" + "f" * 4000, "too large", id="hexadecimal"),
        pytest.param("'" + "a" * 10_000 + "'", "too long", id="characters"),
        pytest.param("(" * 26 + "1" + ")" * 26, "too deep", id="brackets"),
        pytest.param("1" + " + 1" * 100, "too deep", id="sum"),
        pytest.param("a" + ".b" * 4000, "too deep", id="path"),
        pytest.param("not " * 2000 + "a", "too deep", id="negations"),
    ],
)
def test_oversized_expression_is_rejected(code, expected_message):
    [problem] = get_compile_problems(code)
    assert expected_message in problem


def test_expression_at_depth_limits_evaluates():
    assert evaluate_expression("(" * 25 + "1" + " + 1" * 99 + ")" * 25) == 100


def test_oversized_template_reports_one_problem():
    deep = "{{ 1 }}"
    for _ in range(5000):
        deep = [deep]

    assert len(compile_template(deep).problems) == 1
    assert len(compile_template(["{{ '" + "a" * 9000 + "' }}"] * 100).problems) == 1


def test_whitespace_control_is_not_parsed_as_sign():
    [problem] = compile_template("{{- x }}").problems
    assert "whitespace control" in problem.message


def test_all_problems_are_reported_with_paths():
    template = compile_template({"a": ["ok", "{{ x | foo | bar(y ** 2) }}"], "b": "{{ ) }} {{ z | baz }}"})

    assert [problem.path for problem in template.problems] == [("a", 1)] * 3 + [("b",)] * 2
    assert [reference.name for reference in template.references] == ["x", "y", "z"]
    with pytest.raises(ExpressionError, match="unknown filter 'foo'"):
        template.evaluate(DataScope())


def test_references_include_constant_keys():
    template = compile_template(["{{ [nodes.each['results'][0].a, vars[prev.key].b, null, range(input)] }}"])

    assert template.references == [
        Reference((0,), "nodes", ("each", "results")),
        Reference((0,), "vars", ()),
        Reference((0,), "prev", ("key",)),
        Reference((0,), "input", ()),
    ]


def test_url_calls_include_literal_node_id():
    text = (
        "{{ callback_url('a') }} {{ callback_url(x) }} {{ approval_url(assignee='z', node='b') }} {{ now() }}"
    )

    assert compile_template({"to": text}).calls == [
        UrlCall(("to",), "callback_url", "a"),
        UrlCall(("to",), "callback_url", None),
        UrlCall(("to",), "approval_url", "b"),
    ]
