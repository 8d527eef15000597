import pytest

from tests.conformance.drivers import expect_rejection
from tests.support.nodes import value

ECHO = value("echo", "{{ input }}")
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}, "region": {"default": "eu"}}}


def publish_webhook(driver, node=ECHO, **webhook_fields):
    trigger = {"type": "webhook", "auth": {"scheme": "none"}, **webhook_fields}
    return driver.publish_workflow(node, triggers=[trigger], input_schema=SCHEMA)


def test_unknown_workflow_is_rejected(driver):
    with expect_rejection(404, "not_found", "there is no workflow 'unpublished'"):
        driver.start_execution("unpublished")


def test_disabled_workflow_is_rejected(driver):
    workflow = driver.publish_workflow(ECHO)
    driver.disable_workflow(workflow)

    with expect_rejection(409, "workflow_disabled"):
        driver.start_execution(workflow)


def test_input_must_match_schema(driver):
    with expect_rejection(422, "invalid_input"):
        driver.start_execution(driver.publish_workflow(ECHO, input_schema=SCHEMA), {"count": "many"})


def test_labels_and_concurrency_key_read_input_defaults(driver):
    workflow = driver.publish_workflow(
        ECHO,
        input_schema=SCHEMA,
        labels={"region": "{{ input.region }}", "count": "{{ input.count }}"},
        concurrency={"limit": 1, "key": "{{ input.region }}"},
    )

    result = driver.wait_until_ended(driver.start_execution(workflow, {"count": 2}))

    assert (result.output, result.labels) == ({"count": 2, "region": "eu"}, {"region": "eu", "count": "2"})


@pytest.mark.parametrize("input", [{}, {"key": [1]}])
@pytest.mark.parametrize(
    ("field_name", "fields"),
    [
        ("labels", {"labels": {"key": "{{ input.key }}"}}),
        ("concurrency.key", {"concurrency": {"limit": 1, "key": "{{ input.key }}"}}),
    ],
)
def test_invalid_label_or_concurrency_key_is_rejected(driver, field_name, fields, input):
    with expect_rejection(422, "invalid_input", f"the workflow's '{field_name}' fails on this trigger"):
        driver.start_execution(driver.publish_workflow(ECHO, **fields), input)


def test_workflow_without_webhook_rejects_webhook_request(driver):
    with expect_rejection(404, "not_found", "there is no webhook"):
        driver.post_webhook(driver.publish_workflow(ECHO), {})


def test_webhook_when_reads_input_defaults(driver):
    workflow = publish_webhook(driver, when="{{ input.region == 'eu' }}")

    assert driver.post_webhook(workflow, {"region": "us"}) is None
    assert driver.wait_until_ended(driver.post_webhook(workflow, {})).output == {"region": "eu"}


def test_webhook_when_precedes_input_validation(driver):
    workflow = publish_webhook(driver, when="{{ input.region == 'eu' }}")

    assert driver.post_webhook(workflow, {"region": "us", "count": "many"}) is None
    with expect_rejection(422, "invalid_input"):
        driver.post_webhook(workflow, {"count": "many"})


def test_webhook_when_of_wrong_type_is_rejected(driver):
    workflow = publish_webhook(driver, when="{{ input.tags }}")

    with expect_rejection(422, "invalid_input", "the workflow's 'when' fails on this trigger"):
        driver.post_webhook(workflow, {"tags": []})


def test_webhook_trigger_omits_credential_headers(driver):
    workflow = publish_webhook(driver, value("headers", "{{ trigger.headers }}"))

    execution = driver.post_webhook(workflow, {}, {"X-Topic": "orders", "X-Signature": "abc"})

    headers = driver.wait_until_ended(execution).output
    assert (headers["x-topic"], "x-signature" in headers) == ("orders", False)
