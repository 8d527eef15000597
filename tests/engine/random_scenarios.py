"""Random sequences of external actions on an execution, each after a random number of engine steps."""

import random
from contextlib import suppress

from hypothesis import strategies as st

from switchyard.testing.simulation import Simulation
from switchyard.values.errors import ConflictError, GoneError
from tests.engine.random_workflows import CHILD_DEFINITION
from tests.support.simulation import publish_workflow

ACTIONS = [*["answer"] * 4, "fail", "fail", "abort", "early", "timer", "timer", "child", "cancel", "force"]
ALL_STEPS = 10_000


def generate_scenario(seed):
    """Return a list of (steps to run first, action, number that selects the action's target)."""
    rng = random.Random(seed)
    return [
        (
            rng.choice([rng.randrange(8), rng.randrange(25), ALL_STEPS]),
            rng.choice(ACTIONS),
            rng.randrange(6),
        )
        for _ in range(rng.randrange(13))
    ]


scenarios = st.integers(0, 2**32).map(generate_scenario)


def is_active(execution):
    return execution.status in ("queued", "in_progress")


def run_scenario(workflow, scenario, **options):
    """Run `workflow` under `scenario` and return the ended execution."""
    simulation = Simulation(step_seconds=1, **options)
    publish_workflow(simulation, "child", CHILD_DEFINITION)
    publish_workflow(simulation, "main", workflow.definition)
    simulation.pause_queue()
    execution = simulation.start_execution("main", {"some": "input"})
    for steps, action, choice in scenario:
        simulation.run_steps(steps)
        if steps == ALL_STEPS:
            assert execution.open_waits or not is_active(execution), (
                "the execution is active but has no open wait"
            )
        apply_action(simulation, execution, action, choice)
    simulation.resume_queue()
    while is_active(execution):
        assert execution.open_waits, "the execution is active but has no open wait"
        apply_action(simulation, execution, "answer", 0)
    return execution


def apply_action(simulation, execution, action, choice):
    def select_one(options):
        return [options[choice % len(options)]] if options else []

    match action:
        case "cancel" | "force":
            execution.cancel(force=action == "force")
        case "timer":
            for deadline in execution.timers[:1]:
                simulation.advance_clock(max(0, deadline - simulation.now))
        case "early":
            for link in select_one(
                [
                    node_run
                    for node_run in execution.list_node_runs()
                    if node_run.node.startswith("link") and node_run.output
                ]
            ):
                with suppress(ConflictError, GoneError):  # The wait is already resolved or closed.
                    execution.post_callback(link.output, "early")
        case "child":
            for child in select_one([child for child in execution.children if child.open_waits]):
                child.resume_wait(child.open_waits[0], "failed" if choice % 2 else "completed")
        case _:
            for wait in select_one(execution.open_waits):
                resolve_wait(execution, wait, action, choice)


def resolve_wait(execution, wait, action, choice):
    if action == "answer" and wait.type == "wait":
        assert execution.send_callback(wait, {"choice": choice}) == "accepted"
    elif action == "fail" and wait.type == "approval":
        execution.submit_decision(wait, "ann", "reject")
    else:
        execution.resume_wait(wait, {"answer": "completed", "fail": "failed", "abort": "cancelled"}[action])
