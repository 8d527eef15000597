"""Redaction affects recorded and displayed data, never the values that a workflow evaluates or sends."""

import json

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.effect_helpers import (
    build_http_node,
    fetch_visible_data,
    find_tables_containing,
    get_status_and_code,
)
from tests.support.executions import post_action
from tests.support.mock_http_server import MockHttpServer, MockResponse
from tests.support.nodes import chain, node, value
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service

TOKEN = "tok-4f9a1c77e2b05d36"
WEBHOOK_TRIGGER = {"type": "webhook", "auth": {"scheme": "none"}}
TOKEN_HEADERS = {"X-Token": "{{ secrets.TOKEN }}"}


@pytest.fixture(scope="module")
def inventory_server():
    with MockHttpServer() as server:
        yield server


@pytest.fixture(scope="module")
def service(postgres, inventory_server):
    """A service with no allowed private hosts, and with two secrets that resemble ordinary data."""
    secrets = {
        "PIN": "123456",
        "STAGE": "production",
        "TOKEN": TOKEN,
        "SHOP_URL": f"{inventory_server.url}/inventory-service",
    }
    settings = {f"secret_{name}": secret for name, secret in secrets.items()}
    with (
        create_temporary_directory() as directory,
        Service(directory, database_url=postgres.create_database(), **settings) as dedicated_service,
    ):
        yield dedicated_service.start()
        assert "Traceback" not in dedicated_service.log
        assert TOKEN not in dedicated_service.log


@pytest.fixture(scope="module")
def api(service):
    return service.api


def send_webhook(api, workflow, body, status=202):
    return assert_status(api.post(f"/hooks/{workflow}", json=body), status)


def assert_token_not_shown(api, *ids):
    for id in ids:
        assert TOKEN.encode() not in fetch_visible_data(api, id)


def test_data_matching_unreferenced_secret_is_unchanged(api):
    workflow = api.publish(
        node("paid", "wait"),
        triggers=[WEBHOOK_TRIGGER | {"idempotency_key": "{{ input.id }}"}],
        output=["{{ input }}", "{{ prev }}"],
    )

    for delivery_id in ("a123456", "b123456"):
        body = {"id": delivery_id, "amount": 91234567, "production": "production"}
        id = send_webhook(api, workflow, body)["id"]
        assert_status(api.post(api.wait_until_waiting(id)["callback_url"], json=body), 202)

        assert api.wait_until_ended(id)["output"] == [body, body]


@pytest.mark.parametrize("channel", ["webhook", "callback", "event"])
def test_referenced_secret_in_inbound_data_is_forwarded_and_shown_redacted(api, start_http_server, channel):
    receiver, event = start_http_server(), {"name": generate_name(), "key": 1}
    body = {"stage": "production", "note": "in production", "production": 123456}
    source = "{{ input }}" if channel == "webhook" else "{{ nodes.received }}"
    forward_node = build_http_node(
        receiver.url, method="POST", json=source, headers={"X-Stage": "{{ secrets.STAGE }}"}
    )
    workflow = api.publish(
        *chain(node("received", "wait", {"event": event}), forward_node),
        triggers=[WEBHOOK_TRIGGER],
        output=source,
    )

    id = send_webhook(api, workflow, body if channel == "webhook" else {})["id"]
    callback_url = api.wait_until_waiting(id)["callback_url"]
    url, message = (
        ("/events", event | {"payload": body})
        if channel == "event"
        else (callback_url, body if channel == "callback" else None)
    )
    assert_status(api.post(url, json=message), 202)
    finished = api.wait_until_ended(id)

    assert json.loads(receiver.requests[0].body) == body
    assert finished["output"] == body | {"stage": "***"}
    assert finished["input"] == (finished["output"] if channel == "webhook" else {})


