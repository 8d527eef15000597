"""Builds the request of an `http` attempt, and tracks the secrets that it sends."""

import base64
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec

from switchyard.effects.handler import AttemptContext
from switchyard.effects.http.form_fields import flatten_fields
from switchyard.effects.http.node import HttpConfig
from switchyard.effects.http.urls import get_origin
from switchyard.values.json import encode
from switchyard.values.redaction import MIN_UNIQUE_LENGTH

if TYPE_CHECKING:
    from switchyard.effects.secrets.resolver import SecretResolver


class HttpRequest(msgspec.Struct, kw_only=True):
    method: str
    url: str  # Absolute and percent-encoded; sent unchanged.
    headers: dict[str, str]
    body: bytes | None
    expect: list[int] | None  # None means 2xx.
    trusted_host: bool  # The workflow's author chose the host, so it may be private.
    uses_secret: bool


def build_request(attempt: AttemptContext) -> HttpRequest:
    deferred_config, resolver = attempt.decode_deferred_config(), attempt.secrets
    config = resolver.resolve_config(deferred_config, HttpConfig)
    default_headers = {"Idempotency-Key": attempt.idempotency_key, **attempt.trace_headers}
    url, body = config.url, None
    if config.query and (query := urlencode(flatten_fields(config.query), quote_via=quote)):
        url += ("&" if "?" in url else "?") + query
    if "json_body" in config.model_fields_set:
        body, default_headers["Content-Type"] = encode(config.json_body), "application/json"
    elif "form" in config.model_fields_set and config.form is not None:
        body = urlencode(flatten_fields(config.form)).encode()
        default_headers["Content-Type"] = "application/x-www-form-urlencoded"
    elif config.body is not None:
        body, default_headers["Content-Type"] = config.body.encode(), "text/plain; charset=utf-8"
    headers = default_headers
    if config.headers:
        configured_headers = {name: value for name, value in config.headers.items() if value is not None}
        overridden = {name.lower() for name in configured_headers}
        headers = {
            name: value for name, value in default_headers.items() if name.lower() not in overridden
        } | configured_headers
    if any(deferred_field.escape == "url" for deferred_field in deferred_config.deferred_fields):
        _track_url_secrets(config.url, resolver)
    if resolver.has_used_secrets:
        resolver.origin = get_origin(config.url)
    return HttpRequest(
        method=config.method,
        url=url,
        headers=headers,
        body=body,
        expect=config.expect,
        trusted_host=not deferred_config.host_from_data or deferred_config.returns_to_origin,
        uses_secret=resolver.has_used_secrets or deferred_config.has_echoed_secret,
    )


def _track_url_secrets(url: str, resolver: "SecretResolver") -> None:
    """Track the Basic credentials and the request target of `url`: a secret may be echoed in either form."""
    parts = urlsplit(url)
    if parts.username is not None:
        credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        resolver.add_sent_value(base64.b64encode(credentials.encode()).decode())
        resolver.add_sent_value(unquote(parts.password or parts.username))
    for secret in resolver.list_sent_urls():
        target = secret._replace(scheme="", netloc="", fragment="").geturl().rstrip("/")
        for text in (target, *(value for _, value in parse_qsl(secret.query))):
            # A shorter value could occur in a response by coincidence.
            if len(text) >= MIN_UNIQUE_LENGTH:
                resolver.add_sent_value(text)
