"""Webhook authentication, filtering, deduplication and responses."""

import gzip
import hmac
import time
from functools import partial

import pytest

from tests.support.api import ApiClient, assert_status
from tests.support.effect_helpers import SECRET_MARKERS, SECRETS, fetch_visible_data
from tests.support.executions import count_status_codes, run_concurrently
from tests.support.nodes import node, value

ECHO_NODE = value("seen", {"input": "{{ input }}", "trigger": "{{ trigger }}"})
JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def service(effects_service):
    return effects_service


@pytest.fixture(scope="module")
def api(service):
    return service.api


@pytest.fixture(scope="module")
def anonymous_client(service):
    with ApiClient(service.url, None) as client:
        yield client


def publish_webhook(api, *nodes, scheme="none", secret="SIGNING", key=None, fields=None, **trigger):
    auth = {"scheme": scheme} | ({} if scheme == "none" else {"secret": secret})
    triggers = [{"type": "webhook", "auth": auth, **trigger}]
    return "/hooks/" + api.publish(*nodes or [ECHO_NODE], key=key, triggers=triggers, **fields or {})


def list_executions(api, path):
    return api.list_items("/executions", workflow=path.removeprefix("/hooks/"))


def build_auth_headers(scheme, body, age_seconds=0):
    def sign(content):
        return hmac.digest(SECRETS["SIGNING"].encode(), content, "sha256").hex()

    timestamp = int(time.time()) - age_seconds
    return {
        "github": {"X-Hub-Signature-256": f"sha256={sign(body)}"},
        "stripe": {"Stripe-Signature": f"t={timestamp},v1={sign(b'%d.%b' % (timestamp, body))}"},
        "token": {"Authorization": f"Bearer {SECRETS['SIGNING']}"},
    }[scheme]


@pytest.mark.parametrize("scheme", ["github", "stripe", "token"])
def test_raw_body_is_authenticated_and_credentials_are_not_stored(api, anonymous_client, scheme):
    path, body = publish_webhook(api, scheme=scheme), gzip.compress(b'\xef\xbb\xbf{"order": 7}')
    headers = JSON_HEADERS | {"Content-Encoding": "gzip", "Cookie": "a=1", "X-Shop": "north"}
    query = f"?tag=a&tag=b&key={SECRETS['SIGNING']}"

    assert_status(anonymous_client.post(path, content=body, headers=headers), 401)
    id = assert_status(
        anonymous_client.post(path + query, content=body, headers=headers | build_auth_headers(scheme, body)),
        202,
    )["id"]

    output = api.wait_until_ended(id)["output"]
    assert (output["input"], output["trigger"]["query"]) == ({"order": 7}, {"tag": ["a", "b"], "key": "***"})
    assert output["trigger"]["headers"]["x-shop"] == "north"
    credential_headers = ["cookie", *map(str.lower, build_auth_headers(scheme, body))]
    assert output["trigger"]["headers"].keys().isdisjoint(credential_headers)
    assert SECRET_MARKERS[0] not in fetch_visible_data(api, id)


def test_unauthenticated_request_returns_401_before_parsing(api, anonymous_client):
    path = publish_webhook(api, scheme="stripe", when="{{ input.wanted }}")

    for headers in (
        build_auth_headers("stripe", b"{", age_seconds=600),
        build_auth_headers("stripe", b"{}"),
        {"Stripe-Signature": b"t=\xff,v1=\xff"},
    ):
        assert_status(anonymous_client.post(path, content=b"{", headers=JSON_HEADERS | headers), 401)

    assert list_executions(api, path) == []


def test_webhook_with_unset_secret_rejects_requests(api, anonymous_client):
    path = publish_webhook(api, scheme="token", secret="UNSET")

    rejection = assert_status(anonymous_client.post(path, headers={"Authorization": "Bearer"}), 401)

    assert "SWITCHYARD_SECRET_UNSET" in rejection["detail"]


def test_repeated_header_keeps_both_values(api, anonymous_client):
    id = assert_status(
        anonymous_client.post(publish_webhook(api), headers=[("X-Tag", "a"), ("X-Tag", "b")]), 202
    )["id"]

    assert api.wait_until_ended(id)["output"]["trigger"]["headers"]["x-tag"] == "a, b"


def test_concurrent_deliveries_with_one_key_start_one_execution(api, anonymous_client):
    path = publish_webhook(api, idempotency_key="{{ input.id }}")

    responses = run_concurrently(
        *(partial(anonymous_client.post, path, json={"id": 7, "try": number}) for number in range(8))
    )

    assert count_status_codes(responses) == {202: 1, 200: 7}
    assert {response.json()["id"] for response in responses} == {
        item["id"] for item in list_executions(api, path)
    }


@pytest.mark.parametrize(
    "trigger",
    [
        {"idempotency_key": "{{ input.missing }}"},
        {"idempotency_key": "{{ input.empty }}"},
        {"when": "{{ input.empty }}"},
        {"fields": {"input_schema": {"required": ["order"]}}},
        {"fields": {"labels": {"order": "{{ input.missing }}"}}},
        {"fields": {"concurrency": {"limit": 1, "key": "{{ input.empty }}"}}},
    ],
)
def test_delivery_that_fails_evaluation_or_validation_returns_422(api, anonymous_client, trigger):
    path = publish_webhook(api, **trigger)

    assert assert_status(anonymous_client.post(path, json={"empty": ""}), 422)["errors"]
    assert list_executions(api, path) == []


def test_filtered_delivery_skips_schema_and_idempotency_key(api, anonymous_client):
    schema = {"input_schema": {"required": ["id"]}}
    path = publish_webhook(
        api, when="{{ input.id is defined }}", idempotency_key="{{ input.id }}", fields=schema
    )

    assert assert_status(anonymous_client.post(path, json={"ping": 1}), 200) == {"ignored": True}


@pytest.mark.parametrize(
    ("last_node", "wait", "status"),
    [
        (value("last", [1]), 30, 200),
        (node("last", "fail", {"message": "private"}), 30, 502),
        (node("last", "wait"), "10ms", 202),
    ],
)
def test_synchronous_webhook_status_reflects_execution_result(api, anonymous_client, last_node, wait, status):
    response = anonymous_client.post(publish_webhook(api, last_node, wait=wait))

    assert (assert_status(response, status) == [1]) == (status == 200)
    assert "private" not in response.text


def test_webhook_uses_current_version_and_enabled_flag(api, anonymous_client):
    path = publish_webhook(api)
    workflow = path.removeprefix("/hooks/")
    assert_status(anonymous_client.post(path), 202)

    assert_status(api.patch(f"/workflows/{workflow}", json={"enabled": False}), 200)
    assert assert_status(anonymous_client.post(path), 409)["code"] == "workflow_disabled"
    publish_webhook(api, scheme="token", key=workflow)
    assert_status(anonymous_client.post(path), 401)
    api.publish(ECHO_NODE, key=workflow)
    assert_status(anonymous_client.post(path), 404)
