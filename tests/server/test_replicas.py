"""Multiple replicas that share one database."""

from contextlib import ExitStack
from datetime import datetime
from functools import partial

import pytest

from switchyard.store import locks
from tests.support.api import ApiClient, assert_status, generate_name, read_events
from tests.support.api_keys import create_client_with_key
from tests.support.executions import count_status_codes, post_action, run_concurrently
from tests.support.mock_http_server import HANG
from tests.support.nodes import chain, node, value
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def replicas(postgres):
    """Three replicas, started concurrently. The first serves only the API."""
    with ExitStack() as stack:
        url = postgres.create_database()
        services = [
            stack.enter_context(
                Service(stack.enter_context(create_temporary_directory()), database_url=url, scheduler=mode)
            )
            for mode in ("off", "shared", "shared")
        ]
        for replica in services:
            replica.launch()
        yield [replica.wait_until_ready() for replica in services]
        assert not any("Traceback" in replica.log for replica in services)


@pytest.fixture
def apis(replicas):
    return [replica.api for replica in replicas]


def sum_metric(replica, name):
    lines = replica.api.get(f"{replica.url}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def test_shared_schedulers_run_each_execution_once_and_disabled_runs_none(replicas, apis, start_http_server):
    server = start_http_server()
    workflow = apis[0].publish(node("call", "http", {"url": server.url + "/{{ input }}"}))

    ids = run_concurrently(
        *(partial(apis[number % 3].start_execution, workflow, number) for number in range(90))
    )

    assert {apis[0].wait_until_ended(id)["status"] for id in ids} == {"completed"}
    assert sorted(int(request.target[1:]) for request in server.requests) == list(range(90))
    metric_name = f'switchyard_executions_ended_total{{status="completed",workflow="{workflow}"}}'
    wait_until(
        lambda: sum(sum_metric(replica, metric_name) for replica in replicas[1:]) == 90, "all to be counted"
    )
    assert sum_metric(replicas[0], "switchyard_turn_seconds_count") == 0
    assert sum_metric(replicas[0], "switchyard_call_seconds_count") == 0


def test_workflow_changes_are_immediately_visible_on_other_replicas(apis):
    first, second, _ = apis
    workflow = first.publish(value("version", 1))
    assert second.run_workflow(workflow)["output"] == 1

    first.publish(value("version", 2), key=workflow)
    assert second.run_workflow(workflow)["output"] == 2
    assert_status(first.patch(f"/workflows/{workflow}", json={"enabled": False}), 200)
    assert_status(second.post(f"/workflows/{workflow}/executions"), 409)
    assert_status(first.patch(f"/workflows/{workflow}", json={"enabled": True}), 200)
    assert second.run_workflow(workflow)["output"] == 2


def test_stream_and_task_claim_observe_other_replica(apis):
    api_only_client, scheduler_client, _ = apis
    queue = generate_name()
    id = scheduler_client.start_execution(
        scheduler_client.publish(*chain(node("go", "wait"), node("job", "task", {"queue": queue})))
    )

    with api_only_client.stream("GET", f"/executions/{id}/events") as stream:
        assert_status(scheduler_client.post(scheduler_client.wait_until_waiting(id)["callback_url"]), 202)
        [task] = assert_status(api_only_client.post("/tasks/claim", json={"queue": queue, "wait": 30}), 200)[
            "items"
        ]
        assert_status(scheduler_client.post(f"/tasks/{task['token']}/complete"), 202)

        assert list(read_events(stream))[-1].data == {"status": "completed", "state": "completed"}


def test_cancel_aborts_request_on_other_replica(apis, start_http_server):
    server = start_http_server(HANG)
    id = apis[0].start_execution(apis[0].publish(node("call", "http", {"url": server.url}, timeout="1h")))
    server.wait_for_requests()

    post_action(apis[0], id, "cancel", 200)

    wait_until(lambda: server.disconnect_count == 1, "the call to be dropped")


def test_key_revocation_propagates_to_all_replicas(replicas):
    local_client = create_client_with_key(replicas[0], "read")
    remote_client = ApiClient(replicas[1].url, local_client.key["key"])
    for client in (local_client, remote_client):
        assert_status(client.get("/queue"), 200)

    replicas[0].api.delete(f"/keys/{local_client.key['id']}")

    assert_status(local_client.get("/queue"), 401)
    wait_until(lambda: remote_client.get("/queue").status_code == 401, "the other replica to refuse it")


def test_idempotency_key_is_enforced_across_replicas(apis):
    path = f"/workflows/{apis[0].publish(value('one', 1))}/executions"

    responses = run_concurrently(
        *(partial(api.post, path, headers={"Idempotency-Key": "once"}) for api in apis * 4)
    )

    assert count_status_codes(responses) == {202: 1, 200: 11}


def test_rate_limit_is_enforced_across_replicas(replicas, apis, start_http_server):
    server = start_http_server()
    workflow = apis[0].publish(node("call", "http", {"url": server.url}, rate={"limit": 5, "per": "1h"}))

    run_concurrently(*(partial(api.start_execution, workflow) for api in apis * 7))

    wait_until(lambda: sum_metric(replicas[0], "switchyard_pending_calls") == 16, "the rest to be held back")
    wait_until(
        lambda: len(apis[0].list_items("/executions", workflow=workflow, status="completed")) == 5,
        "five calls",
    )
    assert len(server.requests) == 5
    assert_status(apis[0].post("/executions/cancel", params={"workflow": workflow}), 200)


def test_cron_tick_fires_on_one_replica(replicas, apis):
    yearly_trigger = {"type": "cron", "expression": "0 0 1 1 *", "missed": "all"}
    workflow = apis[0].publish(
        value("one", 1), labels={"at": "{{ trigger.scheduled_at }}"}, triggers=[yearly_trigger]
    )

    replicas[0].query(
        "UPDATE cron_ticks SET due_at = due_at - interval '250 years' WHERE workflow = $1", workflow
    )

    wait_until(
        lambda: replicas[0].query("SELECT FROM cron_ticks WHERE workflow = $1 AND due_at > now()", workflow)
    )
    ticks = [
        item["labels"]["at"] for item in apis[0].list_items("/executions", workflow=workflow, limit=1000)
    ]
    assert len(ticks) == len(set(ticks)) == 250


def test_single_scheduler_waits_for_advisory_lock(service, api):
    workflow = api.publish(value("one", 1))
    lock_holder_sql = (
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    )

    def run_once_locked():
        wait_until(lambda: service.query(lock_holder_sql), "the lock to be taken")
        return api.run_workflow(workflow)

    hold_lock_sql = f"SELECT pg_advisory_xact_lock({locks.SCHEDULER}, 0), pg_sleep(1.5), clock_timestamp()"
    [(_, _, released_at)], execution = run_concurrently(
        partial(service.query, hold_lock_sql), run_once_locked
    )

    assert datetime.fromisoformat(execution["started_at"]) >= released_at
