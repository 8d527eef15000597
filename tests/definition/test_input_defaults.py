"""`default` in an `input_schema` fills in missing properties."""

import pytest

from switchyard.definition.compiler import compile_definition
from switchyard.definition.input_defaults import apply_input_schema
from switchyard.effects.registry import NODE_TYPES
from tests.support.nodes import node, value
from tests.support.waiting import wait_until

CURRENCY = {"properties": {"currency": {"type": "string", "default": "EUR"}}}
REQUIRED_CURRENCY = CURRENCY | {"required": ["currency"]}
ECHO = value("echo", "{{ input }}")


def apply_schema(schema, input):
    return apply_input_schema(
        compile_definition({"nodes": [ECHO], "input_schema": schema}, NODE_TYPES), input
    )


@pytest.mark.parametrize(
    ("schema", "input", "expected"),
    [
        (REQUIRED_CURRENCY, {}, {"currency": "EUR"}),
        (CURRENCY, {"currency": ""}, {"currency": ""}),
        (CURRENCY, [], []),
        ({"properties": {"note": {"default": "none"}}}, {"note": None}, {"note": None}),
        ({"properties": {"price": CURRENCY}}, {"price": {}}, {"price": {"currency": "EUR"}}),
        ({"properties": {"price": CURRENCY}}, {}, {}),
        ({"properties": {"price": CURRENCY | {"default": {}}}}, {}, {"price": {"currency": "EUR"}}),
        ({"items": {"$ref": "#/$defs/price"}, "$defs": {"price": CURRENCY}}, [{}], [{"currency": "EUR"}]),
        ({"allOf": [CURRENCY]}, {}, {"currency": "EUR"}),
        ({"anyOf": [CURRENCY]}, {}, {}),
        ({"properties": {"next": {"$ref": "#", "default": {}}}}, {}, {"next": {}}),
        (
            {"properties": CURRENCY["properties"] | {"note": {"type": "string", "default": None}}},
            {},
            {"currency": "EUR"},
        ),
    ],
)
def test_missing_properties_get_their_defaults(schema, input, expected):
    assert apply_schema(schema, input) == (expected, [])


def test_invalid_input_is_rejected():
    assert [problem.path for problem in apply_schema(CURRENCY, {"currency": 1})[1]] == [("currency",)]


def test_defaults_over_size_limit_are_rejected():
    _, [problem] = apply_schema({"items": {"properties": {"pad": {"default": "x" * 2**20}}}}, [{}] * 100)

    assert "add more than 16,777,216 bytes" in problem.message


def test_defaults_apply_to_every_trigger_type(api):
    triggers = [
        {"type": "webhook", "auth": {"scheme": "none"}, "when": "{{ input.currency == 'EUR' }}", "wait": 30},
        {"type": "cron", "expression": "* * * * * *"},
    ]
    workflow_key = api.publish(
        ECHO, input_schema=REQUIRED_CURRENCY, triggers=triggers, labels={"in": "{{ input.currency }}"}
    )
    started = api.run_workflow(workflow_key)
    outputs = [
        started["input"],
        api.post(f"/hooks/{workflow_key}", json={}).json(),
        api.run_workflow(api.publish(node("child", "subflow", {"workflow": workflow_key})))["output"],
    ]
    tick = wait_until(
        lambda: [
            execution
            for execution in api.list_items("/executions", workflow=workflow_key)
            if execution["actor"] == "cron"
        ]
    )[0]
    api.patch(f"/workflows/{workflow_key}", json={"enabled": False})

    assert [*outputs, api.wait_until_ended(tick["id"])["output"]] == [{"currency": "EUR"}] * 4
    assert started["labels"] == {"in": "EUR"}
