"""Bulk retry and cancel of the executions that match a filter."""

from functools import partial

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import run_concurrently
from tests.support.nodes import node, value
from tests.support.waiting import wait_until

FAIL_NODE = node("step", "fail", {"message": "no", "code": "{{ input.code | default('down') }}"})


def run_bulk_action(api, action, body=None, **filters):
    return assert_status(api.post(f"/executions/{action}", params=filters, json=body), 200)["count"]


def wait_until_all_ended(api, workflow, expected_count):
    def get_ended_executions():
        executions = api.list_items("/executions", workflow=workflow, limit=1000)
        return (
            len(executions) == expected_count
            and all(execution["finished_at"] for execution in executions)
            and executions
        )

    return wait_until(get_ended_executions, f"{expected_count} executions to end")


@pytest.mark.parametrize("action", ["retry", "cancel"])
@pytest.mark.parametrize("query", ["", "?limit=5", "?stauts=failed", "?workflow=", "?label=", "?status="])
def test_missing_empty_or_unknown_filter_is_rejected(api, action, query):
    assert_status(api.post(f"/executions/{action}{query}", json={"dry_run": True}), 422)


def test_concurrent_bulk_retries_retry_each_execution_once(api):
    workflow = api.publish(FAIL_NODE)
    run_concurrently(*[partial(api.start_execution, workflow)] * 130)
    wait_until_all_ended(api, workflow, 130)
    api.publish(value("step", "fixed"), key=workflow)

    assert run_bulk_action(api, "retry", {"dry_run": True}, workflow=workflow) == 130
    counts = run_concurrently(
        *[partial(run_bulk_action, api, "retry", {"version": 2}, workflow=workflow, version=1)] * 2
    )

    assert sum(counts) == 130
    assert [execution["status"] for execution in wait_until_all_ended(api, workflow, 260)].count(
        "completed"
    ) == 130
    assert api.list_items("/executions", workflow=workflow, status="failed", retried=False) == []


def test_retry_applies_filter_and_skips_non_resumable(api):
    workflow = api.publish(
        node(
            "which",
            "condition",
            {"when": "{{ input.code == 'end' }}"},
            next={"true": "stop", "false": "step"},
        ),
        node("stop", "end", {"status": "failed"}),
        FAIL_NODE,
    )
    ids = {code: api.run_workflow(workflow, {"code": code})["id"] for code in ("down", "other", "end")}
    dry_run_body = {"dry_run": True}

    assert run_bulk_action(api, "retry", dry_run_body, workflow=workflow) == 2
    assert run_bulk_action(api, "retry", dry_run_body | {"from": "start"}, workflow=workflow) == 3
    assert run_bulk_action(api, "retry", dry_run_body | {"version": 9}, workflow=workflow) == 0
    assert run_bulk_action(api, "retry", workflow=workflow, error_code="down", error_node="step") == 1

    assert [code for code, id in ids.items() if api.get_execution(id)["retried_by"]] == ["down"]


def test_child_is_retried_only_through_parent(api, start_http_server):
    server = start_http_server(500, 200)
    child = api.publish(node("ship", "http", {"url": server.url}), labels={"day": server.url})
    parent = api.publish(node("child", "subflow", {"workflow": child}), labels={"day": server.url})
    api.run_workflow(parent)

    assert run_bulk_action(api, "retry", label=f"day:{server.url}") == 1

    assert wait_until_all_ended(api, parent, 2)[0]["status"] == "completed"
    assert len(server.requests) == 2


def test_cancel_does_not_start_concurrency_limited_executions(api):
    workflow = api.publish(node("paid", "wait"), concurrency={"limit": 1})
    first = api.start_execution(workflow)
    run_concurrently(*[partial(api.start_execution, workflow)] * 120)
    api.wait_until_waiting(first)

    assert run_bulk_action(api, "cancel", {"dry_run": True}, workflow=workflow) == 121
    assert run_bulk_action(api, "cancel", {"reason": "wrong day"}, workflow=workflow) == 121

    cancelled = wait_until_all_ended(api, workflow, 121)
    assert {execution["error"]["message"] for execution in cancelled} == {"wrong day"}
    assert [execution["id"] for execution in cancelled if execution["started_at"]] == [first]
    assert run_bulk_action(api, "cancel", workflow=workflow) == 0
    assert api.wait_until_waiting(api.start_execution(workflow))


