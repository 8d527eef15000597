"""Which rows retention deletes and which it keeps. Timestamps are backdated with SQL."""

import asyncio

import pytest

from switchyard.store import retention
from switchyard.store.database import Database
from tests.support.api import assert_status
from tests.support.executions import post_action
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

PER_EXECUTION_TABLES = (
    "history",
    "stored_values",
    "resolved_waits",
    "waits",
    "inbox",
    "effect_outbox",
    "tasks",
    "concurrency_slots",
    "execution_tags",
)


def test_expired_executions_are_deleted_except_rows_needed_by_live_ones(start_service):
    service = start_service(retention="1h")
    api, idempotent_options = service.api, {"headers": {"Idempotency-Key": "once"}}
    trivial_workflow = api.publish(value("one", 1))
    nodes = value("large", "{{ range(2000) | list }}"), node("paid", "wait"), node("gate", "wait")
    workflow = api.publish(*chain(*nodes), output="{{ nodes.large | length }}")

    def create_failed():
        id = api.start_execution(workflow)
        assert_status(api.post(api.wait_until_waiting(id)["callback_url"]), 202)
        gate_url = api.wait_until_waiting(id, "gate")["callback_url"]
        post_action(api, id, "resume", 202, node="gate", status="failed")
        return api.wait_until_ended(id)["id"], gate_url

    (unretried_id, unretried_gate_url), (retried_id, retried_gate_url) = create_failed(), create_failed()
    retry_id = post_action(api, retried_id, "retry", 202)["id"]
    idempotent_id = assert_status(
        api.post(f"/workflows/{trivial_workflow}/executions?wait=30", **idempotent_options), 200
    )["id"]
    intermediate_workflow = api.publish(node("child", "subflow", {"workflow": trivial_workflow}))
    parent = api.start_execution(
        api.publish(
            *chain(node("child", "subflow", {"workflow": intermediate_workflow}), node("gate", "wait"))
        )
    )
    api.wait_until_waiting(parent, "gate")
    for age in ("old", "new"):
        assert_status(
            api.post("/events", json={"name": age, "key": 1}, headers={"Idempotency-Key": age}), 202
        )
    service.query("UPDATE executions SET finished_at = finished_at - interval '2 hours'")
    recent = api.run_workflow(trivial_workflow)["id"]
    for table, age, condition in (
        ("buffered_events", "25 hours", "true"),
        ("idempotency_keys", "8 days", "execution_id IS NULL"),
    ):
        oldest_sql = f"SELECT min(created_at) FROM {table} WHERE {condition}"
        service.query(
            f"UPDATE {table} SET created_at = now() - interval '{age}' WHERE created_at = ({oldest_sql})"
        )

    def count_rows(table):
        return len(service.query(f"SELECT FROM {table}"))

    wait_until(
        lambda: (
            (count_rows("executions"), count_rows("buffered_events"), count_rows("idempotency_keys"))
            == (5, 1, 2)
        ),
        "pruning",
    )
    remaining_ids = {item["id"] for item in api.list_items("/executions")}
    assert remaining_ids >= {retry_id, parent, recent}
    assert remaining_ids.isdisjoint([unretried_id, retried_id, idempotent_id])
    for table in PER_EXECUTION_TABLES:
        assert not service.query(f"SELECT FROM {table} WHERE execution_id NOT IN (SELECT id FROM executions)")
    assert_status(api.post(unretried_gate_url), 404)
    assert_status(api.post(retried_gate_url), 202)
    assert api.wait_until_ended(retry_id)["output"] == 2000
    replayed = assert_status(
        api.post(f"/workflows/{trivial_workflow}/executions?wait=30", **idempotent_options), 200
    )
    assert (replayed["id"], replayed["status"]) == (idempotent_id, "completed")


def expire_and_prune(service, *kept_ids):
    """Age every ended execution but `kept_ids` past the retention, and run the pruner once."""
    service.query(
        "UPDATE executions SET finished_at = finished_at - interval '2 hours' WHERE id <> ALL($1)", kept_ids
    )

    async def prune():
        async with Database(service.database_url) as database:
            await database.run(retention.prune_executions, 3600, 2)

    asyncio.run(prune())
    return {execution["id"] for execution in service.api.list_items("/executions")}


def publish_ancestors(api, workflow, depth):
    for _ in range(depth):
        workflow = api.publish(node("child", "subflow", {"workflow": workflow}))
    return workflow


def test_descendants_are_kept_exactly_as_long_as_their_root(start_service):
    service = start_service()
    api = service.api
    root = api.run_workflow(publish_ancestors(api, api.publish(value("one", 1)), 4))["id"]

    assert len(expire_and_prune(service, root)) == 5
    assert expire_and_prune(service) == set()


@pytest.mark.parametrize("earlier_retry_count", [0, 1])
def test_failed_descendants_are_kept_for_a_retry_whose_predecessor_is_pruned(
    start_service, start_http_server, earlier_retry_count
):
    service, payments, shipping = start_service(), start_http_server(), start_http_server(400)
    api = service.api
    calls = node("charge", "http", {"url": payments.url}), node("ship", "http", {"url": shipping.url})
    workflow = publish_ancestors(api, api.publish(*chain(*calls)), 2)
    failed = api.run_workflow(workflow)["id"]
    for _ in range(earlier_retry_count):
        failed = api.wait_until_ended(post_action(api, failed, "retry", 202)["id"])["id"]
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": True}), 200)
    retry_id = post_action(api, failed, "retry", 202)["id"]

    remaining = expire_and_prune(service)
    assert (failed in remaining, len(remaining)) == (False, 3)

    shipping.set_responses(200)
    assert_status(api.patch(f"/workflows/{workflow}", json={"paused": False}), 200)
    assert (api.wait_until_ended(retry_id)["status"], len(payments.requests)) == ("completed", 1)
    assert expire_and_prune(service) == set()
