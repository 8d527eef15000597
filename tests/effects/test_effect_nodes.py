"""End-to-end tests of `http`, `email` and `script` nodes against mock servers."""

import gzip
import json

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.effect_helpers import build_http_node, get_status_and_code
from tests.support.executions import drain_queue, post_action
from tests.support.mock_http_server import DISCONNECT, HANG, MockResponse
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

IMMEDIATE_RETRY = {"max_attempts": 3, "delay": 0}


@pytest.fixture(scope="module")
def service(effects_service):
    return effects_service


@pytest.fixture(scope="module")
def api(service):
    return service.api


def test_expressions_are_encoded_in_url_query_headers_and_form(api, start_http_server):
    server = start_http_server()
    request = build_http_node(
        server.url + "/a b/{{ input.text }}?first={{ input.text }}",
        method="post",
        query={"list": [1, True], "none": None, "text": "{{ input.text }}"},
        headers={"X-Number": "{{ input.number }}", "X-None": None, "idempotency-key": "own"},
        form={"text": "{{ input.text }}", "none": None},
    )

    api.run_workflow(api.publish(request), {"text": "ż /?&#", "number": 10**30})

    [received], text = server.requests, "%C5%BC%20%2F%3F%26%23"
    assert received.target == f"/a%20b/{text}?first={text}&list=1&list=true&text={text}"
    assert (received.method, received.body) == ("POST", b"text=%C5%BC+%2F%3F%26%23")
    assert (received.headers["x-number"], server.idempotency_keys) == (str(10**30), ["own"])
    assert "x-none" not in received.headers


@pytest.mark.parametrize("field", ["query", "form", "headers", "body"])
def test_null_request_part_is_omitted(api, start_http_server, field):
    server = start_http_server()

    finished = api.run_workflow(
        api.publish(build_http_node(server.url, method="POST", **{field: "{{ input.x | default(none) }}"}))
    )

    assert finished["status"] == "completed", finished["error"]
    assert (server.requests[0].target, server.requests[0].body) == ("/", b"")


def test_json_round_trips_unchanged(api, start_http_server):
    payload = {"z": 10**30, "a": "\x00ż😀", "braces": "{{ 1 }}", "stars": "***"}
    server = start_http_server(
        lambda request: MockResponse(200, request.body, {"Content-Type": "application/json"})
    )

    finished = api.run_workflow(
        api.publish(build_http_node(server.url, method="PUT", json="{{ input }}")), payload
    )

    assert list(finished["output"]["body"].items()) == list(payload.items())


@pytest.mark.parametrize("segment", ["", ".", ".."])
def test_empty_or_dot_path_segment_is_rejected(api, start_http_server, segment):
    server = start_http_server()

    failed = api.run_workflow(
        api.publish(build_http_node(server.url + "/orders/{{ input[0] }}/refund")), [segment]
    )

    assert (get_status_and_code(failed), server.requests) == (("error", "invalid_config"), [])


@pytest.mark.parametrize(
    "url", ["{{ input.url }}", "http://{{ input.host }}/", "http://127.0.0.1:{{ input.port }}/"]
)
def test_private_host_from_data_is_blocked_without_retry(api, start_http_server, url):
    private_server = start_http_server()
    parts = {"url": private_server.url, "host": private_server.url[7:], "port": private_server.server_port}

    failed = api.run_workflow(
        api.publish(build_http_node(url, retry={"max_attempts": 2, "delay": "1h"})), parts
    )

    assert (get_status_and_code(failed), private_server.requests) == (("failed", "blocked_host"), [])


def test_cross_origin_redirect_requires_allowed_host_and_drops_headers(
    api, start_http_server, allowlisted_server
):
    private_server = start_http_server()
    allowlisted_server.set_responses(200)
    server = start_http_server(
        *(
            MockResponse(302, headers={"Location": target.url})
            for target in (private_server, allowlisted_server)
        )
    )
    workflow = api.publish(build_http_node(server.url, headers={"X-Key": "own"}))

    assert (get_status_and_code(api.run_workflow(workflow)), private_server.requests) == (
        ("failed", "blocked_host"),
        [],
    )
    assert api.run_workflow(workflow)["status"] == "completed"
    assert "x-key" not in allowlisted_server.requests[-1].headers


