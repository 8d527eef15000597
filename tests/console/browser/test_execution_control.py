import re

from playwright.sync_api import expect

from tests.console.browser.support import click_button, click_link, locate_region
from tests.support.api import generate_name
from tests.support.nodes import chain, node, value


def test_decide_approval_on_mobile_viewport(page, api):
    assignee = generate_name("finance")
    form = {
        "required": ["limit"],
        "properties": {"limit": {"type": "integer"}, "urgent": {"type": "boolean"}},
    }
    config = {"title": "Refund 240?", "assignees": [assignee], "form": form, "details": {"order": "A" * 200}}
    id = api.start_execution(api.publish(node("ask", "approval", config)))
    api.wait_until_waiting(id)
    page.set_viewport_size({"width": 360, "height": 740})

    for url in (f"executions/{id}", "executions", f"approvals?assignee={assignee}"):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Refund 240?").click()
    page.get_by_label("Limit").fill("250")
    page.get_by_label("Urgent").check()
    page.get_by_label("Comment").fill("Fine")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    click_button(page, "Approve")

    expect(page.get_by_role("status")).to_have_text("Approved: Refund 240?")
    expect(page.locator("main")).to_contain_text(f"Nothing waits for {assignee}")
    (decision,) = api.wait_until_ended(id)["output"]["decisions"]
    assert (decision["data"], decision["comment"]) == ({"limit": 250, "urgent": True}, "Fine")


def test_pause_resume_cancel_and_retry_execution(page, api):
    id = api.start_execution(api.publish(node("paid", "wait")))
    api.wait_until_waiting(id)
    page.goto(f"executions/{id}")

    click_button(page, "Pause")
    expect(page.locator("#status")).to_have_text("Paused by an operator")
    click_button(page, "Resume")
    click_button(page, "Cancel…")
    page.get_by_label("Reason").fill("Ordered twice")
    click_button(page, "Cancel the execution")

    expect(page.locator("#status")).to_have_text("Cancelled")
    expect(page.locator("#failure")).to_contain_text("Ordered twice")
    expect(locate_region(page, "Who did what").locator("li > span")).to_have_text(
        ["admin triggered it", "admin paused it", "admin resumed it", "admin cancelled it"]
    )

    click_button(page, "Retry…")
    click_button(page, "Retry the execution")
    expect(page.locator("#waits")).to_contain_text("Waits at paid")
    assert page.url.endswith(api.get_execution(id)["retried_by"])


def test_fail_retry_and_resolve_wait(page, api):
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    id = api.start_execution(
        api.publish(*chain(value("before", 1), node("paid", "wait", {"schema": schema})))
    )
    page.goto(f"executions/{id}")

    click_link(page, "Answer…")
    click_button(page, "Fail it")
    expect(page.locator("#status")).to_have_text("Failed")
    click_button(page, "Retry…")
    expect(page.get_by_label("From where it stopped")).to_be_checked()
    click_button(page, "Retry the execution")
    click_link(page, "Answer…")
    page.get_by_label("Amount").fill("12.5")
    click_button(page, "Complete it")

    expect(page.locator("#status")).to_have_text("Completed")
    retry_id = api.get_execution(id)["retried_by"]
    assert api.get_execution(retry_id)["output"] == {"amount": 12.5}
    assert [run["node"] for run in api.list_node_runs(retry_id)] == ["paid"]


def test_bulk_cancel_counts_before_cancelling(page, api):
    workflow = api.publish(node("paid", "wait"))
    north_ids = [api.start_execution(workflow, labels={"shop": "north"}) for _ in range(3)]
    south_id = api.start_execution(workflow, labels={"shop": "south"})
    page.goto("executions")

    page.get_by_label("Workflow").fill(workflow)
    page.get_by_label("Label").fill("shop:north")
    click_button(page, "Filter")
    expect(page).to_have_url(re.compile(rf"/executions\?workflow={workflow}&label=shop%3Anorth$"))
    click_button(page, "Cancel all that match…")
    click_button(page, "Count them")
    expect(page.get_by_role("heading", name="Cancel 3 executions?")).to_be_visible()
    assert not api.list_items("/executions", workflow=workflow, status="cancelled")
    late_id = api.start_execution(workflow, labels={"shop": "north"})
    click_button(page, "Cancel 3 executions")

    expect(page.get_by_role("status")).to_have_text("Cancelled 3 executions.")
    assert {api.get_execution(id)["status"] for id in north_ids} == {"cancelled"}
    assert not any(api.get_execution(id)["finished_at"] for id in (south_id, late_id))


