"""Operation behind PgBouncer in transaction mode, which supports neither session state nor LISTEN."""

import asyncio
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import asyncpg
import pytest

from switchyard.store.database import Database
from tests.support.api import assert_status, generate_name, read_events
from tests.support.executions import post_action, run_concurrently
from tests.support.nodes import chain, node, value
from tests.support.pooler import PGBOUNCER, run_pgbouncer
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed")


@pytest.fixture(scope="module")
def pooled_url(postgres):
    """A pooler with fewer server connections than one replica opens."""
    with run_pgbouncer(postgres.create_database(), pool_size=4) as url:
        yield url


@pytest.fixture(scope="module")
def replicas(pooled_url):
    """Two replicas that migrate the empty database concurrently. Only the second runs the scheduler."""
    with ExitStack() as stack:
        services = [
            stack.enter_context(
                Service(
                    stack.enter_context(create_temporary_directory()),
                    database_url=pooled_url,
                    pooler="transaction",
                    scheduler=scheduler,
                )
            ).launch()
            for scheduler in ("off", "single")
        ]
        yield [replica.wait_until_ready() for replica in services]
        for replica in services:
            assert "Traceback" not in replica.log
            assert "unavailable" not in replica.log


@pytest.fixture
def api(replicas):
    """Client of the replica without a scheduler, which observes progress only through the database."""
    return replicas[0].api


def test_long_poll_returns_after_timer_fires_on_other_replica(api):
    workflow = api.publish(*chain(node("rest", "delay", {"duration": "300ms"}), value("done", "{{ input }}")))

    response = api.post(f"/workflows/{workflow}/executions?wait=30", json={"input": "rested"})

    assert assert_status(response, 200)["output"] == "rested"


def test_event_stream_receives_live_events(api):
    id = api.start_execution(api.publish(node("paid", "wait")))
    callback_url = api.wait_until_waiting(id)["callback_url"]

    with api.stream("GET", f"/executions/{id}/events") as response:
        events = read_events(response)
        received = [next(events)]
        assert_status(api.post(callback_url, json=40), 202)
        received += events

    assert received[-1].data["status"] == "completed"
    assert received == api.list_events(id)


def test_long_polling_worker_receives_task(api):
    queue = generate_name()
    workflow = api.publish(
        *chain(node("rest", "delay", {"duration": "300ms"}), node("do", "task", {"queue": queue}))
    )
    id = api.start_execution(workflow)

    [task] = assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30}), 200)["items"]
    assert_status(api.post(f"/tasks/{task['token']}/complete", json={"output": "done"}), 202)

    assert api.wait_until_ended(id)["output"] == "done"


def test_cancel_propagates_to_child(api):
    child = api.publish(node("paid", "wait"))
    id = api.start_execution(api.publish(node("inner", "subflow", {"workflow": child})))
    api.wait_until_waiting(id)

    post_action(api, id, "cancel", 200)

    [child_execution] = api.list_items("/executions", parent_id=id)
    assert api.wait_until_ended(child_execution["id"])["status"] == "cancelled"


def test_concurrent_clients_share_small_pool(api):
    workflow = api.publish(
        node("received", "wait", {"event": {"name": "pooled", "key": "{{ input }}"}}),
        labels={"number": "{{ input }}"},
        concurrency={"limit": 10},
    )

    def run(number):
        id = api.start_execution(workflow, number)
        assert_status(
            api.post("/events", json={"name": "pooled", "key": str(number), "payload": -number}), 202
        )
        assert [item["id"] for item in api.list_items("/executions", label=f"number:{number}")] == [id]
        return api.wait_until_ended(id)["output"], len(api.list_node_runs(id))

    assert run_concurrently(*(partial(run, number) for number in range(64))) == [
        (-number, 1) for number in range(64)
    ]


def test_array_types_need_no_introspection(pooled_url):
    """Type introspection outside a transaction takes a second and disables JIT for another client."""
    names = ("bool", "bytea", "float8", "int", "int8", "text", "timestamptz", "uuid")

    async def query_array_types(connection):
        with patch.object(asyncpg.Connection, "_introspect_types", side_effect=AssertionError):
            return [await connection.fetchval(f"SELECT $1::{name}[]", []) for name in names]

    async def run():
        async with Database(pooled_url, behind_pooler=True) as database:
            return await database.run(query_array_types)

    assert asyncio.run(run()) == [[]] * len(names)


def test_startup_error_names_missing_pooler_setting(create_service, pooled_url):
    service = create_service(database_url=pooled_url).launch()

    assert service.process.wait(60) == 1
    assert "SWITCHYARD_POOLER=transaction" in service.log
    assert "Traceback" not in service.log
