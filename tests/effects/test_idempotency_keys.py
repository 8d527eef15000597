"""An outbound request keeps its Idempotency-Key across node attempts, redirects and operator retries."""

import json

import pytest

from tests.services.test_retry import build_parallel, fail_at_wait, retry_execution
from tests.support.api import assert_status
from tests.support.mock_http_server import DISCONNECT, HANG, MockResponse
from tests.support.nodes import chain, node
from tests.support.waiting import wait_until

VOLATILE_BODY = ["{{ now() }}", "{{ uuid() }}", "{{ execution.id }}"]


def build_post_node(server, id="pay", body=VOLATILE_BODY, **fields):
    return node(id, "http", {"method": "POST", "url": f"{server.url}/{id}", "json": body}, **fields)


def count_distinct_requests(server):
    """Return the number of distinct keys, and assert that it equals the number of distinct bodies."""
    assert len(set(server.idempotency_keys)) == len({request.body for request in server.requests})
    return len(set(server.idempotency_keys))


@pytest.mark.parametrize(
    ("first_response", "expected_count"),
    [
        (DISCONNECT, 1),
        (HANG, 1),
        *((status, 1) for status in (500, 504, 408, 409, 425, 429)),
        (400, 2),
        (402, 2),
        (MockResponse(422, "x" * 5000), 2),
    ],
)
def test_retry_resends_the_request_unless_its_status_was_conclusive(
    api, start_http_server, first_response, expected_count
):
    server = start_http_server(first_response, 200)
    failed = api.run_workflow(api.publish(build_post_node(server, timeout="1s")))

    finished = api.wait_until_ended(retry_execution(api, failed["id"]))

    assert (finished["status"], count_distinct_requests(server)) == ("completed", expected_count)
    assert api.list_node_runs(finished["id"])[0]["input"]["json"] == json.loads(server.requests[1].body)


def test_key_is_kept_once_any_attempt_was_inconclusive(api, start_http_server):
    server = start_http_server(504, 400, 400, 200)
    failed = api.run_workflow(api.publish(build_post_node(server, retry={"max_attempts": 2, "delay": 0})))

    finished = api.wait_until_ended(
        retry_execution(api, api.wait_until_ended(retry_execution(api, failed["id"]))["id"])
    )

    assert (finished["status"], len(server.requests), count_distinct_requests(server)) == ("completed", 4, 1)


def test_resent_request_has_the_current_secret(start_service, start_http_server):
    service, server = start_service(secret_token="first-token"), start_http_server(504, 200)
    failed = service.api.run_workflow(
        service.api.publish(build_post_node(server, body="{{ secrets.TOKEN }}"))
    )
    service.stop()
    api = service.start(secret_token="second-token").api

    api.wait_until_ended(retry_execution(api, failed["id"]))

    assert [request.body for request in server.requests] == [b'"first-token"', b'"second-token"']
    assert len(set(server.idempotency_keys)) == 1


def test_only_nodes_whose_config_changed_get_a_new_key(api, start_http_server):
    changed, unchanged = start_http_server(HANG, 200), start_http_server(HANG, 200)
    workflow = api.publish(
        *build_parallel(
            build_post_node(changed, "changed", 1),
            build_post_node(unchanged, "unchanged"),
            node("gate", "wait"),
        )
    )
    id = api.start_execution(workflow)
    changed.wait_for_requests(), unchanged.wait_for_requests()
    fail_at_wait(api, id, "gate")
    api.publish(
        *build_parallel(
            build_post_node(changed, "changed", 2),
            build_post_node(unchanged, "unchanged", timeout=9),
            node("gate", "wait"),
        ),
        key=workflow,
    )

    retry_execution(api, id, version=2)
    changed.wait_for_requests(2), unchanged.wait_for_requests(2)

    assert (count_distinct_requests(changed), count_distinct_requests(unchanged)) == (2, 1)


@pytest.mark.parametrize(("is_requested", "expected_count"), [(False, 1), (True, 2)])
def test_new_idempotency_keys_applies_inside_a_child(api, start_http_server, is_requested, expected_count):
    server = start_http_server(504, 200)
    failed = api.run_workflow(
        api.publish(node("child", "subflow", {"workflow": api.publish(build_post_node(server))}))
    )

    assert (
        api.wait_until_ended(retry_execution(api, failed["id"], new_idempotency_keys=is_requested))["status"]
        == "completed"
    )
    assert count_distinct_requests(server) == expected_count


