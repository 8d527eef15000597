"""The handler and the stub of the `script` node."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from switchyard.effects.errors import AttemptError
from switchyard.effects.handler import AttemptContext, EffectHandler
from switchyard.effects.script.node import script
from switchyard.effects.stub import Stub, StubbedAttempt, StubFunction
from switchyard.values.json import Json, decode
from switchyard.values.limits import Limits

if TYPE_CHECKING:
    from switchyard.effects.script.sandbox import ScriptRunner
    from switchyard.settings import Settings


class ScriptStub(Stub):
    """Without `output` or `fail`, the script runs in the sandbox."""

    output: Any = None
    fail: str | None = None


class ScriptHandler(EffectHandler["ScriptRunner", ScriptStub]):
    node_type = script
    stub_model = ScriptStub

    def get_concurrency_limits(self, settings: "Settings") -> Mapping[str, int]:
        return {"": settings.max_scripts}

    def lifespan(self, settings: "Settings") -> "ScriptRunner":
        from switchyard.effects.script.sandbox import ScriptRunner

        return ScriptRunner(settings.limits, settings.max_scripts)

    async def execute(self, client: "ScriptRunner", attempt: AttemptContext) -> Json:
        request = decode(attempt.request)
        return await client.run(request["code"], request["inputs"], attempt.timeout)

    def create_stub(self, limits: Limits, exit_stack: ExitStack) -> StubFunction[ScriptStub]:
        import asyncio

        from switchyard.effects.script.sandbox import ScriptRunner

        loop, script_runner = exit_stack.enter_context(asyncio.Runner()), ScriptRunner(limits, workers=1)
        exit_stack.callback(lambda: loop.run(script_runner.__aexit__()))

        def run_script(stub: ScriptStub, attempt: StubbedAttempt) -> Json:
            if stub.fail is not None:
                raise AttemptError("script", stub.fail, status="error", retryable=True)
            if "output" in stub.model_fields_set:
                return stub.output
            code, inputs = attempt.request["code"], attempt.request["inputs"]
            return loop.run(script_runner.run(code, inputs, attempt.timeout))

        return run_script
