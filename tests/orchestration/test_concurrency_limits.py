"""Concurrency limits and workflow pauses."""

from functools import partial

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import drain_queue, post_action, run_concurrently, wait_until_started
from tests.support.nodes import chain, node, value

WAIT_NODE = node("gate", "wait")
LIMIT_ONE = {"limit": 1}


def get_statuses(api, ids):
    # Drain twice: an execution that a turn unblocks is queued behind the first drain's marker.
    drain_queue(api)
    drain_queue(api)
    return " ".join(api.get_execution(id)["status"] for id in ids)


def complete_execution(api, id):
    assert_status(api.post(api.wait_until_waiting(id, "gate")["callback_url"]), 202)
    api.wait_until_ended(id)


def patch_workflow(api, workflow, **body):
    assert_status(api.patch(f"/workflows/{workflow}", json=body), 200)


def test_limit_applies_per_key_and_keys_compare_as_text(api):
    workflow = api.publish(WAIT_NODE, concurrency={"limit": 2, "key": "{{ input }}"})
    ids = [api.start_execution(workflow, key) for key in (7, "7", 7.0, "other", 7)]

    assert get_statuses(api, ids) == "in_progress in_progress queued in_progress queued"
    complete_execution(api, ids[1])
    assert get_statuses(api, ids) == "in_progress completed in_progress in_progress queued"


@pytest.mark.parametrize("cause", ["failure", "cancel", "timeout"])
def test_slot_is_released_on_failure_cancel_and_timeout(api, cause):
    workflow = api.publish(WAIT_NODE, concurrency=LIMIT_ONE, timeout="50ms" if cause == "timeout" else "1h")
    first, second = api.start_execution(workflow), api.start_execution(workflow)

    if cause == "cancel":
        api.wait_until_waiting(first)
        post_action(api, first, "cancel", 200)
    elif cause == "failure":
        api.wait_until_waiting(first)
        post_action(api, first, "resume", 202, node="gate", status="failed")

    assert (
        api.wait_until_ended(first)["finished_at"]
        <= api.get_execution(wait_until_started(api, second))["started_at"]
    )


def test_single_turn_executions_acquire_slot_in_order(api):
    workflow = api.publish(
        node("first", "condition", {"when": "{{ input == 0 }}"}, next={"true": "gate"}),
        WAIT_NODE,
        concurrency=LIMIT_ONE,
    )
    ids = [api.start_execution(workflow, number) for number in range(20)]

    complete_execution(api, ids[0])

    start_times = [api.wait_until_ended(id)["started_at"] for id in ids]
    assert start_times == sorted(start_times)


@pytest.mark.parametrize("action", ["cancel", "pause"])
def test_cancelled_or_paused_waiter_does_not_block_others(api, action):
    workflow = api.publish(WAIT_NODE, concurrency=LIMIT_ONE)
    first, second, third = (api.start_execution(workflow) for _ in range(3))
    drain_queue(api)

    post_action(api, second, action, 200)
    complete_execution(api, first)

    complete_execution(api, third)
    if action == "pause":
        post_action(api, second, "resume", 202)
        complete_execution(api, second)


def test_slot_is_held_during_compensation(api):
    workflow = api.publish(
        value("held", 1, next={"success": "gate", "undo": "release"}),
        WAIT_NODE,
        node("release", "wait"),
        concurrency=LIMIT_ONE,
    )
    ids = [api.start_execution(workflow), api.start_execution(workflow)]
    api.wait_until_waiting(ids[0])

    post_action(api, ids[0], "cancel", 202)

    assert get_statuses(api, ids) == "in_progress queued"
    post_action(api, ids[0], "cancel", 200, force=True)
    api.wait_until_waiting(ids[1])


@pytest.mark.parametrize("lease", ["1h", "1s"])
def test_cancelled_task_holds_slot_until_result_or_lease_expiry(api, lease):
    queue = generate_name()
    workflow = api.publish(node("job", "task", {"queue": queue}), concurrency=LIMIT_ONE)
    ids = [api.start_execution(workflow), api.start_execution(workflow)]
    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30, "lease": lease}), 200)[
        "items"
    ]

    post_action(api, ids[0], "cancel", 200)

    if lease == "1h":
        assert_status(api.post(f"/tasks/{task['token']}/heartbeat"), 409)
        assert get_statuses(api, ids) == "cancelled queued"
        assert_status(api.post(f"/tasks/{task['token']}/fail"), 409)
    api.wait_until_waiting(ids[1])


