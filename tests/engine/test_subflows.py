import pytest

from tests.engine.support import get_failure, get_waiting_nodes, make_node, make_wait, start_workflow
from tests.support.simulation import publish_workflow


@pytest.fixture(autouse=True)
def _publish_child(simulation):
    publish_workflow(
        simulation,
        "child",
        {"nodes": [make_wait("ask", output="{{ input }} {{ trigger.type }} {{ result }}")]},
    )


def make_subflow(config=None, **fields):
    return make_node("call", "subflow", {"workflow": "child", "input": "in"} | (config or {}), **fields)


def test_subflow_outputs_child_output(simulation):
    execution = start_workflow(make_subflow(), simulation=simulation)

    execution.children[0].send_callback("ask", "done")

    assert execution.output == "in subflow done"


@pytest.mark.parametrize("status", ["failed", "cancelled"])
def test_subflow_propagates_child_failure(simulation, status):
    execution = start_workflow(make_subflow(), simulation=simulation)

    execution.children[0].resume_wait("ask", status)

    assert (get_failure(execution), execution.list_node_runs()[0].port) == (
        (status, "operator" if status == "failed" else "cancelled", "ask"),
        "error",
    )


def test_only_awaited_child_is_cancelled_with_parent(simulation):
    awaiting_parent, detached_parent = (
        start_workflow(
            make_subflow({"wait": should_wait}, success="idle"), make_wait("idle"), simulation=simulation
        )
        for should_wait in (True, False)
    )

    awaiting_parent.cancel()
    detached_parent.cancel()

    assert [execution.children[0].status for execution in (awaiting_parent, detached_parent)] == [
        "cancelled",
        "in_progress",
    ]
    assert detached_parent.list_node_runs()[0].output == {"execution_id": detached_parent.children[0].id}


def test_failed_child_is_retried_with_exponential_backoff(simulation):
    execution = start_workflow(
        make_subflow(retry={"max_attempts": 4, "delay": 100, "backoff": 3, "max_delay": 400}),
        simulation=simulation,
    )

    for min_delay in (100, 300, 400):
        execution.children[-1].resume_wait("ask", "failed")
        actual_delay = execution.timers[0] - simulation.now
        assert min_delay <= actual_delay <= min_delay * 1.25
        simulation.advance_clock(actual_delay + 1)
    execution.children[-1].resume_wait("ask", "failed")

    assert (execution.status, execution.list_node_runs()[0].attempts, len(execution.children)) == (
        "failed",
        4,
        4,
    )


def test_cancelled_child_is_not_retried(simulation):
    execution = start_workflow(make_subflow(retry={"max_attempts": 2}), simulation=simulation)

    execution.children[0].cancel()

    assert (execution.status, len(execution.children)) == ("cancelled", 1)


def test_subflow_timeout_covers_all_attempts_and_cancels_child(simulation):
    execution = start_workflow(
        make_subflow(retry={"max_attempts": 9}, node_timeout="1h"), simulation=simulation
    )
    simulation.advance_clock("50m")
    execution.children[0].resume_wait("ask", "failed")

    simulation.advance_clock("10m")

    assert (get_failure(execution), get_waiting_nodes(execution)) == (("failed", "timeout", "call"), [])
    assert [child.status for child in execution.children] == ["failed", "cancelled"]


def test_operator_resume_cancels_child(simulation):
    execution = start_workflow(make_subflow(), simulation=simulation)

    execution.resume_wait("call", output="by hand")

    assert (execution.output, execution.children[0].status) == ("by hand", "cancelled")
