"""The handler and the stub of the `http` node."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from pydantic import Field

from switchyard.effects.errors import AttemptError
from switchyard.effects.handler import AttemptContext, EffectHandler
from switchyard.effects.http.node import http
from switchyard.effects.http.request import build_request
from switchyard.effects.stub import StringMap, Stub, StubbedAttempt, StubFunction
from switchyard.values.json import Json
from switchyard.values.limits import Limits
from switchyard.values.secrecy import CREDENTIAL_HEADERS, SENSITIVE_HEADERS_FLAG, Secrecy

if TYPE_CHECKING:
    from switchyard.effects.http.client import HttpClient
    from switchyard.settings import Settings


class HttpStub(Stub):
    required_reason = "sends an HTTP request"

    status: int = Field(200, ge=100, le=599)
    headers: StringMap = Field({})
    body: Any = None
    fail: str | None = None


class HttpHandler(EffectHandler["HttpClient", HttpStub]):
    node_type = http
    stub_model = HttpStub

    def lifespan(self, settings: "Settings") -> "HttpClient":
        from switchyard.effects.http.client import HttpClient

        return HttpClient(settings.allowed_hosts, settings.limits)

    async def execute(self, client: "HttpClient", attempt: AttemptContext) -> Json:
        return await client.send_request(build_request(attempt))

    def get_secrecy(self, output: Json) -> Secrecy:
        return 0 if CREDENTIAL_HEADERS.isdisjoint(output["headers"]) else SENSITIVE_HEADERS_FLAG

    def get_failure_secrecy(self) -> Secrecy:
        return SENSITIVE_HEADERS_FLAG

    def create_stub(self, limits: Limits, exit_stack: ExitStack) -> StubFunction[HttpStub]:
        from switchyard.effects.http.statuses import require_expected_status

        def build_response(stub: HttpStub, attempt: StubbedAttempt) -> Json:
            if stub.fail is not None:
                raise AttemptError("connection", stub.fail, retryable=True)
            headers = {name.lower(): value for name, value in stub.headers.items()}
            response = {"status": stub.status, "headers": headers, "body": stub.body}
            return require_expected_status(response, attempt.target, attempt.request["config"].get("expect"))

        return build_response
