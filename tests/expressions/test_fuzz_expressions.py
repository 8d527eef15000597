"""Property tests: any expression over any data returns JSON or raises ExpressionError."""

from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from switchyard.expressions import ExpressionError, compile_template
from switchyard.expressions.registry import FILTERS, TESTS
from switchyard.values.json import decode, encode
from tests.expressions.support import DataScope
from tests.support.seeded import seeded

EDGE_CASE_VALUES = [
    0,
    -1,
    2,
    10**400,
    10**4300 - 1,
    "",
    "a",
    "nan",
    "1e-400",
    "1d",
    "[1]",
    "2030-01-01T00:00:00Z",
]
EDGE_CASE_VALUES += [Decimal(text) for text in ("1e308", "1e-308", "-0.0", "10.50", "0." + "7" * 1000)]
DATA = st.recursive(
    st.sampled_from([None, True, *EDGE_CASE_VALUES])
    | st.floats(allow_nan=False, allow_infinity=False).map(lambda number: decode(encode(number)))
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)
ATOMS = ["x", "y", "x.a", "vars", "vars.a", "gone", "null", "true", "0", "2", "0.5", "'a'", "[]", "[x, y]"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "<", "in", "and", "or", "if"]
FORMS = [
    *(f"(# {operator} #)" for operator in OPERATORS),
    *(f"(# | {name}{arguments})" for name in FILTERS.functions for arguments in ("", "(#)", "(#, #)")),
    *(f"(# | map('{name}'{arguments}))" for name in FILTERS.functions for arguments in ("", ", #")),
    *(f"(# | select('{name}'{arguments}))" for name in TESTS.functions for arguments in ("", ", #")),
    *(f"(# | {name}(attribute=#))" for name in ("map", "sort", "min", "unique", "sum", "join")),
    *("(-#)", "#[#]", "#[#:#]", "[#, #]", "{#: #}", "range(#, #)", "callback_url(#)", "(# is defined)"),
]
VALID_FORMS = [
    form for form in FORMS if not compile_template("{{ " + form.replace("#", "x") + " }}").problems
]


@st.composite
def expressions(draw, depth=2):
    first, *rest = draw(st.sampled_from(VALID_FORMS)).split("#")
    operands = st.sampled_from(ATOMS) | expressions(depth - 1) if depth else st.sampled_from(ATOMS)
    return first + "".join(draw(operands) + text for text in rest)


def assert_json_result_or_error(template, x, y):
    before = encode([x, y])
    compiled = compile_template(template)
    try:
        result = compiled.evaluate(DataScope(x=x, y=y, vars={"a": y}))
    except ExpressionError as error:
        result = str(error)
    # NaN, tuples, MISSING and non-canonical decimals would not survive the round trip.
    assert repr(decode(encode(result))) == repr(result)
    assert encode([x, y]) == before


@seeded
@given(expressions(), DATA, DATA)
def test_arbitrary_expression_and_data(code, x, y):
    assert_json_result_or_error("{{ " + code + " }}", x, y)


@seeded
@given(st.lists(st.sampled_from([*ATOMS, *OPERATORS, *"{}[]()'\"\\|.,:= \n٣é", "{{", "}}", " is "])))
def test_arbitrary_token_sequence(tokens):
    assert_json_result_or_error("{{ " + "".join(tokens) + " }}", {"a": 1}, [2])
