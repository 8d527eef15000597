"""Resuming an execution from a checkpoint."""

import re
from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchyard.nodes.outcomes import Failed
from switchyard.testing.simulation import Simulation
from switchyard.values import value_store
from switchyard.values.json import encode
from switchyard.values.limits import Limits
from tests.engine.random_workflows import CHILD_DEFINITION, workflows
from tests.engine.support import (
    chain_nodes,
    get_failure,
    get_node_path,
    get_waiting_nodes,
    is_resumable,
    make_delay,
    make_fail,
    make_node,
    make_set,
    make_transform,
    make_wait,
    retry_execution,
    start_workflow,
)
from tests.support.seeded import seeded
from tests.support.simulation import publish_workflow


def make_http(id, **fields):
    return make_node(id, "http", {"url": "https://service.example"}, **fields)


def make_approval(assignee="finance", **fields):
    return make_node("ask", "approval", {"title": "Well?", "assignees": [assignee]}, **fields)


def test_retry_keeps_variables_outputs_and_thread_index():
    threads = [{"name": name, "start": name} for name in ("count", "gate", "last")]
    execution = start_workflow(
        make_set("count", {"n": "{{ vars.n + 1 }}"}),
        make_wait("gate"),
        make_transform("last", ["{{ vars.n }}", "{{ nodes.count.n }}", "{{ nodes.gate }}"]),
        variables={"n": 0},
        threads=threads,
    )
    execution.resume_wait("gate", "failed")

    retried = retry_execution(execution)
    retried.send_callback("gate", "open")

    assert (get_node_path(retried), retried.output) == ("gate last", [1, 1, "open"])


def test_retry_resumes_from_uncaught_failure():
    execution = start_workflow(make_fail("first", error="handler"), make_fail("handler"))

    retried = retry_execution(
        execution, make_fail("first", error="handler"), make_transform("handler", "{{ error.code }}")
    )

    assert (get_node_path(retried), retried.output) == ("handler", "first_code")


def test_retry_after_definition_output_error_reruns_no_node():
    execution = start_workflow(make_transform("one", 1), output="{{ nodes.one.missing }}")

    retried = retry_execution(execution, make_transform("one", 1), output="{{ nodes.one + 1 }}")

    assert (get_node_path(retried), retried.output) == ("", 2)


def test_completed_call_is_not_resent_after_output_fix():
    execution = start_workflow(make_http("pay", output="{{ result.bdoy }}"))
    execution.complete_attempt(execution.attempts[0], {"body": "paid"})

    assert retry_execution(execution, make_http("pay", output="{{ result.body }}")).output == "paid"


def test_retry_resets_attempt_count(simulation):
    def exhaust_attempts(execution):
        for _ in range(2):
            execution.fail_attempt(execution.attempts[0], Failed("connection", "no answer"))
            simulation.advance_clock(2)
        assert (execution.status, execution.list_node_runs("pay")[0].attempts) == ("failed", 2)
        return execution

    exhaust_attempts(
        retry_execution(
            exhaust_attempts(
                start_workflow(make_http("pay", retry={"max_attempts": 2}), simulation=simulation)
            )
        )
    )


def test_retry_is_not_resumable_after_compensation():
    nodes = [make_wait("gate", success="held")]
    execution = start_workflow(
        *nodes,
        make_transform("held", undo="release", success="stop"),
        make_transform("release"),
        make_fail("stop"),
    )
    execution.resume_wait("gate", "failed")

    retried = retry_execution(execution)
    retried.send_callback("gate")

    assert get_node_path(retried) == "gate held stop release"
    assert not is_resumable(retried)


@pytest.mark.parametrize(
    ("nodes", "fields"),
    [
        ([make_wait("gate")], {"timeout": 1}),
        ([make_node("stop", "end", {"status": "failed"})], {}),
        ([make_node("spin", "loop", {"while": True}, body="step"), make_transform("step")], {}),
        (
            [
                make_transform("held", undo="release", success="stop"),
                make_transform("release"),
                make_fail("stop"),
            ],
            {},
        ),
    ],
)
def test_not_resumable_after_timeout_end_limit_or_compensation(nodes, fields):
    simulation = Simulation(Limits(node_runs=20))
    execution = start_workflow(*nodes, simulation=simulation, **fields)

    simulation.advance_clock(1)

    assert execution.status in ("failed", "error")
    assert not is_resumable(execution)


def test_retry_restarts_wait_timeout_and_resumes_meanwhile(simulation):
    reminder_nodes = chain_nodes(make_transform("invite"), make_wait("later"), make_transform("remind"))
    execution = start_workflow(
        make_approval(node_timeout="1h", meanwhile="invite"), *reminder_nodes, simulation=simulation
    )
    simulation.advance_clock("1h")

    retried = retry_execution(execution)
    retried.send_callback("later")

    assert get_node_path(retried) == "ask later remind"
    assert retried.timers == [simulation.now + 3600]


def test_retry_reruns_changed_approval(simulation):
    reminder_nodes = chain_nodes(make_transform("invite"), make_delay("later", "1d"))
    execution = start_workflow(
        make_approval("nobody", node_timeout="1h", meanwhile="invite"), *reminder_nodes, simulation=simulation
    )
    simulation.advance_clock("1h")

    retried = retry_execution(execution, make_approval(meanwhile="invite"), *reminder_nodes)

    assert (get_waiting_nodes(retried), len(retried.list_node_runs("invite"))) == (["ask", "later"], 1)
    retried.submit_decision("ask", "finance", "approve")
    assert retried.status == "completed"


