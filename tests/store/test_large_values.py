"""Large values are stored once, read back intact, and deleted when their execution ends."""

import gzip

import pytest

from tests.support.api import assert_status
from tests.support.executions import list_tables_with_live_rows, post_action
from tests.support.nodes import chain, node, value

LARGE_VALUE = {"text": "żółć\x00" * 100_000, "numbers": [10**30, *range(5000)]}


def list_stored_keys(service, id):
    return service.query("SELECT key FROM stored_values WHERE execution_id = $1 ORDER BY key", id)


def test_large_value_is_stored_once_across_waits(api, service):
    workflow = api.publish(
        *chain(value("copy", ["{{ input }}"]), node("first", "wait"), node("second", "wait")),
        output=["{{ input }}", "{{ nodes.copy[0] }}", "{{ nodes.second }}"],
    )
    id = api.start_execution(workflow, LARGE_VALUE)
    callback_url = api.wait_until_waiting(id)["callback_url"]
    initial_keys = list_stored_keys(service, id)

    assert_status(api.post(callback_url), 202)
    callback_url = api.wait_until_waiting(id, "second")["callback_url"]

    assert initial_keys
    assert list_stored_keys(service, id) == initial_keys
    assert service.query("SELECT length(snapshot) FROM executions WHERE id = $1", id)[0][0] < 5000
    assert_status(api.post(callback_url, json=LARGE_VALUE), 202)
    assert api.wait_until_ended(id)["output"] == [LARGE_VALUE] * 3
    assert list_tables_with_live_rows(service, id) == []


def test_loop_reads_items_and_results_from_pages(api, service):
    workflow = api.publish(
        node(
            "each", "loop", {"items": "{{ input }}", "collect": True, "concurrency": 50}, next={"body": "nap"}
        ),
        node("nap", "delay", {"duration": "1ms"}),
    )
    items = [{"number": number, "note": "x" * (number * 5)} for number in range(500)]

    execution = api.run_workflow(workflow, items)

    assert execution["output"]["results"] == items
    assert list_tables_with_live_rows(service, execution["id"]) == []


@pytest.mark.parametrize(
    ("last_node", "status"),
    [
        (node("last", "end"), "completed"),
        (node("last", "end", {"status": "rejected"}), "rejected"),
        (node("last", "fail", {"message": "no"}), "failed"),
        (value("last", "{{ 1 / 0 }}"), "error"),
        (node("last", "wait"), "cancelled"),
    ],
)
def test_ended_execution_keeps_only_rows_needed_for_retry(api, service, last_node, status):
    workflow = api.publish(
        value(
            "large",
            "{{ range(2000) | list }}",
            output=["{{ result }}", "{{ callback_url('never') }}"],
            next="lanes",
        ),
        node("lanes", "parallel", next={"lanes": ["event", "approval", "nap", "child", "go"]}),
        node("event", "wait", {"event": {"name": "never", "key": "sent"}}, timeout="1h", next="never"),
        node("never", "wait"),
        node("approval", "approval", {"title": "Well?", "assignees": ["finance"]}),
        node("nap", "delay", {"duration": "1h"}),
        node("child", "subflow", {"workflow": api.publish(node("paid", "wait"))}),
        node("go", "wait", next="last"),
        last_node,
        timeout="1d",
    )
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id, "go")["callback_url"]
    assert_status(api.post(api.list_node_runs(id, node="large")[0]["output"][1], json=LARGE_VALUE), 202)
    assert {"waits", "stored_values"} <= set(list_tables_with_live_rows(service, id))

    assert_status(api.post(callback_url), 202)
    if status == "cancelled":
        post_action(api, id, "cancel", 200)

    assert api.wait_until_ended(id)["status"] == status
    [child] = api.list_items("/executions", parent_id=id)
    assert api.wait_until_ended(child["id"])["status"] == "cancelled"
    assert list_tables_with_live_rows(service, child["id"]) == []
    # A failed execution keeps its values while it can be resumed by a retry.
    if status in ("failed", "error"):
        assert list_tables_with_live_rows(service, id) == ["stored_values"]
        post_action(api, id, "retry", 202, **{"from": "start"})
    assert list_tables_with_live_rows(service, id) == []


def test_size_limit_applies_to_plain_chunked_gzip_and_computed_values(start_service):
    api = start_service(max_value_bytes=2000).api
    id = api.start_execution(
        api.publish(*chain(node("paid", "wait"), value("twice", "{{ prev }}{{ prev }}")))
    )
    callback_url = api.wait_until_waiting(id)["callback_url"]

    for too_large in (
        {"content": b"x" * 2001},
        {"content": iter([b"x" * 1000] * 3)},
        {"content": gzip.compress(b"x" * 2001), "headers": {"Content-Encoding": "gzip"}},
    ):
        assert assert_status(api.post(callback_url, **too_large), 413)["code"] == "too_large"
    assert_status(api.post(callback_url, content=b"x" * 1500), 202)

    assert api.wait_until_ended(id)["error"]["code"] == "limit"
