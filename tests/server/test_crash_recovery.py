"""Requests acknowledged with a 2xx survive a crash or restart."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.api import assert_status, read_events
from tests.support.executions import list_tables_with_live_rows, post_action, wait_until_started
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until


def test_kill_under_load_loses_no_trigger_and_repeats_no_node(start_service):
    service = start_service()
    api = service.api
    workflow = api.publish(*chain(value("a", 1), node("b", "delay", {"duration": "50ms"}), value("c", 3)))
    accepted_ids = []

    def trigger_until_disconnected():
        with suppress(httpx.TransportError):
            while True:
                accepted_ids.append(api.start_execution(workflow))

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(trigger_until_disconnected) for _ in range(4)]
        try:
            wait_until(lambda: len(accepted_ids) > 100)
        finally:
            service.kill()
    for future in futures:
        future.result()
    service.start()

    for id in accepted_ids:
        assert api.wait_until_ended(id)["status"] == "completed"
        assert [run["node"] for run in api.list_node_runs(id)] == ["a", "b", "c"]
    assert list_tables_with_live_rows(service, *accepted_ids) == []


def test_kill_during_loop_applies_each_iteration_once(start_service):
    service = start_service()
    api = service.api
    workflow = api.publish(
        node("each", "loop", {"items": 10_000}, next={"body": "add"}),
        node("add", "set", {"variables": {"sum": "{{ vars.sum + loop.item + (range(2000) | sum) * 0 }}"}}),
        variables={"sum": 0},
        output="{{ vars.sum }}",
    )
    id = wait_until_started(api, api.start_execution(workflow))

    service.kill()
    service.start()

    assert api.wait_until_ended(id)["output"] == sum(range(10_000))


def test_pauses_buffered_events_and_idempotency_keys_survive_kill(start_service):
    service = start_service()
    api = service.api
    workflow = api.publish(node("paid", "wait", {"event": {"name": "paid", "key": "A-17"}}))
    assert_status(api.post("/queue/pause"), 200)
    assert_status(api.post("/events", json={"name": "paid", "key": "A-17", "payload": 40}), 202)
    trigger = {"url": f"/workflows/{workflow}/executions", "headers": {"Idempotency-Key": "once"}}
    id = assert_status(api.post(**trigger), 202)["id"]
    post_action(api, id, "pause", 200)

    service.kill()
    service.start()

    assert assert_status(api.post(**trigger), 200)["id"] == id
    assert assert_status(api.get("/queue"), 200)["paused"]
    assert_status(api.post("/queue/resume"), 200)
    post_action(api, id, "resume", 202)
    assert api.wait_until_ended(id)["output"] == 40


def test_shutdown_closes_streams_and_they_resume_after_restart(start_service):
    service = start_service()
    api = service.api
    id = api.start_execution(api.publish(node("paid", "wait")))
    callback_url = api.wait_until_waiting(id)["callback_url"]

    with api.stream("GET", f"/executions/{id}/events") as response:
        events = read_events(response)
        events_before_stop = [next(events)]
        assert service.stop() == 0
        events_before_stop += events
    assert "Traceback" not in service.log
    service.start()
    assert_status(api.post(callback_url), 202)

    assert events_before_stop + api.list_events(id, events_before_stop[-1].id) == api.list_events(id)
