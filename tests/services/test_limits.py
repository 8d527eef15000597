"""Limits are configurable, and exceeding one ends only the offending execution."""

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.nodes import node, value
from tests.support.service import run_service

LIMITS = {
    "nesting": 10,
    "nodes": 6,
    "node_runs": 50,
    "history_bytes": 50_000,
    "branch_depth": 2,
    "subflow_depth": 2,
}
ERROR_EDGE = {"error": "caught"}


@pytest.fixture(scope="module")
def api(postgres):
    settings = {f"max_{name}": limit for name, limit in LIMITS.items()}
    with run_service(postgres.create_database(), **settings) as dedicated_service:
        yield dedicated_service.api


def build_nested_list(depth):
    return [build_nested_list(depth - 1)] if depth else 0


def build_loop(body_node):
    return node(
        "each", "loop", {"items": 100, "on_error": "continue"}, next={"body": "step"} | ERROR_EDGE
    ), body_node


@pytest.mark.parametrize(
    ("nodes", "expected_text"),
    [
        (build_loop(value("step", 1)), "50 node runs"),
        (build_loop(value("step", "{{ range(1000) | list }}")), "50,000 bytes"),
        ([value("step", ["{{ prev }}"], next={"success": "step"} | ERROR_EDGE)], "10 levels"),
        (
            [
                *(
                    node(f"try{depth}", "try", next={"body": f"try{depth + 1}"} | ERROR_EDGE)
                    for depth in range(3)
                ),
                value("try3", 1),
            ],
            "limit of 2",
        ),
        ([node("step", "subflow", {"workflow": "{{ execution.workflow }}"}, next=ERROR_EDGE)], "limit of 2"),
    ],
)
def test_limit_error_bypasses_error_ports_in_child_and_parent(api, nodes, expected_text):
    child = api.publish(*nodes, value("caught", 1))
    subflow_node = node(
        "child", "subflow", {"workflow": child}, retry={"max_attempts": 2, "delay": "1h"}, next=ERROR_EDGE
    )

    ended = api.run_workflow(api.publish(subflow_node, value("caught", 1)))

    assert (ended["status"], ended["error"]["code"]) == ("error", "limit")
    assert expected_text in ended["error"]["message"]
    assert assert_status(api.post(f"/executions/{ended['id']}/retry"), 409)["code"] == "not_resumable"


def test_definition_above_node_limit_is_rejected(api):
    nodes = [value(f"step{number}", 1) for number in range(7)]

    assert (
        "6" in assert_status(api.put(f"/workflows/{generate_name()}", json={"nodes": nodes}), 422)["detail"]
    )


def test_nesting_limit_applies_to_every_input_route(api):
    queue, webhook_trigger = generate_name(), {"type": "webhook", "auth": {"scheme": "none"}}
    workflow = api.publish(
        node("job", "task", {"queue": queue}, next="paid"), node("paid", "wait"), triggers=[webhook_trigger]
    )
    id = api.start_execution(workflow)
    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30}), 200)["items"]

    def assert_nesting_limit(url, build_body):
        assert assert_status(api.post(url, json=build_body(build_nested_list(11))), 400)["code"] == "too_deep"
        assert_status(api.post(url, json=build_body(build_nested_list(10))), 202)

    assert_nesting_limit(f"/tasks/{task['token']}/complete", lambda value: {"output": value})
    assert_nesting_limit(api.wait_until_waiting(id, "paid")["callback_url"], lambda value: value)
    assert_nesting_limit(f"/workflows/{workflow}/executions", lambda value: {"input": value})
    assert_nesting_limit(f"/hooks/{workflow}", lambda value: value)
    assert_nesting_limit("/events", lambda value: {"name": queue, "key": 1, "payload": value})
    assert api.wait_until_ended(id)["output"] == build_nested_list(10)