@pytest.mark.parametrize(
    ("response", "code", "attempts"),
    [
        *((status, "http_status", 3) for status in (408, 425, 429, 500, 599)),
        *((status, "http_status", 1) for status in (304, 400, 409)),
        (DISCONNECT, "connection", 3),
        (MockResponse(302, headers={"Location": "/"}), "bad_redirect", 1),
        (MockResponse(200, b"not packed", {"Content-Encoding": "gzip"}), "bad_response", 1),
    ],
)
def test_only_transient_failures_are_retried_with_same_idempotency_key(
    api, start_http_server, response, code, attempts
):
    server = start_http_server(response)

    failed = api.run_workflow(api.publish(build_http_node(server.url, retry=IMMEDIATE_RETRY)))

    assert get_status_and_code(failed) == ("failed", code)
    assert server.idempotency_keys == server.idempotency_keys[:1] * attempts
    assert api.list_node_runs(failed["id"])[0]["attempts"] == attempts


def test_each_node_run_has_distinct_idempotency_key(api, start_http_server):
    server = start_http_server()

    api.run_workflow(
        api.publish(node("each", "loop", {"items": 3}, next={"body": "call"}), build_http_node(server.url))
    )

    assert len(set(server.idempotency_keys)) == 3


def test_retry_after_overrides_policy_and_is_listed_as_wait(api, start_http_server):
    server = start_http_server(MockResponse(429, headers={"Retry-After": "3600"}))
    id = api.start_execution(
        api.publish(build_http_node(server.url, retry=IMMEDIATE_RETRY | {"max_delay": 1}))
    )

    wait = api.wait_until_waiting(id)

    [run] = api.list_node_runs(id)
    assert (run["port"], run["error"]["code"], api.get_execution(id)["state"]) == (
        "pending",
        "http_status",
        "paused",
    )
    assert wait["deadline"][:13] > run["started_at"][:13]
    post_action(api, id, "resume", 202, wait=wait["id"], output="by hand")
    assert (api.wait_until_ended(id)["output"], len(server.requests)) == ("by hand", 1)


def test_oversized_response_bypasses_retry_and_error_port(api, start_http_server):
    server = start_http_server(MockResponse(200, gzip.compress(b" " * 200_000), {"Content-Encoding": "gzip"}))

    failed = api.run_workflow(
        api.publish(
            build_http_node(server.url, retry=IMMEDIATE_RETRY, next={"error": "caught"}), value("caught", 1)
        )
    )

    assert (get_status_and_code(failed), len(server.requests)) == (("error", "limit"), 1)


@pytest.mark.parametrize("cause", ["cancel", "timeout", "race", "parent"])
def test_in_flight_request_is_aborted_when_node_run_ends(service, api, start_http_server, cause):
    server = start_http_server(HANG)
    workflow = api.publish(
        node("lanes", "parallel", {"mode": "race"}, next={"lanes": ["call", "rival"]}),
        build_http_node(server.url, timeout="1s" if cause == "timeout" else "1h"),
        node("rival", "wait"),
    )
    id = api.start_execution(
        api.publish(node("child", "subflow", {"workflow": workflow})) if cause == "parent" else workflow
    )
    server.wait_for_requests()

    if cause == "race":
        assert (api.get_execution(id)["state"], api.list_node_runs(id, node="call")[0]["port"]) == (
            "running",
            None,
        )
        assert_status(api.post(api.wait_until_waiting(id)["callback_url"]), 202)
    elif cause != "timeout":
        post_action(api, id, "cancel", 200)

    wait_until(lambda: server.disconnect_count == 1, "the call to be dropped")
    api.wait_until_ended(id)
    assert service.query("SELECT FROM effect_outbox") == []


