"""Retrying an execution: which steps are repeated, which state is kept, and when a retry is rejected."""

from functools import partial

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import (
    count_status_codes,
    list_tables_with_live_rows,
    post_action,
    run_concurrently,
)
from tests.support.mock_http_server import HANG
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

FAIL_NODE = node("broken", "fail", {"message": "no"})
FROM_START = {"from": "start"}


def build_post_node(id, server, **fields):
    return node(id, "http", {"method": "POST", "url": f"{server.url}/{id}"}, **fields)


def build_parallel(*nodes):
    return node("lanes", "parallel", next={"lanes": [item["id"] for item in nodes]}), *nodes


def retry_execution(api, id, **body):
    return post_action(api, id, "retry", 202, **body)["id"]


def fail_at_wait(api, id, node_id):
    """Wait until execution `id` blocks at `node_id`, then fail that node as an operator."""
    api.wait_until_waiting(id, node_id)
    post_action(api, id, "resume", 202, node=node_id, status="failed")
    assert api.wait_until_ended(id)["status"] == "failed"
    return id


def test_retry_resumes_at_failed_iteration(api, service, start_http_server):
    server = start_http_server(200, 200, 500, 200)
    items = [f"{number}" * 2000 for number in range(5)]
    workflow = api.publish(
        node("each", "loop", {"items": "{{ input }}", "collect": True}, next={"body": "send"}),
        node(
            "send",
            "http",
            {"method": "POST", "url": server.url, "body": "{{ loop.item }}"},
            output="{{ prev }}",
        ),
    )
    failed = api.run_workflow(workflow, items, labels={"shop": "north"})

    finished = api.wait_until_ended(retry_execution(api, failed["id"]))

    assert finished["output"]["results"] == items
    assert [request.body[:1] for request in server.requests] == [b"0", b"1", b"2", b"2", b"3", b"4"]
    assert (finished["retry_of"], finished["labels"], finished["input"]) == (
        failed["id"],
        {"shop": "north"},
        items,
    )
    assert api.get_execution(failed["id"]) == failed | {"retried_by": finished["id"]}
    assert list_tables_with_live_rows(service, failed["id"], finished["id"]) == []


def test_retry_reopens_cancelled_waits_tasks_and_requests(api, start_http_server):
    server, queue, event = start_http_server(HANG, 200), generate_name(), {"name": generate_name(), "key": 1}
    workflow = api.publish(
        *build_parallel(
            build_post_node("pay", server),
            node("job", "task", {"queue": queue}),
            node("paid", "wait"),
            node("received", "wait", {"event": event}),
            node("ask", "approval", {"title": "Well?", "assignees": ["finance", "legal"], "mode": "all"}),
            node("gate", "wait"),
        )
    )
    id = api.start_execution(workflow)
    callback_url, gate = (api.wait_until_waiting(id, name)["callback_url"] for name in ("paid", "gate"))
    [links] = [item["links"] for item in api.list_items("/approvals") if item["execution_id"] == id]
    [before] = assert_status(api.post("/tasks/claim", json={"queue": queue}), 200)["items"]
    assert_status(api.post(links["finance"], json={"decision": "approve"}), 202)
    server.wait_for_requests()
    fail_at_wait(api, id, "gate")
    assert_status(api.post(gate), 410)

    second = retry_execution(api, fail_at_wait(api, retry_execution(api, id), "gate"))

    api.wait_until_waiting(second, "gate")
    [after] = assert_status(api.post("/tasks/claim", json={"queue": queue}), 200)["items"]
    assert (after["id"], after["execution_id"]) == (before["id"], second)
    assert_status(api.post(f"/tasks/{before['token']}/complete"), 409)
    assert_status(api.post(f"/tasks/{after['token']}/complete"), 202)
    assert_status(api.post(links["finance"], json={"decision": "reject"}), 409)
    assert_status(api.post(links["legal"], json={"decision": "approve"}), 202)
    for url, body in ((callback_url, None), (gate, None), ("/events", event)):
        assert_status(api.post(url, json=body), 202)
    assert api.wait_until_ended(second)["status"] == "completed"
    assert len(set(server.idempotency_keys)) == 1


