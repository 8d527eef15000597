import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import list_tables_with_live_rows, post_action, run_concurrently
from tests.support.nodes import node, value
from tests.support.waiting import wait_until


def publish_parent(api, child, config=None, **fields):
    return api.publish(node("child", "subflow", {"workflow": child, **(config or {})}, **fields))


def wait_for_paused_child(api, parent):
    [child] = wait_until(lambda: api.list_items("/executions", parent_id=parent, state="paused"))
    return child["id"]


def test_node_retry_starts_new_child_per_attempt(api):
    child = api.publish(node("paid", "wait"))
    id = api.start_execution(publish_parent(api, child, retry={"max_attempts": 3, "delay": "10ms"}))

    for status in ("failed", "failed", "completed"):
        post_action(
            api, wait_for_paused_child(api, id), "resume", 202, node="paid", status=status, output="paid"
        )

    assert api.wait_until_ended(id)["output"] == "paid"
    assert api.list_node_runs(id)[0]["attempts"] == 3
    assert [item["status"] for item in api.list_items("/executions", parent_id=id)] == [
        "completed",
        "failed",
        "failed",
    ]


def test_timeout_cancels_child(api, service):
    execution = api.run_workflow(publish_parent(api, api.publish(node("paid", "wait")), timeout="100ms"))

    [child] = api.list_items("/executions", parent_id=execution["id"])
    assert execution["error"]["code"] == "timeout"
    assert api.wait_until_ended(child["id"])["status"] == "cancelled"
    assert list_tables_with_live_rows(service, execution["id"], child["id"]) == []


@pytest.mark.parametrize("cause", ["unknown", "odd name", "version", "huge version", "disabled", "input"])
def test_child_start_error_fails_subflow_node(api, cause):
    child = api.publish(value("answer", 42), input_schema={"type": "object"})
    assert_status(api.patch(f"/workflows/{child}", json={"enabled": cause != "disabled"}), 200)
    config, expected_text = {
        "unknown": ({"workflow": generate_name("absent")}, "absent"),
        "odd name": ({"workflow": "{{ input }}"}, "żółć"),
        "version": ({"version": 7}, "7"),
        "huge version": ({"version": 2**70}, "version"),
        "disabled": ({}, "disabled"),
        "input": ({"input": "text"}, "object"),
    }[cause]

    execution = api.run_workflow(publish_parent(api, child, config), "żółć\x00")

    assert execution["error"]["node"] == "child"
    assert expected_text in execution["error"]["message"]
    assert api.list_items("/executions", parent_id=execution["id"]) == []


def test_child_runs_current_or_pinned_version(api):
    child = api.publish(value("answer", 1))
    current, pinned = publish_parent(api, child), publish_parent(api, child, {"version": 1})
    assert api.run_workflow(current)["output"] == 1

    api.publish(value("answer", 2), key=child)

    assert [api.run_workflow(workflow)["output"] for workflow in (current, pinned)] == [2, 1]


@pytest.mark.parametrize("pause_scope", ["execution", "workflow"])
def test_cancel_propagates_to_paused_child(api, service, pause_scope):
    workflow = api.publish(node("paid", "wait"))
    parent = api.start_execution(publish_parent(api, workflow))
    child = wait_for_paused_child(api, parent)
    callback_url = api.wait_until_waiting(child)["callback_url"]
    if pause_scope == "execution":
        post_action(api, child, "pause", 200)
    else:
        assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)
    assert_status(api.post(callback_url), 202)

    post_action(api, parent, "cancel", 200)

    assert api.wait_until_ended(child)["status"] == "cancelled"
    assert list_tables_with_live_rows(service, parent, child) == []


def test_concurrent_cancel_of_parent_and_child_ends_both(api, service):
    workflow = publish_parent(api, api.publish(node("paid", "wait")))
    for _ in range(10):
        parent = api.start_execution(workflow)
        ids = parent, wait_for_paused_child(api, parent)

        run_concurrently(*(lambda id=id: post_action(api, id, "cancel", 200) for id in ids))

        wait_until(
            lambda ids=ids: not list_tables_with_live_rows(service, *ids), "the last messages to be dropped"
        )


def test_child_results_map_to_their_loop_iterations(api):
    child = api.publish(value("double", "{{ input * 2 }}"))
    workflow = api.publish(
        node("each", "loop", {"items": 400, "concurrency": 300, "collect": True}, next={"body": "child"}),
        node("child", "subflow", {"workflow": child, "input": "{{ loop.item }}"}),
    )

    assert api.run_workflow(workflow)["output"]["results"] == list(range(0, 800, 2))
