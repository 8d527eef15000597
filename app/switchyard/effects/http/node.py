"""The `http` node."""

import re
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from switchyard.effects.http import urls
from switchyard.nodes.base import Context, FieldMarker, NodeConfig, Text, allow_secret_placeholder, node_type
from switchyard.nodes.outcomes import EffectRequest
from switchyard.values.json import REDACTED, Json, to_text
from switchyard.values.secrecy import CREDENTIAL_HEADERS

_FRAMING_HEADERS: Final = frozenset({"content-length", "transfer-encoding"})
_HEADER_NAME: Final = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL_CHARACTER: Final = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
Fields = Annotated[dict[str, Any] | None, allow_secret_placeholder({})]


def _validate_header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name) or name.lower() in _FRAMING_HEADERS:
        raise ValueError(
            "the header name must be an HTTP token other than Content-Length and Transfer-Encoding"
        )
    return name


def _validate_header_value(value: Json) -> str | None:
    if _CONTROL_CHARACTER.search(text := to_text(value)):
        raise ValueError("a header value cannot contain a line break or another control character")
    return None if value is None else text


Headers = dict[
    Annotated[str, AfterValidator(_validate_header_name)],
    Annotated[Any, AfterValidator(_validate_header_value)],
]


class HttpConfig(NodeConfig):
    exclusive = (("json", "form", "body"),)
    text_fields = ("query", "headers", "form")

    method: Annotated[
        Method, BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)
    ] = Field("GET", description="Case-insensitive.")
    url: Annotated[str, FieldMarker.URL, AfterValidator(urls.normalize_url)] = Field(
        description="Interpolated values are percent-encoded, except one at the start of the URL."
    )
    query: Fields = Field(
        default_factory=dict, description="Query parameters. A list repeats its name, and null is omitted."
    )
    headers: Annotated[Headers | None, allow_secret_placeholder({})] = Field(
        default_factory=dict, description="A header whose value is null is omitted."
    )
    json_body: Any = Field(None, alias="json", description="A body to send as JSON.")
    form: Fields = Field(default_factory=dict, description="A body to send as a URL-encoded form.")
    body: Text | None = Field(None, description="A raw body, sent as UTF-8.")
    expect: list[Annotated[int, Field(ge=100, le=599)]] | None = Field(
        None, min_length=1, description="The statuses that count as success. Default: any 2xx."
    )

    @classmethod
    def redact_for_history(cls, evaluated: Json) -> Json:
        if not isinstance(headers := evaluated.get("headers"), dict):
            return evaluated
        return evaluated | {
            "headers": headers | {name: REDACTED for name in headers if name.lower() in CREDENTIAL_HEADERS}
        }


@node_type(
    "http",
    HttpConfig,
    ports=("success", "timeout"),
    supports_retry=True,
    is_outbound=True,
    has_response_status=True,
    icon="globe",
)
def http(config: HttpConfig, context: Context) -> EffectRequest:
    """Makes an HTTP request. Its output is the response's `status`, `headers` and `body`."""
    host = urls.get_host_and_port(config.url)
    if REDACTED in host:
        # The host comes from a secret that is not resolved yet, so its expression identifies it.
        host += next(
            (
                segment.content
                for deferred_field in context.deferred_config.deferred_fields
                if deferred_field.escape
                for segment in deferred_field.segments
                if segment.kind == "secret"
            ),
            "",
        )
    _flag_echoed_secrets(config.url, context)
    return EffectRequest("http", host, context.deferred_config)


def _flag_echoed_secrets(url: str, context: Context) -> None:
    """Set `has_echoed_secret` and `returns_to_origin`, which determine the hosts that `url` may reach."""
    deferred_config = context.deferred_config
    if echoed := [secret for secret in context.find_secrets(deferred_config.config) if secret.origin]:
        origin = urls.get_origin(url)
        same_origin = {secret.text for secret in echoed if secret.origin == origin}
        confidential = {secret.text for secret in echoed if secret.is_identifiable}
        deferred_config.has_echoed_secret = bool(confidential)
        deferred_config.returns_to_origin = bool(same_origin) and confidential <= same_origin
