import re
import subprocess
import sys

import pytest

from tests.console.support import extract_text
from tests.support.nodes import chain, node, value
from tests.support.waiting import wait_until


def get_taken_edges(console, id):
    page = console.get(f"/executions/{id}").raise_for_status().text
    return set(re.findall(r'class="edge taken" data-node="(\w+)" data-port="\w+" data-target="(\w+)"', page))


def test_overview_lists_failures_and_waits(api, create_session, create_key):
    workflow = api.publish(
        node("check", "condition", {"when": "{{ input }}"}, next={"true": "paid", "false": "refuse"}),
        node("paid", "wait"),
        node("refuse", "fail", {"code": "no_stock", "message": "x" * 5000}),
    )
    (
        api.run_workflow(workflow, False),
        api.run_workflow(workflow, False),
        api.wait_until_waiting(api.start_execution(workflow, True)),
    )

    page_text = create_session(create_key("read", workflows=[workflow])["key"]).get_page_text("/")

    assert f"{workflow} refuse no_stock 2" in page_text
    assert f"{workflow} paid wait" in page_text
    assert "In progress1" in page_text
    assert "Failed or in error2 100.0% of finished executions" in page_text


def test_list_pagination_preserves_filters(api, console):
    workflow = api.publish(value("only", 1))
    older, newer = (api.run_workflow(workflow)["id"] for _ in range(2))

    first = console.get("/executions", params={"workflow": workflow, "limit": 1})
    next_page_url = re.search(r'href="/console([^"]+)">Older', first.text)[1].replace("&amp;", "&")

    assert (newer in first.text, older[-8:] in extract_text(first)) == (True, False)
    assert older[-8:] in console.get_page_text(next_page_url)
    assert f"workflow={workflow}" in next_page_url


def test_bulk_retry_requires_confirmation_and_filter(api, console):
    workflow = api.publish(node("stop", "fail"))
    id = api.run_workflow(workflow)["id"]
    url = f"/executions/all/retry?workflow={workflow}"

    confirmation = console.post(url, data={"from": "start"})
    assert "Retry 1 execution?" in extract_text(confirmation)
    assert api.get_execution(id)["retried_by"] is None

    hidden_fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', confirmation.text))
    assert console.post("/executions/all/retry", data=hidden_fields).status_code == 422
    assert "Retried 1 execution." in extract_text(console.post(url, data=hidden_fields))
    assert api.get_execution(id)["retried_by"]


def test_only_the_chosen_branch_is_marked_as_taken(api, console):
    workflow = api.publish(
        node("pick", "condition", {"when": True, "mode": "branch"}, next={"true": "a", "false": "b"}),
        value("a", 1, next="b"),
        value("b", 2),
    )
    assert get_taken_edges(console, api.run_workflow(workflow)["id"]) == {("pick", "a"), ("a", "b")}


def test_cycle_and_join_edges_are_marked_as_taken(api, console):
    workflow = api.publish(
        node("count", "set", {"variables": {"n": "{{ vars.n + 1 }}"}}, next="again"),
        node("again", "condition", {"when": "{{ vars.n < 3 }}"}, next={"true": "count", "false": "fan"}),
        node("fan", "parallel", {"join": "both"}, next={"lanes": ["quick", "slow"]}),
        value("quick", 1, next="both"),
        node("slow", "wait", next="both"),
        node("both", "join"),
        variables={"n": 0},
    )
    id = api.start_execution(workflow)
    wait = api.wait_until_waiting(id)
    initial_edges = {
        ("count", "again"),
        ("again", "count"),
        ("again", "fan"),
        ("fan", "quick"),
        ("fan", "slow"),
    }
    assert get_taken_edges(console, id) == {*initial_edges, ("quick", "both")}
    assert "3 runs of this node" in console.get_page_text(f"/executions/{id}", node="count")

    api.post(wait["callback_url"])
    api.wait_until_ended(id)
    assert get_taken_edges(console, id) == {
        *initial_edges,
        ("quick", "both"),
        ("slow", "both"),
        ("fan", "both"),
    }


