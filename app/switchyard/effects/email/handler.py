"""The handler and the stub of the `email` node."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from typing import TYPE_CHECKING

from switchyard.effects.email.node import EmailConfig, email
from switchyard.effects.errors import AttemptError
from switchyard.effects.handler import AttemptContext, EffectHandler
from switchyard.effects.stub import Stub, StubbedAttempt, StubFunction
from switchyard.values.json import Json
from switchyard.values.limits import Limits

if TYPE_CHECKING:
    from switchyard.effects.email.smtp import SmtpClient
    from switchyard.settings import Settings


class EmailStub(Stub):
    fail: str | None = None
    retryable: bool = True


class EmailHandler(EffectHandler["SmtpClient", EmailStub]):
    node_type = email
    stub_model = EmailStub

    def get_concurrency_limits(self, settings: "Settings") -> Mapping[str, int]:
        return {"": settings.max_mails}

    def lifespan(self, settings: "Settings") -> AbstractAsyncContextManager["SmtpClient"]:
        from switchyard.effects.email.smtp import SmtpClient

        smtp_url = settings.smtp_url.get_secret_value() if settings.smtp_url else None
        return nullcontext(SmtpClient(smtp_url, settings.smtp_from))

    async def execute(self, client: "SmtpClient", attempt: AttemptContext) -> Json:
        from switchyard.effects.email.mime import EmailRequest

        config = attempt.secrets.resolve_config(attempt.decode_deferred_config(), EmailConfig)
        return await client.send(EmailRequest(**dict(config), idempotency_key=attempt.idempotency_key))

    def create_stub(self, limits: Limits, exit_stack: ExitStack) -> StubFunction[EmailStub]:
        return _build_stub_output


def _build_stub_output(stub: EmailStub, attempt: StubbedAttempt) -> Json:
    if stub.fail is not None:
        raise AttemptError("connection", stub.fail, retryable=stub.retryable)
    return {"message_id": "<stand-in@switchyard.invalid>"}