def test_timed_out_loop_resumes_with_new_timeout(simulation):
    def make_loop_nodes(node_timeout):
        return make_node("each", "loop", {"items": 5}, node_timeout=node_timeout, body="nap"), make_delay(
            "nap", 10
        )

    execution = start_workflow(*make_loop_nodes(15), simulation=simulation)
    simulation.advance_clock(15)

    retried = retry_execution(execution, *make_loop_nodes("1h"))
    simulation.advance_clock(35)

    assert (get_failure(execution), retried.status) == (("failed", "timeout", "each"), "completed")
    assert [entry.iteration for entry in retried.list_node_runs("nap")] == [(1,), (2,), (3,), (4,)]


def test_loop_uses_while_of_new_version():
    execution = start_workflow(make_node("each", "loop", {"while": True}, body="step"), make_fail("step"))

    retried = retry_execution(
        execution,
        make_node("each", "loop", {"while": "{{ loop.index < 2 }}"}, body="step"),
        make_transform("step"),
    )

    assert retried.output["count"] == 2


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([make_transform("other")], "no wait node 'gate'"),
        ([make_transform("gate")], "no wait node 'gate'"),
        (
            [
                make_node("each", "loop", {"items": 1}, body="gate"),
                make_wait("gate", success="stop"),
                make_node("stop", "break"),
            ],
            "'gate' has moved into the loop 'each'",
        ),
    ],
)
def test_incompatible_version_is_rejected_with_reason(nodes, reason):
    execution = start_workflow(make_wait("gate"))
    execution.resume_wait("gate", "failed")

    with pytest.raises(ValueError, match=reason):
        retry_execution(execution, *nodes)


def run_to_completion(definition, failing_at=None):
    """Resolve every wait, failing and retrying the one at `failing_at`. Return completed runs and the result.

    Return None if that failure is caught or is not resumable.
    """
    simulation = Simulation(reload_each_step=True)
    publish_workflow(simulation, "child", CHILD_DEFINITION)
    publish_workflow(simulation, "main", definition)
    executions, resolved_count = [simulation.start_execution("main", {"some": "input"})], 0
    while (execution := executions[-1]).status == "in_progress":
        wait = min(execution.open_waits, key=lambda wait: (wait.node, wait.iteration))
        if resolved_count == failing_at and len(executions) == 1:
            before = count_completed_runs(execution)
            execution.resume_wait(wait, "failed")
            if (
                execution.status != "failed"
                or execution.error["code"] != "operator"
                or not is_resumable(execution)
            ):
                return None
            assert count_completed_runs(execution) == before
            executions.append(retry_execution(execution))
        else:
            execution.resume_wait(wait, output=resolved_count)
            resolved_count += 1
    final_result = re.sub(
        r"swcb_[\w-]+", "a token", encode([execution.status, execution.output, execution.error]).decode()
    )
    return sum(map(count_completed_runs, executions), Counter()), final_result


def count_completed_runs(execution):
    return Counter(
        (entry.node, entry.iteration) for entry in execution.list_node_runs() if entry.status == "completed"
    )


@seeded
@given(workflows(), st.integers(0, 3))
def test_failure_then_retry_equals_no_failure(workflow, failing_at):
    # Remove `undo` ports: an execution that has run a compensation is not resumable.
    nodes = [
        entry | {"next": {port: targets for port, targets in entry["next"].items() if port != "undo"}}
        for entry in workflow.definition["nodes"]
    ]
    definition = workflow.definition | {"nodes": nodes}

    with patch.multiple(value_store, MAX_INLINE_BYTES=0, PAGE_ITEMS=2):
        if retried_result := run_to_completion(definition, failing_at):
            assert retried_result == run_to_completion(definition)


@pytest.mark.parametrize(
    "create_wait", [lambda **fields: make_wait("ask", **fields), make_approval], ids=["wait", "approval"]
)
@pytest.mark.parametrize(("new_timeout", "expected_days"), [("30d", 1), ("40d", 11)])
def test_retry_keeps_the_deadline_of_a_wait(simulation, create_wait, new_timeout, expected_days):
    def create_nodes(timeout):
        return (
            make_node("fork", "parallel", lanes=["ask", "gate"]),
            create_wait(node_timeout=timeout),
            make_wait("gate"),
        )

    execution = start_workflow(*create_nodes("30d"), simulation=simulation)
    simulation.advance_clock("28d")
    execution.resume_wait("gate", "failed")
    simulation.advance_clock("1d")

    assert retry_execution(execution, *create_nodes(new_timeout)).timers == [
        simulation.now + expected_days * 86_400
    ]


def test_resolutions_during_failure_propagation_reach_retry(simulation):
    execution = start_workflow(
        make_node("fork", "parallel", lanes=["paid", "gate"]),
        make_wait("paid"),
        make_wait("gate"),
        simulation=simulation,
    )
    simulation.pause_queue()
    execution.resume_wait("gate", "failed")
    simulation.run_steps()  # The checkpoint has been taken, and `paid` is still open.
    assert execution.send_callback("paid", "late") == "accepted"
    simulation.resume_queue()

    retried = retry_execution(execution)
    retried.send_callback("gate")

    assert (execution.status, retried.output["results"]["paid"]) == ("failed", "late")


def test_execution_is_resumable_after_two_waits_with_meanwhile_fail_in_one_turn(simulation):
    waits = [make_wait(id, meanwhile="remind") for id in ("first", "second")]
    execution = start_workflow(
        make_node("fork", "parallel", lanes=["first", "second"]),
        *waits,
        make_transform("remind"),
        simulation=simulation,
    )
    simulation.pause_queue()
    execution.resume_wait("first", "failed")
    execution.resume_wait("second", "failed")
    simulation.resume_queue()

    assert (get_failure(execution), is_resumable(execution)) == (("failed", "operator", "first"), True)