def test_cancel_runs_compensations_unless_forced(api):
    workflow = api.publish(
        value("held", 1, next={"success": "paid", "undo": "release"}),
        node("paid", "wait"),
        node("release", "wait"),
    )
    id = api.start_execution(workflow)
    api.wait_until_waiting(id, "paid")

    assert run_bulk_action(api, "cancel", workflow=workflow) == 1
    api.wait_until_waiting(id, "release")
    assert run_bulk_action(api, "cancel", {"force": True}, workflow=workflow) == 1
    assert api.get_execution(id)["status"] == "cancelled"


def post_bulk(api, action, body, **filters):
    return api.post(f"/executions/{action}", params=filters, json=body)


@pytest.mark.parametrize("dry_run", [True, False])
def test_retry_counts_each_skipped_execution_by_reason(api, dry_run):
    labels = {"batch": generate_name()}

    def run_then_republish(*nodes, **fields):
        """Fail on version 1, then publish `nodes` as version 2."""
        execution = api.run_workflow(api.publish(FAIL_NODE), labels=labels)
        api.publish(*nodes, key=execution["workflow"], **fields)
        return execution["id"]

    eligible_id = run_then_republish(value("step", 1))
    run_then_republish(value("renamed", 1))
    run_then_republish(value("step", 1), concurrency={"limit": 1, "key": "{{ input.missing }}"})
    api.wait_until_ended(
        assert_status(
            api.post(f"/executions/{run_then_republish(value('step', 1))}/retry", json={"version": 2}), 202
        )["id"]
    )
    ended = api.run_workflow(api.publish(node("stop", "end", {"status": "failed"})), labels=labels)
    api.publish(value("stop", 1), key=ended["workflow"])
    api.run_workflow(
        api.publish(node("child", "subflow", {"workflow": api.publish(FAIL_NODE, labels=labels)}))
    )
    api.run_workflow(api.publish(FAIL_NODE), labels=labels)

    response = post_bulk(api, "retry", {"version": 2, "dry_run": dry_run}, label=f"batch:{labels['batch']}")

    reasons = [
        "already_retried",
        "has_parent",
        "incompatible_version",
        "invalid_input",
        "not_resumable",
        "not_retryable",
        "version_not_found",
    ]
    assert assert_status(response, 200) == {"count": 1, "skipped": dict.fromkeys(reasons, 1)}
    assert bool(api.get_execution(eligible_id)["retried_by"]) != dry_run


@pytest.mark.parametrize("dry_run", [True, False])
def test_cancel_counts_ended_executions_as_skipped(api, dry_run):
    workflow = api.publish(node("paid", "wait"))
    for id in [api.start_execution(workflow) for _ in range(3)][:2]:
        assert_status(api.post(f"/executions/{id}/cancel"), 200)

    result = assert_status(post_bulk(api, "cancel", {"dry_run": dry_run}, workflow=workflow), 200)

    assert result == {"count": 1, "skipped": {"already_ended": 2}}


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize("expected_count", [0, 1])
def test_cancel_above_expected_count_changes_nothing(api, dry_run, expected_count):
    workflow = api.publish(node("paid", "wait"))
    api.start_execution(workflow), api.start_execution(workflow)

    response = post_bulk(
        api, "cancel", {"expected_count": expected_count, "dry_run": dry_run}, workflow=workflow
    )

    assert assert_status(response, 409)["code"] == "count_changed"
    assert run_bulk_action(api, "cancel", {"expected_count": 3}, workflow=workflow) == 2


def test_retry_compares_expected_count_with_the_exact_count_over_all_chunks(api):
    workflow = api.publish(node("stop", "end", {"status": "failed"}))
    api.run_workflow(workflow)
    api.publish(FAIL_NODE, key=workflow)
    run_concurrently(*[partial(api.start_execution, workflow)] * 110)
    wait_until_all_ended(api, workflow, 111)

    response = post_bulk(api, "retry", {"expected_count": 109}, workflow=workflow)
    assert assert_status(response, 409)["code"] == "count_changed"
    assert api.list_items("/executions", workflow=workflow, retried=True) == []

    result = assert_status(post_bulk(api, "retry", {"expected_count": 110}, workflow=workflow), 200)
    assert result == {"count": 110, "skipped": {"not_resumable": 1}}
    assert len(api.list_items("/executions", workflow=workflow, retried=True)) == 110
