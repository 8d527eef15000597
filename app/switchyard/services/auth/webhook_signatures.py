"""Verifies webhook signatures against a shared secret."""

import hashlib
import hmac
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Final, Literal, TypeAlias

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

Scheme: TypeAlias = Literal["standard", "github", "stripe", "token"]
Headers: TypeAlias = Mapping[str, str]

# The tolerance of the Stripe and Standard Webhooks libraries.
_TOLERANCE_SECONDS: Final = 300


class SignatureError(ValueError):
    """The request failed authentication. The message is safe to return to the sender."""


def verify_signature(scheme: Scheme, secret: str, headers: Headers, body: bytes) -> None:
    """Raise SignatureError unless the request is authentic. `headers` has lower-case names; `body` is raw."""
    if not secret:
        raise SignatureError("the webhook's secret is empty")
    _VERIFIERS[scheme](secret, headers, body)


def _verify_standard(secret: str, headers: Headers, body: bytes) -> None:
    signature_headers = {
        name: _require_header(headers, name)
        for name in ("webhook-id", "webhook-timestamp", "webhook-signature")
    }
    _check_timestamp(signature_headers["webhook-timestamp"], "webhook-timestamp")
    try:
        webhook = Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        raise SignatureError("the webhook's secret is not whsec_ followed by base64") from None
    try:
        webhook.verify(body, signature_headers, json_parse=False)
    except (WebhookVerificationError, UnicodeError):
        raise _create_mismatch_error("webhook-signature") from None


def _verify_github(secret: str, headers: Headers, body: bytes) -> None:
    if not _matches_any(
        "sha256=" + _compute_hmac(secret, body), [_require_header(headers, "x-hub-signature-256")]
    ):
        raise _create_mismatch_error("x-hub-signature-256")


def _verify_stripe(secret: str, headers: Headers, body: bytes) -> None:
    fields = [
        field.strip().partition("=") for field in _require_header(headers, "stripe-signature").split(",")
    ]
    timestamp = next((value for name, _, value in fields if name == "t"), "")
    _check_timestamp(timestamp, "stripe-signature")
    # There are several during secret rotation. Only v1 is accepted, to prevent a downgrade.
    signatures = [value for name, _, value in fields if name == "v1"]
    if not _matches_any(_compute_hmac(secret, f"{timestamp}.".encode() + body), signatures):
        raise _create_mismatch_error("stripe-signature")


def _verify_token(secret: str, headers: Headers, body: bytes) -> None:
    kind, _, token = _require_header(headers, "authorization").partition(" ")
    if kind.lower() != "bearer":
        raise SignatureError("the header authorization holds no Bearer token")
    if not _matches_any(secret, [token.strip()]):
        raise SignatureError("the Bearer token is wrong")


_VERIFIERS: Final[Mapping[Scheme, Callable[[str, Headers, bytes], None]]] = {
    "standard": _verify_standard,
    "github": _verify_github,
    "stripe": _verify_stripe,
    "token": _verify_token,
}


def _require_header(headers: Headers, name: str) -> str:
    if value := headers.get(name, "").strip():
        return value
    raise SignatureError(f"the header {name} is missing")


def _check_timestamp(text: str, header: str) -> None:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise SignatureError(f"the header {header} holds no timestamp in Unix seconds")
    age = time.time() - int(text)
    if abs(age) > _TOLERANCE_SECONDS:
        direction = "old" if age > 0 else "ahead"
        raise SignatureError(
            f"the timestamp in {header} is more than {_TOLERANCE_SECONDS} seconds {direction}"
        )


def _compute_hmac(secret: str, content: bytes) -> str:
    return hmac.digest(_encode_text(secret), content, "sha256").hex()


def _matches_any(expected: str, candidates: Iterable[str]) -> bool:
    # Compare digests, so that timing does not reveal even the token's length.
    expected_digest = hashlib.sha256(_encode_text(expected)).digest()
    return any(
        hmac.compare_digest(expected_digest, hashlib.sha256(_encode_text(text)).digest())
        for text in candidates
    )


def _encode_text(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _create_mismatch_error(header: str) -> SignatureError:
    return SignatureError(f"no signature in {header} matches this body and the webhook's secret")
