"""Conversion of submitted form fields to JSON values."""

import pytest

from switchyard.values.errors import InvalidRequestError
from switchyard.values.json import decode, encode
from switchyard.web.schema_forms import build_form_fields, describe_recorded, read_fields


def read_form(schema, form_values):
    return read_fields(build_form_fields(schema, "data"), form_values, 10)


def read_property(property_schema, text):
    return read_form({"properties": {"x": property_schema}}, {"data.x": text})["x"]


@pytest.mark.parametrize(
    ("text", "expected_json"),
    [
        ("12.50", "12.50"),
        (" +007 ", "7"),
        ("-.5", "-0.5"),
        ("\N{MINUS SIGN}5.", "-5"),
        ("000", "0"),
        ("1.5E3", "1.5E3"),
        ("3.000000000000000125", "3.000000000000000125"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
    ],
)
def test_number_field_parses_like_json(text, expected_json):
    assert encode(read_property({"type": "number"}, text)) == encode(decode(expected_json))


@pytest.mark.parametrize("type", ["number", "integer"])
@pytest.mark.parametrize(
    "text", ["12,50", "1,250", "1.250,50", "1 250", "1_250", "10²", "12 EUR", "nan", "1e999", ".", "-", "e3"]
)
def test_number_field_rejects_other_formats(type, text):
    with pytest.raises(InvalidRequestError, match="should be a number") as exc_info:
        read_property({"type": type}, text)
    assert exc_info.value.problems[0].path == ("data", "x")


@pytest.mark.parametrize("schema", [{"required": ["x"]}, {"properties": {"x": {"title": "X"}}}])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("200", 200),
        ('"200"', "200"),
        ("true", True),
        ("[1]", [1]),
        ("200 EUR", "200 EUR"),
        ("2027-01-04", "2027-01-04"),
        ("two\r\nlines", "two\nlines"),
    ],
)
def test_untyped_field_parses_as_json_with_text_fallback(schema, text, expected):
    assert encode(read_form(schema, {"data.x": text})) == encode({"x": expected})


@pytest.mark.parametrize("text", ["12,50", "01067", "+15550100", "1 250", "{a: 1}", '"open'])
def test_untyped_field_rejects_ambiguous_text(text):
    with pytest.raises(InvalidRequestError, match="double quotes"):
        read_property({}, text)


def test_undeclared_required_property_has_the_type_of_additional_properties():
    schema = {"required": ["x"], "additionalProperties": {"type": "string"}}
    assert read_form(schema, {"data.x": "200"}) == {"x": "200"}


def test_unchecked_checkbox_is_false_only_if_it_is_required_or_has_a_default():
    boolean = {"type": "boolean"}
    properties = {
        "optional": boolean,
        "required": boolean,
        "on": boolean | {"default": True},
        "off": boolean | {"default": False},
    }
    schema = {"properties": properties, "required": ["required"]}

    assert read_form(schema, {}) == {"required": False, "on": False, "off": False}
    assert read_form(boolean, {}) is False


def test_recorded_values_are_described_by_label_and_as_json():
    fields = build_form_fields({"properties": {"a": {"title": "Amount"}}}, "data")

    assert describe_recorded(fields, {"a": 200, "extra": "200"}) == ["Amount: 200", 'extra: "200"']
    assert describe_recorded(build_form_fields({}, "output"), {"a": 1}) == ['Output: {"a":1}']
    assert describe_recorded(fields, None) == []
