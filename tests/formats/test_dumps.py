"""Executions that an earlier release left paused are migrated and run to completion."""

import asyncio
import json
from contextlib import ExitStack
from pathlib import Path

import asyncpg
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink

from switchyard.store.schema_migration import VERSION_TABLE
from tests.faults.checks import count_leftover_rows
from tests.formats.scenarios import SCENARIOS
from tests.support.api import ApiClient, assert_status
from tests.support.executions import post_action
from tests.support.mock_http_server import MockHttpServer, MockResponse
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service, find_free_port
from tests.support.waiting import wait_until

DUMPS = sorted(Path(__file__).with_name("dumps").glob("*.sql"))


async def load_dump(url, dump):
    connection = await asyncpg.connect(url)
    await connection.execute(dump.read_text(encoding="utf-8"))
    await connection.close()


def resolve_open_waits(api):
    """Return True once no execution is live. A wait named `silent` is never resolved."""
    for queue in ("work", "claimed"):
        for task in assert_status(api.post("/tasks/claim", json={"queue": queue}), 200)["items"]:
            result = {"output": [task["input"], task["delivery"]]}
            assert_status(api.post(f"/tasks/{task['token']}/complete", json=result), 202)
    for approval in api.list_items("/approvals"):
        assert_status(api.post(approval["links"]["legal"], json={"decision": "approve"}), 202)
    live = api.list_items("/executions", status="queued") + api.list_items(
        "/executions", status="in_progress"
    )
    for execution in (api.get_execution(summary["id"]) for summary in live):
        if execution["held"]:
            post_action(api, execution["id"], "resume", 202)
        for wait in execution["waiting"]:
            if wait["node"] == "paid":
                assert_status(api.post(wait["callback_url"], json="paid"), 200, 202, 410)
    return not live


@pytest.fixture(scope="module")
def remote_service():
    with MockHttpServer(MockResponse(body="answered")) as remote_service:
        yield remote_service


@pytest.fixture(scope="module", params=DUMPS, ids=lambda dump: dump.stem)
def dump(request):
    return request.param


@pytest.fixture(scope="module")
def metadata(dump):
    """The ids, keys and URLs that external systems held when the dump was made."""
    return json.loads(dump.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def upgraded_service(postgres, remote_service, dump, metadata):
    """A server that has finished every execution in the dump, using the old API key and URLs."""
    url, mail_server = postgres.create_database(), Controller(Sink(), "127.0.0.1", find_free_port())
    asyncio.run(load_dump(url, dump))
    settings = {"secret_partner": remote_service.url, "smtp_url": f"smtp://127.0.0.1:{mail_server.port}"}
    with ExitStack() as stack:
        mail_server.start()
        stack.callback(mail_server.stop)
        directory = stack.enter_context(create_temporary_directory())
        service = stack.enter_context(Service(directory, database_url=url, **settings)).start()
        api = stack.enter_context(ApiClient(service.url, metadata["key"]))

        assert_status(api.post(metadata["callback"], json="paid"), 202)
        assert_status(api.post(metadata["approval_link"], json={"decision": "approve"}), 202)
        assert_status(api.post("/events", json={"name": "heard", "key": "event", "payload": "event"}), 202)
        assert assert_status(api.post("/executions/retry?workflow=checkpoint"), 200)["count"] == 1
        for workflow, origin in (("late-callback", "stopped"), ("failed-undo", "undo")):
            result = assert_status(
                api.post(f"/executions/retry?workflow={workflow}", json={"from": origin}), 200
            )
            assert result["count"] == list(metadata["executions"].values()).count(workflow)
        wait_until(lambda: resolve_open_waits(api), "every execution to end")
        yield service
        assert "Traceback" not in service.log


def test_every_execution_has_expected_result(upgraded_service, metadata):
    api, actual, expected = upgraded_service.api, [], []
    for id, name in metadata["executions"].items():
        execution, scenario = api.get_execution(api.get_execution(id)["retried_by"] or id), SCENARIOS[name]
        path = [run["node"] for run in api.list_node_runs(execution["id"])]
        actual.append((name, execution["status"], execution["output"], sorted(path)))
        expected.append((name, scenario.status, scenario.output, sorted(scenario.path.split())))

    assert actual == expected
    wait_until(
        lambda: not count_leftover_rows(upgraded_service.database_url), "the queue's tables to be empty"
    )


def test_no_compensation_remains_failed(upgraded_service):
    assert upgraded_service.api.list_items("/executions", undo_failed="true") == []


def test_every_history_replays_to_its_end(upgraded_service, metadata):
    for id in metadata["executions"]:
        assert (
            upgraded_service.api.list_events(id)[-1].data["status"]
            == upgraded_service.api.get_execution(id)["status"]
        )


def test_retried_call_keeps_idempotency_key(upgraded_service, remote_service, metadata):
    assert metadata["call_key"] in remote_service.idempotency_keys


def test_trigger_idempotency_key_survives_upgrade(upgraded_service, metadata):
    trigger = {"json": {"input": 7}, "headers": {"Idempotency-Key": "delay"}}

    repeated = assert_status(upgraded_service.api.post("/workflows/delay/executions", **trigger), 200)

    assert metadata["executions"][repeated["id"]] == "delay"


def test_a_missed_cron_tick_fires(upgraded_service):
    [tick] = wait_until(lambda: upgraded_service.api.list_items("/executions", workflow="yearly"))

    assert upgraded_service.api.wait_until_ended(tick["id"])["output"] == "cron"


def test_the_newest_schema_has_a_dump(service):
    [(revision,)] = service.query(f"SELECT version_num FROM {VERSION_TABLE}")

    assert revision in [dump.stem for dump in DUMPS], "run: python -m scripts.generate_dump"
