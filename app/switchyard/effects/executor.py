"""Executes one attempt of an effect with the handler for its kind, and returns the result."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Final, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from switchyard.effects.errors import AttemptError
from switchyard.effects.handler import AnyEffectHandler, AttemptContext
from switchyard.effects.secrets.resolver import SecretResolver
from switchyard.engine.messages import WaitResolved
from switchyard.engine.rules import calls
from switchyard.settings import Settings
from switchyard.values.json import compute_tag, encode


class EffectAttempt(Struct, omit_defaults=True):
    """The body of an outbox row. A stored format."""

    kind: str
    request: Raw
    idempotency_key: str = field(name="unique")
    timeout: float
    traceparent: str | None = None


decode_attempt: Final = msgspec.json.Decoder(EffectAttempt).decode


def get_partition_key(kind: str, target: str) -> int:
    return compute_tag("lane", kind, target)


class _OpenHandler(NamedTuple):
    handler: AnyEffectHandler
    client: object


class EffectExecutor:
    def __init__(self, settings: Settings, open_handlers: Sequence[_OpenHandler]) -> None:
        self._secrets = settings.secrets
        self._handlers_by_kind = {entry.handler.kind: entry for entry in open_handlers}
        # The concurrency limits that replace `max_calls_per_host`, by partition key.
        self.partition_limits = {
            get_partition_key(handler.kind, target): limit
            for handler, _ in open_handlers
            for target, limit in handler.get_concurrency_limits(settings).items()
        }

    async def execute_attempt(
        self, key: str, attempt: EffectAttempt, trace_headers: Mapping[str, str]
    ) -> WaitResolved:
        if attempt.kind not in self._handlers_by_kind:
            message = f"this server has no handler for the effect kind '{attempt.kind}'"
            return WaitResolved(key, "error", code="internal", message=message)
        handler, client = self._handlers_by_kind[attempt.kind]
        resolver = SecretResolver(self._secrets)
        context = AttemptContext(
            attempt.request, attempt.idempotency_key, attempt.timeout, trace_headers, resolver
        )
        try:
            async with asyncio.timeout(attempt.timeout):
                result = await handler.execute(client, context)
        except TimeoutError:
            return calls.create_timeout_message(key, attempt.timeout)
        except AttemptError as error:
            return WaitResolved(
                key,
                error.status,
                code=error.code,
                message=error.message,
                redacted_message=error.redacted_message,
                details=error.details,
                retryable=error.retryable,
                retry_after=error.retry_after,
                sensitive=handler.get_failure_secrecy(),
                secrets=resolver.find_echoed_secrets(encode([error.message, error.details])),
            )
        output = encode(result)
        return WaitResolved(
            key,
            output=Raw(output),
            sensitive=handler.get_secrecy(result),
            secrets=resolver.find_echoed_secrets(output),
        )


@asynccontextmanager
async def open_executor(
    settings: Settings, handlers: Iterable[AnyEffectHandler]
) -> AsyncIterator[EffectExecutor]:
    """Yield an executor for `handlers`, whose lifespans last until the context exits."""
    async with AsyncExitStack() as exit_stack:
        open_handlers = [
            _OpenHandler(handler, await exit_stack.enter_async_context(handler.lifespan(settings)))
            for handler in handlers
        ]
        yield EffectExecutor(settings, open_handlers)
