"""Pause, resume and cancel in every execution state."""

from functools import partial

import pytest

from tests.support.api import assert_status
from tests.support.executions import (
    count_status_codes,
    drain_queue,
    list_tables_with_live_rows,
    post_action,
    run_concurrently,
)
from tests.support.nodes import chain, node, value

COMPENSABLE_NODES = (
    value("book", "seat", next={"success": "paid", "undo": "release"}),
    node("paid", "wait"),
    node("release", "wait"),
)


def create_queued(api):
    workflow = api.publish(value("answer", 42))
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)
    return api.start_execution(workflow)


def create_waiting(api, nodes=None):
    id = api.start_execution(api.publish(*nodes or [node("paid", "wait", timeout="1h")]))
    api.wait_until_waiting(id)
    return id


def create_paused(api):
    id = create_waiting(api)
    post_action(api, id, "pause", 200)
    return id


def create_paused_with_callback(api):
    id = create_paused(api)
    assert_status(api.post(api.wait_until_waiting(id)["callback_url"]), 202)
    drain_queue(api)
    return id


def create_compensating(api):
    id = create_waiting(api, COMPENSABLE_NODES)
    post_action(api, id, "cancel", 202)
    api.wait_until_waiting(id, "release")
    return id


def create_completed(api):
    return api.run_workflow(api.publish(value("answer", 42)))["id"]


def create_failed(api):
    return api.run_workflow(api.publish(node("stop", "fail", {"message": "no"})))["id"]


def create_cancelled(api):
    return post_action(api, create_paused(api), "cancel", 200)["id"]


ACTIONS = ("pause", "resume", "cancel")
# For each of ACTIONS, the expected HTTP status, or the error code of a 409.
EXPECTED_RESULTS = {
    create_queued: (200, "not_held", 200),
    create_waiting: (200, "not_held", 200),
    create_paused: (200, 202, 200),
    create_paused_with_callback: (200, 202, 200),
    create_compensating: (200, "not_held", 202),
    create_completed: ("already_ended", "not_held", "already_ended"),
    create_failed: ("already_ended", "not_held", "already_ended"),
    create_cancelled: ("already_ended", "not_held", 200),
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("create_execution", EXPECTED_RESULTS)
def test_action_result_in_each_state(api, service, create_execution, action):
    id = create_execution(api)
    before = api.get_execution(id)
    expected = EXPECTED_RESULTS[create_execution][ACTIONS.index(action)]

    if isinstance(expected, str):
        assert post_action(api, id, action, 409)["code"] == expected
        assert api.get_execution(id) == before
    else:
        assert post_action(api, id, action, expected)["held"] == (action == "pause")

    api.post(f"/executions/{id}/cancel", json={"force": True})
    assert api.list_events(id)[-1].data["status"] == api.wait_until_ended(id)["status"]
    assert list_tables_with_live_rows(service, id) == []


def test_cancel_discards_callback_buffered_during_pause(api):
    id = create_paused_with_callback(api)

    post_action(api, id, "cancel", 200)

    assert [run["status"] for run in api.list_node_runs(id)] == ["cancelled"]


def test_cancel_clears_pause_and_runs_compensations(api):
    id = create_waiting(api, COMPENSABLE_NODES)
    post_action(api, id, "pause", 200)

    post_action(api, id, "cancel", 202, reason="ordered twice")
    assert_status(api.post(api.wait_until_waiting(id, "release")["callback_url"]), 202)

    assert api.wait_until_ended(id)["error"]["message"] == "ordered twice"


def test_timer_due_during_pause_fires_after_resume(api):
    id = create_waiting(api, chain(node("nap", "delay", {"duration": "1s"}), value("done", 1)))
    post_action(api, id, "pause", 200)

    api.run_workflow(api.publish(node("longer", "delay", {"duration": "1.1s"})))
    assert [run["node"] for run in api.list_node_runs(id)] == ["nap"]

    post_action(api, id, "resume", 202)
    assert api.wait_until_ended(id)["output"] == 1


def test_only_one_concurrent_resume_succeeds(api):
    resume = partial(api.post, f"/executions/{create_paused(api)}/resume")

    assert count_status_codes(run_concurrently(*[resume] * 8)) == {202: 1, 409: 7}


def test_actions_are_listed_in_order_with_actor(api):
    id = create_paused(api)
    post_action(api, id, "resume", 202)
    post_action(api, id, "cancel", 200)

    actions = api.list_items(f"/executions/{id}/actions", limit=1)

    assert [item["action"] for item in actions] == ["trigger", "pause", "resume", "cancel"]
    assert {item["actor"] for item in actions} == {"admin"}
