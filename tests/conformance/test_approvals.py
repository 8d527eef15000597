import pytest

from switchyard.values.limits import Limits
from tests.conformance.drivers import expect_rejection
from tests.support.nodes import node

FORM = {"type": "object", "required": ["budget"]}


def open_approval(driver, **config):
    approval = node("ask", "approval", {"title": "Refund", "assignees": ["ann", "bob"], **config})
    execution = driver.start_execution(driver.publish_workflow(approval))
    return execution, driver.wait_until_waiting(execution, "ask")


@pytest.mark.parametrize(
    ("mode", "decisions", "expected_status"),
    [
        ("first", ["approve"], "completed"),
        ("first", ["reject"], "rejected"),
        ("any", ["approve"], "completed"),
        ("any", ["reject", "approve"], "completed"),
        ("any", ["reject", "reject"], "rejected"),
        ("all", ["reject"], "rejected"),
        ("all", ["approve", "reject"], "rejected"),
        ("all", ["approve", "approve"], "completed"),
    ],
)
def test_mode_determines_result(driver, mode, decisions, expected_status):
    execution, wait = open_approval(driver, mode=mode)

    for assignee, decision in zip(["ann", "bob"], decisions, strict=False):
        driver.submit_decision(execution, wait, assignee, decision)

    result = driver.wait_until_ended(execution)
    recorded = (result.error["details"] if result.error else result.output)["decisions"]
    assert (result.status, [entry["decision"] for entry in recorded]) == (expected_status, decisions)
    assert list(recorded[0]) == ["assignee", "decision", "comment", "data", "actor", "at"]
    assert driver.list_actions(execution) == decisions


def test_decision_by_non_assignee_is_rejected(driver):
    with expect_rejection(403, "not_an_assignee"):
        driver.submit_decision(*open_approval(driver), "eve", "approve")


def test_second_decision_by_one_assignee_is_rejected(driver):
    execution, wait = open_approval(driver, mode="all")
    driver.submit_decision(execution, wait, "ann", "approve")

    with expect_rejection(409, "already_decided", "'ann' has already decided"):
        driver.submit_decision(execution, wait, "ann", "reject")


def test_only_approving_decision_must_match_form(driver):
    execution, wait = open_approval(driver, form=FORM)

    with expect_rejection(422, "invalid_data"):
        driver.submit_decision(execution, wait, "ann", "approve")
    driver.submit_decision(execution, wait, "ann", "reject")

    assert driver.wait_until_ended(execution).error["message"] == "rejected by ann"


def test_decisions_over_value_size_limit_are_rejected(driver):
    execution, wait = open_approval(driver, mode="all")
    data = "x" * (Limits().value_bytes // 2)
    driver.submit_decision(execution, wait, "ann", "approve", data)

    with expect_rejection(422, "invalid_request", "would exceed the limit"):
        driver.submit_decision(execution, wait, "bob", "approve", data)


def test_decision_on_decided_approval_is_rejected(driver):
    execution, wait = open_approval(driver)
    driver.submit_decision(execution, wait, "ann", "approve")

    with expect_rejection(409, "already_decided", "this approval has already been decided"):
        driver.submit_decision(execution, wait, "bob", "approve")


def test_decision_on_cancelled_approval_is_rejected(driver):
    execution, wait = open_approval(driver)
    driver.cancel_execution(execution)

    with expect_rejection(409, "not_waiting"):
        driver.submit_decision(execution, wait, "ann", "approve")
