"""Listing executions with failed compensations, and retrying those compensations."""

import pytest

from tests.services.test_retry import FAIL_NODE, retry_execution
from tests.support.api import assert_status, generate_name
from tests.support.executions import list_tables_with_live_rows, post_action
from tests.support.mock_http_server import HANG, MockResponse
from tests.support.nodes import chain, node, value

FROM_UNDO = {"from": "undo"}


def build_post_node(server, id, body=None, **fields):
    config = {
        "method": "POST",
        "url": f"{server.url}/{id}",
        "json": [body, "{{ uuid() }}", "{{ error.code }}"],
    }
    return node(id, "http", config, **fields)


def list_ids_with_failed_compensation(api, workflow):
    return [item["id"] for item in api.list_items("/executions", workflow=workflow, undo_failed="true")]


def list_requests(server):
    return [
        (request.target, request.body, key)
        for request, key in zip(server.requests, server.idempotency_keys, strict=True)
    ]


def publish_charges(api, server, count=3, **fields):
    return api.publish(
        node("each", "loop", {"items": count}, next={"body": "charge", "success": "broken"}),
        value("charge", "{{ loop.index }}" + "x" * 2000, next={"undo": "refund"}),
        build_post_node(server, "refund", "{{ prev }}"),
        FAIL_NODE,
        **fields,
    )


def get_metric(api, service, name, workflow):
    lines = api.get(f"{service.url}/metrics").text.splitlines()
    return [
        line.rpartition(" ")[2] for line in lines if line.startswith(name + "{") and f'"{workflow}"' in line
    ]


def test_only_failed_compensations_rerun_with_same_requests(service, api, start_http_server):
    server = start_http_server(503, 200, 400, 200)
    workflow = publish_charges(api, server)
    failed = api.run_workflow(workflow)
    assert (failed["undo_failed"], list_ids_with_failed_compensation(api, workflow)) == (True, [failed["id"]])
    assert get_metric(api, service, "switchyard_undo_failures_total", workflow) == ["2.0"]

    finished = api.wait_until_ended(retry_execution(api, failed["id"], **FROM_UNDO))

    requests = list_requests(server)
    assert requests[3:] == [requests[0], requests[2]]
    assert (finished["status"], finished["retry_of"], finished["undo_failed"]) == (
        "completed",
        failed["id"],
        False,
    )
    assert api.get_execution(failed["id"]) == failed | {"undo_failed": False}
    assert list_ids_with_failed_compensation(api, workflow) == []
    assert post_action(api, failed["id"], "retry", 200, **FROM_UNDO)["id"] == finished["id"]
    assert list_tables_with_live_rows(service, failed["id"], finished["id"]) == []


def test_compensation_can_be_retried_repeatedly(api, start_http_server):
    server = start_http_server(503)
    workflow = publish_charges(api, server, 40)
    id = api.run_workflow(workflow)["id"]
    server.set_responses(*[200] * 39, 503, 200)

    failed_again = api.wait_until_ended(retry_execution(api, id, **FROM_UNDO))
    assert (failed_again["error"]["code"], len(failed_again["error"]["undo_failures"])) == ("undo_failed", 1)
    assert list_ids_with_failed_compensation(api, workflow) == [id]
    assert post_action(api, failed_again["id"], "retry", 409, **{"from": "start"})["code"] == "not_retryable"

    assert api.wait_until_ended(retry_execution(api, id, **FROM_UNDO))["status"] == "completed"
    requests = list_requests(server)
    assert (requests[40:], list_ids_with_failed_compensation(api, workflow)) == (
        requests[:40] + requests[39:40],
        [],
    )


@pytest.mark.parametrize("order", [("undo", "start"), ("start", "undo")])
def test_compensation_retry_is_independent_of_execution_retry(api, start_http_server, order):
    server = start_http_server(503, 200)
    id = api.run_workflow(publish_charges(api, server, 1))["id"]

    retries = {origin: api.wait_until_ended(retry_execution(api, id, **{"from": origin})) for origin in order}

    assert (retries["undo"]["status"], api.get_execution(id)["retried_by"]) == (
        "completed",
        retries["start"]["id"],
    )
    assert list_requests(server).count(list_requests(server)[0]) == 2


