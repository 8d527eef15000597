import copy
import itertools
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from switchyard.client import ApiError, Client, ConfigurationError, StageEvent, UnreachableError
from tests.client.proxy import run_proxy
from tests.support.api import generate_name
from tests.support.nodes import chain, node, value
from tests.support.service import ADMIN_KEY, find_free_port

ECHO = value("echo", "{{ input }}")
WAIT_NODE = node("paid", "wait")


def test_client_imports_no_server_code():
    script = "import sys, switchyard.client; print(*sys.modules)"

    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()

    assert {name.split(".")[1] for name in loaded if name.startswith("switchyard.")} == {
        "client",
        "data_directory",
    }
    assert not {"fastapi", "pydantic", "sqlalchemy", "asyncpg"} & set(loaded)


@pytest.mark.parametrize("input", [None, 2**100, {"b": "\x00é", "a": [1.5, False]}])
def test_run_round_trips_json(client, input):
    key = generate_name()
    client.publish(key, {"nodes": [ECHO]})

    execution = client.run(key, input)

    assert (execution.status, execution.output) == ("completed", input)


def test_non_json_input_is_rejected_locally(client, api):
    key = api.publish(ECHO)

    with pytest.raises(ValueError, match="JSON"):
        client.start(key, float("nan"))

    assert not list(client.executions(workflow=key))


def test_api_error_has_code_and_pointers(client):
    with pytest.raises(ApiError) as caught:
        client.publish(generate_name(), "nodes: [{id: a, type: nope}]")

    assert (caught.value.status, caught.value.code) == (422, "invalid_definition")
    assert [error.pointer for error in caught.value.errors] == ["/nodes/0/type"]


def test_wait_timeout_does_not_cancel_execution(client, api):
    id = client.start(api.publish(WAIT_NODE)).id
    api.wait_until_waiting(id)

    with pytest.raises(TimeoutError, match="still in_progress"):
        client.wait(id, timeout=0.05)

    client.resume(id, node="paid", output=None)
    assert client.wait(id).status == "completed"


def test_cancel_is_idempotent(client, api):
    id = client.start(api.publish(WAIT_NODE)).id

    assert [client.cancel(id, "twice").error.message for _ in range(2)] == ["twice", "twice"]


def test_start_of_disabled_workflow_is_rejected(client, api):
    key = api.publish(ECHO)
    assert not client.switch_workflow(key, enabled=False).enabled

    with pytest.raises(ApiError, match="disabled"):
        client.start(key)


def test_lists_paginate_up_to_limit(client, api):
    id = client.run(api.publish(node("each", "loop", {"items": 1100}, next={"body": "echo"}), ECHO)).id

    assert [run.seq for run in client.node_runs(id)] == list(range(1, 1102))
    assert len(list(client.node_runs(id, limit=1001))) == 1001


def test_filters_accept_python_values(client, api):
    key = api.publish(ECHO)
    expected = client.run(key, labels={"shop": "a&b"})
    client.run(key)

    executions = client.executions(
        workflow=key, labels={"shop": "a&b"}, created_after=datetime.now(UTC) - timedelta(1)
    )

    assert [item.id for item in executions] == [expected.id]


def test_start_is_deduplicated_after_lost_response(api):
    key, responses = api.publish(ECHO), itertools.count(1)

    with (
        run_proxy(api, lambda body: body if next(responses) > 2 else None) as url,
        Client(url, ADMIN_KEY) as client,
    ):
        execution = client.start(key)

    assert next(responses) == 4
    assert [item["id"] for item in api.list_items("/executions", workflow=key)] == [execution.id]


def test_non_idempotent_request_is_not_retried(api):
    id, responses = api.start_execution(api.publish(WAIT_NODE)), []
    api.wait_until_waiting(id)

    with (
        run_proxy(api, responses.append) as url,
        Client(url, ADMIN_KEY) as client,
        pytest.raises(UnreachableError),
    ):
        client.resume(id, node="paid")

    assert len(responses) == 1


def test_stream_yields_each_event_once_across_reconnects(api):
    id = api.run_workflow(api.publish(*chain(value("a", 1), value("b", 2))))["id"]

    def truncate_stream(body):
        return body[:250] if body.startswith(b"id:") else body

    with run_proxy(api, truncate_stream) as url, Client(url, ADMIN_KEY) as client:
        events = list(client.stream(id))

    assert [event.id for event in events] == [int(event.id) for event in api.list_events(id)]
    assert events[-2] == StageEvent(events[-2].id, 2, "b", "completed")


def test_a_stream_after_its_last_event_is_empty(client, api):
    id = client.run(api.publish(ECHO)).id
    *_, last = client.stream(id)

    assert last.ended
    assert not list(client.stream(id, after=last.id))


def test_retries_stop_after_retry_timeout(start_service, postgres):
    service = start_service()

    with Client(service.url, ADMIN_KEY, patience=0.3) as client:
        with (
            postgres.simulate_outage(service.database_url),
            pytest.raises(UnreachableError, match="unavailable"),
        ):
            client.queue()
        service.kill()
        with pytest.raises(UnreachableError, match="Cannot reach"):
            client.queue()


def test_first_connection_failure_is_not_retried():
    with (
        Client(f"http://127.0.0.1:{find_free_port()}", "key", patience=1e9) as client,
        pytest.raises(UnreachableError),
    ):
        client.queue()


def test_non_switchyard_response_raises_configuration_error(api):
    with (
        run_proxy(api, lambda body: b"<" * len(body)) as url,
        Client(url, ADMIN_KEY) as client,
        pytest.raises(ConfigurationError, match="did not return a Switchyard response"),
    ):
        client.queue()


def test_bulk_count_is_an_int_with_the_skipped_executions(client, api):
    key = api.publish(WAIT_NODE)
    first, _, _ = (client.start(key) for _ in range(3))
    client.cancel(first.id)

    with pytest.raises(ApiError) as caught:
        client.cancel_many({"workflow": key}, expected_count=1)
    count = client.cancel_many({"workflow": key}, expected_count=2)

    assert (caught.value.status, caught.value.code) == (409, "count_changed")
    assert (count + 1, f"{count}", json.dumps(count)) == (3, "2", "2")
    assert copy.deepcopy(count).skipped == {"already_ended": 1}
    assert client.retry_many({"workflow": key}, version=9).skipped == {"version_not_found": 3}


def test_decimals_are_sent_exactly_and_read_as_floats_unless_requested(client, service, api):
    key, amounts = api.publish(ECHO), [Decimal("10.50"), Decimal("3.000000000000000125")]

    execution = client.run(key, amounts)

    assert repr(execution.output) == "[10.5, 3.0]"
    with Client(service.url, ADMIN_KEY, decimals=True) as decimal_client:
        assert repr(decimal_client.get(execution.id).output) == repr(amounts)
    with pytest.raises(ValueError, match="JSON has no number NaN"):
        client.start(key, Decimal("NaN"))
