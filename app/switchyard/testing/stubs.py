"""Applies a test case's stubs to waits and attempts, at their simulated times."""

import heapq
import itertools
import math
from collections import Counter
from typing import Final, NamedTuple

from switchyard.effects.errors import AttemptError
from switchyard.effects.registry import HANDLERS_BY_KIND
from switchyard.effects.stub import Stub
from switchyard.engine.commands import OpenWait, ScheduleCall
from switchyard.engine.wait_tokens import get_node_id
from switchyard.nodes.approval import Decision
from switchyard.nodes.awaited import EXTERNAL_INPUTS, get_awaited
from switchyard.nodes.outcomes import Failed
from switchyard.testing.cases import ApprovalStub, Case, TaskStub, WaitStub
from switchyard.testing.effect_stubs import EffectStubs
from switchyard.testing.simulation import Attempt, SimulatedExecution, Simulation
from switchyard.testing.suite import Suite
from switchyard.values.errors import InvalidRequestError, RequestError
from switchyard.values.json import Json
from switchyard.values.statuses import FINAL_STATE_BY_STATUS

# A workflow that never ends, such as a reminder loop, must fail its case rather than hang.
_MAX_ITERATIONS: Final = 50_000


class CaseError(Exception):
    """The test case is invalid and cannot run to completion."""


class _PendingRequest(NamedTuple):
    execution: SimulatedExecution
    operation: OpenWait | Attempt
    name: str


class StubDriver:
    def __init__(self, suite: Suite, case: Case, simulation: Simulation, effect_stubs: EffectStubs) -> None:
        self._suite, self._simulation, self._effect_stubs = suite, simulation, effect_stubs
        self._stubs = suite.parse_stubs(case)
        self._use_counts: Counter[str] = Counter()
        self._seen_requests: set[tuple[str, str]] = set()
        self._scheduled_stubs: list[tuple[float, int, _PendingRequest, Stub]] = []
        self._sequence = itertools.count()

    def run_execution(self, execution: SimulatedExecution) -> None:
        """Advance until `execution` ends, or is blocked with no stub or timer pending."""
        simulation = self._simulation
        for _ in range(_MAX_ITERATIONS):
            if execution.status in FINAL_STATE_BY_STATUS:
                return
            self._schedule_new_requests()
            timer = simulation.next_timer
            if self._scheduled_stubs and self._scheduled_stubs[0][0] < timer:
                self._apply_stubs_due_at(self._scheduled_stubs[0][0])
            elif timer < math.inf:
                simulation.advance_clock_to(timer)
            else:
                return
        raise CaseError(f"the execution did not end within {_MAX_ITERATIONS:,} rounds of stubs and timers")

    def _apply_stubs_due_at(self, timestamp: float) -> None:
        """Apply the stubs due at `timestamp` in one turn. One turn per stub would take quadratic time."""
        self._simulation.pause_queue()
        while self._scheduled_stubs and self._scheduled_stubs[0][0] == timestamp:
            _, _, request, stub = heapq.heappop(self._scheduled_stubs)
            if request.execution.is_open(request.operation.key):
                if self._simulation.now < timestamp:
                    self._simulation.advance_clock_to(timestamp)
                self._apply_stub(request, stub)
        self._simulation.resume_queue()

    def _schedule_new_requests(self) -> None:
        for execution in self._simulation.active_executions:
            waits = (wait for wait in execution.open_waits if get_awaited(wait.type) in EXTERNAL_INPUTS)
            operations: list[OpenWait | Attempt] = [*waits, *execution.attempts]
            for operation in operations:
                if (execution.id, operation.key) not in self._seen_requests:
                    self._seen_requests.add((execution.id, operation.key))
                    name = self._suite.get_stub_name(execution.workflow, get_node_id(operation.key))
                    self._schedule_stub(_PendingRequest(execution, operation, name))

    def _schedule_stub(self, request: _PendingRequest) -> None:
        _, operation, name = request
        if node_stubs := self._stubs.get(name):
            stub = node_stubs[min(self._use_counts[name], len(node_stubs) - 1)]
            self._use_counts[name] += 1
        elif isinstance(operation, Attempt) and isinstance(operation.command, ScheduleCall):
            stub_model = HANDLERS_BY_KIND[operation.command.kind].stub_model
            if stub_model.required_reason:
                raise CaseError(f"'{name}' {stub_model.required_reason}, but has no entry in 'answers'")
            stub = stub_model()
        else:
            return
        if not stub.silence:
            started_at = operation.starts_at if isinstance(operation, Attempt) else self._simulation.now
            heapq.heappush(
                self._scheduled_stubs, (started_at + stub.after, next(self._sequence), request, stub)
            )

    def _apply_stub(self, request: _PendingRequest, stub: Stub) -> None:
        execution, operation, name = request
        if isinstance(operation, Attempt):
            try:
                execution.complete_attempt(operation, self._build_output(operation, stub))
            except AttemptError as error:
                failure = Failed(
                    error.code, error.message, error.status, error.details, error.redacted_message
                )
                execution.fail_attempt(
                    operation, failure, retryable=error.retryable, retry_after=error.retry_after
                )
        elif isinstance(stub, ApprovalStub):
            _submit_decisions(execution, operation, name, stub)
        elif isinstance(stub, WaitStub):
            try:
                outcome = execution.send_callback(operation, stub.output)
            except InvalidRequestError as error:
                raise CaseError(f"the stubbed 'output' of '{name}' is invalid: {error}") from None
            if outcome == "ignored" and self._use_counts[name] < len(self._stubs[name]):
                self._schedule_stub(request)

    def _build_output(self, attempt: Attempt, stub: Stub) -> Json:
        """Return the output of `attempt` according to `stub`, or raise `AttemptError`."""
        if isinstance(attempt.command, ScheduleCall):
            return self._effect_stubs.build_output(attempt.command, stub)
        assert isinstance(stub, TaskStub)
        if stub.fail is not None:
            raise AttemptError("task", stub.fail, retryable=stub.retryable)
        return stub.output


def _submit_decisions(execution: SimulatedExecution, wait: OpenWait, name: str, stub: ApprovalStub) -> None:
    assignees_by_decision: dict[Decision, list[str]] = {"approve": stub.approve, "reject": stub.reject}
    for decision, assignees in assignees_by_decision.items():
        for assignee in assignees:
            try:
                execution.submit_decision(wait, assignee, decision, stub.comment, stub.data)
            except RequestError as error:
                raise CaseError(f"'{assignee}' cannot {decision} '{name}': {error}") from None