def test_retry_keeps_callbacks_accepted_before_failure(api):
    workflow = api.publish(
        *chain(
            node("first", "wait"),
            value("url", "{{ callback_url('last') }}"),
            node("gate", "wait"),
            node("last", "wait"),
        )
    )
    id = api.start_execution(workflow)
    first = api.wait_until_waiting(id)["callback_url"]
    assert_status(api.post(first, json=1), 202)
    api.wait_until_waiting(id, "gate")
    last = api.list_node_runs(id, node="url")[0]["output"]
    assert_status(api.post(last, json="early"), 202)

    retry_id = retry_execution(api, fail_at_wait(api, id, "gate"))

    for url, body in ((first, 1), (last, "early")):
        assert_status(api.post(url, json=body), 200)
        assert_status(api.post(url, json="another"), 409)
    assert_status(api.post(api.wait_until_waiting(retry_id)["callback_url"]), 202)
    assert api.wait_until_ended(retry_id)["output"] == "early"


def test_retry_resumes_inside_failed_child_and_grandchild(api, start_http_server):
    server = start_http_server(200, 500, 200)
    inner = api.publish(*chain(build_post_node("reserve", server), build_post_node("ship", server)))
    middle = api.publish(node("inner", "subflow", {"workflow": inner}))
    failed = api.run_workflow(api.publish(node("middle", "subflow", {"workflow": middle})))
    [child] = api.list_items("/executions", parent_id=failed["id"])

    assert post_action(api, child["id"], "retry", 409)["code"] == "has_parent"
    finished = api.wait_until_ended(retry_execution(api, failed["id"]))

    assert finished["status"] == "completed"
    assert [request.target for request in server.requests] == ["/reserve", "/ship", "/ship"]
    assert [item["retry_of"] for item in api.list_items("/executions", parent_id=finished["id"])] == [
        child["id"]
    ]


def test_retry_does_not_affect_compensating_child(api):
    child = api.publish(
        value("held", "x" * 2000, next={"success": "work", "undo": "release"}),
        node("work", "wait"),
        node("release", "wait", next="released"),
        value("released", "{{ nodes.held | length }}"),
    )
    id = api.start_execution(api.publish(node("child", "subflow", {"workflow": child})))
    [original_child] = wait_until(lambda: api.list_items("/executions", parent_id=id))
    api.wait_until_waiting(original_child["id"], "work")
    fail_at_wait(api, id, "child")
    release_url = api.wait_until_waiting(original_child["id"], "release")["callback_url"]

    retry_id = retry_execution(api, id)

    [new_child] = wait_until(lambda: api.list_items("/executions", parent_id=retry_id))
    assert_status(api.post(release_url), 202)
    assert api.wait_until_ended(original_child["id"])["status"] == "cancelled"
    assert api.list_node_runs(original_child["id"])[-1]["output"] == 2000
    assert_status(api.post(api.wait_until_waiting(new_child["id"], "work")["callback_url"]), 202)
    assert api.wait_until_ended(retry_id)["status"] == "completed"


def test_retry_on_other_version_matches_nodes_by_id(api, start_http_server):
    server = start_http_server()
    workflow = api.publish(*chain(build_post_node("pay", server), value("total", "{{ prev.nothing }}")))
    id = api.run_workflow(workflow)["id"]
    api.publish(*chain(build_post_node("pay", server), value("renamed", 1)), key=workflow)
    api.publish(*chain(build_post_node("pay", server), value("total", "{{ prev.status }}")), key=workflow)

    assert post_action(api, id, "retry", 409, version=2)["code"] == "incompatible_version"
    post_action(api, id, "retry", 404, version=4)
    unchanged = api.wait_until_ended(retry_execution(api, id))
    fixed = api.wait_until_ended(retry_execution(api, unchanged["id"], version=3))

    assert (unchanged["version"], unchanged["status"]) == (1, "error")
    assert (fixed["version"], fixed["output"], len(server.requests)) == (3, 200, 1)


