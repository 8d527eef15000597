"""A message accepted but not processed before a failure or cancel is recorded and delivered to the retry."""

from contextlib import contextmanager

import pytest

from tests.services.test_retry import build_parallel, build_post_node, fail_at_wait, retry_execution
from tests.support.api import assert_status, generate_name
from tests.support.executions import drain_queue, list_tables_with_live_rows, post_action
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

LARGE_TEXT = "x" * 5000
APPROVAL_NODE = node("ask", "approval", {"title": "Pay?", "assignees": ["finance", "legal"], "mode": "all"})


@pytest.fixture(params=["same turn", "next batch", "after the retry request"])
def fail_before_delivery(request, service, api):
    """Return a context manager. Messages sent inside it are accepted, but processed after `gate` fails."""

    @contextmanager
    def delay_messages(id):
        workflow = f"/workflows/{api.get_execution(id)['workflow']}"
        api.wait_until_waiting(id, "gate")
        assert_status(api.patch(workflow, json={"paused": True}), 200)
        post_action(api, id, "resume", 202, node="gate", status="failed")
        yield
        drain_queue(api)
        if request.param != "same turn":
            first_position_sql = "SELECT min(position) FROM inbox WHERE execution_id = $1"
            service.query(
                f"UPDATE inbox SET parked_on = 1 WHERE execution_id = $1 AND position > ({first_position_sql})",
                id,
            )
        assert_status(api.patch(workflow, json={"paused": False}), 200)
        assert api.wait_until_ended(id)["status"] == "failed"
        if request.param == "next batch":
            service.query("UPDATE inbox SET parked_on = NULL WHERE execution_id = $1", id)
            drain_queue(api)

    return delay_messages


def finish_retry(api, id):
    retry_id = retry_execution(api, id)
    assert_status(api.post(api.wait_until_waiting(retry_id, "gate")["callback_url"]), 202)
    return api.wait_until_ended(retry_id)


def post_decision(api, approval_id, assignee, decision="approve", status=202):
    return assert_status(
        api.post(f"/approvals/{approval_id}/decisions", json={"assignee": assignee, "decision": decision}),
        status,
    )


def list_actions(api, id):
    return [(entry["action"], entry["node"]) for entry in api.list_items(f"/executions/{id}/actions")]


def test_callback_event_decisions_and_task_result_reach_the_retry(service, api, fail_before_delivery):
    event, queue = {"name": generate_name(), "key": 1}, generate_name()
    waits = (
        node("paid", "wait"),
        node("received", "wait", {"event": event}),
        APPROVAL_NODE,
        node("job", "task", {"queue": queue}),
    )
    id = api.start_execution(api.publish(*build_parallel(*waits, node("gate", "wait"))))
    callback_url, approval_id = (
        api.wait_until_waiting(id, "paid")["callback_url"],
        api.wait_until_waiting(id, "ask")["id"],
    )
    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue}), 200)["items"]

    with fail_before_delivery(id):
        assert_status(api.post(callback_url, json=LARGE_TEXT), 202)
        assert_status(api.post("/events", json=event | {"payload": "received"}), 202)
        post_decision(api, approval_id, "finance")
        post_decision(api, approval_id, "legal")
        assert_status(api.post(f"/tasks/{task['token']}/complete", json={"output": "done"}), 202)
    finished = finish_retry(api, id)

    results = finished["output"]["results"]
    assert (results["paid"], results["received"], results["job"]) == (LARGE_TEXT, "received", "done")
    assert [decision["assignee"] for decision in results["ask"]["decisions"]] == ["finance", "legal"]
    assert list_actions(api, id) == [
        ("trigger", None),
        ("resume", "gate"),
        ("approve", "ask"),
        ("approve", "ask"),
    ]
    assert list_actions(api, finished["id"]) == [("retry", None)]
    assert_status(api.post(callback_url, json=LARGE_TEXT), 200)
    assert list_tables_with_live_rows(service, id, finished["id"]) == []


def test_partial_decision_counts_in_the_retry(api, fail_before_delivery):
    id = api.start_execution(api.publish(*build_parallel(APPROVAL_NODE, node("gate", "wait"))))
    with fail_before_delivery(id):
        post_decision(api, api.wait_until_waiting(id, "ask")["id"], "finance")

    approval_id = api.wait_until_waiting(retry_execution(api, id), "ask")["id"]

    assert post_decision(api, approval_id, "finance", status=409)["code"] == "already_decided"


def test_rejection_reaches_the_retry(api, fail_before_delivery):
    id = api.start_execution(api.publish(*build_parallel(APPROVAL_NODE, node("gate", "wait"))))
    with fail_before_delivery(id):
        post_decision(api, api.wait_until_waiting(id, "ask")["id"], "finance", "reject")

    assert api.wait_until_ended(retry_execution(api, id))["status"] == "rejected"


