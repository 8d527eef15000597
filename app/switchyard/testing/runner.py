"""Runs one test case on the simulation."""

from typing import NamedTuple

from switchyard.testing.assertions import check_expectation, check_unstarted_status
from switchyard.testing.cases import Case
from switchyard.testing.effect_stubs import EffectStubs
from switchyard.testing.simulation import SimulatedExecution, Simulation
from switchyard.testing.stubs import CaseError, StubDriver
from switchyard.testing.suite import Suite
from switchyard.values.errors import InvalidRequestError, RequestError
from switchyard.values.validation_issues import ValidationIssue


class CaseResult(NamedTuple):
    # Paths are relative to the case.
    problems: list[ValidationIssue]
    simulated_seconds: float = 0


def run_case(suite: Suite, case: Case, effect_stubs: EffectStubs) -> CaseResult:
    simulation = Simulation(suite.limits)
    for key, graph in suite.graphs.items():
        simulation.register_graph(key, graph)
    started_at = simulation.now
    try:
        execution = _trigger_workflow(simulation, suite, case)
    except RequestError as error:
        return CaseResult(check_unstarted_status(case.expect, "refused", str(error)))
    if execution is None:
        return CaseResult(check_unstarted_status(case.expect, "ignored", "the webhook's 'when' is false"))
    try:
        StubDriver(suite, case, simulation, effect_stubs).run_execution(execution)
    except CaseError as error:
        return CaseResult([ValidationIssue(("answers",), str(error))])
    return CaseResult(list(check_expectation(case.expect, execution)), simulation.now - started_at)


def _trigger_workflow(simulation: Simulation, suite: Suite, case: Case) -> SimulatedExecution | None:
    workflow, trigger = suite.key, {"type": "api"} | case.trigger
    if trigger["type"] == "webhook" and suite.graphs[workflow].trigger_config.webhook:
        headers, query = case.trigger.get("headers", {}), case.trigger.get("query", {})
        if not isinstance(headers, dict):
            raise InvalidRequestError("'trigger.headers' must be an object")
        return simulation.receive_webhook(workflow, case.input, headers, query)
    return simulation.start_execution(workflow, case.input, trigger)
