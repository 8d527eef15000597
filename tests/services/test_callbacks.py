"""Callbacks that race with timeouts, operator actions and the opening of their wait."""

import time
from datetime import datetime
from functools import partial

from tests.support.api import assert_status
from tests.support.executions import (
    count_status_codes,
    list_tables_with_live_rows,
    post_action,
    run_concurrently,
)
from tests.support.nodes import chain, node, value


def test_callback_status_matches_outcome_when_racing_timeout(api, service):
    workflow = api.publish(
        node("paid", "wait", timeout="2s", next={"timeout": "late"}), value("late", "late")
    )

    def post_near_deadline(lead_seconds):
        id = api.start_execution(workflow)
        wait = api.wait_until_waiting(id)
        time.sleep(max(0, datetime.fromisoformat(wait["deadline"]).timestamp() - time.time() - lead_seconds))
        return id, api.post(wait["callback_url"], json="paid").status_code

    for id, status in run_concurrently(*(partial(post_near_deadline, step / 500) for step in range(-8, 16))):
        assert (status, api.wait_until_ended(id)["output"]) in [(202, "paid"), (410, "late")]
        assert list_tables_with_live_rows(service, id) == []


def test_only_one_of_concurrent_callback_and_resume_succeeds(api):
    workflow = api.publish(node("paid", "wait"))
    for _ in range(15):
        id = api.start_execution(workflow)

        responses = run_concurrently(
            partial(api.post, api.wait_until_waiting(id)["callback_url"], json="callback"),
            partial(api.post, f"/executions/{id}/resume", json={"node": "paid", "output": "operator"}),
        )

        outcome = (*(response.status_code for response in responses), api.wait_until_ended(id)["output"])
        assert outcome in [(202, 409, "callback"), (410, 202, "operator")]


def start_with_two_waits(api, **config):
    """Start an execution that blocks at the first of two waits. Return its id and both callback URLs."""
    workflow = api.publish(
        *chain(
            value("url", "{{ callback_url('second') }}"),
            node("first", "wait"),
            node("second", "wait", config),
        )
    )
    id = api.start_execution(workflow)
    return id, api.wait_until_waiting(id)["callback_url"], api.list_node_runs(id)[0]["output"]


def test_only_one_callback_succeeds_when_racing_wait_opening(api, service):
    for _ in range(15):
        id, first_url, second_url = start_with_two_waits(api)

        _, *responses = run_concurrently(
            partial(api.post, first_url), *(partial(api.post, second_url, json=n) for n in range(4))
        )

        assert count_status_codes(responses) == {202: 1, 409: 3}
        assert responses[api.wait_until_ended(id)["output"]].status_code == 202
        assert list_tables_with_live_rows(service, id) == []


def test_early_callback_is_validated_and_deduplicated(api):
    id, first_url, second_url = start_with_two_waits(
        api, schema={"type": "integer"}, when="{{ payload > 10 }}"
    )

    assert_status(api.post(second_url, json="text"), 422)
    assert assert_status(api.post(second_url, json=1), 200) == {"ignored": True}
    assert_status(api.post(second_url, json=11), 202)
    assert_status(api.post(second_url, json=11), 200)
    assert_status(api.post(second_url, json=12), 409)
    assert_status(api.post(first_url), 202)

    assert api.wait_until_ended(id)["output"] == 11


def test_early_callback_to_cancelled_execution_returns_410(api):
    id, _, second_url = start_with_two_waits(api)

    post_action(api, id, "cancel", 200)

    assert_status(api.post(second_url), 410)


def test_modified_token_returns_404(api):
    id, first_url, _ = start_with_two_waits(api)
    base_url, _, token = first_url.rpartition("/")

    for index, character in enumerate(token):
        assert_status(
            api.post(f"{base_url}/{token[:index]}{'B' if character == 'A' else 'A'}{token[index + 1 :]}"), 404
        )

    assert api.wait_until_waiting(id)["node"] == "first"
