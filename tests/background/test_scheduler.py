"""The scheduler runs turns serially in FIFO order, although many turns share a commit."""

import pytest

from tests.support.api import assert_status
from tests.support.executions import (
    BUSY_LOOP_NODES,
    drain_queue,
    list_tables_with_live_rows,
    post_action,
    run_concurrently,
    wait_until_started,
)
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until


@pytest.fixture
def queue_paused(api):
    """Pause the shared queue and yield a function that resumes it."""

    def resume():
        assert_status(api.post("/queue/resume"), 200)

    assert_status(api.post("/queue/pause"), 200)
    yield resume
    resume()


def test_multi_batch_backlog_runs_in_order_without_overlap(api, queue_paused):
    # Every 40th execution exceeds the batch's time budget, and must keep its queue position.
    workflow = api.publish(
        node("each", "loop", {"items": "{{ input }}"}, next={"body": "work"}), BUSY_LOOP_NODES[1]
    )
    ids = [api.start_execution(workflow, 300 if number % 40 == 7 else 1) for number in range(300)]
    assert assert_status(api.get("/queue"), 200)["depth"] >= 300

    queue_paused()
    api.wait_until_ended(ids[-1])

    executions_by_id = {
        execution["id"]: execution
        for execution in api.list_items("/executions", workflow=workflow, limit=1000)
    }
    timestamps = [executions_by_id[id][field] for id in ids for field in ("started_at", "finished_at")]
    assert timestamps == sorted(timestamps)


def test_order_is_preserved_per_concurrent_client(api):
    workflow = api.publish(value("echo", "{{ input }}"))

    def start_executions():
        return [api.start_execution(workflow, number) for number in range(10)]

    for ids in run_concurrently(*[start_executions] * 12):
        ended = [api.wait_until_ended(id) for id in ids]
        assert [execution["output"] for execution in ended] == list(range(10))
        assert ended == sorted(ended, key=lambda execution: execution["started_at"])


def test_resumed_execution_is_queued_last(api, request):
    resumed = api.start_execution(api.publish(node("paid", "wait")))
    callback_url = api.wait_until_waiting(resumed)["callback_url"]
    workflow = api.publish(value("answer", 42))
    resume = request.getfixturevalue("queue_paused")

    before = api.start_execution(workflow)
    assert_status(api.post(callback_url), 202)
    after = api.start_execution(workflow)
    assert api.get_execution(resumed)["state"] == "running"
    resume()

    finish_times = [api.wait_until_ended(id)["finished_at"] for id in (before, resumed, after)]
    assert finish_times == sorted(finish_times)


def test_cpu_bound_execution_yields_and_can_be_paused(api, service):
    busy_id = wait_until_started(api, api.start_execution(api.publish(*BUSY_LOOP_NODES)))

    drain_queue(api)
    assert api.get_execution(busy_id)["state"] == "running"
    assert post_action(api, busy_id, "pause", 200)["state"] == "paused"
    entries = service.query("SELECT history_length FROM executions WHERE id = $1", busy_id)
    drain_queue(api)
    assert service.query("SELECT history_length FROM executions WHERE id = $1", busy_id) == entries

    assert post_action(api, busy_id, "cancel", 200)["status"] == "cancelled"
    assert list_tables_with_live_rows(service, busy_id) == []


def test_paused_workflow_keeps_order_and_blocks_no_other(api):
    workflow = api.publish(*chain(node("paid", "wait"), value("done", 1)))
    resolved_id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(resolved_id)["callback_url"]
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)

    assert_status(api.post(callback_url), 202)
    queued = [api.start_execution(workflow) for _ in range(5)]
    drain_queue(api)
    assert [api.get_execution(id)["status"] for id in (resolved_id, *queued)] == ["in_progress"] + [
        "queued"
    ] * 5

    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": False}), 200)
    assert api.wait_until_ended(resolved_id)["status"] == "completed"
    start_times = [api.get_execution(wait_until_started(api, id))["started_at"] for id in queued]
    assert start_times == sorted(start_times)


def test_cancel_propagates_to_child_while_queue_is_paused(api, service, request):
    child_workflow = api.publish(node("paid", "wait"))
    parent = api.start_execution(api.publish(node("child", "subflow", {"workflow": child_workflow})))
    [child] = wait_until(lambda: api.list_items("/executions", parent_id=parent, state="paused"))
    request.getfixturevalue("queue_paused")

    post_action(api, parent, "cancel", 200)

    assert api.wait_until_ended(child["id"])["status"] == "cancelled"
    assert list_tables_with_live_rows(service, parent, child["id"]) == []