def test_early_callback_reaches_the_retry(api, fail_before_delivery):
    id = api.start_execution(
        api.publish(
            *chain(value("url", "{{ callback_url('last') }}"), node("gate", "wait"), node("last", "wait"))
        )
    )
    with fail_before_delivery(id):
        assert_status(api.post(api.list_node_runs(id)[0]["output"], json="early"), 202)

    assert finish_retry(api, id)["output"] == "early"


@pytest.mark.parametrize("is_wait_open", [False, True])
def test_callback_to_failed_execution_survives_two_retries(api, start_http_server, is_wait_open):
    server = start_http_server(500, 500, 200)
    request = node("ask", "http", {"method": "POST", "url": server.url, "body": "{{ callback_url('paid') }}"})
    nodes = (
        build_parallel(node("paid", "wait"), request)
        if is_wait_open
        else chain(request, node("paid", "wait"))
    )
    failed = api.run_workflow(api.publish(*nodes, output="{{ nodes.paid }}"))
    callback_url = server.requests[0].body.decode()

    status_codes = [
        api.post(callback_url, json=body).status_code for body in (LARGE_TEXT, LARGE_TEXT, "other")
    ]
    failed_again = api.wait_until_ended(retry_execution(api, failed["id"]))

    assert (status_codes, failed_again["status"]) == ([202, 200, 409], "failed")
    assert api.wait_until_ended(retry_execution(api, failed_again["id"]))["output"] == LARGE_TEXT


def test_callback_skips_failed_meanwhile_request_in_retry(api, start_http_server):
    server = start_http_server(500)
    request = node("ask", "http", {"method": "POST", "url": server.url, "body": "{{ callback_url('paid') }}"})
    failed = api.run_workflow(api.publish(node("paid", "wait", next={"meanwhile": "ask"}), request))
    assert_status(api.post(server.requests[0].body.decode(), json="paid"), 202)

    assert (api.wait_until_ended(retry_execution(api, failed["id"]))["output"], len(server.requests)) == (
        "paid",
        1,
    )


@pytest.mark.parametrize("close_reason", ["timeout", "operator", "not resumable"])
def test_callback_to_closed_wait_returns_410(api, start_http_server, close_reason):
    url = value("url", "{{ callback_url('paid') }}", next="paid")
    timeout = "10ms" if close_reason == "timeout" else None
    id = api.start_execution(
        api.publish(
            url, node("paid", "wait", timeout=timeout), timeout=1 if close_reason == "not resumable" else None
        )
    )
    if close_reason == "operator":
        fail_at_wait(api, id, "paid")
    api.wait_until_ended(id)

    assert assert_status(api.post(api.list_node_runs(id)[0]["output"]), 410)["code"] == "wait_gone"


def test_child_completed_after_parent_failure_is_not_rerun(start_service, start_http_server):
    api, server = start_service().api, start_http_server()
    child = api.publish(
        *chain(build_post_node("pay", server), node("confirm", "wait")), output="{{ prev }} ****"
    )
    id = api.start_execution(
        api.publish(*build_parallel(node("child", "subflow", {"workflow": child}), node("gate", "wait")))
    )
    [original_child] = wait_until(lambda: api.list_items("/executions", parent_id=id))
    callback_url = api.wait_until_waiting(original_child["id"], "confirm")["callback_url"]
    # One batch fails the parent and completes the child.
    assert_status(api.post("/queue/pause"), 200)
    post_action(api, id, "resume", 202, node="gate", status="failed")
    assert_status(api.post(callback_url, json="confirmed"), 202)
    assert_status(api.post("/queue/resume"), 200)
    assert [api.wait_until_ended(item)["status"] for item in (id, original_child["id"])] == [
        "failed",
        "completed",
    ]

    finished = finish_retry(api, id)

    assert (finished["output"]["results"]["child"], len(server.requests)) == ("confirmed ****", 1)


@pytest.mark.parametrize("is_bulk", [False, True])
def test_pending_actions_are_recorded_before_cancel(api, is_bulk):
    workflow = api.publish(*build_parallel(APPROVAL_NODE, node("gate", "wait")))
    id = api.start_execution(workflow)
    approval_id = api.wait_until_waiting(id, "ask")["id"]
    post_action(api, id, "pause", 200)
    post_decision(api, approval_id, "finance")
    post_decision(api, approval_id, "legal", "reject")
    post_action(api, id, "resume", 202, node="gate")

    assert_status(
        api.post(f"/executions/cancel?workflow={workflow}" if is_bulk else f"/executions/{id}/cancel"), 200
    )

    assert api.get_execution(id)["status"] == "cancelled"
    assert [action for action, _ in list_actions(api, id)] == [
        "trigger",
        "pause",
        "approve",
        "reject",
        "resume",
        "cancel",
    ]
