"""Secrets are sent only to the remote service. Sensitive values are stored only while they are needed."""

import base64
import html
import json
from urllib.parse import parse_qsl, quote, unquote

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.effect_helpers import (
    SECRET_MARKERS,
    SECRETS,
    build_http_node,
    fetch_visible_data,
    find_tables_containing,
    get_status_and_code,
)
from tests.support.executions import post_action
from tests.support.mock_http_server import HANG, MockResponse
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

SPECIAL_SECRET = "{{ secrets.ODD }}"

SECRET_PLACEMENTS = {
    "header": {"headers": {"X-Key": f"Key {SPECIAL_SECRET}"}},
    "basic": {"headers": {"Authorization": "Basic {{ ('shop:' ~ secrets.ODD) | b64encode }}"}},
    "path": {"url": f"URL/a/{SPECIAL_SECRET}/b"},
    "url query": {"url": f"URL/?key={SPECIAL_SECRET}"},
    "encoded twice": {"url": "URL/?key={{ secrets.ODD | urlencode }}"},
    "login": {"url": f"http://shop:{SPECIAL_SECRET}@HOST/"},
    "query": {"query": {"key": [SPECIAL_SECRET]}},
    "form": {"form": {"key": SPECIAL_SECRET}},
    "json": {"json": {"key": SPECIAL_SECRET}},
    "json text": {"json": {"inner": "{{ {'key': secrets.ODD} | tojson }}"}},
    "json name": {"json": "{{ {secrets.PLAIN | upper: 1} }}"},
    "body": {"body": f"<key>{SPECIAL_SECRET}</key>"},
    "part": {"json": {"key": "{{ (secrets.JSON | fromjson).token }}"}},
    "upper": {"headers": {"X-Key": "{{ secrets.ODD | upper }}"}},
}


@pytest.fixture(scope="module")
def service(effects_service):
    return effects_service


@pytest.fixture(scope="module")
def api(service):
    return service.api


def list_request_parts(request):
    return [request.target, *request.headers.values(), request.body.decode()]


def build_echo_body(request):
    """Return a body that echoes `request` raw and decoded, and in HTML, JSON and URL escaping."""
    raw = list_request_parts(request)
    decoded = [unquote(request.target)]
    if "form" in request.headers["content-type"]:
        decoded += (field for _, field in parse_qsl(request.body.decode()))
    if authorization := request.headers.get("authorization"):
        decoded.append(base64.b64decode(authorization.split()[1]).decode())
    texts = [*raw, *decoded]
    return {
        "seen": texts,
        "page": html.escape(" ".join(texts)),
        "text": json.dumps(texts),
        "link": quote(" ".join(texts)),
    }


def assert_no_secret_leaked(service, id):
    markers = [*SECRET_MARKERS, b"K7Q9"]
    visible_data = fetch_visible_data(service.api, id) + service.log.encode()
    assert [
        visible_data[max(0, offset - 60) : offset + 90]
        for marker in markers
        if (offset := visible_data.find(marker)) >= 0
    ] == []


