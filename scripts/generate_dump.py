"""Writes the dump of this release's schema: `python -m scripts.generate_dump`.

Run it before a release. A released dump must never change, and its tests must keep passing.
"""

import json
import subprocess
from pathlib import Path

from switchyard.server.embedded_postgres.account import Account
from switchyard.server.embedded_postgres.binaries import find_binaries
from switchyard.store.schema_migration import VERSION_TABLE
from tests.formats.scenarios import CHILD, SCENARIOS, YEARLY
from tests.support.api import assert_status
from tests.support.executions import drain_queue
from tests.support.mock_http_server import MockHttpServer, MockResponse
from tests.support.postgres import create_temporary_directory, run_temporary_postgres
from tests.support.service import Service
from tests.support.waiting import wait_until

DUMP_DIRECTORY = Path(__file__).parents[1] / "tests/formats/dumps"

# Appended to the dump: whenever it is loaded, one or two hours appear to have passed.
_ADVANCE_TIME_SQL = """
UPDATE public.waits SET deadline = now() WHERE deadline < opened_at + interval '1 day';
UPDATE public.tasks SET leased_until = now(), lease_seconds = 0 WHERE leased_until IS NOT NULL;
UPDATE public.effect_outbox SET leased_until = NULL;
DELETE FROM public.rate_limit_usage;
UPDATE public.buffered_events SET created_at = now();
UPDATE public.idempotency_keys SET created_at = now();
UPDATE public.cron_ticks SET due_at = date_trunc('year', now(), 'UTC');
"""


def start_scenario(api, name, key=None):
    trigger = {"json": {"input": SCENARIOS[name].input}, "headers": {"Idempotency-Key": key or name}}
    return assert_status(api.post(f"/workflows/{name}/executions", **trigger), 202)["id"]


def run_until_paused(api, name):
    scenario, id = SCENARIOS[name], start_scenario(api, name)

    def has_expected_waits():
        execution = api.get_execution(id)
        waits = sorted(wait["node"] for wait in execution["waiting"])
        return execution["started_at"] and waits == sorted(scenario.waits.split())

    wait_until(has_expected_waits, f"the waits of {name}")
    scenario.after_pause(api, id)
    return id


def populate_database(service, remote_service):
    """Return the ids, keys and URLs that external systems would hold for these executions."""
    api = service.api
    api.publish(*CHILD, key="child")
    assert_status(api.put("/workflows/yearly", json=YEARLY), 201)
    for name, scenario in SCENARIOS.items():
        api.publish(*scenario.nodes, key=name, **scenario.fields)
    ids = {
        name: run_until_paused(api, name)
        for name, scenario in SCENARIOS.items()
        if not scenario.stays_in_outbox
    }
    wait_until(
        lambda: api.list_node_runs(ids["rate"], node="rated", status="completed"),
        "the first rate-limited call",
    )

    service.query("ALTER TABLE effect_outbox ALTER leased_until SET DEFAULT 'infinity'")
    ids |= {
        name: run_until_paused(api, name) for name, scenario in SCENARIOS.items() if scenario.stays_in_outbox
    }
    service.query("ALTER TABLE effect_outbox ALTER leased_until DROP DEFAULT")
    parked = start_scenario(api, "slot", "parked")
    drain_queue(api)

    service.stop()
    service.start(scheduler="off")
    for name, id in ids.items():
        SCENARIOS[name].after_scheduler_stop(api, id)
    executions = [*ids.items(), ("slot", parked), ("callback", start_scenario(api, "callback", "queued"))]
    return {
        "key": assert_status(api.post("/keys", json={"name": "operations", "scopes": ["admin"]}), 201)["key"],
        "call_key": next(
            call.headers["idempotency-key"] for call in remote_service.requests if "flaky" in call.target
        ),
        "callback": api.wait_until_waiting(ids["callback"])["callback_url"].removeprefix(f"{service.url}/v1"),
        "approval_link": next(
            approval["links"]["legal"].removeprefix(f"{service.url}/v1")
            for approval in api.list_items("/approvals")
            if approval["workflow"] == "approval"
        ),
        "executions": {id: name for name, id in executions},
    }


def dump_database(url, directory):
    """Return plain SQL statements, which need no `psql` to load."""
    pg_dump = find_binaries(Account.for_cluster(directory / "none"), None) / "pg_dump"
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    text = subprocess.run(
        [pg_dump, *options, url], check=True, stdout=subprocess.PIPE, encoding="utf-8"
    ).stdout
    return "".join(
        line for line in text.splitlines(True) if line.strip() and not line.startswith(("--", "\\"))
    )


with (
    run_temporary_postgres() as postgres,
    create_temporary_directory() as directory,
    MockHttpServer(
        lambda request: 503 if "flaky" in request.target else MockResponse(body="answered")
    ) as remote_service,
    Service(directory, database_url=postgres.create_database(), secret_partner=remote_service.url) as service,
):
    metadata = populate_database(service.start(), remote_service)
    service.stop()
    [(revision,)] = service.query(f"SELECT version_num FROM {VERSION_TABLE}")
    (DUMP_DIRECTORY / f"{revision}.sql").write_text(
        dump_database(service.database_url, directory) + _ADVANCE_TIME_SQL, encoding="utf-8"
    )
    (DUMP_DIRECTORY / f"{revision}.json").write_text(json.dumps(metadata, indent=2) + "\n")
    print(f"Wrote {len(metadata['executions'])} executions to {DUMP_DIRECTORY / revision}.sql")