def test_retry_from_start_uses_unredacted_input(api, start_http_server):
    receiver = start_http_server(400, 200)
    forward_node = build_http_node(receiver.url, method="POST", json="{{ input }}", headers=TOKEN_HEADERS)
    workflow = api.publish(forward_node, triggers=[WEBHOOK_TRIGGER], labels={"token": "{{ input }}"})
    failed = api.wait_until_ended(send_webhook(api, workflow, TOKEN)["id"])

    finished = api.wait_until_ended(post_action(api, failed["id"], "retry", 202, **{"from": "start"})["id"])

    assert [json.loads(request.body) for request in receiver.requests] == [TOKEN, TOKEN]
    assert_token_not_shown(api, failed["id"], finished["id"])


def test_pagination_links_under_secret_private_url_are_followed(api, inventory_server):
    base_url = f"{inventory_server.url}/inventory-service"
    inventory_server.set_responses(
        *(
            MockResponse(200, {"next": f"{base_url}/orders?page={page}", "inventory-service": 1})
            for page in (2, 3, 4)
        )
    )
    next_url = "{{ prev.body.next }}"
    workflow = api.publish(
        *chain(
            build_http_node("{{ secrets.SHOP_URL }}/orders"),
            build_http_node(next_url, "two"),
            build_http_node(next_url, "three"),
        )
    )

    finished = api.run_workflow(workflow)

    assert [request.target.partition("?")[2] for request in inventory_server.requests[-3:]] == [
        "",
        "page=2",
        "page=3",
    ]
    assert finished["output"]["body"] == {
        "next": f"{inventory_server.url}/***/orders?page=4",
        "inventory-service": 1,
    }


@pytest.mark.parametrize("is_same_origin", [True, False])
def test_link_that_echoes_a_secret_is_followed_only_within_its_origin(api, start_http_server, is_same_origin):
    first = start_http_server()
    target = first if is_same_origin else start_http_server()
    first.set_responses(MockResponse(200, f"{target.url}/next?token={TOKEN}"))

    finished = api.run_workflow(
        api.publish(
            *chain(
                build_http_node(first.url, headers=TOKEN_HEADERS),
                build_http_node("{{ prev.body }}", "follow"),
            )
        )
    )

    if is_same_origin:
        assert (finished["status"], target.requests[-1].target) == ("completed", f"/next?token={TOKEN}")
    else:
        assert (get_status_and_code(finished), target.requests) == (("failed", "blocked_host"), [])
        assert "uses a secret" in finished["error"]["message"]
    assert_token_not_shown(api, finished["id"])


def test_echoed_secret_reaches_children_listeners_and_parents_and_is_never_shown(api, start_http_server):
    login, receiver, event = (
        start_http_server(MockResponse(200, f"id={TOKEN}")),
        start_http_server(),
        {"name": generate_name(), "key": 1},
    )
    forward_node = build_http_node(receiver.url, "forward", method="POST", json="{{ prev }}")
    child = api.publish(node("send", "emit", event | {"payload": "{{ input }}"}))
    parent = api.publish(
        *chain(
            build_http_node(login.url, headers=TOKEN_HEADERS),
            node("child", "subflow", {"workflow": child, "input": "{{ prev.body }}"}),
        )
    )

    outer = api.run_workflow(
        api.publish(*chain(node("parent", "subflow", {"workflow": parent}), forward_node))
    )
    listener = api.run_workflow(api.publish(*chain(node("received", "wait", {"event": event}), forward_node)))

    assert [json.loads(request.body) for request in receiver.requests] == [f"id={TOKEN}"] * 2
    other_ids = [
        item["id"]
        for workflow in (parent, child)
        for item in api.list_items("/executions", workflow=workflow)
    ]
    assert_token_not_shown(api, outer["id"], listener["id"], *other_ids)


def test_error_handler_receives_unredacted_response(api, start_http_server):
    server = start_http_server(MockResponse(401, {"seen": TOKEN}), 200)
    report = build_http_node(server.url, "report", method="POST", json="{{ error.details.body }}")

    finished = api.run_workflow(
        api.publish(build_http_node(server.url, headers=TOKEN_HEADERS, next={"error": "report"}), report)
    )

    assert json.loads(server.requests[1].body) == {"seen": TOKEN}
    assert_token_not_shown(api, finished["id"])


