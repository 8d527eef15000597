import pytest

from tests.conformance.drivers import expect_rejection
from tests.support.nodes import chain, node, value

NODES = chain(
    value("link", "{{ callback_url('paid') }}"),
    node("gate", "wait"),
    node("paid", "wait", {"schema": {"type": "integer"}, "when": "{{ payload > 0 }}"}),
)


@pytest.fixture
def execution(driver):
    """Waits at `gate`, so the wait at `paid` is not open yet."""
    execution = driver.start_execution(driver.publish_workflow(*NODES))
    driver.wait_until_waiting(execution, "gate")
    return execution


@pytest.fixture
def url(driver, execution):
    return driver.list_outputs(execution, "link")[0]


def open_wait(driver, execution):
    driver.resume_wait(execution, "gate")
    driver.wait_until_waiting(execution, "paid")


def test_open_wait_accepts_only_matching_payload(driver, execution, url):
    open_wait(driver, execution)

    with expect_rejection(422, "invalid_payload"):
        driver.post_callback(execution, url, "forty")
    assert [driver.post_callback(execution, url, amount) for amount in (0, 40)] == ["ignored", "accepted"]
    assert driver.wait_until_ended(execution).output == 40


def test_early_callback_is_buffered(driver, execution, url):
    assert driver.post_callback(execution, url, 40) == "accepted"
    driver.resume_wait(execution, "gate")

    assert driver.wait_until_ended(execution).output == 40


@pytest.mark.parametrize("is_early", [False, True])
def test_resolved_wait_accepts_only_duplicate(driver, execution, url, is_early):
    if not is_early:
        open_wait(driver, execution)
    driver.post_callback(execution, url, 40)

    assert driver.post_callback(execution, url, 40) == "repeated"
    for payload in (41, 0, "forty"):
        with expect_rejection(409, "already_answered"):
            driver.post_callback(execution, url, payload)


@pytest.mark.parametrize("payload", [40, 0, "forty"])
def test_wait_of_cancelled_execution_is_gone(driver, execution, url, payload):
    driver.cancel_execution(execution)

    with expect_rejection(410, "wait_gone"):
        driver.post_callback(execution, url, payload)


def test_wait_that_operator_resumed_is_gone(driver, execution, url):
    open_wait(driver, execution)
    driver.resume_wait(execution, "paid")

    with expect_rejection(410, "wait_gone"):
        driver.post_callback(execution, url, 40)


def test_failed_execution_accepts_callback_for_its_retry(driver, execution, url):
    driver.resume_wait(execution, "gate", "failed")
    driver.wait_until_ended(execution)

    assert [driver.post_callback(execution, url, 40) for _ in range(2)] == ["accepted", "repeated"]


def test_url_with_wrong_signature_is_rejected(driver, execution, url):
    with expect_rejection(404, "not_found", "this link is not valid"):
        driver.post_callback(execution, url[:-8] + "A" * 8, 40)
