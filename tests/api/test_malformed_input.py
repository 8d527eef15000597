"""Malformed values in every path, query, header and field of the OpenAPI document never cause a 5xx."""

import json
import re
from urllib.parse import quote

import pytest

from switchyard.api.app import create_app
from tests.support.api import assert_status
from tests.support.nodes import chain, node
from tests.support.service import run_service

OPENAPI_DOCUMENT = create_app(None).openapi()
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, methods in OPENAPI_DOCUMENT["paths"].items()
    for method, operation in methods.items()
}

EDGE_CASE_STRINGS = [
    "",
    "\x00",
    "a:\x00",
    "\ud800",
    "żółć😀",
    "²",
    "٣",
    "-1",
    "9" * 30,
    "9" * 5000,
    "nan",
    "%s{0}'",
    "0000-00-00",
]
EDGE_CASE_VALUES = [
    *EDGE_CASE_STRINGS,
    None,
    True,
    -1,
    2**31,
    10**40,
    1e308,
    [],
    [[]],
    ["\x00"],
    {"\x00": "\x00"},
    {"": {}},
    {"\ud800": 1},
]
# Valid values for required fields, so that validation rejects nothing but the value under test.
VALID_FIELDS = {
    "name": "a",
    "key": "b",
    "assignee": "finance",
    "decision": "approve",
    "queue": "q",
    "scopes": ["read"],
    "message": "m",
    "nodes": [node("paid", "wait")],
}


def encode_with_surrogates(text):
    return text.encode(errors="surrogatepass")


@pytest.fixture(scope="module")
def dedicated_service(postgres):
    """A separate server, because some requests succeed and change global state (such as pausing the queue)."""
    with run_service(postgres.create_database()) as service:
        yield service


@pytest.fixture
def valid_path_values(dedicated_service):
    """Map each path segment to a valid value for the path parameter that follows it."""
    api = dedicated_service.api
    api.post("/queue/resume")
    workflow = api.publish(
        node("both", "parallel", next={"lanes": ["paid", "ask"]}),
        node("paid", "wait"),
        node("ask", "approval", {"title": "Well?", "assignees": ["finance"]}),
    )
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id, "paid")["callback_url"]
    [approval] = [item for item in api.list_items("/approvals") if item["execution_id"] == id]
    yield {
        "workflows": workflow,
        "versions": "1",
        "executions": id,
        "approvals": approval["id"],
        "callbacks": callback_url.rpartition("/")[2],
        "approval-links": approval["links"]["finance"].rpartition("/")[2],
    }
    api.post(f"/executions/{id}/cancel")


def get_body_schema(operation):
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    return (
        OPENAPI_DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        if "$ref" in schema
        else schema
    )


def generate_requests(path, operation, valid_path_values):
    """Yield `(path, headers, body)` for each malformed variant of `operation`."""
    path_values = {
        parameter: valid_path_values.get(segment, "absent")
        for segment, parameter in re.findall(r"([^/]+)/\{(\w+)\}", path)
    }
    valid_path = path.format_map(path_values)
    schema = get_body_schema(operation)
    valid_body = {name: VALID_FIELDS[name] for name in schema.get("required", []) if name in VALID_FIELDS}
    parameters = [(item["in"], item["name"]) for item in operation.get("parameters", [])]
    headers = [("header", name) for name in ("Authorization", "Content-Type", "Content-Encoding")]
    for text in EDGE_CASE_STRINGS:
        escaped = quote(encode_with_surrogates(text), safe="")
        for location, name in [*parameters, *headers, ("query", escaped)]:
            if location == "path":
                for malformed in (
                    escaped or "%20",
                    path_values[name] + escaped,
                    path_values[name][:-1] + escaped,
                ):
                    yield path.format_map(path_values | {name: malformed}), {}, valid_body
            elif location == "query":
                yield f"{valid_path}?{name}={escaped}", {}, valid_body
            elif "\x00" not in text:  # No client can send that in a header.
                prefix = {"Authorization": b"Bearer x", "Content-Type": b"text/plain; charset="}.get(
                    name, b""
                )
                yield valid_path, {name: prefix + encode_with_surrogates(text)}, valid_body
    for value in EDGE_CASE_VALUES if "requestBody" in operation else ():
        yield valid_path, {}, value
        for name in schema.get("properties", ()):
            yield valid_path, {}, valid_body | {name: value}


@pytest.mark.parametrize("route", OPERATIONS)
def test_malformed_input_never_returns_5xx(dedicated_service, valid_path_values, route):
    method, path = route.split()
    log_offset = len(dedicated_service.log)

    for url, headers, body in generate_requests(path, OPERATIONS[route], valid_path_values):
        headers = {"Content-Type": "application/json"} | headers
        with dedicated_service.api.stream(
            method, dedicated_service.url + url, headers=headers, content=json.dumps(body)
        ) as response:
            request = f"{url[:200]} {headers!r:.200} {body!r:.200}"
            assert response.status_code < 500, f"{request}\n{dedicated_service.log[log_offset:]}"
            if response.is_error:
                assert json.loads(response.read())["code"], request
            elif "event-stream" not in response.headers.get("content-type", ""):
                response.read()

    assert "Traceback" not in dedicated_service.log[log_offset:]


def test_special_characters_round_trip_through_storage(api):
    text = "\x00 żółć😀 '\"\\{,} %s"
    event = {"name": "{{ input }}", "key": "{{ input }}"}
    workflow = api.publish(
        *chain(
            node("notify", "emit", event | {"payload": "{{ input }}"}),
            node("received", "wait", {"event": event}),
            node("ask", "approval", {"title": "{{ prev }}", "assignees": ["{{ prev }}"]}),
            node("stop", "fail", {"message": "{{ prev.decisions[0].comment }}", "code": "{{ input }}"}),
        ),
        name=text,
        description=text,
    )
    id = api.start_execution(workflow, text, labels={"note": text})
    api.wait_until_waiting(id, "ask")

    [approval] = api.list_items("/approvals", assignee=text)
    assert_status(api.post(approval["links"][text], json={"decision": "approve", "comment": text}), 202)

    assert api.wait_until_ended(id)["error"]["message"] == text
    assert [item["id"] for item in api.list_items("/executions", error_code=text, label=f"note:{text}")] == [
        id
    ]
    assert api.list_items(f"/executions/{id}/actions")[-1]["actor"] == f"link:{text}"
