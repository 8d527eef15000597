"""Filters and pagination of the execution and version lists."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.support.api import assert_status
from tests.support.executions import post_action
from tests.support.nodes import node, value

SPECIAL_CHARACTER_LABEL = "a:b \x00 żółć " + "x" * 180


@pytest.fixture(scope="module")
def executions(api):
    """Executions of one workflow, keyed by a descriptive name, oldest first."""
    nodes = (
        node(
            "pick",
            "switch",
            {
                "cases": [
                    {"when": f"{{{{ input == '{port}' }}}}", "port": port}
                    for port in ("fail", "break", "wait")
                ]
            },
            next={"fail": "refuse", "break": "divide", "wait": "paid"},
        ),
        node("refuse", "fail", {"message": "no", "code": "out_of_stock"}),
        value("divide", "{{ 1 / 0 }}"),
        node("paid", "wait"),
    )
    workflow = api.publish(*nodes)
    ids = {
        "completed": api.run_workflow(workflow, labels={"shop": "north", "tier": "gold"})["id"],
        "failed": api.run_workflow(workflow, "fail", labels={"shop": "north"})["id"],
        "error": api.run_workflow(workflow, "break", labels={"note": SPECIAL_CHARACTER_LABEL})["id"],
    }
    api.publish(*nodes, key=workflow, name="Second")
    ids["cancelled"] = post_action(api, api.start_execution(workflow, "wait"), "cancel", 200)["id"]
    ids["waiting"] = api.start_execution(workflow, "wait")
    api.wait_until_waiting(ids["waiting"])
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)
    ids["queued"] = api.start_execution(workflow)
    return {name: api.get_execution(id) for name, id in ids.items()}


@pytest.fixture
def list_names(api, executions):
    names = {execution["id"]: name for name, execution in executions.items()}
    workflow = executions["queued"]["workflow"]
    return lambda **filters: [
        names[item["id"]]
        for item in reversed(api.list_items("/executions", workflow=workflow, limit=2, **filters))
    ]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["completed", "failed", "error", "cancelled", "waiting", "queued"]),
        ({"version": 2}, ["cancelled", "waiting", "queued"]),
        ({"status": "completed"}, ["completed"]),
        ({"status": "in_progress"}, ["waiting"]),
        ({"status": "canceled"}, ["cancelled"]),
        ({"state": "idle"}, ["queued"]),
        ({"state": "running"}, []),
        ({"state": "paused"}, ["waiting"]),
        ({"state": "failed"}, ["failed", "error"]),
        ({"state": "failed", "status": "completed"}, []),
        ({"label": "shop:north"}, ["completed", "failed"]),
        ({"label": ["shop:north", "tier:gold"]}, ["completed"]),
        ({"label": f"note:{SPECIAL_CHARACTER_LABEL}"}, ["error"]),
        ({"error_code": "out_of_stock"}, ["failed"]),
        ({"error_code": "out_of_stock", "label": "shop:north"}, ["failed"]),
        ({"error_code": "divide"}, []),
        ({"error_node": "divide"}, ["error"]),
        ({"created_after": "0001-01-01T00:00:00Z", "version": 1}, ["completed", "failed", "error"]),
        ({"created_before": "1960-01-01"}, []),
        ({"created_after": "9999-12-31T23:59:59Z"}, []),
    ],
)
def test_filter_selects_matching_executions(list_names, filters, expected):
    assert list_names(**filters) == expected


@pytest.mark.parametrize("event", ["created", "finished"])
def test_time_filters_accept_utc_offset(list_names, executions, event):
    timestamp = datetime.fromisoformat(executions["failed"][f"{event}_at"]) + timedelta(microseconds=1)
    text = timestamp.astimezone(timezone(timedelta(hours=5, minutes=30))).isoformat()
    expected_later = ["error", "cancelled"] + (["waiting", "queued"] if event == "created" else [])

    assert list_names(**{f"{event}_before": text}) == ["completed", "failed"]
    assert list_names(**{f"{event}_after": text}) == expected_later


def test_pagination_is_stable_under_inserts(api):
    workflow = api.publish(value("answer", 42))
    ids = [api.start_execution(workflow) for _ in range(4)]

    page = assert_status(api.get("/executions", params={"workflow": workflow, "limit": 2}), 200)
    api.start_execution(workflow)
    remaining = api.list_items("/executions", workflow=workflow, cursor=page["next_cursor"])

    assert [item["id"] for item in page["items"] + remaining] == ids[::-1]


def test_versions_are_paginated_newest_first(api):
    workflow = api.publish(value("answer", 0))
    for number in range(1, 12):
        api.publish(value("answer", number), key=workflow)

    versions = api.list_items(f"/workflows/{workflow}/versions", limit=5)

    assert [item["version"] for item in versions] == list(range(12, 0, -1))