def test_timed_out_wait_uses_new_config_and_keeps_callback_url(api):
    name = generate_name()
    url = value("url", "{{ callback_url('paid') }}", next="paid")
    workflow = api.publish(
        url, node("paid", "wait", {"event": {"name": "misspelt", "key": 1}}, timeout="10ms")
    )
    id = api.run_workflow(workflow)["id"]
    api.publish(url, node("paid", "wait", {"event": {"name": name, "key": 1}}, timeout="1h"), key=workflow)

    retry_id = retry_execution(api, id, version=2)

    assert api.wait_until_waiting(retry_id)["callback_url"] == api.list_node_runs(id)[0]["output"]
    assert_status(api.post("/events", json={"name": name, "key": 1, "payload": "paid"}), 202)
    assert api.wait_until_ended(retry_id)["output"] == "paid"


@pytest.mark.parametrize(
    "definition",
    [
        [node("stop", "end", {"status": "failed"})],
        [node("stop", "end", {"status": "rejected"})],
        [node("stop", "end", {"status": "cancelled"})],
        [value("held", 1, next={"success": "broken", "undo": "release"}), FAIL_NODE, value("release", 1)],
    ],
)
def test_non_resumable_execution_can_be_retried_only_from_start(api, definition):
    ended = api.run_workflow(api.publish(*definition), {"order": 7})

    assert post_action(api, ended["id"], "retry", 409)["code"] == "not_resumable"
    retried = api.wait_until_ended(retry_execution(api, ended["id"], **FROM_START))

    assert (retried["input"], retried["status"]) == ({"order": 7}, ended["status"])


def test_retry_from_start_keeps_only_input_trigger_and_labels(api):
    echo_node = value(
        "seen", ["{{ input }}", "{{ trigger.query }}", "{{ callback_url('gate') }}"], next="gate"
    )
    webhook_trigger = {"type": "webhook", "auth": {"scheme": "none"}}
    workflow = api.publish(
        echo_node, node("gate", "wait"), triggers=[webhook_trigger], labels={"once": "{{ uuid() }}"}
    )
    id = fail_at_wait(
        api, assert_status(api.post(f"/hooks/{workflow}?shop=north", json=[1]), 202)["id"], "gate"
    )

    retry_id = retry_execution(api, id, **FROM_START)

    api.wait_until_waiting(retry_id)
    before, after = (api.list_node_runs(item)[0]["output"] for item in (id, retry_id))
    assert before[:2] == after[:2] == [[1], {"shop": "north"}]
    assert api.get_execution(retry_id)["labels"] == api.get_execution(id)["labels"]
    assert_status(api.post(before[2]), 410)
    assert_status(api.post(after[2]), 202)


def test_retry_is_idempotent_and_rejects_live_or_completed_executions(api):
    live, completed = (
        api.start_execution(api.publish(node("paid", "wait"))),
        api.run_workflow(api.publish(value("one", 1)))["id"],
    )
    failed = api.run_workflow(api.publish(FAIL_NODE))["id"]

    responses = run_concurrently(*[partial(api.post, f"/executions/{failed}/retry")] * 8)

    assert count_status_codes(responses) == {202: 1, 200: 7}
    assert len({response.json()["id"] for response in responses}) == 1
    for id in (live, completed):
        post_action(api, id, "retry", 409, **FROM_START)


def test_queued_retry_accepts_callbacks_pause_and_cancel(api):
    workflow = api.publish(*build_parallel(node("paid", "wait"), node("gate", "wait")))
    first, second = api.start_execution(workflow), api.start_execution(workflow)
    urls = [api.wait_until_waiting(first, name)["callback_url"] for name in ("paid", "gate")]
    for id in (first, second):
        fail_at_wait(api, id, "gate")
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)
    resolved_id, cancelled = retry_execution(api, first), retry_execution(api, second)

    post_action(api, resolved_id, "pause", 200)
    for url in urls:
        assert_status(api.post(url, json="early"), 202)
    assert post_action(api, cancelled, "cancel", 200)["status"] == "cancelled"
    post_action(api, resolved_id, "resume", 202)
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": False}), 200)

    assert api.wait_until_ended(resolved_id)["output"]["results"] == {"paid": "early", "gate": "early"}
