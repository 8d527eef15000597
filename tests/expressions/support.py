"""A Scope backed by plain data, and helpers that evaluate expressions in it."""

import pytest

from switchyard.expressions import MISSING, ExpressionError, compile_template
from switchyard.values.json import create_encoder

# Jinja's `tojson` returns a subclass of str.
encode = create_encoder(str.__str__)


class DataScope:
    def __init__(self, **names):
        self.names = names
        self.accesses = []

    def read_name(self, name):
        self.accesses.append(name)
        return self.names.get(name, MISSING)

    def read_member(self, name, key):
        self.accesses.append((name, key))
        return self.names.get(name, {}).get(key, MISSING)

    def call_function(self, function, arguments):
        return "2030-01-31T09:00:00Z" if function == "now" else "/".join([function, *arguments])


def render_template(template, **names):
    compiled = compile_template(template)
    assert compiled.problems == []
    return compiled.evaluate(DataScope(**names))


def evaluate_expression(code, **names):
    return render_template("{{ " + code + " }}", **names)


def get_evaluation_error(code, **names):
    """Return the error message from evaluating `code`, without the quoted expression."""
    with pytest.raises(ExpressionError) as exc_info:
        evaluate_expression(code, **names)
    return str(exc_info.value).partition(" (in {{")[0]


def get_compile_problems(code):
    problems = compile_template("{{ " + code + " }}").problems
    return [problem.message.partition(" (in {{")[0] for problem in problems]


def assert_same_json(actual, expected):
    """Compare as JSON. Unlike `==`, this distinguishes true, 1 and 1.0, and key order."""
    assert encode(actual) == encode(expected)
