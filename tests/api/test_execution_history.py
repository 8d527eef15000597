"""Node runs and the event stream, for histories that span many chunks."""

import pytest

from tests.support.api import assert_status, read_events
from tests.support.executions import post_action, run_concurrently
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until

ITERATION_COUNT = 700


@pytest.fixture(scope="module")
def long_execution_id(api):
    """Each iteration opens a wait that closes in a later turn. One in seven fails; the last stays open."""
    workflow = api.publish(
        node(
            "each",
            "loop",
            {"items": ITERATION_COUNT, "concurrency": 1000, "on_error": "continue"},
            next={"body": "nap"},
        ),
        *chain(
            node(
                "nap",
                "delay",
                {
                    "duration": f"{{{{ 3600 if loop.index == {ITERATION_COUNT - 1} else (700 - loop.index) / 1000 }}}}"
                },
            ),
            value("share", "{{ 1 / (loop.index % 7) }}"),
        ),
    )
    id = api.start_execution(workflow)
    wait_until(
        lambda: len(api.get_execution(id)["waiting"]) == 1 and api.get_execution(id)["state"] == "paused"
    )
    return id


def test_each_node_run_is_listed_once_with_latest_status(api, long_execution_id):
    runs = api.list_node_runs(long_execution_id)

    assert [run["seq"] for run in runs] == list(range(1, 2 * ITERATION_COUNT + 1))
    assert [(run["node"], run["iteration"]) for run in runs if run["status"] == "waiting"] == [
        ("each", []),
        ("nap", [ITERATION_COUNT - 1]),
    ]
    assert sum(run["status"] == "error" for run in runs) == ITERATION_COUNT // 7
    assert all((run["finished_at"] is None) == (run["status"] == "waiting") for run in runs)


@pytest.mark.parametrize("limit", [33, 500])
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"node": "nap"},
        {"node": "absent"},
        {"status": "waiting"},
        {"status": "error"},
        {"node": "nap", "status": "completed"},
    ],
    ids=str,
)
def test_pagination_and_filters_match_full_list(api, long_execution_id, filters, limit):
    expected = [run for run in api.list_node_runs(long_execution_id) if filters.items() <= run.items()]

    assert api.list_node_runs(long_execution_id, limit=limit, **filters) == expected


def test_full_last_page_has_no_cursor(api):
    id = api.run_workflow(api.publish(*chain(value("a", 1), value("b", 2))))["id"]

    assert assert_status(api.get(f"/executions/{id}/nodes?limit=2"), 200)["next_cursor"] is None


def test_stream_resumes_after_any_event_id(api):
    workflow = api.publish(
        *chain(value("a", 1), node("paid", "wait"), value("b", "{{ 1 / 0 }}", next={"error": "c"})),
        node("c", "fail", {"message": "no"}),
    )
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id)["callback_url"]
    post_action(api, id, "pause", 200)
    post_action(api, id, "resume", 202)
    assert_status(api.post(callback_url), 202)

    events = api.list_events(id)

    assert events[-1].data == {"status": "failed", "state": "failed"}
    for position, event in enumerate(events, 1):
        assert api.list_events(id, event.id) == events[position:]


def test_live_stream_matches_replay(api):
    workflow = api.publish(
        node("go", "wait", next="outer"),
        node("outer", "loop", {"items": 4}, next={"body": ["inner", "nap"]}),
        node("inner", "loop", {"items": 800}, next={"body": "work"}),
        value("work", "{{ loop.item }}"),
        node("nap", "delay", {"duration": "10ms"}),
    )
    id = api.start_execution(workflow)
    callback_url = api.wait_until_waiting(id)["callback_url"]

    with api.stream("GET", f"/executions/{id}/events") as response:
        assert_status(api.post(callback_url), 202)
        live_events = list(read_events(response))

    assert live_events == api.list_events(id)
    assert sum(event.data.get("stage") == "completed" for event in live_events) == 2 + 4 * 802
    assert api.list_events(id, live_events[20_000].id) == live_events[20_001:]


def test_long_poll_timeout_returns_current_state(api):
    workflow = api.publish(node("paid", "wait"))

    id = assert_status(api.post(f"/workflows/{workflow}/executions?wait=0.05"), 202)["id"]
    api.wait_until_waiting(id)

    assert assert_status(api.get(f"/executions/{id}?wait=0.05"), 200)["state"] == "paused"


def test_long_polls_and_streams_see_completion_on_other_replica(start_service):
    worker = start_service()
    api_only_client = start_service(database_url=worker.database_url, scheduler="off").api
    id = api_only_client.start_execution(api_only_client.publish(node("nap", "delay", {"duration": "300ms"})))

    events, *executions = run_concurrently(
        lambda: api_only_client.list_events(id), *[lambda: api_only_client.wait_until_ended(id)] * 20
    )

    assert events[-1].data["status"] == "completed"
    assert {execution["status"] for execution in executions} == {"completed"}


def test_api_only_replica_reports_wait_iteration(service, start_service, long_execution_id):
    new_replica = start_service(database_url=service.database_url, scheduler="off")

    assert new_replica.api.wait_until_waiting(long_execution_id)["iteration"] == [ITERATION_COUNT - 1]
