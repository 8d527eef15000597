"""Shutdown, database outages and executions that crash the scheduler, on a dedicated service."""

import signal

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import assert_status, generate_name
from tests.support.api_keys import create_client_with_key
from tests.support.executions import drain_queue, list_tables_with_live_rows, post_action
from tests.support.mock_http_server import HANG
from tests.support.nodes import chain, node, value
from tests.support.service import run_service
from tests.support.waiting import TIMEOUT_SECONDS, wait_until


@pytest.fixture(scope="module")
def service(postgres):
    with run_service(postgres.create_database()) as dedicated_service:
        yield dedicated_service


@pytest.fixture
def api(service):
    return service.api


def fetch_metrics(service):
    families = text_string_to_metric_families(service.api.get(f"{service.url}/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_report_backlog_and_outcomes(service, api, start_http_server):
    http_workflow = api.publish(node("call", "http", {"url": start_http_server(500).url}))
    task_workflow = api.publish(node("job", "task", {"queue": "nobody"}), concurrency={"limit": 1})
    api.run_workflow(http_workflow)
    api.start_execution(task_workflow)
    api.start_execution(task_workflow)
    drain_queue(api)
    assert_status(api.post("/queue/pause"), 200)
    api.start_execution(http_workflow)

    samples = fetch_metrics(service)

    assert_status(api.post("/queue/resume"), 200)
    assert all(name.startswith("switchyard_") for name, *_ in samples)
    for gauge in ("queue_paused", "queue_depth", "parked_executions", "open_waits", "pending_tasks"):
        assert samples[f"switchyard_{gauge}",] == 1
    assert samples["switchyard_queue_age_seconds",] > 0
    assert samples["switchyard_executions_ended_total", "failed", http_workflow] == 1
    assert samples["switchyard_call_seconds_count", "http_status", "http"] == 1


def test_database_outage_returns_503_and_loses_no_result(postgres, service, api, start_http_server):
    server, reader = start_http_server(HANG), create_client_with_key(service, "read")
    webhook_trigger = {"type": "webhook", "auth": {"scheme": "none"}}
    workflow = api.publish(
        *chain(node("call", "http", {"url": server.url}), node("paid", "wait")), triggers=[webhook_trigger]
    )
    waiting_id = api.start_execution(api.publish(node("paid", "wait")))
    callback_url = api.wait_until_waiting(waiting_id)["callback_url"]
    id = api.start_execution(workflow)
    server.wait_for_requests()

    with postgres.simulate_outage(service.database_url):
        server.release()
        for response in (
            api.get(f"{service.url}/readyz"),
            api.get(f"{service.url}/metrics"),
            api.get("/executions"),
            api.get(f"/executions/{id}"),
            api.get(f"/executions/{id}/events"),
            api.post(f"/executions/{id}/cancel"),
            api.post("/executions/retry?status=failed"),
            api.post(f"/workflows/{workflow}/executions"),
            api.post(f"/hooks/{workflow}"),
            api.post(callback_url),
            api.post("/events", json={"name": "paid", "key": 1}),
            api.post("/tasks/claim", json={"queue": "any"}),
            api.put(f"/workflows/{generate_name()}", json={"nodes": [value("one", 1)]}),
            api.get("/keys"),
            reader.get("/node-types"),
        ):
            assert (assert_status(response, 503)["code"], response.headers["retry-after"]) == (
                "unavailable",
                "1",
            )
        assert_status(api.get(f"{service.url}/healthz"), 200)

    wait_until(lambda: api.get(f"{service.url}/readyz").is_success, "the service to recover")
    assert_status(api.post(callback_url), 202)
    assert api.wait_until_ended(waiting_id)["status"] == "completed"
    api.wait_until_waiting(id, "paid")
    assert len(server.requests) == 1
    assert "Traceback" not in service.log


def test_shutdown_drains_in_flight_requests_and_starts_no_more(service, api, start_http_server):
    server = start_http_server(HANG)
    id = api.start_execution(
        api.publish(*chain(*(node(name, "http", {"url": f"{server.url}/{name}"}) for name in "ab")))
    )
    server.wait_for_requests()

    service.process.terminate()

    def is_closed():
        try:
            return not api.get(f"{service.url}/healthz")
        except httpx.TransportError:
            return True

    wait_until(is_closed, "the service to stop listening")
    assert service.process.poll() is None
    server.release()
    assert (service.process.wait(TIMEOUT_SECONDS), len(server.requests)) == (0, 1)
    assert service.start().api.wait_until_ended(id)["status"] == "completed"
    assert [request.target for request in server.requests] == ["/a", "/b"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_script_reruns_if_shutdown_signal_reaches_sandbox(service, api, signal_number):
    server = psutil.Process(service.process.pid)

    def list_busy_sandboxes():
        sandboxes = (process for process in server.children() if process.status() != psutil.STATUS_ZOMBIE)
        return [process for process in sandboxes if process.cpu_times().user > 0.1]

    id = api.start_execution(api.publish(node("spin", "script", {"code": "while True: pass"}, timeout="1h")))
    [sandbox] = wait_until(list_busy_sandboxes, "the script to run")

    server.send_signal(signal_number)
    sandbox.send_signal(signal_number)

    service.process.wait(TIMEOUT_SECONDS)
    server = psutil.Process(service.start().process.pid)
    wait_until(list_busy_sandboxes, "the script to run again")
    assert_status(api.post(f"/executions/{id}/cancel"), 200)
    wait_until(lambda: not list_busy_sandboxes(), "the cancelled script to stop")


def test_repeatedly_crashing_execution_fails_in_isolation(service, api):
    handler, child = api.publish(value("seen", "{{ input.error.code }}")), api.publish(node("gate", "wait"))
    workflow = api.publish(
        node("lanes", "parallel", next={"lanes": ["gate", "child"]}),
        node("gate", "wait"),
        node("child", "subflow", {"workflow": child}),
        concurrency={"limit": 1},
        on_failure=handler,
    )
    corrupted_id, queued_id = api.start_execution(workflow), api.start_execution(workflow)
    callback_url = api.wait_until_waiting(corrupted_id, "gate")["callback_url"]
    service.query("UPDATE executions SET snapshot = 'spoilt' WHERE id = $1", corrupted_id)
    healthy_workflow = api.publish(value("one", 1))

    assert_status(api.post("/queue/pause"), 200)
    healthy_ids = [api.start_execution(healthy_workflow)]
    assert_status(api.post(callback_url), 202)
    healthy_ids.append(api.start_execution(healthy_workflow))
    assert_status(api.post("/queue/resume"), 200)

    ended = api.wait_until_ended(corrupted_id)
    assert (ended["status"], ended["error"]["code"], list_tables_with_live_rows(service, corrupted_id)) == (
        "error",
        "crashed",
        [],
    )
    assert [api.wait_until_ended(id)["status"] for id in healthy_ids] == ["completed"] * 2
    assert (
        api.wait_until_ended(api.list_items("/executions", parent_id=corrupted_id)[0]["id"])["status"]
        == "cancelled"
    )
    assert (
        api.wait_until_ended(api.list_items("/executions", workflow=handler)[0]["id"])["output"] == "crashed"
    )
    api.wait_until_waiting(queued_id)
    assert api.list_events(corrupted_id)[-1].data["status"] == "error"
    post_action(api, corrupted_id, "retry", 202, **{"from": "start"})
