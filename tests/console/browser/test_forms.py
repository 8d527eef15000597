"""Forms generated from a JSON Schema: running a workflow, resolving a wait and deciding an approval."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click_button, click_link, locate_region
from tests.support.api import generate_name
from tests.support.nodes import node, value

SCHEMA = {
    "type": "object",
    "required": ["amount", "limit"],
    "properties": {
        "amount": {"type": "number"},
        "urgent": {"type": "boolean"},
        "insured": {"type": "boolean", "default": True},
        "address": {"type": "string", "default": "\nFloor 2\nRoom 7"},
    },
}
EXPECTED_VALUE = {"amount": 12.25, "insured": False, "address": "\nFloor 2\nRoom 7", "limit": 200}
EXPECTED_LINES = ["Amount: 12.25", "Insured: false", 'Address: "\\nFloor 2\\nRoom 7"', "Limit: 200"]


def start_approval(api, assignees, **config):
    id = api.start_execution(
        api.publish(node("ask", "approval", {"title": "Pay?", "assignees": assignees, **config}))
    )
    api.wait_until_waiting(id)
    (approval,) = api.list_items("/approvals", execution_id=id)
    return approval


def submit_invalid_then_valid_amount(page, browser_errors, button_name):
    # Type individual keystrokes: that is when a browser's number input would drop the comma.
    page.get_by_label("Amount").press_sequentially("12,25")
    page.get_by_label("Limit").fill("200")
    page.get_by_label("Insured").uncheck()
    click_button(page, button_name)

    expect(page.locator(".field", has_text="Amount")).to_contain_text("with a point for decimals")
    expect(page.get_by_label("Amount")).to_have_value("12,25")
    expect(page.get_by_label("Insured")).not_to_be_checked()
    assert "422" in browser_errors.pop()
    page.get_by_label("Amount").fill("12.25")
    click_button(page, button_name)


def test_run_form_records_and_shows_input(page, api, browser_errors):
    workflow = api.publish(value("echo", "{{ input }}"), input_schema=SCHEMA)
    page.goto(f"workflows/{workflow}/run")

    submit_invalid_then_valid_amount(page, browser_errors, "Run")

    expect(page.locator("#status")).to_have_text("Completed")
    assert json.loads(locate_region(page, "Input").locator("pre").inner_text()) == EXPECTED_VALUE
    (execution,) = api.list_items("/executions", workflow=workflow)
    assert api.get_execution(execution["id"])["input"] == EXPECTED_VALUE


def test_wait_form_records_and_shows_input(page, api, browser_errors):
    id = api.start_execution(api.publish(node("paid", "wait", {"schema": SCHEMA})))
    page.goto(f"executions/{id}")
    click_link(page, "Answer…")

    submit_invalid_then_valid_amount(page, browser_errors, "Complete it")

    expect(page.locator("#notice-details li")).to_have_text(EXPECTED_LINES)
    assert api.wait_until_ended(id)["output"] == EXPECTED_VALUE


def test_approval_form_records_and_shows_input(page, api, browser_errors):
    approval = start_approval(api, ["finance"], form=SCHEMA)
    page.goto(f"approvals/{approval['id']}")
    page.get_by_label("Decide as").select_option("finance")

    submit_invalid_then_valid_amount(page, browser_errors, "Approve")

    expect(page.locator("#notice-details li")).to_have_text(["Decided as finance", *EXPECTED_LINES])
    assert api.wait_until_ended(approval["execution_id"])["output"]["decisions"][0]["data"] == EXPECTED_VALUE


def test_approval_link_records_and_shows_input(anonymous_page, api, browser_errors):
    approval = start_approval(api, ["finance", "legal"], mode="all", form=SCHEMA)
    anonymous_page.goto(approval["links"]["finance"])
    anonymous_page.get_by_label("Comment").fill("<b>Fine</b>")

    submit_invalid_then_valid_amount(anonymous_page, browser_errors, "Approve")

    recorded = locate_region(anonymous_page, "Recorded").get_by_role("listitem")
    expect(recorded).to_have_text([*EXPECTED_LINES, "Comment: <b>Fine</b>"])
    anonymous_page.goto(approval["links"]["finance"])
    expect(recorded).to_have_text([*EXPECTED_LINES, "Comment: <b>Fine</b>"])
    (updated,) = api.list_items("/approvals", execution_id=approval["execution_id"])
    assert updated["decisions"][0]["data"] == EXPECTED_VALUE


def test_large_decision_notice_is_truncated_and_escaped(page, api):
    names = [f"field{index}" for index in range(6)]
    approval = start_approval(api, ["finance"], form={"required": names})
    page.goto(f"approvals/{approval['id']}?assignee=finance")
    for name in names:
        page.get_by_label(name).fill("<b>|" + "語" * 500)

    click_button(page, "Approve")

    expect(page.get_by_role("status")).to_have_text("Approved: Pay?")
    expect(page.locator("#notice-details li")).to_contain_text(["finance", 'Field0: "<b>|語', "and 5 more"])


# "admin" is the name of the key that the page signed in with.
@pytest.mark.parametrize("other_assignee", ["legal", "admin"])
@pytest.mark.parametrize("is_inbox_filtered", [False, True])
def test_back_and_approve_does_not_decide_as_the_other_assignee(page, api, other_assignee, is_inbox_filtered):
    assignee = generate_name("finance")
    approval = start_approval(api, [assignee, other_assignee], mode="all")
    page.goto(f"approvals/{approval['id']}" + (f"?assignee={assignee}" if is_inbox_filtered else ""))
    expect(page.get_by_label("Decide as")).to_have_value(assignee if is_inbox_filtered else "")
    page.get_by_label("Decide as").select_option(assignee)
    click_button(page, "Approve")
    expect(page.get_by_role("status")).to_have_text("Approved: Pay?")

    page.go_back()
    expect(page.get_by_label("Decide as")).to_have_value("")
    click_button(page, "Approve")

    expect(page.get_by_label("Decide as")).to_be_focused()
    (updated,) = api.list_items("/approvals", execution_id=approval["execution_id"])
    assert [decision["assignee"] for decision in updated["decisions"]] == [assignee]
