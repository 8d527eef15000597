import pytest

from switchyard.testing.simulation import Simulation
from switchyard.values.errors import ConflictError, GoneError, InvalidRequestError
from tests.engine.support import (
    chain_nodes,
    get_failure,
    get_node_path,
    get_outputs,
    get_statuses,
    get_waiting_nodes,
    make_delay,
    make_fail,
    make_node,
    make_transform,
    make_wait,
    start_workflow,
)


def make_callback_url_node(id, target, **fields):
    return make_transform(id, f"{{{{ callback_url('{target}') }}}}", **fields)


def test_delay_waits_full_duration_and_passes_prev(simulation):
    execution = start_workflow(make_delay("nap", "1h"), input="kept", simulation=simulation)

    simulation.advance_clock("59m")
    assert execution.state == "paused"
    simulation.advance_clock("1m")
    assert (execution.status, execution.output) == ("completed", "kept")


def test_delay_until_past_time_does_not_wait():
    assert (
        start_workflow(make_node("nap", "delay", {"until": "2001-01-01T00:00:00+02:00"})).status
        == "completed"
    )


def test_early_callback_is_buffered(simulation):
    execution = start_workflow(
        *chain_nodes(make_callback_url_node("notify", "paid"), make_delay("pack", "1h"), make_wait("paid")),
        simulation=simulation,
    )

    assert execution.post_callback(get_outputs(execution, "notify")[0], {"amount": 40}) == "accepted"
    simulation.advance_clock("1h")

    assert (execution.status, execution.output) == ("completed", {"amount": 40})


def test_callback_url_resolves_one_node_run():
    execution = start_workflow(
        make_callback_url_node("notify", "ask", success="ask"), make_wait("ask", success="notify")
    )
    first = execution.get_callback_url("ask")

    assert execution.post_callback(first, 1) == "accepted"
    with pytest.raises(ConflictError, match="already been resolved"):
        execution.post_callback(first, 2)
    assert get_outputs(execution, "notify") == [first, execution.get_callback_url("ask")]
    assert get_outputs(execution, "ask") == [1, None]


def test_callback_url_targets_active_run_from_any_branch():
    execution = start_workflow(
        make_node("fork", "parallel", lanes=["before", "ask", "beside"]),
        make_callback_url_node("before", "ask"),
        make_wait("ask", meanwhile="inside"),
        make_callback_url_node("inside", "ask"),
        make_callback_url_node("beside", "ask"),
    )

    assert [get_outputs(execution, id) for id in ("before", "inside", "beside")] == [
        [execution.get_callback_url("ask")]
    ] * 3


def test_each_iteration_has_distinct_urls():
    execution = start_workflow(
        make_node("each", "loop", {"items": 2, "concurrency": 2}, body="notify"),
        make_callback_url_node("notify", "ask", success="ask"),
        make_wait("ask"),
    )

    assert get_outputs(execution, "notify") == [
        execution.get_callback_url(entry) for entry in execution.open_waits
    ]
    assert len(set(get_outputs(execution, "notify"))) == 2


def test_unmatched_payload_leaves_wait_open():
    execution = start_workflow(
        make_wait("ask", {"schema": {"type": "string"}, "when": "{{ payload == 'yes' }}"})
    )

    with pytest.raises(InvalidRequestError):
        execution.send_callback("ask", 1)
    assert [execution.send_callback("ask", payload) for payload in ("no", "yes")] == ["ignored", "accepted"]


def test_event_resolves_all_waits_with_equal_key_text(simulation):
    event_wait = make_wait("ask", {"event": {"name": "paid", "key": "{{ input }}"}})
    runs = [start_workflow(event_wait, input=key, simulation=simulation) for key in (12, "12", 12.0, 13)]

    start_workflow(
        make_node("say", "emit", {"name": "paid", "key": "12", "payload": "yes"}), simulation=simulation
    )

    assert [execution.output for execution in runs] == ["yes", "yes", "yes", None]


@pytest.mark.parametrize(("elapsed", "expected"), [("23h", ["early", None]), ("25h", [None, None])])
def test_unmatched_event_is_buffered_for_one_day(simulation, elapsed, expected):
    simulation.emit_event("paid", 1, "early")
    simulation.advance_clock(elapsed)

    event_wait = make_wait("ask", {"event": {"name": "paid", "key": 1}})
    assert [start_workflow(event_wait, simulation=simulation).output for _ in range(2)] == expected