def test_every_compensation_request_keeps_idempotency_key(api, start_http_server):
    server = start_http_server(200, 503, 200)
    compensation_nodes = (
        build_post_node(server, "lookup", next="refund"),
        build_post_node(server, "refund", next="notify"),
        build_post_node(server, "notify"),
    )
    id = api.run_workflow(
        api.publish(
            value("charge", 1, next={"success": "broken", "undo": "lookup"}), FAIL_NODE, *compensation_nodes
        )
    )["id"]

    api.wait_until_ended(retry_execution(api, id, **FROM_UNDO))

    requests = list_requests(server)
    assert (requests[2:4], requests[4][0]) == (requests[:2], "/notify")


@pytest.mark.parametrize("options", [{"new_idempotency_keys": True}, {"version": 2}])
def test_compensation_gets_new_key_on_request_or_config_change(api, start_http_server, options):
    server, charge = (
        start_http_server(400, 200),
        value("charge", 1, next={"success": "broken", "undo": "refund"}),
    )
    workflow = api.publish(charge, FAIL_NODE, build_post_node(server, "refund"))
    id = api.run_workflow(workflow)["id"]
    api.publish(charge, FAIL_NODE, build_post_node(server, "refund", "fixed"), key=workflow)
    api.publish(FAIL_NODE, key=workflow)

    assert post_action(api, id, "retry", 409, version=3, **FROM_UNDO)["code"] == "incompatible_version"
    assert api.wait_until_ended(retry_execution(api, id, **FROM_UNDO, **options))["status"] == "completed"
    assert len(set(server.idempotency_keys)) == 2


def test_failed_try_compensation_is_listed_for_completed_execution(api, start_http_server):
    server = start_http_server(503, 200)
    workflow = api.publish(
        node("attempt", "try", next={"body": "charge", "error": "fallback"}),
        value("charge", 1, next={"success": "broken", "undo": "refund"}),
        FAIL_NODE,
        build_post_node(server, "refund"),
        value("fallback", "done"),
    )
    completed, other = api.run_workflow(workflow), api.run_workflow(workflow)
    assert (completed["status"], list_ids_with_failed_compensation(api, workflow)) == (
        "completed",
        [completed["id"]],
    )
    assert post_action(api, other["id"], "retry", 409, **FROM_UNDO)["code"] == "no_failed_undo"

    result = assert_status(api.post(f"/executions/retry?workflow={workflow}", json=FROM_UNDO), 200)

    assert result == {"count": 1, "skipped": {"no_failed_undo": 1}}
    assert (
        api.wait_until_ended(api.list_items("/executions", workflow=workflow)[0]["id"])["status"]
        == "completed"
    )
    assert (list_requests(server)[2], list_ids_with_failed_compensation(api, workflow)) == (
        list_requests(server)[0],
        [],
    )


def test_forced_cancel_of_retry_keeps_remaining_compensations(api, start_http_server):
    server = start_http_server(503, 503, 503, 200, HANG, 200)
    workflow = publish_charges(api, server)
    id = api.run_workflow(workflow)["id"]
    retry_id = retry_execution(api, id, **FROM_UNDO)
    server.wait_for_requests(5)
    assert post_action(api, id, "retry", 200, **FROM_UNDO)["id"] == retry_id

    post_action(api, retry_id, "cancel", 200, force=True)

    assert list_ids_with_failed_compensation(api, workflow) == [id]
    assert api.wait_until_ended(retry_execution(api, retry_id, **FROM_UNDO))["status"] == "completed"
    assert (list_requests(server)[5:], list_ids_with_failed_compensation(api, workflow)) == (
        list_requests(server)[1:3],
        [],
    )


