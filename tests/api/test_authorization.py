"""Authorization of API keys by scope, workflow and queue."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support.api import ApiClient, assert_status, generate_name, read_events
from tests.support.api_keys import create_client_with_key
from tests.support.executions import drain_queue, post_action
from tests.support.nodes import chain, node, value

SCOPES = ("admin", "operate", "read", "trigger", "approve", "work")
READ_SCOPES = {"read", "operate"}

# Maintained manually, so that a new route or a changed scope fails this test.
# `admin` is always allowed. None marks a route that needs no API key.
ALLOWED_SCOPES = {
    "PUT /v1/workflows/{key}": set(),
    "PATCH /v1/workflows/{key}": set(),
    "POST /v1/workflows/validate": set(),
    "GET /v1/keys": set(),
    "POST /v1/keys": set(),
    "DELETE /v1/keys/{id}": set(),
    "GET /v1/workflows": READ_SCOPES,
    "GET /v1/workflows/{key}": READ_SCOPES,
    "GET /v1/workflows/{key}/versions": READ_SCOPES,
    "GET /v1/workflows/{key}/versions/{version}": READ_SCOPES,
    "GET /v1/node-types": READ_SCOPES,
    "GET /v1/queue": READ_SCOPES,
    "GET /metrics": READ_SCOPES,
    "GET /v1/executions": READ_SCOPES | {"trigger"},
    "GET /v1/executions/{id}": READ_SCOPES | {"trigger"},
    "GET /v1/executions/{id}/nodes": READ_SCOPES | {"trigger"},
    "GET /v1/executions/{id}/actions": READ_SCOPES | {"trigger"},
    "GET /v1/executions/{id}/events": READ_SCOPES | {"trigger"},
    "GET /v1/approvals": READ_SCOPES | {"approve"},
    "POST /v1/workflows/{key}/executions": {"trigger"},
    "POST /v1/events": {"trigger"},
    "POST /v1/approvals/{id}/decisions": {"approve"},
    "POST /v1/executions/{id}/cancel": {"operate"},
    "POST /v1/executions/{id}/pause": {"operate"},
    "POST /v1/executions/{id}/resume": {"operate"},
    "POST /v1/executions/{id}/retry": {"operate"},
    "POST /v1/executions/cancel": {"operate"},
    "POST /v1/executions/retry": {"operate"},
    "POST /v1/queue/pause": {"operate"},
    "POST /v1/queue/resume": {"operate"},
    "POST /v1/tasks/claim": {"work"},
    "POST /v1/tasks/{token}/complete": {"work"},
    "POST /v1/tasks/{token}/fail": {"work"},
    "POST /v1/tasks/{token}/heartbeat": {"work"},
    "POST /v1/callbacks/{token}": None,
    "POST /v1/hooks/{key}": None,
    "GET /v1/approval-links/{token}": None,
    "POST /v1/approval-links/{token}": None,
    "GET /healthz": None,
    "GET /readyz": None,
}

OPENAPI_DOCUMENT = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_text())
ROUTES = [
    f"{method.upper()} {path}" for path, methods in OPENAPI_DOCUMENT["paths"].items() for method in methods
]
APPROVAL_NODE = node("ask", "approval", {"title": "Well?", "assignees": ["finance"]})


@pytest.fixture(scope="module")
def clients_by_scope(service):
    return {scope: create_client_with_key(service, scope) for scope in SCOPES}


@pytest.fixture(scope="module")
def unauthenticated_clients(service):
    return ApiClient(service.url, None), ApiClient(service.url, "sw_unknown")


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_allows_only_its_scopes(service, clients_by_scope, unauthenticated_clients, route):
    method, path = route.split()
    url = service.url + re.sub(r"{\w+}", str(uuid4()), path)

    try:
        status_by_scope = {
            scope: client.request(method, url).status_code for scope, client in clients_by_scope.items()
        }
    finally:
        service.api.post("/queue/resume")
    unauthenticated_statuses = {client.request(method, url).status_code for client in unauthenticated_clients}

    authorized_scopes = {scope for scope, status in status_by_scope.items() if status != 403}
    assert authorized_scopes == (
        set(SCOPES) if ALLOWED_SCOPES[route] is None else ALLOWED_SCOPES[route] | {"admin"}
    )
    assert not set(status_by_scope.values()) & {401, 500}
    assert (
        (unauthenticated_statuses == {401})
        if ALLOWED_SCOPES[route] is not None
        else (401 not in unauthenticated_statuses)
    )


def test_key_is_shown_once_and_stored_hashed(service, api):
    created_key = create_client_with_key(service, "read").key

    [listed] = [item for item in api.list_items("/keys") if item["id"] == created_key["id"]]

    assert listed == {name: field for name, field in created_key.items() if name != "key"}
    assert created_key["key"] not in str(service.query("SELECT * FROM api_keys")) + service.log


def test_trigger_key_reads_only_own_executions_and_their_retries(service, api):
    workflow = api.publish(node("broken", "fail", {"message": "no"}))
    trigger_client = create_client_with_key(service, "trigger")
    own_id, other_id = trigger_client.run_workflow(workflow)["id"], api.run_workflow(workflow)["id"]
    retry_id = post_action(api, own_id, "retry", 202)["id"]

    assert [item["id"] for item in trigger_client.list_items("/executions")] == [retry_id, own_id]
    for suffix in ("", "/nodes", "/actions", "/events"):
        assert trigger_client.get(f"/executions/{own_id}{suffix}").status_code == 200
        assert_status(trigger_client.get(f"/executions/{other_id}{suffix}"), 404)
    assert_status(trigger_client.post(f"/workflows/{workflow}/executions", json={"version": 1}), 403)


def test_workflow_restricted_key_cannot_access_other_workflows(service, api):
    queue = generate_name()
    nodes = (
        node("both", "parallel", next={"lanes": ["ask", "job"]}),
        APPROVAL_NODE,
        node("job", "task", {"queue": queue}),
    )
    allowed, forbidden = api.publish(*nodes), api.publish(*nodes)
    restricted_client = create_client_with_key(service, "admin", workflows=[allowed])
    other_id, own_id = api.start_execution(forbidden), api.start_execution(allowed)
    approval = api.wait_until_waiting(other_id, "ask")["id"]
    api.wait_until_waiting(own_id, "ask")

    assert [item["key"] for item in restricted_client.list_items("/workflows")] == [allowed]
    assert [item["id"] for item in restricted_client.list_items("/executions")] == [own_id]
    assert [item["execution_id"] for item in restricted_client.list_items("/approvals")] == [own_id]
    claimed = assert_status(restricted_client.post("/tasks/claim", json={"queue": queue, "limit": 9}), 200)[
        "items"
    ]
    assert [task["execution_id"] for task in claimed] == [own_id]
    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue}), 200)["items"]
    for response in (
        *(
            restricted_client.get(f"/workflows/{forbidden}{suffix}")
            for suffix in ("", "/versions", "/versions/1")
        ),
        *(
            restricted_client.get(f"/executions/{other_id}{suffix}")
            for suffix in ("", "/nodes", "/actions", "/events")
        ),
        *(
            restricted_client.post(f"/executions/{other_id}/{action}")
            for action in ("cancel", "pause", "resume", "retry")
        ),
        *(
            restricted_client.post(f"/tasks/{task['token']}/{action}")
            for action in ("complete", "fail", "heartbeat")
        ),
        restricted_client.post(f"/executions/{other_id}/resume", json={"node": "ask"}),
        restricted_client.post(
            f"/approvals/{approval}/decisions", json={"assignee": "finance", "decision": "approve"}
        ),
        restricted_client.post(f"/workflows/{forbidden}/executions"),
        restricted_client.put(f"/workflows/{forbidden}", json={"nodes": [APPROVAL_NODE]}),
        restricted_client.patch(f"/workflows/{forbidden}", json={"paused": True}),
        restricted_client.post("/keys", json={"name": "wider", "scopes": ["admin"]}),
        restricted_client.get("/keys"),
        restricted_client.delete(f"/keys/{restricted_client.key['id']}"),
        restricted_client.post("/queue/pause"),
        restricted_client.get(f"{service.url}/metrics"),
    ):
        assert response.status_code in (403, 404), response.request
    assert assert_status(
        restricted_client.post("/executions/cancel", params={"workflow": forbidden}), 200
    ) == {
        "count": 0,
        "skipped": {},
    }
    assert len(api.get_execution(other_id)["waiting"]) == 2


def test_queue_restricted_key_cannot_access_other_queues(service, api):
    allowed, forbidden = generate_name(), generate_name()
    worker = create_client_with_key(service, "work", queues=[allowed])
    api.wait_until_waiting(api.start_execution(api.publish(node("job", "task", {"queue": forbidden}))))

    assert_status(worker.post("/tasks/claim", json={"queue": allowed}), 200)
    assert_status(worker.post("/tasks/claim", json={"queue": forbidden}), 403)
    [task] = assert_status(api.post("/tasks/claim", json={"queue": forbidden}), 200)["items"]
    assert_status(worker.post(f"/tasks/{task['token']}/complete"), 403)


@pytest.mark.parametrize("is_early", [False, True])
def test_event_is_delivered_only_to_workflows_allowed_for_key(service, api, is_early):
    event = {"name": generate_name(), "key": 1}
    allowed, forbidden = (api.publish(node("paid", "wait", {"event": event})) for _ in range(2))
    trigger_client = create_client_with_key(service, "trigger", workflows=[generate_name(), allowed])
    other_id = None if is_early else api.start_execution(forbidden)
    drain_queue(api)

    # No workflow that the key may access is waiting, so the event is buffered.
    assert_status(
        trigger_client.post(
            "/events", json=event | {"payload": "narrow"}, headers={"Idempotency-Key": allowed}
        ),
        202,
    )
    other_id = other_id or api.start_execution(forbidden)

    assert api.run_workflow(allowed)["output"] == "narrow"
    assert_status(
        api.post("/events", json=event | {"payload": "wide"}, headers={"Idempotency-Key": allowed}), 202
    )
    assert api.wait_until_ended(other_id)["output"] == "wide"


def test_event_from_key_without_workflows_resumes_nothing(service, api):
    event = {"name": generate_name(), "key": 1}
    assert_status(create_client_with_key(service, "trigger", workflows=[]).post("/events", json=event), 202)

    assert api.wait_until_waiting(api.start_execution(api.publish(node("paid", "wait", {"event": event}))))


@pytest.mark.parametrize(
    ("scopes", "expected_prefixes"),
    [
        (["read"], set()),
        (["operate"], {"swcb_"}),
        (["read", "approve"], {"swap_"}),
        (["admin"], {"swcb_", "swap_"}),
    ],
)
def test_tokens_are_visible_only_with_equivalent_scope(service, api, scopes, expected_prefixes):
    links = ["{{ callback_url('paid') }}", "{{ approval_url('ask', 'finance') | urlencode }}"]
    id = api.start_execution(
        api.publish(
            value("links", links, next="both"),
            node("both", "parallel", next={"lanes": ["paid", "ask"]}),
            node("paid", "wait"),
            APPROVAL_NODE | {"config": APPROVAL_NODE["config"] | {"details": links}},
        )
    )
    api.wait_until_waiting(id, "ask")
    reader = create_client_with_key(service, *scopes)

    paths = f"/executions/{id}", f"/executions/{id}/nodes", "/executions", "/approvals?limit=1000"
    response_text = "".join(reader.get(path).raise_for_status().text for path in paths)

    assert set(re.findall("sw(?:cb|ap)_", response_text)) == expected_prefixes


def test_actions_record_key_name_as_actor(service, api):
    names = ("author", "shop", "manager", "on-call")
    author, trigger_client, manager, on_call = (
        create_client_with_key(service, "admin", name=name) for name in names
    )
    workflow = author.publish(*chain(APPROVAL_NODE, node("paid", "wait")))
    id = trigger_client.start_execution(workflow)
    decision = {"assignee": "finance", "decision": "approve"}

    assert_status(
        manager.post(f"/approvals/{api.wait_until_waiting(id)['id']}/decisions", json=decision), 202
    )
    api.wait_until_waiting(id, "paid")
    post_action(on_call, id, "resume", 202, node="paid", status="failed")
    api.wait_until_ended(id)
    retry_id = post_action(on_call, id, "retry", 202)["id"]
    assert_status(manager.post("/executions/cancel", params={"workflow": workflow}), 200)

    def list_actions(id):
        return [(item["action"], item["actor"]) for item in api.list_items(f"/executions/{id}/actions")]

    assert assert_status(api.get(f"/workflows/{workflow}"), 200)["actor"] == "author"
    assert list_actions(id) == [("trigger", "shop"), ("approve", "manager"), ("resume", "on-call")]
    assert list_actions(retry_id) == [("retry", "on-call"), ("cancel", "manager")]


def test_revocation_applies_to_open_requests(service, api):
    queue = generate_name()
    id = api.start_execution(api.publish(*chain(node("go", "wait"), node("job", "task", {"queue": queue}))))
    callback_url = api.wait_until_waiting(id)["callback_url"]
    revoked_client = create_client_with_key(service, "read", "work")

    with ThreadPoolExecutor() as pool, revoked_client.stream("GET", f"/executions/{id}/events") as stream:
        claim = pool.submit(revoked_client.post, "/tasks/claim", json={"queue": queue, "wait": 30})
        result = pool.submit(revoked_client.get, f"/executions/{id}", params={"wait": 30})
        events = read_events(stream)
        next(event for event in events if event.data.get("state") == "paused")
        drain_queue(api)
        assert api.delete(f"/keys/{revoked_client.key['id']}").status_code == 204
        assert_status(api.post(callback_url), 202)

        assert_status(claim.result(), 401)
        [task] = assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30}), 200)["items"]
        assert_status(api.post(f"/tasks/{task['token']}/complete"), 202)
        assert_status(result.result(), 401)
        assert list(events) == []