@pytest.mark.parametrize(("is_requested", "expected_counts"), [(False, [1, 1, 3]), (True, [3, 3, 3])])
def test_failed_branches_keep_keys_of_inconclusive_requests(
    api, start_http_server, is_requested, expected_counts
):
    servers = start_http_server(504), start_http_server(504), start_http_server(MockResponse(402, "x" * 5000))
    id = api.run_workflow(
        api.publish(
            node("fork", "parallel", {"mode": "any"}, next={"lanes": ["first", "child", "third"]}),
            build_post_node(servers[0], "first"),
            node("child", "subflow", {"workflow": api.publish(build_post_node(servers[1]))}),
            build_post_node(servers[2], "third"),
        )
    )["id"]

    for _ in range(2):
        id = api.wait_until_ended(retry_execution(api, id, new_idempotency_keys=is_requested))["id"]

    assert [len(server.requests) for server in servers] == [3, 3, 3]
    assert [count_distinct_requests(server) for server in servers] == expected_counts


def test_completed_child_is_not_run_again_when_its_node_failed_afterwards(api, start_http_server):
    server = start_http_server()
    workflow = api.publish(
        node(
            "child", "subflow", {"workflow": api.publish(build_post_node(server))}, output="{{ result.nope }}"
        )
    )
    id = api.run_workflow(workflow)["id"]

    for _ in range(2):
        id = api.wait_until_ended(retry_execution(api, id))["id"]
    assert (api.get_execution(id)["error"]["code"], len(server.requests)) == ("expression", 1)

    api.wait_until_ended(retry_execution(api, id, new_idempotency_keys=True))
    assert count_distinct_requests(server) == 2


def test_bulk_retry_keeps_each_key(api, start_http_server):
    server = start_http_server(504, 504, 200)
    workflow = api.publish(build_post_node(server))
    ids = [api.run_workflow(workflow)["id"] for _ in range(2)]

    assert assert_status(api.post(f"/executions/retry?workflow={workflow}"), 200)["count"] == 2
    assert [api.wait_until_ended(api.get_execution(id)["retried_by"])["status"] for id in ids] == [
        "completed"
    ] * 2
    assert count_distinct_requests(server) == 2


def test_cancelled_child_resumes_without_repeating_requests(api, start_http_server):
    server = start_http_server()
    child = api.publish(*chain(build_post_node(server), node("confirm", "wait")))
    id = api.start_execution(
        api.publish(*build_parallel(node("child", "subflow", {"workflow": child}), node("gate", "wait")))
    )
    [original_child] = wait_until(lambda: api.list_items("/executions", parent_id=id))
    callback_url = api.wait_until_waiting(original_child["id"], "confirm")["callback_url"]
    fail_at_wait(api, id, "gate")
    assert api.wait_until_ended(original_child["id"])["status"] == "cancelled"
    assert_status(api.post(callback_url, json="confirmed"), 202)

    retry_id = retry_execution(api, id)
    assert_status(api.post(api.wait_until_waiting(retry_id, "gate")["callback_url"]), 202)

    assert (api.wait_until_ended(retry_id)["output"]["results"]["child"], len(server.requests)) == (
        "confirmed",
        1,
    )


@pytest.mark.parametrize(
    ("responses", "policy", "expected_status", "expected_requests"),
    [
        ((DISCONNECT, 409, 409, 200), {}, "completed", 4),
        ((409, 200), {}, "failed", 1),
        ((503, 409, 200), {}, "failed", 2),
        ((MockResponse(403, headers={"Retry-After": "0"}), 200), {}, "completed", 2),
        ((404, 503, 200), {"on": [404]}, "completed", 3),
        ((400, 200), {"on": [404]}, "failed", 1),
    ],
)
def test_retry_policy_selects_retryable_statuses(
    api, start_http_server, responses, policy, expected_status, expected_requests
):
    server = start_http_server(*responses)

    finished = api.run_workflow(
        api.publish(build_post_node(server, retry={"max_attempts": 5, "delay": 0, **policy}))
    )

    assert (finished["status"], len(server.requests), count_distinct_requests(server)) == (
        expected_status,
        expected_requests,
        1,
    )


def test_409_is_retried_after_request_without_response(api, start_http_server):
    server = start_http_server(DISCONNECT, DISCONNECT, 409, 200)
    failed = api.run_workflow(api.publish(build_post_node(server, retry={"max_attempts": 2, "delay": 0})))

    assert api.wait_until_ended(retry_execution(api, failed["id"]))["status"] == "completed"


def test_409_is_retried_after_request_resent_on_crash(start_service, start_http_server):
    service, server = start_service(), start_http_server(HANG, 409, 200)
    id = service.api.start_execution(
        service.api.publish(build_post_node(server, retry={"max_attempts": 2, "delay": 0}))
    )
    server.wait_for_requests()
    service.kill()
    service.query("UPDATE effect_outbox SET leased_until = NULL")

    assert (service.start().api.wait_until_ended(id)["status"], count_distinct_requests(server)) == (
        "completed",
        1,
    )


def test_retry_on_is_rejected_on_other_node_types(api):
    definition = {"nodes": [node("job", "task", {"queue": "q"}, retry={"on": [404]})]}

    assert (
        assert_status(api.post("/workflows/validate", json=definition), 422)["errors"][0]["pointer"]
        == "/nodes/0/retry/on"
    )
