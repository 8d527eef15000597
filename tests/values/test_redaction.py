"""Secret detection and redaction in text, without a server."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchyard.values.json import decode, encode
from switchyard.values.redaction import Secret, redact_secrets, redact_truncated_secrets
from tests.support.seeded import seeded

ESCAPES = [
    quote,
    quote_plus,
    html.escape,
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    lambda text: text.encode().decode("latin-1"),
]


def redact_secret(value, text, **fields):
    return decode(redact_secrets(encode(value), [Secret(text, **fields)]))


@seeded
@given(st.text(" /+=&%\"'<\\ż-.a7", min_size=1, max_size=8), st.lists(st.sampled_from(ESCAPES), max_size=2))
def test_secret_is_redacted_under_any_two_escapings(middle, escapes):
    text = secret = f"k7q9{middle}9q7k"
    for escape in escapes:
        text = escape(text)

    assert redact_secret(f"before {text} after", secret) == "before *** after"


@pytest.mark.parametrize("filler", ["&_;", "&ż;", "&amp;", "&amp;amp;", "%26%23", "%25", "\\", "-.", " -"])
def test_text_sharing_only_a_prefix_is_unchanged(filler):
    text = "k7q9k7q9" + filler * 1000

    assert redact_secret(text, "k7q9k7q9 /+&=% - . - . - 9q7k") == text


def test_numbers_and_object_keys_are_never_rewritten():
    value = {"123456": 123456, "amount": 91234567, "note": "pin 123456"}

    assert redact_secret(value, "123456") == value | {"note": "pin ***"}


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("eu", "neutral eu, region=eu, a%20eu", "neutral ***, region=***, a%20***"),
        ("https://shop.example/t0ken", "https://shop.example/t0ken/a?p=2", "https://shop.example/***/a?p=2"),
        ("https://shop.example/t0ken/", "https://shop.example/t0ken/a", "https://shop.example/***/a"),
        ("https://shop.example/t0ken", "t0ken at https://shop.example/", "t0ken at https://shop.example/"),
        ("https://me:pw@shop.example", "https://me:pw@shop.example/a", "https://***@shop.example/a"),
        ("https://shop.example", "https://shop.example/a", "https://shop.example/a"),
    ],
)
def test_only_whole_secret_is_redacted_and_url_keeps_origin(secret, text, expected):
    assert redact_secret(text, secret) == expected


def test_exact_secret_matches_only_an_equal_string():
    assert redact_secret(["production", "in production"], "production", is_exact=True) == [
        "***",
        "in production",
    ]


def test_truncated_secret_is_redacted():
    secrets = [Secret("k7q9" * 30)]

    assert (
        redact_truncated_secrets(f"'{'k7q9' * 15}' is not a duration", secrets) == "'***' is not a duration"
    )


@pytest.mark.parametrize("template", ["got {}", "{} is invalid", "invalid value ({})", 'got "{}"'])
def test_truncated_secret_is_redacted_regardless_of_message_format(template):
    message = template.format("k7q9" * 15)

    assert redact_truncated_secrets(message, [Secret("k7q9" * 30)]) == template.format("***")


def test_short_unquoted_prefix_of_secret_is_not_redacted():
    assert redact_truncated_secrets("password is missing", [Secret("password-k7q9")]) == "password is missing"
