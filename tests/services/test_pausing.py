"""Pausing an execution, a workflow or the queue stops claims of outbox entries and tasks."""

import asyncio
import json
from functools import partial

import pytest

from switchyard.store import outbox, tasks
from switchyard.store.database import Database
from tests.support.api import assert_status, generate_name
from tests.support.executions import drain_queue, post_action, run_concurrently
from tests.support.mock_http_server import HANG
from tests.support.nodes import node
from tests.support.postgres import query
from tests.support.service import run_service
from tests.support.waiting import wait_until

SCOPES = ("execution", "workflow", "queue")
# Longer than the outbox worker's poll interval.
OBSERVATION_SECONDS = 1.2


@pytest.fixture(scope="module")
def service(postgres):
    with run_service(postgres.create_database(), max_calls_per_host=2) as own_service:
        yield own_service
        assert "Traceback" not in own_service.log


@pytest.fixture(scope="module")
def api(service):
    return service.api


def set_paused(api, scope, id, paused):
    action = "pause" if paused else "resume"
    if scope == "workflow":
        assert_status(
            api.patch(f"/workflows/{api.get_execution(id)['workflow']}", json={"paused": paused}), 200
        )
    else:
        assert_status(
            api.post(f"/queue/{action}" if scope == "queue" else f"/executions/{id}/{action}"), 200, 202
        )


def claim_tasks(api, queue, wait=0):
    return assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": wait, "limit": 10}), 200)[
        "items"
    ]


def assert_stays_live(api, id):
    assert not assert_status(api.get(f"/executions/{id}", params={"wait": OBSERVATION_SECONDS}), 200)[
        "finished_at"
    ]


def publish_loop(api, body, item_count):
    loop = node("each", "loop", {"items": item_count, "concurrency": item_count}, next={"body": body["id"]})
    return api.publish(loop, body)


def start_task(api):
    queue = generate_name()
    id = api.start_execution(api.publish(node("work", "task", {"queue": queue})))
    api.wait_until_waiting(id)
    return id, queue


@pytest.mark.parametrize("fields", [{}, {"rate": {"limit": 100, "per": "1s"}}], ids=["plain", "rated"])
@pytest.mark.parametrize("scope", SCOPES)
def test_pending_calls_start_only_after_resume(api, start_http_server, scope, fields):
    server = start_http_server(HANG)
    id = api.start_execution(publish_loop(api, node("get", "http", {"url": server.url}, **fields), 6))
    server.wait_for_requests(2)

    set_paused(api, scope, id, True)
    server.release()
    assert_stays_live(api, id)
    request_count = len(server.requests)
    set_paused(api, scope, id, False)

    assert (request_count, api.wait_until_ended(id)["status"], len(server.requests)) == (2, "completed", 6)


@pytest.mark.parametrize("scope", SCOPES)
def test_call_in_flight_at_a_crash_is_not_repeated_during_pause(start_service, start_http_server, scope):
    service, server = start_service(), start_http_server(HANG, 200)
    api = service.api
    id = api.start_execution(api.publish(node("get", "http", {"url": server.url})))
    server.wait_for_requests()
    set_paused(api, scope, id, True)

    service.kill()
    service.query("UPDATE effect_outbox SET leased_until = now()")
    service.start()
    wait_until(lambda: service.query("SELECT FROM effect_outbox WHERE leased_until IS NULL"), "the reclaim")
    assert_stays_live(api, id)

    assert len(server.requests) == 1
    set_paused(api, scope, id, False)
    assert (api.wait_until_ended(id)["status"], len(server.requests)) == ("completed", 2)


@pytest.mark.parametrize("scope", SCOPES)
def test_task_is_claimable_as_soon_as_resume_returns(api, scope):
    id, queue = start_task(api)

    set_paused(api, scope, id, True)
    during_pause = claim_tasks(api, queue)
    set_paused(api, scope, id, False)

    assert (len(during_pause), len(claim_tasks(api, queue))) == (0, 1)


@pytest.mark.parametrize("scope", SCOPES)
def test_resume_wakes_a_long_polling_worker(api, scope):
    id, queue = start_task(api)
    set_paused(api, scope, id, True)

    def resume_later():
        assert_stays_live(api, id)
        set_paused(api, scope, id, False)

    claimed, _ = run_concurrently(partial(claim_tasks, api, queue, 20), resume_later)

    assert [task["execution_id"] for task in claimed] == [id]


@pytest.mark.parametrize("scope", SCOPES)
def test_task_whose_lease_expires_during_pause_is_not_redelivered(api, service, scope):
    id, queue = start_task(api)
    assert_status(api.post("/tasks/claim", json={"queue": queue, "lease": "1s"}), 200)
    set_paused(api, scope, id, True)

    unleased_task_sql = "SELECT FROM tasks WHERE execution_id = $1 AND leased_until IS NULL"
    wait_until(lambda: service.query(unleased_task_sql, id), "the lease to expire")
    during_pause = claim_tasks(api, queue)
    set_paused(api, scope, id, False)

    assert (during_pause, [task["delivery"] for task in claim_tasks(api, queue)]) == ([], [2])