@pytest.mark.parametrize("placement", SECRET_PLACEMENTS)
def test_echoed_secret_is_redacted_in_every_encoding(service, api, start_http_server, placement):
    server = start_http_server(
        lambda request: MockResponse(
            500, build_echo_body(request), {"X-Seen": quote(request.target, safe="/%?=")}
        ),
        lambda request: MockResponse(200, build_echo_body(request)),
    )
    config = {"url": "URL/"} | SECRET_PLACEMENTS[placement]
    config["url"] = config["url"].replace("URL", "http://HOST").replace("HOST", server.url[7:])

    failed = api.run_workflow(api.publish(build_http_node(method="POST", **config)))
    finished = api.wait_until_ended(post_action(api, failed["id"], "retry", 202)["id"])

    assert (get_status_and_code(failed), finished["status"]) == (("failed", "http_status"), "completed")
    assert "k7q9" in json.dumps(build_echo_body(server.requests[0])).lower()
    assert "***" in finished["output"]["body"]["text"]
    for execution in (failed, finished):
        assert_no_secret_leaked(service, execution["id"])


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"url": SPECIAL_SECRET}, "invalid_config"),
        ({"url": "URL", "method": SPECIAL_SECRET}, "invalid_config"),
        ({"url": "URL", "headers": "{{ {secrets.ODD: 1} }}"}, "invalid_config"),
        ({"url": "URL", "headers": {"X-Key": "{{ secrets.ODD ~ '\\n' }}"}}, "invalid_config"),
        ({"url": "URL", "body": "{{ now() | shift(secrets.ODD) }}"}, "expression"),
        ({"url": "URL", "body": "{{ input[secrets.PLAIN] }}"}, "expression"),
        ({"url": "URL", "body": "{{ secrets.ODD | fromjson }}"}, "expression"),
    ],
)
def test_error_message_omits_secret(service, api, allowlisted_server, config, code):
    config = config | {"url": config["url"].replace("URL", allowlisted_server.url)}
    published = api.put(f"/workflows/{generate_name()}", json={"nodes": [build_http_node(**config)]})

    failed = api.run_workflow(assert_status(published, 201)["key"])

    assert get_status_and_code(failed) == ("error", code)
    assert_no_secret_leaked(service, failed["id"])


def test_data_sent_with_secret_is_not_redacted(api, start_http_server):
    server = start_http_server(lambda request: MockResponse(200, json.loads(request.body)))
    body = "{{ {'api_key': secrets.PLAIN | upper, 'customer': input} }}"

    finished = api.run_workflow(
        api.publish(build_http_node(server.url, method="POST", json=body)), "north-shop"
    )

    assert finished["output"]["body"] == {"api_key": "***", "customer": "north-shop"}


def test_entire_url_can_be_secret(service, api, allowlisted_server):
    allowlisted_server.set_responses(lambda request: MockResponse(404, f"there is no {request.target}"))

    failed = api.run_workflow(api.publish(build_http_node("{{ secrets.HOOK_URL }}")))

    assert failed["error"]["details"]["body"] == "there is no ***"
    assert_no_secret_leaked(service, failed["id"])


def test_secret_in_smtp_error_is_redacted(service, api):
    failed = api.run_workflow(
        api.publish(
            node(
                "mail",
                "email",
                {"to": "{{ secrets.ADDRESS }}", "subject": SPECIAL_SECRET, "text": SPECIAL_SECRET},
            )
        )
    )

    assert get_status_and_code(failed) == ("failed", "smtp")
    assert_no_secret_leaked(service, failed["id"])


@pytest.mark.parametrize("sensitive", [False, True])
def test_missing_secret_is_reported_and_no_request_is_sent(api, start_http_server, sensitive):
    server = start_http_server()
    retry = {"max_attempts": 3, "delay": "1h"}

    failed = api.run_workflow(
        api.publish(build_http_node(server.url, body="{{ secrets.UNSET }}", retry=retry, sensitive=sensitive))
    )

    assert (failed["status"], server.requests) == ("error", [])
    assert "SWITCHYARD_SECRET_UNSET" in failed["error"]["message"]


def test_secret_expression_in_input_is_not_evaluated(api, start_http_server):
    server = start_http_server()
    body = {
        "plain": "{{ input }}",
        "mixed": "{{ input }}{{ secrets.PLAIN | length }}{{ input ~ secrets.PLAIN[:0] }}",
    }

    api.run_workflow(api.publish(build_http_node(server.url, method="POST", json=body)), SPECIAL_SECRET)

    assert json.loads(server.requests[0].body) == {
        "plain": SPECIAL_SECRET,
        "mixed": f"{SPECIAL_SECRET}16{SPECIAL_SECRET}",
    }