def test_parallel_and_nested_loops_list_separate_iterations(api, console):
    workflow = api.publish(
        node("fan", "parallel", next={"lanes": ["left", "right"]}),
        node("left", "loop", {"items": 2}, next={"body": "nap"}),
        node("nap", "delay", {"duration": 0.01}, next="l"),
        value("l", "left {{ loop.index }}"),
        node("right", "loop", {"items": 3}, next={"body": "inner"}),
        node("inner", "loop", {"items": 2}, next={"body": "r"}),
        value("r", "right {{ loops.right.index }}.{{ loop.index }}"),
    )
    path = f"/executions/{api.run_workflow(workflow)['id']}"

    assert (
        '2 iterations IndexStatusResult 0 Completed "left 0" 1 Completed "left 1"'
        in console.get_page_text(path, node="left")
    )
    assert '0 Completed "right 2.0" 1 Completed "right 2.1"' in console.get_page_text(path, node="inner")


def test_failed_attempts_and_parent_link_are_shown(api, console):
    child = api.publish(node("stop", "fail", {"message": "no luck"}))
    parent = api.run_workflow(
        api.publish(node("call", "subflow", {"workflow": child}, retry={"max_attempts": 3, "delay": 0}))
    )

    page_text = console.get_page_text(f"/executions/{parent['id']}", node="call")
    assert "3 attempts" in page_text
    assert "Failed attempts 1 no luck failed 2 no luck failed" in page_text
    assert page_text.count(f"{child} Failed") == 3
    id = api.list_items("/executions", parent_id=parent["id"])[0]["id"]
    assert f"Child of {parent['id'][-8:]}" in console.get_page_text(f"/executions/{id}")


def test_retry_resumed_inside_loop_lists_iterations(api, console):
    workflow = api.publish(node("each", "loop", {"items": 3}, next={"body": "paid"}), node("paid", "wait"))
    id = api.start_execution(workflow)
    api.post(api.wait_until_waiting(id)["callback_url"], json="first")
    wait_until(lambda: api.wait_until_waiting(id)["iteration"] == [1])
    api.post(f"/executions/{id}/resume", json={"node": "paid", "status": "failed"})
    api.wait_until_ended(id)

    retry = console.post(f"/executions/{id}/retry").url.path.rpartition("/")[2]
    api.wait_until_waiting(retry)

    assert "Result 1 Waiting at paid" in console.get_page_text(
        f"/executions/{retry}", node="each", iteration=0
    )


def test_large_value_is_truncated_and_paginated(api, console):
    rows = [{"n": n, "text": "é" * 300} for n in range(1000)]
    id = api.run_workflow(api.publish(value("echo", "{{ input }}")), {"rows": rows})["id"]
    path = f"/executions/{id}/values/output"

    assert len(console.get(f"/executions/{id}?node=echo").content) < 30_000
    assert "901–1,000 of 1,000 members" in console.get_page_text(path, path="/0", at=999)
    assert "output › rows › 950" in console.get_page_text(path, path="/0/950")
    assert console.get(path, params={"run": 0, "path": "/0/950", "download": 1}).json() == rows[950]


def test_sensitive_node_output_is_redacted(api, console):
    id = api.run_workflow(
        api.publish(*chain(value("pin", "{{ 4000 + 711 }}x", sensitive=True), value("done", 1)))
    )["id"]
    assert '"***"' in (page_text := console.get_page_text(f"/executions/{id}", node="pin"))
    assert "4711x" not in page_text