@pytest.mark.parametrize("target", ["execution", "parent", "bulk"])
def test_cancel_releases_a_pending_compensation(api, target):
    queue = generate_name()
    workflow = api.publish(
        node("book", "transform", {"value": 1}, next={"success": "stop", "undo": "refund"}),
        node("stop", "fail"),
        node("refund", "task", {"queue": queue}),
    )
    parent = api.start_execution(api.publish(node("child", "subflow", {"workflow": workflow})))
    id = wait_until(lambda: api.list_items("/executions", parent_id=parent))[0]["id"]
    api.wait_until_waiting(id, "refund")
    post_action(api, id, "pause", 200)
    assert claim_tasks(api, queue) == []

    paths = {"execution": f"{id}/cancel", "parent": f"{parent}/cancel", "bulk": f"cancel?workflow={workflow}"}
    assert_status(api.post(f"/executions/{paths[target]}"), 200, 202)

    assert [task["node"] for task in claim_tasks(api, queue, 20)] == ["refund"]


@pytest.mark.parametrize("resume_order", [SCOPES, SCOPES[::-1]])
def test_task_is_released_only_by_the_last_resume(api, resume_order):
    id, queue = start_task(api)
    for scope in SCOPES:
        set_paused(api, scope, id, True)

    claim_counts = []
    for scope in resume_order:
        set_paused(api, scope, id, False)
        claim_counts.append(len(claim_tasks(api, queue)))

    assert claim_counts == [0, 0, 1]


def test_compensation_of_a_cancel_waits_for_the_workflow_to_be_resumed(api, start_http_server):
    server = start_http_server()
    id = api.start_execution(
        api.publish(
            node("book", "transform", {"value": 1}, next={"success": "paid", "undo": "refund"}),
            node("paid", "wait"),
            node("refund", "http", {"url": server.url}),
        )
    )
    api.wait_until_waiting(id)
    set_paused(api, "workflow", id, True)

    post_action(api, id, "cancel", 202)
    assert_stays_live(api, id)

    assert server.requests == []
    set_paused(api, "workflow", id, False)
    assert (api.wait_until_ended(id)["status"], len(server.requests)) == ("cancelled", 1)


def test_stale_workflow_flags_are_ignored_and_then_corrected(api, service):
    """Stale flags result from a turn that races a pause, or from a crash after the pause commits."""
    id, queue = start_task(api)
    set_paused_sql = "UPDATE workflows SET paused = $2 WHERE key = $1"
    workflow = api.get_execution(id)["workflow"]

    service.query(set_paused_sql, workflow, True)
    assert claim_tasks(api, queue) == []
    wait_until(lambda: service.query("SELECT FROM tasks WHERE execution_id = $1 AND workflow_paused", id))
    service.query(set_paused_sql, workflow, False)

    assert len(claim_tasks(api, queue, 20)) == 1


def test_no_task_is_claimed_early_or_lost_when_pause_races_turns(api):
    queue = generate_name()
    workflow = publish_loop(api, node("work", "task", {"queue": queue}), 5)
    patch_workflow = partial(api.patch, f"/workflows/{workflow}")
    for _ in range(8):
        start = partial(api.start_execution, workflow)
        run_concurrently(start, start, partial(patch_workflow, json={"paused": True}), start, start)
        assert claim_tasks(api, queue) == []
        run_concurrently(start, start, partial(patch_workflow, json={"paused": False}), start, start)
        drain_queue(api)
        claimed = []
        while len(claimed) < 40:
            batch = claim_tasks(api, queue, 20)
            assert batch
            claimed += batch


def count_filtered_rows(plan):
    is_table_scan = plan.get("Relation Name") in ("effect_outbox", "tasks")
    own_count = plan.get("Rows Removed by Filter", 0) * plan["Actual Loops"] if is_table_scan else 0
    return own_count + sum(map(count_filtered_rows, plan.get("Plans", ())))


@pytest.mark.parametrize("scope", ["execution", "workflow"])
def test_claims_do_not_read_paused_rows(start_service, start_http_server, scope):
    service, server = start_service(max_calls_per_host=1), start_http_server(HANG)
    api = service.api
    id = api.start_execution(
        api.publish(
            node("each", "loop", {"items": 300, "concurrency": 300}, next={"body": "fork"}),
            node("fork", "parallel", next={"lanes": ["get", "work"]}),
            node("get", "http", {"url": server.url}),
            node("work", "task", {"queue": "work"}),
        )
    )
    wait_until(lambda: len(service.query("SELECT FROM effect_outbox UNION ALL SELECT FROM tasks")) == 600)
    server.wait_for_requests()
    set_paused(api, scope, id, True)
    service.kill()
    [(partition_key,)] = query(service.database_url, "SELECT DISTINCT partition_key FROM effect_outbox")

    async def explain_claims(connection):
        explain = "EXPLAIN (ANALYZE, FORMAT JSON) "
        return [
            await connection.fetchval(explain + outbox._CLAIM, [partition_key], [10], 10, 10),
            await connection.fetchval(explain + tasks._CLAIM, tasks.compute_queue_tag("work"), None, 10, 60),
        ]

    async def run():
        async with Database(service.database_url) as database:
            return [json.loads(text)[0]["Plan"] for text in await database.run(explain_claims)]

    assert [(plan["Actual Rows"], count_filtered_rows(plan)) for plan in asyncio.run(run())] == [(0, 0)] * 2