@pytest.mark.parametrize("type", ["awaited child", "unawaited child", "emit"])
def test_compensation_child_or_event_is_not_repeated(api, service, start_http_server, type):
    server, notification_server = (
        start_http_server(MockResponse(200, {"card": "**** 4242"})),
        start_http_server(503, 503, 200),
    )
    child, name = api.publish(node("refund", "http", {"url": server.url})), generate_name()
    if type == "emit":
        first = node("first", "emit", {"name": name, "key": 1, "payload": name}, next="notify")
    else:
        first = node("first", "subflow", {"workflow": child, "wait": type == "awaited child"}, next="notify")
    charge = value("charge", 1, next={"success": "broken", "undo": "first"})
    id = api.run_workflow(
        api.publish(charge, FAIL_NODE, first, build_post_node(notification_server, "notify"))
    )["id"]

    retries = [api.wait_until_ended(retry_execution(api, id, **FROM_UNDO)) for _ in range(2)]

    events = service.query("SELECT FROM buffered_events WHERE payload = $1", f'"{name}"'.encode())
    assert [item["status"] for item in retries] == ["failed", "completed"]
    assert len(api.list_items("/executions", workflow=child)) + len(events) == 1
    assert (
        api.list_node_runs(retries[1]["id"])[0]["output"] == api.list_node_runs(id, node="first")[0]["output"]
    )


@pytest.mark.parametrize("is_in_loop", [False, True])
@pytest.mark.parametrize("timing", ["before the response", "after the ending", "after the retry", "consumed"])
def test_callback_to_compensation_is_delivered_to_retry(api, start_http_server, timing, is_in_loop):
    def send_callback(request):
        assert_status(api.post(request.body.decode(), json="refunded"), 202)

    def respond(request):
        if timing in ("before the response", "consumed"):
            send_callback(request)
        return 200 if timing == "consumed" else 500

    server, notification_server = (
        start_http_server(respond, 200),
        start_http_server(*[503] * (timing == "consumed"), 200),
    )
    charge = value("charge", 1, next={"undo": "refund"} | ({} if is_in_loop else {"success": "broken"}))
    loop_nodes = [
        node("each", "loop", {"items": 1}, next={"body": "charge", "success": "broken"})
    ] * is_in_loop
    refund = node(
        "refund", "http", {"method": "POST", "url": server.url, "body": "{{ callback_url('done') }}"}
    )
    id = api.run_workflow(
        api.publish(
            *loop_nodes,
            charge,
            FAIL_NODE,
            *chain(refund, node("done", "wait"), build_post_node(notification_server, "notify")),
        )
    )["id"]

    if timing == "after the ending":
        send_callback(server.requests[0])
    retry_id = retry_execution(api, id, **FROM_UNDO)
    if timing == "after the retry":
        send_callback(server.requests[0])

    assert api.wait_until_ended(retry_id)["status"] == "completed"
    assert api.list_node_runs(retry_id, node="done")[0]["output"] == "refunded"
    assert list_requests(server)[1] == list_requests(server)[0]


def test_request_is_rebuilt_with_same_key_after_401(api, start_http_server):
    login, server = (
        start_http_server(MockResponse(200, "expired"), MockResponse(200, "fresh")),
        start_http_server(401, 200),
    )
    refund = node("refund", "http", {"url": server.url, "headers": {"Authorization": "{{ prev.body }}"}})
    charge = value("charge", 1, next={"success": "broken", "undo": "login"})
    id = api.run_workflow(
        api.publish(charge, FAIL_NODE, build_post_node(login, "login", next="refund"), refund)
    )["id"]

    api.wait_until_ended(retry_execution(api, id, **FROM_UNDO))

    assert [request.headers["authorization"] for request in server.requests] == ["expired", "fresh"]
    assert len(set(server.idempotency_keys)) == 1


def test_counters_are_exported_at_zero_before_first_execution(service, api):
    workflow = api.publish(FAIL_NODE)

    assert get_metric(api, service, "switchyard_executions_ended_total", workflow) == ["0.0"] * 5
    assert get_metric(api, service, "switchyard_undo_failures_total", workflow) == ["0.0"]
