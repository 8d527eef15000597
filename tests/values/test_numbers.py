"""Decimals in JSON, keys, digests, schemas and durations."""

import hashlib

import msgspec
import pytest

from switchyard.values.durations import parse_duration
from switchyard.values.json import MalformedError, compute_fingerprint, decode, encode, parse_json, to_text
from switchyard.values.labels import parse_key, parse_labels
from switchyard.values.schemas import Schema


def parse_text(text):
    return parse_json(text.encode(), max_depth=10)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, text) for text in ("10.50", "-0.0", "0.000000000000000001", "0.00000000", "1." + "3" * 999)),
        ("1e3", "1000.0"),
        ("1.5e1", "15.0"),
        ("1.50E-7", "0.000000150"),
        ("0e999999999", "0.0"),
        ("9" * 40 + "e0", "9" * 40 + ".0"),
        ("1.5e308", "1.5E+308"),
        ("1e-308", "1E-308"),
    ],
    ids=lambda text: text[:24],
)
@pytest.mark.parametrize("sibling", ['"1E-7,"', "1E+100"], ids=["common", "rare"])
def test_number_keeps_its_digits_and_type(text, expected, sibling):
    value = parse_text(f"[{text},{sibling}]")
    assert encode(value).decode() == f"[{expected},{sibling}]"
    assert repr(decode(encode(value))) == repr(value)


@pytest.mark.parametrize(
    "text",
    ["1e309", "-2e308", "1e-309", "1e999999999", "1e" + "9" * 30, "1." + "3" * 1000, "0." + "1" * 2**23],
    ids=lambda text: text[:24],
)
def test_number_out_of_range_is_rejected(text):
    with pytest.raises(MalformedError, match="the number"):
        parse_text(f"[{text}]")


def test_stored_subnormal_float_is_decoded():
    assert encode(decode(b"[5e-324]")) == b"[5E-324]"


def test_exponents_cannot_expand_text_without_bound():
    value = parse_text("[" + "1e308," * 250_000 + "1]")
    assert len(to_text(value)) < 2_000_000
    assert parse_text(to_text(value)) == value


@pytest.mark.parametrize("text", ["10.50", "1e3", "1E22", "1e-7", "-0.0", "0.10000000000000001", "7"])
def test_fingerprint_is_the_digest_of_the_float_encoding(text):
    document = f'{{"b": [{text}], "a": 1}}'
    float_encoding = msgspec.json.encode(msgspec.json.decode(document), order="sorted")
    assert (
        compute_fingerprint(parse_text(document)) == hashlib.blake2b(float_encoding, digest_size=16).digest()
    )


@pytest.mark.parametrize(
    ("text", "key", "label"),
    [
        ("10.50", "10.5", "10.5"),
        ("7.00", "7", "7.0"),
        ("1e3", "1000", "1000.0"),
        ("1e-7", "1e-7", "0.0000001"),
    ],
)
def test_key_and_label_ignore_trailing_zeros(text, key, label):
    number = parse_text(text)
    assert (parse_key(number), parse_labels({"amount": number})) == (key, {"amount": label})


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ('{"multipleOf": 0.01}', "12345678901234567.89", "19.99000000000000000001"),
        ('{"maximum": 0.3}', "0.300", "0.30000000000000000001"),
        ('{"type": "integer"}', "2.0", "2.00000000000000000001"),
        ('{"enum": [10.5]}', "10.50", "10.51"),
        ('{"uniqueItems": true}', "[0.1, 0.10000000000000000001]", "[1, 1.0]"),
    ],
)
def test_schema_compares_decimals_exactly(schema, valid, invalid):
    validator = Schema(parse_text(schema))
    assert [len(validator.list_issues(parse_text(text))) for text in (valid, invalid)] == [0, 1]


def test_duration_accepts_decimal():
    assert repr(parse_duration(parse_text("0.250"))) == "0.25"