def test_bulk_cancel_reconfirms_when_count_grows(page, api, browser_errors):
    workflow = api.publish(node("paid", "wait"))
    api.wait_until_waiting(api.start_execution(workflow))
    api.patch(f"/workflows/{workflow}", json={"paused": True}).raise_for_status()
    queued_ids = [api.start_execution(workflow) for _ in range(2)]
    page.goto(f"executions?workflow={workflow}&status=in_progress")
    click_button(page, "Cancel all that match…")
    click_button(page, "Count them")
    expect(page.get_by_role("heading", name="Cancel 1 execution?")).to_be_visible()
    api.patch(f"/workflows/{workflow}", json={"paused": False}).raise_for_status()
    for id in queued_ids:
        api.wait_until_waiting(id)

    click_button(page, "Cancel 1 execution")

    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert "409" in browser_errors.pop()
    assert not api.list_items("/executions", workflow=workflow, status="cancelled")
    click_button(page, "Cancel 3 executions")
    expect(page.get_by_role("status")).to_have_text("Cancelled 3 executions.")


def test_bulk_retry_reconfirms_when_count_grows_and_lists_skipped(page, api, browser_errors):
    workflow = api.publish(node("paid", "wait"))
    ids = [api.start_execution(workflow) for _ in range(3)]

    def fail_execution(id):
        api.wait_until_waiting(id)
        api.post(f"/executions/{id}/resume", json={"node": "paid", "status": "failed"})
        api.wait_until_ended(id)

    fail_execution(ids[0])
    page.goto(f"executions?workflow={workflow}")
    click_button(page, "Retry all that match…")
    click_button(page, "Count them")
    expect(page.get_by_label("Skipped")).to_have_text(
        "2 executions skipped: queued, in progress, completed, or a retry of undos"
    )
    fail_execution(ids[1])

    click_button(page, "Retry 1 execution")

    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert "409" in browser_errors.pop()
    assert not api.list_items("/executions", workflow=workflow, retried=True)
    click_button(page, "Retry 2 executions")
    expect(page.get_by_role("status")).to_have_text("Retried 2 executions.")
    expect(page.locator("#notice-details")).to_have_text(
        "1 execution skipped: queued, in progress, completed, or a retry of undos"
    )


def test_bulk_retry_reports_missing_version(page, api):
    workflow = api.run_workflow(api.publish(node("stop", "fail")))["workflow"]
    page.goto(f"executions?workflow={workflow}")
    click_button(page, "Retry all that match…")
    version_field = page.locator("#retry-form").get_by_label("Version")
    version_field.press_sequentially("1,2")
    click_button(page, "Count them")
    expect(version_field).to_be_focused()

    version_field.fill("9")
    click_button(page, "Count them")

    expect(page.get_by_role("heading")).to_have_text("No matching execution can be retried")
    expect(page.get_by_label("Skipped")).to_have_text("1 execution skipped: the workflow has no such version")


def test_user_text_is_escaped_on_every_page(page, api):
    text = "</title></textarea></svg>\"'><x-leak a=b>{{7*7}}"
    literal = text.replace("{{7*7}}", "")
    schema = {"properties": {literal: {"title": text, "description": text, "enum": [text]}}}
    approval_config = {
        "title": "{{ input }}",
        "assignees": ["{{ input }}"],
        "details": {literal: "{{ input }}"},
        "form": schema,
    }
    fields = {"name": text, "description": text, "threads": [{"name": text, "start": "pick"}]}
    nodes = (
        node(
            "pick",
            "switch",
            {"cases": [{"when": True, "port": literal}]},
            description=text,
            next={literal: "ask"},
        ),
        node("ask", "approval", approval_config, next={"error": "stop"}),
        node("stop", "fail", {"message": "{{ input }}", "code": literal}),
    )
    workflow = api.publish(*nodes, **fields)
    waiting_id, failed_id = (api.start_execution(workflow, text, labels={literal: text}) for _ in range(2))
    api.wait_until_waiting(failed_id)
    api.post(f"/executions/{failed_id}/resume", json={"node": "ask", "status": "failed"})
    assert api.wait_until_ended(failed_id)["error"]["message"] == text
    api.publish(*nodes, key=workflow, **fields, input_schema=schema)

    for url in (
        f"executions?workflow={workflow}",
        f"executions?error_code={literal}",
        f"executions/{waiting_id}?node=pick",
        f"executions/{failed_id}?node=stop",
        f"executions/{failed_id}/values/input",
        f"approvals?assignee={text}",
        f"approvals/{api.wait_until_waiting(waiting_id)['id']}",
        f"workflows/{workflow}",
        f"workflows/{workflow}/difference?old=1&new=2",
        f"workflows/{workflow}/run",
        f"editor/{workflow}",
    ):
        html = page.goto(url).text()
        assert "&lt;x-leak" in html, url
        assert "<x-leak" not in html, url
    page.locator(".node[data-node=pick] .name").click()
    expect(page.get_by_label("description")).to_have_value(text)
    assert page.locator("x-leak").count() == 0
    assert "<x-leak" not in page.goto("./").text()


def test_workflow_list_hides_descriptions_on_mobile_viewport(page, api):
    # Digits sort first, so the workflow is on the first page.
    description = generate_name("About")
    api.put(f"/workflows/{generate_name('0')}", json={"description": description, "nodes": [value("a", 1)]})
    page.goto("workflows")
    expect(page.get_by_text(description)).to_be_visible()

    page.set_viewport_size({"width": 360, "height": 740})

    expect(page.get_by_text(description)).to_be_hidden()
