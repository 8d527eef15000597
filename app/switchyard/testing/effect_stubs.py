"""Runs the stub functions of the effect handlers."""

from contextlib import ExitStack
from typing import Any

from switchyard.effects.registry import HANDLERS_BY_KIND
from switchyard.effects.stub import Stub, StubbedAttempt, StubFunction
from switchyard.engine.commands import ScheduleCall
from switchyard.values.json import Json, decode
from switchyard.values.limits import Limits


class EffectStubs:
    """Creates each handler's stub function on first use, and keeps its resources open until `close`."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._exit_stack = limits, ExitStack()
        self._functions_by_kind: dict[str, StubFunction[Any]] = {}

    def build_output(self, call: ScheduleCall, stub: Stub) -> Json:
        """Return the output of `call` according to `stub`, or raise AttemptError."""
        if call.kind not in self._functions_by_kind:
            handler = HANDLERS_BY_KIND[call.kind]
            self._functions_by_kind[call.kind] = handler.create_stub(self._limits, self._exit_stack)
        attempt = StubbedAttempt(call.target, decode(call.request), call.timeout)
        return self._functions_by_kind[call.kind](stub, attempt)

    def close(self) -> None:
        self._exit_stack.close()