@pytest.mark.parametrize(
    ("mode", "decisions", "status"),
    [
        ("first", ["reject"], "rejected"),
        ("any", ["reject"], "in_progress"),
        ("any", ["approve"], "completed"),
        ("any", ["reject", "reject"], "rejected"),
        ("all", ["approve"], "in_progress"),
        ("all", ["reject"], "rejected"),
        ("all", ["approve", "approve"], "completed"),
    ],
)
def test_approval_ends_once_mode_is_decided(mode, decisions, status):
    execution = start_workflow(
        make_node("ok", "approval", {"title": "?", "assignees": ["a", "b", "a"], "mode": mode})
    )
    assert execution.list_node_runs()[0].port == "waiting"

    for assignee, decision in zip("ab", decisions, strict=False):
        execution.submit_decision("ok", assignee, decision)

    assert execution.status == status


def test_meanwhile_does_not_end_wait_and_is_cancelled_with_it(simulation):
    execution = start_workflow(
        make_wait("ask", meanwhile=["send", "remind"]),
        make_transform("send"),
        make_delay("remind", "1d"),
        simulation=simulation,
    )
    assert get_waiting_nodes(execution) == ["ask", "remind"]

    execution.send_callback("ask", 5)

    assert get_statuses(execution) == {"ask": "completed", "send": "completed", "remind": "cancelled"}
    assert (execution.output, execution.timers) == (5, [])


def test_meanwhile_failure_propagates_to_wait():
    execution = start_workflow(make_wait("ask", meanwhile="send"), make_fail("send"))

    assert (get_failure(execution), get_waiting_nodes(execution)) == (("failed", "send_code", "send"), [])


def test_timeout_covers_child_branches(simulation):
    execution = start_workflow(
        make_node("guard", "try", body="ask", node_timeout="1h", timeout="late"),
        make_wait("ask"),
        make_transform("late"),
        simulation=simulation,
    )
    url = execution.get_callback_url("ask")

    simulation.advance_clock("1h")

    assert get_statuses(execution) == {"guard": "failed", "ask": "cancelled", "late": "completed"}
    with pytest.raises(GoneError):
        execution.post_callback(url)


def test_completed_node_leaves_no_timer():
    execution = start_workflow(
        make_node("guard", "try", body="a", node_timeout="1h", success="b"),
        make_wait("a", node_timeout="1m"),
        make_wait("b"),
    )

    execution.send_callback("a")

    assert (get_waiting_nodes(execution), execution.timers) == (["b"], [])


def test_timeout_interrupts_running_execution():
    busy_node = make_transform("spin", success="spin")

    node_timeout_execution = start_workflow(
        make_node("guard", "try", body="spin", node_timeout=5),
        busy_node,
        simulation=Simulation(step_seconds=1),
    )
    workflow_timeout_execution = start_workflow(busy_node, timeout=5, simulation=Simulation(step_seconds=1))

    assert (get_failure(node_timeout_execution), len(node_timeout_execution.list_node_runs("spin"))) == (
        ("failed", "timeout", "guard"),
        3,
    )
    assert (
        get_failure(workflow_timeout_execution),
        len(workflow_timeout_execution.list_node_runs("spin")),
    ) == (("failed", "timeout", None), 5)


def test_execution_timeout_cannot_be_caught(simulation):
    execution = start_workflow(
        make_wait("ask", error="never"), make_transform("never"), timeout="1d", simulation=simulation
    )

    simulation.advance_clock("1d")

    assert (get_failure(execution), get_statuses(execution)) == (
        ("failed", "timeout", None),
        {"ask": "cancelled"},
    )


def test_cancel_overrides_unprocessed_callback(simulation):
    execution = start_workflow(*chain_nodes(make_wait("ask"), make_transform("never")), simulation=simulation)
    simulation.pause_queue()
    execution.send_callback("ask")

    execution.cancel("not needed")
    simulation.resume_queue()

    assert (get_failure(execution), execution.error["message"]) == (
        ("cancelled", "cancelled", None),
        "not needed",
    )
    assert get_statuses(execution) == {"ask": "cancelled"}


def test_cancelled_queued_execution_never_starts(simulation):
    simulation.pause_queue()
    execution = start_workflow(make_transform("never"), timeout="1h", simulation=simulation)
    assert (execution.status, execution.state) == ("queued", "idle")

    execution.cancel()
    simulation.resume_queue()

    assert (execution.status, get_node_path(execution), execution.timers) == ("cancelled", "", [])