def test_echoed_secret_is_redacted_in_a_computed_error_code(api, start_http_server):
    login = build_http_node(start_http_server(MockResponse(200, TOKEN)).url, headers=TOKEN_HEADERS)

    failed = api.run_workflow(api.publish(*chain(login, node("stop", "fail", {"code": "{{ prev.body }}"}))))

    assert failed["error"]["code"] == "***"


def test_unhandled_error_is_stored_redacted(start_service, start_http_server):
    service, server = (
        start_service(secret_token=TOKEN),
        start_http_server(MockResponse(500, {"seen": TOKEN, "pad": "x" * 2000})),
    )
    child = service.api.publish(build_http_node(server.url, headers=TOKEN_HEADERS))

    failed = service.api.run_workflow(service.api.publish(node("child", "subflow", {"workflow": child})))

    assert failed["error"]["details"]["body"]["seen"] == "***"
    assert find_tables_containing(service, TOKEN.encode()) == []


def test_response_is_fully_redacted_above_tracked_secret_limit(api, start_http_server):
    echo_server = start_http_server(lambda request: MockResponse(200, request.headers["x-token"]))
    headers = {"X-Token": "{{ (loop.index ~ secrets.TOKEN) | b64encode }}"}
    workflow = api.publish(
        node("each", "loop", {"items": 102}, next={"body": "call"}),
        build_http_node(echo_server.url, headers=headers),
    )

    outputs = [run["output"] for run in api.list_node_runs(api.run_workflow(workflow)["id"], node="call")]

    assert ([output["body"] for output in outputs[:100]], outputs[100:]) == (["***"] * 100, ["***"] * 2)


def test_synchronous_webhook_returns_unredacted_output_then_deletes_it(service, api):
    code = generate_name()
    nodes = chain(
        value("code", "{{ input | upper }}", sensitive=True), value("reply", {"code": "{{ prev }}"})
    )
    workflow = api.publish(*nodes, triggers=[WEBHOOK_TRIGGER | {"wait": "30s"}])

    assert send_webhook(api, workflow, code, 200) == {"code": code.upper()}
    assert api.get_execution(api.list_items("/executions", workflow=workflow)[0]["id"])["output"] == {
        "code": "***"
    }
    assert find_tables_containing(service, code.upper().encode()) == []


def test_child_shows_its_sensitive_input_redacted(api):
    child = api.publish(
        value("length", "{{ input.pin | length }}", sensitive=False),
        labels={"pin": "{{ input.pin }}", "order": "{{ input.order }}"},
    )
    config = {"workflow": child, "input": {"pin": "{{ prev }}", "order": 7}}

    finished = api.run_workflow(
        api.publish(*chain(value("pin", "4711", sensitive=True), node("child", "subflow", config)))
    )

    [summary] = api.list_items("/executions", parent_id=finished["id"])
    assert summary["labels"] == {"pin": "***", "order": "7"}
    assert (api.get_execution(summary["id"])["input"], finished["output"]) == ({"pin": "***", "order": 7}, 4)


def test_credential_headers_are_omitted_from_trigger(api):
    credentials = [
        "cf-access-jwt-assertion",
        "x-auth-key",
        "x-functions-key",
        "x-auth",
        "x-password",
        "x-key",
        "ocp-apim-subscription-key",
        "x-amzn-oidc-data",
    ]
    non_credentials = ["idempotency-key", "x-request-id", "x-event-key", "x-github-delivery", "x-author"]
    workflow = api.publish(value("headers", "{{ trigger.headers }}"), triggers=[WEBHOOK_TRIGGER])

    id = assert_status(
        api.post(f"/hooks/{workflow}", headers=dict.fromkeys(credentials + non_credentials, "1")), 202
    )["id"]

    assert [
        name for name in credentials + non_credentials if name in api.wait_until_ended(id)["output"]
    ] == non_credentials