def test_secret_is_sent_to_dynamic_host_only_if_allowed(api, start_http_server, allowlisted_server):
    unlisted_server = start_http_server()
    allowlisted_server.set_responses(200)
    workflow = api.publish(build_http_node("{{ input }}", headers={"X-Key": "{{ secrets.PLAIN }}"}))

    assert get_status_and_code(api.run_workflow(workflow, unlisted_server.url)) == ("failed", "blocked_host")
    assert api.run_workflow(workflow, allowlisted_server.url)["status"] == "completed"
    assert (unlisted_server.requests, allowlisted_server.requests[-1].headers["x-key"]) == (
        [],
        SECRETS["PLAIN"],
    )


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("header", ["Set-Cookie", "Authorization", "Cookie"])
def test_credential_headers_are_redacted_but_usable(api, start_http_server, header, status):
    server = start_http_server(
        MockResponse(status, {"authorization": "granted"}, {header: 'ticket="4711"'}), 200
    )
    response = "(error.details if error is defined else nodes.login)"
    ticket = f"{{{{ {response}.headers['{header.lower()}'] }}}}"
    workflow = api.publish(
        build_http_node(server.url, "login", next={"success": "use", "error": "use"}),
        build_http_node(server.url, "use", headers={"cookie": ticket}),
    )

    id = api.run_workflow(workflow)["id"]

    assert server.requests[1].headers["cookie"] == 'ticket="4711"'
    assert b"ticket=" not in fetch_visible_data(api, id)
    assert b'"authorization":"granted"' in fetch_visible_data(api, id)


def test_secret_never_appears_in_tables_or_traces(service, api, start_http_server, trace_collector):
    server = start_http_server(lambda request: MockResponse(503, build_echo_body(request)), HANG)
    retry = {"max_attempts": 2, "delay": 0}
    id = api.start_execution(
        api.publish(
            build_http_node(
                f"{server.url}/{SPECIAL_SECRET}", method="POST", json=[SPECIAL_SECRET] * 200, retry=retry
            )
        )
    )

    server.wait_for_requests(2)
    assert find_tables_containing(service, *SECRET_MARKERS) == []
    server.release()
    api.wait_until_ended(id)

    assert find_tables_containing(service, *SECRET_MARKERS) == []
    wait_until(lambda: any(id.encode() in export.body for export in trace_collector.requests), "its spans")
    assert [
        marker for marker in SECRET_MARKERS for export in trace_collector.requests if marker in export.body
    ] == []


@pytest.mark.parametrize("final_status", ["completed", "cancelled", "failed"])
@pytest.mark.parametrize("copy_count", [1, 200])
def test_sensitive_value_is_stored_only_while_live_or_retryable(
    service, api, start_http_server, final_status, copy_count
):
    card, queue = generate_name("card"), generate_name()
    server = start_http_server(MockResponse(200, [card] * copy_count))
    workflow = api.publish(
        *chain(
            build_http_node(server.url, sensitive=True),
            node("check", "script", {"code": "card", "inputs": {"card": "{{ prev.body }}"}}, sensitive=True),
            node("job", "task", {"queue": queue, "input": "{{ prev }}"}, sensitive=True),
            node("gate", "wait"),
        )
    )
    id = api.start_execution(workflow)
    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30}), 200)["items"]
    assert_status(api.post(f"/tasks/{task['token']}/complete", json={"output": task["input"]}), 202)
    api.wait_until_waiting(id, "gate")
    assert set(find_tables_containing(service, card.encode())) in ({"executions"}, {"stored_values"})

    post_action(api, id, "resume", 202, node="gate", status=final_status)
    api.wait_until_ended(id)
    if final_status == "failed":
        assert find_tables_containing(service, card.encode())
        post_action(api, post_action(api, id, "retry", 202)["id"], "cancel", 200)

    assert find_tables_containing(service, card.encode()) == []
    assert card not in service.log


def test_sensitive_script_exception_omits_input(api):
    pin = value("pin", "{{ 'hunter' ~ 2 }}", sensitive=True, next="check")
    check = node("check", "script", {"code": "int(pin)", "inputs": {"pin": "{{ prev }}"}}, sensitive=True)

    failed = api.run_workflow(api.publish(pin, check))

    assert failed["error"]["message"].startswith("ValueError")
    assert b"hunter2" not in fetch_visible_data(api, failed["id"])