def test_response_is_buffered_during_pause(api, start_http_server):
    server = start_http_server(HANG)
    id = api.start_execution(
        api.publish(*chain(build_http_node(server.url, "first"), build_http_node(server.url, "second")))
    )
    server.wait_for_requests()

    post_action(api, id, "pause", 200)
    server.release()
    drain_queue(api)

    assert (len(server.requests), server.disconnect_count) == (1, 0)
    post_action(api, id, "resume", 202)
    assert (api.wait_until_ended(id)["status"], len(server.requests)) == ("completed", 2)


def test_unresponsive_host_does_not_block_other_hosts(api, start_http_server):
    slow_server, fast_server = start_http_server(HANG), start_http_server()
    loop_node = node("each", "loop", {"items": 10, "concurrency": 10}, next={"body": "call"})
    id = api.start_execution(api.publish(loop_node, build_http_node(slow_server.url)))
    slow_server.wait_for_requests(4)

    assert api.run_workflow(api.publish(loop_node, build_http_node(fast_server.url)))["status"] == "completed"

    assert len(slow_server.requests) == 4
    slow_server.release()
    assert (api.wait_until_ended(id)["status"], len(slow_server.requests)) == ("completed", 10)


def test_rate_limit_counts_attempts_per_key_and_does_not_consume_timeout(service, api, start_http_server):
    server, rate = start_http_server(503, 200), {"limit": 2, "per": "1h", "key": generate_name()}
    first, second = (
        api.publish(build_http_node(server.url, rate=rate, retry=IMMEDIATE_RETRY, timeout="1s"))
        for _ in range(2)
    )
    assert api.list_node_runs(api.run_workflow(first)["id"])[0]["attempts"] == 2

    delayed_id = api.start_execution(second)

    assert (api.wait_until_waiting(delayed_id)["deadline"], api.get_execution(delayed_id)["state"]) == (
        None,
        "paused",
    )
    assert api.list_node_runs(delayed_id)[0]["port"] == "pending"
    assert (
        api.run_workflow(api.publish(build_http_node(server.url, rate=rate | {"key": generate_name()})))[
            "status"
        ]
        == "completed"
    )
    service.query("DELETE FROM rate_limit_usage")
    assert (api.wait_until_ended(delayed_id)["status"], api.list_node_runs(delayed_id)[0]["attempts"]) == (
        "completed",
        1,
    )


def test_rate_limited_request_is_not_sent_after_cancel(service, api, start_http_server):
    server = start_http_server()
    workflow = api.publish(build_http_node(server.url + "/{{ input }}", rate={"limit": 1, "per": "1h"}))
    api.run_workflow(workflow, "first")
    cancelled, last = api.start_execution(workflow, "cancelled"), api.start_execution(workflow, "last")
    api.wait_until_waiting(last)

    post_action(api, cancelled, "cancel", 200)
    service.query("DELETE FROM rate_limit_usage")

    api.wait_until_ended(last)
    assert [request.target for request in server.requests] == ["/first", "/last"]


@pytest.mark.parametrize("pause_scope", ["execution", "workflow"])
def test_rate_limited_request_is_not_sent_during_pause(service, api, start_http_server, pause_scope):
    server, rate = start_http_server(), {"limit": 1, "per": "1h", "key": generate_name()}
    workflow, other_workflow = (
        api.publish(build_http_node(server.url + "/{{ input }}", rate=rate)) for _ in range(2)
    )
    api.run_workflow(workflow, "first")
    delayed_id, last = api.start_execution(workflow, "held"), api.start_execution(other_workflow, "last")
    api.wait_until_waiting(last)

    def set_paused(is_paused):
        if pause_scope == "execution":
            post_action(api, delayed_id, *(("pause", 200) if is_paused else ("resume", 202)))
        else:
            assert_status(api.patch(f"/workflows/{workflow}", json={"paused": is_paused}), 200)
        service.query("DELETE FROM rate_limit_usage")

    set_paused(True)
    api.wait_until_ended(last)
    set_paused(False)
    api.wait_until_ended(delayed_id)

    assert [request.target for request in server.requests] == ["/first", "/last", "/held"]


