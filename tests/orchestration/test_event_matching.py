"""Matching of events, from the API and from `emit` nodes, to waits."""

from functools import partial

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import drain_queue, post_action, run_concurrently
from tests.support.nodes import chain, node, value


@pytest.fixture
def event():
    return {"name": generate_name("event"), "key": "A-17"}


def send_event(api, event, payload):
    assert_status(api.post("/events", json=event | {"payload": payload}), 202)


def publish_listener(api, event, **config):
    return api.publish(node("received", "wait", {"event": event, **config}))


def test_buffered_events_are_consumed_oldest_first(api, event):
    for number in range(6):
        send_event(api, event, number)
    workflow = api.publish(
        node("each", "loop", {"items": 6, "concurrency": 3, "collect": True}, next={"body": "received"}),
        node("received", "wait", {"event": event}),
    )

    assert api.run_workflow(workflow)["output"]["results"] == list(range(6))


def test_wait_leaves_non_matching_events_buffered(api, event):
    for payload in ("text", 1, 11, 12):
        send_event(api, event, payload)

    filtered = publish_listener(api, event, schema={"type": "integer"}, when="{{ payload > 10 }}")
    assert api.run_workflow(filtered)["output"] == 11

    unfiltered = publish_listener(api, event)
    assert [api.run_workflow(unfiltered)["output"] for _ in range(3)] == ["text", 1, 12]


def test_event_ignored_by_one_wait_is_delivered_to_another(api, event):
    filtered = api.start_execution(publish_listener(api, event, when="{{ payload.amount > 10 }}"))
    unfiltered = api.start_execution(publish_listener(api, event))
    drain_queue(api)

    for payload in ({"amount": 1}, "breaks the check", {"amount": 11}):
        send_event(api, event, payload)

    assert api.wait_until_ended(unfiltered)["output"] == {"amount": 1}
    assert api.wait_until_ended(filtered)["output"] == {"amount": 11}


def test_event_that_every_open_wait_ignores_is_buffered(api, event):
    ignoring_id = api.start_execution(publish_listener(api, event, when="{{ payload == 'never' }}"))
    api.wait_until_waiting(ignoring_id)

    send_event(api, event, "ignored at first")

    assert api.run_workflow(publish_listener(api, event))["output"] == "ignored at first"
    assert api.get_execution(ignoring_id)["status"] == "in_progress"


def test_buffered_event_expires_after_24_hours(api, service, event):
    for payload, age in (("stale", "24 hours 1 minute"), ("fresh", "23 hours 59 minutes")):
        send_event(api, event, payload)
        service.query(
            f"""UPDATE buffered_events SET created_at = now() - interval '{age}'
                WHERE position = (SELECT max(position) FROM buffered_events)"""
        )

    assert api.run_workflow(publish_listener(api, event))["output"] == "fresh"


@pytest.mark.parametrize("method", ["cancel", "callback"])
def test_closed_wait_consumes_no_event(api, event, method):
    workflow = publish_listener(api, event)
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id)["callback_url"]
    post_action(api, id, "pause", 200)
    api.post(callback_url if method == "callback" else f"/executions/{id}/cancel").raise_for_status()

    send_event(api, event, "for the next")

    assert api.run_workflow(workflow)["output"] == "for the next"


def test_wait_resolved_by_early_callback_consumes_no_event(api, event):
    workflow = api.publish(
        *chain(
            value("url", "{{ callback_url('received') }}"),
            node("go", "wait"),
            node("received", "wait", {"event": event}),
        )
    )
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id)["callback_url"]
    send_event(api, event, "event")

    assert_status(api.post(api.list_node_runs(id)[0]["output"], json="callback"), 202)
    assert_status(api.post(callback_url), 202)

    assert api.wait_until_ended(id)["output"] == "callback"
    assert api.run_workflow(publish_listener(api, event))["output"] == "event"


def test_wait_cancelled_in_its_opening_turn_consumes_no_event(api, event):
    workflow = api.publish(
        node("race", "parallel", {"mode": "race"}, next={"lanes": ["received", "winner"]}),
        node("received", "wait", {"event": event}),
        value("winner", 1, next="notify"),
        node("notify", "emit", event | {"payload": "second"}),
    )
    send_event(api, event, "first")

    api.run_workflow(workflow)

    assert api.run_workflow(publish_listener(api, event))["output"] == "first"


@pytest.mark.parametrize("lanes", [["received", "notify"], ["notify", "received"]])
def test_event_is_delivered_between_branches_in_one_turn(api, event, lanes):
    workflow = api.publish(
        node("both", "parallel", next={"lanes": lanes}),
        node("received", "wait", {"event": event}),
        node("notify", "emit", event | {"payload": "hello"}),
    )

    assert api.run_workflow(workflow)["output"]["results"]["received"] == "hello"


def test_name_and_key_match_separately_and_keys_compare_as_text(api, event):
    name = event["name"]
    send_event(api, {"name": f"{name}1", "key": "7"}, "wrong")
    send_event(api, {"name": name, "key": 17}, "right")

    assert api.run_workflow(publish_listener(api, {"name": name, "key": "17"}))["output"] == "right"


def test_concurrent_events_are_each_delivered_once(api, event):
    workflow = api.publish(
        node("each", "loop", {"items": 60, "collect": True}, next={"body": "received"}),
        node("received", "wait", {"event": event}),
    )
    id = api.start_execution(workflow)

    run_concurrently(*(partial(send_event, api, event, number) for number in range(60)))

    assert sorted(api.wait_until_ended(id)["output"]["results"]) == list(range(60))


def test_no_event_is_lost_across_replicas(start_service):
    first_service = start_service(scheduler="shared")
    first_api, second_api = (
        first_service.api,
        start_service(database_url=first_service.database_url, scheduler="shared").api,
    )
    workflow = publish_listener(first_api, {"name": "paid", "key": "{{ input }}"})

    results = run_concurrently(
        *(
            call
            for key in range(100)
            for call in (
                partial(first_api.start_execution, workflow, key),
                partial(send_event, second_api, {"name": "paid", "key": key}, key),
            )
        )
    )

    assert [first_api.wait_until_ended(id)["output"] for id in results[::2]] == list(range(100))
    assert first_service.query("SELECT FROM buffered_events") == []
