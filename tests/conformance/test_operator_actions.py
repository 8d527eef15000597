import pytest

from tests.conformance.drivers import expect_rejection
from tests.support.nodes import node


@pytest.fixture
def execution(driver):
    execution = driver.start_execution(driver.publish_workflow(node("ask", "wait")))
    driver.wait_until_waiting(execution, "ask")
    return execution


def test_resume_as_completed_sets_output(driver, execution):
    driver.resume_wait(execution, "ask", output={"amount": 40})

    assert driver.wait_until_ended(execution).output == {"amount": 40}
    assert driver.list_actions(execution) == ["resume"]


@pytest.mark.parametrize(("status", "code"), [("failed", "operator"), ("cancelled", "cancelled")])
def test_resume_status_determines_error_code(driver, execution, status, code):
    driver.resume_wait(execution, "ask", status)

    result = driver.wait_until_ended(execution)
    assert (result.status, result.error["code"]) == (status, code)
    assert result.error["message"] == f"ended as {status} by {driver.operator_name}"


def test_resume_of_node_without_open_wait_is_rejected(driver, execution):
    with expect_rejection(409, "not_waiting", "not waiting at 'other'"):
        driver.resume_wait(execution, "other")


def test_resume_of_node_with_several_open_waits_is_rejected(driver):
    workflow = driver.publish_workflow(
        node("each", "loop", {"items": [1, 2], "concurrency": 2}, next={"body": "ask"}), node("ask", "wait")
    )
    execution = driver.start_execution(workflow)
    driver.wait_until_waiting(execution, "ask", count=2)

    with expect_rejection(409, "ambiguous", "'ask' has 2 open waits"):
        driver.resume_wait(execution, "ask")


@pytest.mark.parametrize("reason", [None, "duplicate order"])
def test_cancel_records_reason(driver, execution, reason):
    driver.cancel_execution(execution, reason)

    result = driver.wait_until_ended(execution)
    assert result.status == "cancelled"
    assert result.error["message"] == (reason or f"cancelled by {driver.operator_name}")