def test_paused_queue_blocks_requests_waiting_for_host_capacity(start_service, start_http_server):
    service, server = start_service(max_calls_per_host=1), start_http_server(HANG, 200)
    api, workflow = service.api, service.api.publish(build_http_node(server.url))
    first, second = api.start_execution(workflow), api.start_execution(workflow)
    wait_until(lambda: server.requests and api.list_node_runs(second))

    assert_status(api.post("/queue/pause"), 200)
    post_action(api, first, "cancel", 200)

    assert assert_status(api.get(f"/executions/{second}?wait=1"), 200)["status"] == "in_progress"
    assert len(server.requests) == 1
    assert_status(api.post("/queue/resume"), 200)
    assert api.wait_until_ended(second)["status"] == "completed"


def test_email_escapes_html_and_prevents_header_injection(api, received_emails):
    config = {"to": "Finance <finance@shop.example>", "cc": ["legal@shop.example"], "subject": "{{ input }}"}
    text = "<b>ż</b>\r\nBcc: else@shop.example"

    finished = api.run_workflow(
        api.publish(node("mail", "email", config | {"text": "{{ input }}", "html": "<p>{{ input }}"})), text
    )

    [mail] = received_emails
    assert (mail["Message-ID"], mail["From"], mail["Bcc"]) == (
        finished["output"]["message_id"],
        "flows@shop.example",
        None,
    )
    assert mail.get_body(["plain"]).get_content().startswith("<b>ż</b>")
    assert mail.get_body(["html"]).get_content().startswith("<p>&lt;b&gt;ż")


@pytest.mark.parametrize(
    ("code", "expected_result", "attempts"),
    [
        ("1 / 0", ("error", "script"), 2),
        ("while True: pass", ("failed", "timeout"), 2),
        ("'x' * 200_000", ("error", "limit"), 1),
    ],
)
def test_script_is_retried_unless_limit_is_exceeded(api, code, expected_result, attempts):
    timeout = "200ms" if "timeout" in expected_result else "30s"
    script = node("script", "script", {"code": code}, retry={"max_attempts": 2, "delay": 0}, timeout=timeout)

    failed = api.run_workflow(api.publish(script))

    assert (get_status_and_code(failed), api.list_node_runs(failed["id"])[0]["attempts"]) == (
        expected_result,
        attempts,
    )


def test_script_code_is_not_templated_and_large_integers_are_exact(api):
    script = node("script", "script", {"code": "['{{ input }}', n + 1]", "inputs": {"n": "{{ input }}"}})

    assert api.run_workflow(api.publish(script), 10**30)["output"] == ["{{ input }}", 10**30 + 1]


def test_trace_context_propagates_to_child_requests(api, start_http_server, trace_collector):
    server, trace_id = start_http_server(), "4bf92f3577b34da6a3ce929d0e0e4736"
    workflow = api.publish(node("child", "subflow", {"workflow": api.publish(build_http_node(server.url))}))

    api.post(
        f"/workflows/{workflow}/executions", headers={"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
    )

    _, sent_trace_id, span_id, _ = server.wait_for_requests()[0].headers["traceparent"].split("-")
    assert sent_trace_id == trace_id
    wait_until(
        lambda: any(bytes.fromhex(span_id) in export.body for export in trace_collector.requests), "its span"
    )


def test_json_log_has_execution_id_and_no_credentials(service, api):
    id = api.start_execution(
        api.publish(*chain(node("paid", "wait"), node("stop", "fail", {"message": "no", "code": "down"})))
    )
    callback_url = api.wait_until_waiting(id)["callback_url"]

    api.get(callback_url)
    api.post(callback_url)

    [line] = wait_until(lambda: [json.loads(line) for line in service.log.splitlines() if id in line])
    assert line.items() >= {"execution": id, "status": "failed", "code": "down", "node": "stop"}.items()
    assert "swcb_" not in service.log
    assert service.settings["admin_key"] not in service.log