def test_workflow_page_triggers_diff_disable_and_pause(api, console):
    triggers = [{"type": "cron", "expression": "0 0 1 1 *"}]
    workflow = api.publish(value("only", "old"), triggers=triggers)
    api.publish(value("only", "new"), triggers=triggers, key=workflow)
    path = f"/workflows/{workflow}"

    assert re.search(r"0 0 1 1 \* UTC Next in .* \d{4}-01-01 00:00:00 UTC", console.get_page_text(path))
    assert "- config: {value: old} + config: {value: new}" in console.get_page_text(
        f"{path}/difference", old=1, new=2
    )
    assert "No next tick" in extract_text(console.post(f"{path}/disable"))
    console.post(f"{path}/pause")
    assert [api.get(path).json()[flag] for flag in ("enabled", "paused")] == [False, True]


def test_run_form_validates_input_and_is_idempotent(api, console):
    schema = {"properties": {"amount": {"type": "integer", "minimum": 5}}}
    workflow = api.publish(value("echo", "{{ input }}"), input_schema=schema)
    path = f"/workflows/{workflow}/run"

    rejected = console.post(path, data={"input.amount": "3"})
    assert (rejected.status_code, 'value="3"' in rejected.text) == (422, True)
    assert "minimum of 5" in extract_text(rejected)

    for _ in range(2):
        console.post(path, data={"input.amount": "7", "once": "the form's own"}).raise_for_status()
    (execution,) = api.list_items("/executions", workflow=workflow)
    assert api.wait_until_ended(execution["id"])["output"] == {"amount": 7}


def test_assignee_can_reject_without_form_data(api, console):
    config = {"title": "Go?", "assignees": ["legal", "finance"], "mode": "any", "form": {"required": ["why"]}}
    id = api.start_execution(api.publish(node("ask", "approval", config)))
    path = f"/approvals/{api.wait_until_waiting(id)['id']}"

    assert "select the assignee" in extract_text(console.post(path, data={"decision": "reject"}))
    assert console.post(path, data={"decision": "approve", "assignee": "legal"}).status_code == 422
    console.post(path, data={"decision": "reject", "assignee": "legal", "comment": "Too risky"})

    assert "legal Too risky Rejected Decide as finance" in console.get_page_text(path)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/executions?status=odd", 422),
        ("/executions?colour=red", 422),
        ("/executions?cursor=%00", 422),
        ("/executions?created_after=0001-01-01T00:00:00%2B10:00", 422),
        ("/executions/nonsense", 404),
        ("/executions/{id}?run=-1&timeline_at=-5", 200),
        ("/executions/{id}?run=0&iteration=-9&iterations_at=99999999999999999999", 200),
        ("/executions/{id}?node=%00", 200),
        ("/executions/{id}/values/output?run=99", 404),
        ("/executions/{id}/values/output?path=/7", 404),
        ("/executions/{id}/values/output?path=x", 422),
        ("/executions/{id}/answer?wait=%00", 409),
        ("/approvals/%00", 404),
        ("/approvals?assignee=%00", 200),
        ("/workflows/%00", 404),
        ("/workflows/x/difference?old=1&new=99999999999", 422),
        ("/?period=year", 422),
    ],
)
def test_invalid_url_returns_html_page(api, console, path, status):
    id = api.run_workflow(api.publish(node("each", "loop", {"items": 2}, next={"body": "x"}), value("x", 1)))[
        "id"
    ]
    response = console.get(path.format(id=id))
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")


def test_asset_is_immutable_only_under_current_content_hash(console):
    hashed_url = re.search(r'src="/console(/static/\w+/main.js)"', console.get("/").text)[1]
    assert "immutable" in console.get(hashed_url).headers["cache-control"]
    assert console.get("/static/other/main.js").raise_for_status().headers["cache-control"] == "no-store"


def test_graphviz_and_pygments_are_imported_lazily():
    # structlog imports the top-level Pygments package itself, through rich.
    lazy_modules = {"pygments.formatters", "pygments.lexers.data", "pygraphviz"}
    probe = f"import sys, switchyard.console.app; print({lazy_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
