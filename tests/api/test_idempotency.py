from functools import partial

from tests.support.api import assert_status, generate_name
from tests.support.executions import count_status_codes, drain_queue, run_concurrently
from tests.support.nodes import node, value

ECHO_NODE = value("echo", "{{ input }}")


def post_trigger(api, workflow, key, input=1, **params):
    headers = {"Idempotency-Key": key}
    return api.post(
        f"/workflows/{workflow}/executions", json={"input": input}, headers=headers, params=params
    )


def test_concurrent_triggers_with_one_key_create_one_execution(api):
    workflow = api.publish(ECHO_NODE)

    responses = run_concurrently(
        *(partial(post_trigger, api, workflow, "key", number % 2) for number in range(16))
    )

    assert count_status_codes(responses) == {202: 1, 200: 7, 422: 8}
    [execution] = api.list_items("/executions", workflow=workflow)
    assert {response.json()["id"] for response in responses if response.is_success} == {execution["id"]}


def test_two_replicas_create_one_execution_per_key(start_service):
    first = start_service()
    apis = first.api, start_service(database_url=first.database_url).api
    workflow = first.api.publish(ECHO_NODE)

    responses = run_concurrently(
        *(partial(post_trigger, api, workflow, str(key)) for key in range(60) for api in apis)
    )

    assert count_status_codes(responses) == {202: 60, 200: 60}
    assert len(first.api.list_items("/executions", workflow=workflow)) == 60


def test_repeated_trigger_is_replayed_after_workflow_changes(api):
    workflow = api.publish(ECHO_NODE)
    id = assert_status(post_trigger(api, workflow, "key"), 202)["id"]

    api.publish(ECHO_NODE, key=workflow, input_schema={"type": "string"})
    assert assert_status(post_trigger(api, workflow, "key"), 200)["id"] == id
    assert_status(api.patch(f"/workflows/{workflow}", json={"enabled": False}), 200)

    assert assert_status(post_trigger(api, workflow, "key", wait=30), 200)["output"] == 1
    assert assert_status(post_trigger(api, workflow, "other"), 409)["code"] == "workflow_disabled"


def test_rejected_trigger_does_not_consume_key(api):
    workflow = api.publish(ECHO_NODE, input_schema={"type": "string"})

    assert_status(post_trigger(api, workflow, "key", 1), 422)

    assert_status(post_trigger(api, workflow, "key", "one"), 202)


def test_key_is_scoped_to_workflow_and_may_be_long(api):
    key = generate_name() * 400

    assert [post_trigger(api, api.publish(ECHO_NODE), key).status_code for _ in range(2)] == [202, 202]


def test_body_comparison_ignores_field_order(api):
    workflow = api.publish(ECHO_NODE)
    assert_status(post_trigger(api, workflow, "key", {"a": 1, "b": True}), 202)

    assert_status(post_trigger(api, workflow, "key", {"b": True, "a": 1}), 200)
    assert_status(post_trigger(api, workflow, "key", {"a": 1, "b": 1}), 422)


def test_repeated_event_is_delivered_once(api):
    event = {"name": generate_name(), "key": "A-17"}
    send_event = partial(api.post, "/events", headers={"Idempotency-Key": generate_name()})

    assert count_status_codes(run_concurrently(*[partial(send_event, json=event)] * 12)) == {202: 1, 200: 11}
    assert assert_status(send_event(json=event | {"payload": 1}), 422)["code"] == "idempotency_mismatch"

    workflow = api.publish(node("paid", "wait", {"event": event}))
    assert api.run_workflow(workflow)["status"] == "completed"
    second_id = api.start_execution(workflow)
    drain_queue(api)
    assert api.get_execution(second_id)["state"] == "paused"