@pytest.mark.parametrize("is_awaited", [True, False])
def test_child_shares_slot_only_with_awaiting_ancestor(api, is_awaited):
    workflow = generate_name()
    intermediate_workflow = api.publish(node("again", "subflow", {"workflow": workflow, "input": "inner"}))
    api.publish(
        node("outer", "condition", {"when": "{{ input == 'outer' }}"}, next={"true": "child"}),
        node("child", "subflow", {"workflow": intermediate_workflow, "wait": is_awaited}, next="gate"),
        WAIT_NODE,
        key=workflow,
        concurrency=LIMIT_ONE,
    )

    api.wait_until_waiting(api.start_execution(workflow, "outer"), "gate")

    drain_queue(api)
    drain_queue(api)
    assert api.list_items("/executions", workflow=workflow)[0]["status"] == (
        "completed" if is_awaited else "queued"
    )


def test_retry_queues_for_slot(api):
    workflow = api.publish(WAIT_NODE, concurrency=LIMIT_ONE)
    first, second = api.start_execution(workflow), api.start_execution(workflow)
    api.wait_until_waiting(first)
    post_action(api, first, "resume", 202, node="gate", status="failed")
    api.wait_until_waiting(second)

    retry_id = post_action(api, first, "retry", 202)["id"]

    assert get_statuses(api, [retry_id]) == "queued"
    complete_execution(api, second)
    complete_execution(api, retry_id)


def test_execution_uses_limit_of_its_version(api):
    workflow, ids = generate_name(), []
    for limit in (1, 2, 1):
        api.publish(WAIT_NODE, key=workflow, concurrency={"limit": limit})
        ids.append(api.start_execution(workflow))

    assert get_statuses(api, ids) == "in_progress in_progress queued"
    complete_execution(api, ids[0])
    assert get_statuses(api, ids) == "completed in_progress queued"
    for id in ids[1:]:
        complete_execution(api, id)


def test_paused_workflow_buffers_messages_in_order(api):
    workflow = api.publish(*chain(WAIT_NODE, value("after", 1)), concurrency={"limit": 2})
    resolved_id, cancelled = api.start_execution(workflow), api.start_execution(workflow)
    callback_url = api.wait_until_waiting(resolved_id)["callback_url"]
    api.wait_until_waiting(cancelled)

    patch_workflow(api, workflow, paused=True)
    assert_status(api.post(callback_url), 202)
    later_ids = [api.start_execution(workflow) for _ in range(3)]
    post_action(api, cancelled, "cancel", 200)

    assert get_statuses(api, [resolved_id, *later_ids]) == "in_progress queued queued queued"
    assert api.get_execution(resolved_id)["state"] == "paused"
    patch_workflow(api, workflow, paused=False)
    assert get_statuses(api, [resolved_id, *later_ids]) == "completed in_progress in_progress queued"


def test_resume_loses_no_concurrent_trigger(api):
    workflow = api.publish(value("one", 1))
    toggles = [partial(patch_workflow, api, workflow, paused=number % 2 == 0) for number in range(20)]

    results = run_concurrently(
        *(call for toggle in toggles for call in (toggle, partial(api.start_execution, workflow)))
    )
    patch_workflow(api, workflow, paused=False)

    assert {api.wait_until_ended(id)["status"] for id in results[1::2]} == {"completed"}


def test_disabled_workflow_completes_accepted_executions(api):
    workflow = api.publish(WAIT_NODE, concurrency=LIMIT_ONE)
    ids = [api.start_execution(workflow), api.start_execution(workflow)]

    patch_workflow(api, workflow, enabled=False)

    assert assert_status(api.post(f"/workflows/{workflow}/executions"), 409)["code"] == "workflow_disabled"
    for id in ids:
        complete_execution(api, id)
