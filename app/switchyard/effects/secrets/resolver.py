"""Resolves secrets in an effect's config just before it is sent, and detects those echoed in the result."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Final, TypeVar
from urllib.parse import SplitResult, urlsplit

from pydantic import ValidationError

from switchyard.effects.errors import AttemptError
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.standalone_evaluation import StandaloneScope
from switchyard.expressions import ExpressionError, compile_template
from switchyard.nodes.base import NodeConfig
from switchyard.nodes.deferred_config import DeferredConfig, Segment
from switchyard.values.json import REDACTED, Json, to_text
from switchyard.values.redaction import Secret, find_secrets
from switchyard.values.secret_patterns import MIN_DISTINCTIVE_LENGTH

C = TypeVar("C", bound=NodeConfig)

_compile_cached: Final = lru_cache(maxsize=1000)(compile_template)


class SecretResolver:
    """Resolves and tracks the secrets of one attempt."""

    def __init__(self, configured: Mapping[str, str]) -> None:
        self._configured = configured
        self._sent_values: set[str] = set()
        # For an HTTP request, the origin that the secrets were sent to.
        self.origin: str | None = None

    @property
    def has_used_secrets(self) -> bool:
        return bool(self._sent_values)

    def resolve_config(self, deferred_config: DeferredConfig, model: type[C]) -> C:
        """Return the resolved config. Errors omit values, since any value may contain a secret."""
        try:
            for deferred_field in deferred_config.deferred_fields:
                deferred_config.render_field(deferred_field, self._evaluate_segment)
            return model.model_validate(deferred_config.config)
        except ValidationError as error:
            field = error.errors()[0]["loc"][0]
        except ValueError:
            field = "url"
        raise AttemptError(
            "invalid_config", f"'{field}' is not valid after its secrets are resolved", status="error"
        )

    def add_sent_value(self, text: str) -> None:
        """Track `text`, a derived form of a secret that is sent."""
        # Skip text that contains a whole secret: only that substring needs redaction.
        if len(text) >= MIN_DISTINCTIVE_LENGTH and not any(
            secret in text for secret in self._sent_values if len(secret) >= MIN_DISTINCTIVE_LENGTH
        ):
            self._sent_values.add(text)

    def list_sent_urls(self) -> list[SplitResult]:
        urls = []
        for text in self._sent_values:
            if text.lower().startswith(("http://", "https://")):
                with suppress(ValueError):
                    urls.append(urlsplit(text))
        return urls

    def find_echoed_secrets(self, encoded: bytes) -> tuple[Secret, ...]:
        """Return the secrets that this attempt sent and that occur in `encoded`, its result."""
        return (
            find_secrets(encoded, (Secret(text, self.origin) for text in sorted(self._sent_values)))
            if self._sent_values
            else ()
        )

    def _evaluate_segment(self, segment: Segment) -> Json:
        template = _compile_cached(segment.content)
        names = {reference.members[0] for reference in template.references if reference.name == "secrets"}
        self._sent_values.update(self._configured[name] for name in names & self._configured.keys())
        try:
            scope = StandaloneScope(
                SYSTEM_ENVIRONMENT, **segment.captured_values or {}, secrets=self._configured
            )
            value = template.evaluate(scope)
        except ExpressionError as error:
            raise self._create_redacted_error(segment, names, error) from None
        strings = set(_iterate_strings(value))
        if not strings <= self._sent_values:  # It may also contain non-secret data, which is not redacted.
            with suppress(ExpressionError):
                strings.difference_update(_iterate_strings(_evaluate_with_placeholders(segment, names)))
        for text in strings:
            self.add_sent_value(text)
        return value

    def _create_redacted_error(
        self, segment: Segment, names: set[str], error: ExpressionError
    ) -> AttemptError:
        if missing := sorted(names - self._configured.keys()):
            message = f"the secret {missing[0]} is not set: set SWITCHYARD_SECRET_{missing[0]}"
            return AttemptError("expression", message, status="error")
        try:  # The message may quote a secret, unless it is identical with placeholder values.
            _evaluate_with_placeholders(segment, names)
        except ExpressionError as placeholder_error:
            if str(placeholder_error) == str(error):
                return AttemptError(
                    "expression", str(error), status="error", redacted_message=error.redacted_message
                )
        return AttemptError(
            "expression", f"an expression fails on the value of secrets.{min(names)}", status="error"
        )


def _evaluate_with_placeholders(segment: Segment, names: set[str]) -> Json:
    """Evaluate `segment` with placeholder secrets, to identify output that is independent of them."""
    scope = StandaloneScope(
        SYSTEM_ENVIRONMENT, **segment.captured_values or {}, secrets=dict.fromkeys(names, REDACTED)
    )
    return _compile_cached(segment.content).evaluate(scope)


def _iterate_strings(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)
    else:
        yield to_text(value)
