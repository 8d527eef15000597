import hmac
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from switchyard.services.auth.webhook_signatures import SignatureError, verify_signature
from tests.support.seeded import seeded

SECRET, BODY = "whsec_c3dpdGNoeWFyZCB0ZXN0cw==", b"\xff not UTF-8"
SCHEMES = ("standard", "github", "stripe", "token")


def create_signed_headers(scheme, age=0):
    timestamp = int(time.time()) - age
    if scheme == "standard":
        signature = Webhook(SECRET).sign("m", datetime.fromtimestamp(timestamp, UTC), BODY)
        return {
            "webhook-id": "m",
            "webhook-timestamp": str(timestamp),
            "webhook-signature": f"v1,old {signature}",
        }
    if scheme == "stripe":
        signature = hmac.digest(SECRET.encode(), b"%d.%b" % (timestamp, BODY), "sha256").hex()
        return {"stripe-signature": f"t={timestamp},v1=old,v1={signature},v0=other"}
    if scheme == "github":
        return {"x-hub-signature-256": "sha256=" + hmac.digest(SECRET.encode(), BODY, "sha256").hex()}
    return {"authorization": f"bearer {SECRET}"}


def test_github_documented_example():
    headers = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }
    verify_signature("github", "It's a Secret to Everybody", headers, b"Hello, World!")
    with pytest.raises(SignatureError, match="matches"):
        verify_signature("github", "It's a Secret to Everybody", headers, b"Hello, World")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_only_correct_secret_is_accepted(scheme):
    verify_signature(scheme, SECRET, create_signed_headers(scheme), BODY)
    for secret in ("whsec_b3RoZXI=", "whsec_", "", "é", "a"):
        with pytest.raises(SignatureError):
            verify_signature(scheme, secret, create_signed_headers(scheme), BODY)


@pytest.mark.parametrize("scheme", SCHEMES[:3])
def test_modified_body_is_rejected(scheme):
    with pytest.raises(SignatureError, match="matches this body"):
        verify_signature(scheme, SECRET, create_signed_headers(scheme), BODY + b" ")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_error_names_missing_header(scheme):
    for name in create_signed_headers(scheme):
        with pytest.raises(SignatureError, match=f"{name} is missing"):
            verify_signature(scheme, SECRET, create_signed_headers(scheme) | {name: ""}, BODY)


@pytest.mark.parametrize("scheme", ["standard", "stripe"])
def test_timestamp_tolerance_is_five_minutes(scheme):
    for age, direction in ((1, "old"), (-1, "ahead")):
        verify_signature(scheme, SECRET, create_signed_headers(scheme, 270 * age), BODY)
        with pytest.raises(SignatureError, match=f"300 seconds {direction}"):
            verify_signature(scheme, SECRET, create_signed_headers(scheme, 330 * age), BODY)


def test_stripe_accepts_only_v1():
    header = create_signed_headers("stripe")["stripe-signature"].replace("v1=", "v0=")
    with pytest.raises(SignatureError, match="matches"):
        verify_signature("stripe", SECRET, {"stripe-signature": header}, BODY)


HEADER_FRAGMENTS = st.sampled_from(
    ["t=", "v1=", "v1,", ",", " ", "Bearer ", "\ud800", "é", "9" * 5000, "²", "nan", "\0"]
)


@seeded
@given(st.sampled_from(SCHEMES), st.lists(HEADER_FRAGMENTS | st.text(max_size=3), max_size=5).map("".join))
def test_malformed_header_raises_signature_error(scheme, value):
    for name in create_signed_headers(scheme):
        with pytest.raises(SignatureError):
            verify_signature(scheme, SECRET, create_signed_headers(scheme) | {name: f"{value}!"}, BODY)
