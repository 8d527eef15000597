"""Names, fields, missing values and functions."""

import pytest

from switchyard.expressions import ExpressionError, compile_template
from tests.expressions.support import DataScope, assert_same_json, evaluate_expression, get_evaluation_error

NAMES = {
    "input": {"cart": {"total": 3, "items": [{"n": 1}, {"n": 2}]}, "nothing": None, "word": "hello"},
    "nodes": {"a": {"ok": True}, "b": 2},
}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("input.cart.items.0.n", 1),
        ("input['ca' ~ 'rt'].items[-1]['n']", 2),
        ("[input.word[1], input.word[1:-1], input.word[::-2]]", ["e", "ell", "olh"]),
        ("input.no.such[0].thing[1:] | default(1)", 1),
        ("input.nothing.below | default(1)", 1),
        ("[unknown is defined, nodes.c.d is undefined, input.nothing is defined]", [False, True, True]),
        ("[0 | default(1), 0 | default(1, true), null | default]", [0, 1, ""]),
        ("input.word | default(1 / 0)", "hello"),
        ("([] | first).n | default(0)", 0),
        ("(input.no if true else 1) | default(2)", 2),
        ("[range(3), range(5, 0, -2), range(3, 1)]", [[0, 1, 2], [5, 3, 1], []]),
        ("approval_url(assignee='ada', node='ok')", "approval_url/ok/ada"),
        ("now() | shift('1h')", "2030-01-31T10:00:00Z"),
    ],
)
def test_path_lookup(code, expected):
    assert_same_json(evaluate_expression(code, **NAMES), expected)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("prev", "prev is missing"),
        ("input.cart.totl", "input.cart.totl is missing; did you mean 'total'?"),
        ("input['x-' ~ 1]", "input['x-1'] is missing"),
        ("input.cart.items[2]", "input.cart.items[2] is missing: the length of input.cart.items is 2"),
        ("input.cart.items[true]", "input.cart.items[true] is missing: input.cart.items is a list"),
        ("input.cart.items[-1].z", "input.cart.items[-1].z is missing"),
        ("input.word.__class__", "input.word.__class__ is missing: input.word is text"),
        ("nodes.c.ok", "nodes.c is missing"),
        ("input.z is none", "input.z is missing"),
        ("(input.z + 1) | default(0)", "input.z is missing"),
        ("input.cart[input.z] | default(0)", "input.z is missing"),
        ("input.y | default(input.z)", "input.z is missing"),
        ("input.word[::0]", "the step of a slice cannot be zero"),
        ("input.cart[1:]", "expected a list or text to slice, not an object"),
        ("range(1.5)", "expected an integer, not a decimal number"),
        ("range(1, 2, 0)", "the step of a range cannot be zero"),
        ("callback_url([])", "expected text, not a list"),
    ],
)
def test_lookup_error_names_path(code, message):
    assert get_evaluation_error(code, **NAMES) == message


@pytest.mark.parametrize("name", ["nodes", "vars", "loop", "loops", "secrets"])
def test_only_referenced_members_are_loaded(name):
    scope = DataScope(**{name: {"a": 1, "b": 2, "c": 3, "large": 4}}, key="c")

    result = compile_template(f"{{{{ {name}.a + {name}['b'] + {name}[key] }}}}").evaluate(scope)

    assert result == 6
    assert scope.accesses == [(name, "a"), (name, "b"), "key", (name, "c")]


def test_entire_namespace_is_readable():
    assert evaluate_expression("nodes", **NAMES) == NAMES["nodes"]


@pytest.mark.parametrize("exception", [KeyError, ValueError, OverflowError, RecursionError, ExpressionError])
@pytest.mark.parametrize(
    "code", ["x | default(1)", "nodes.a.b is defined", "1 + x", "1 < 2 < x", "[] | join(x)", "now() | upper"]
)
def test_scope_exception_propagates_unchanged(code, exception):
    raised = exception("not loaded")

    class FailingScope:
        def read_name(self, *arguments):
            raise raised

        read_member = call_function = read_name

    with pytest.raises(exception) as exc_info:
        compile_template(["{{ " + code + " }}"]).evaluate(FailingScope())
    assert exc_info.value is raised
    assert raised.args == ("not loaded",)
