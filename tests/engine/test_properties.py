"""Invariants that hold for every workflow under any sequence of external actions."""

import re
from collections import Counter
from unittest.mock import patch

from hypothesis import given

from switchyard.engine.history import NodeRunStarted, NodeRunUpdated
from switchyard.values import value_store
from switchyard.values.json import encode
from tests.engine.compensation_oracle import assert_compensations_valid
from tests.engine.random_scenarios import is_active, run_scenario, scenarios
from tests.engine.random_workflows import workflows
from tests.support.seeded import seeded


def assert_no_open_waits(execution):
    assert (execution.open_waits, execution.timers) == ([], [])
    for node_run in execution.list_node_runs():
        assert node_run.stages[-2:] == ["exit", "completed" if node_run.status == "completed" else "error"]
        assert len(node_run.stages) == len(set(node_run.stages))
    for child in execution.children:
        # An active child has been cancelled, and waits only in its own compensation.
        assert not is_active(child) or [wait.node for wait in child.open_waits] == ["release"]


def assert_joins_run_once(workflow, execution):
    completed = Counter()
    for entry in execution.history:
        if isinstance(entry, NodeRunUpdated) and entry.status == "completed":
            completed[entry.node] += 1
        elif isinstance(entry, NodeRunStarted) and entry.node in workflow.joins:
            assert completed[workflow.joins[entry.node]] > 0
            completed[workflow.joins[entry.node]] -= 1


def serialize_history(execution):
    encoded = encode(
        [
            execution.history,
            execution.output,
            execution.error,
            [child.history for child in execution.children],
        ]
    )
    return re.sub(r"swcb_[\w-]+", "a token", encoded.decode())


@seeded
@given(workflows(), scenarios)
def test_execution_ends_with_each_join_and_compensation_run_once(workflow, scenario):
    execution = run_scenario(workflow, scenario)

    assert_no_open_waits(execution)
    assert_joins_run_once(workflow, execution)
    assert_compensations_valid(
        workflow, execution, forced=any(action == "force" for _, action, _ in scenario)
    )


@seeded
@given(workflows(), scenarios)
def test_snapshot_round_trip_between_steps_preserves_history(workflow, scenario):
    expected = serialize_history(run_scenario(workflow, scenario))

    assert serialize_history(run_scenario(workflow, scenario, reload_each_step=True)) == expected
    # With these sizes any read can interrupt a step, which must be safe to rerun.
    with patch.multiple(value_store, MAX_INLINE_BYTES=0, PAGE_ITEMS=2):
        assert serialize_history(run_scenario(workflow, scenario, reload_each_step=True)) == expected
