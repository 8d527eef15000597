import pytest

from tests.support.nodes import node, value

ECHO = value("echo", "{{ input }}")


def start_parent(driver, child, **config):
    return driver.start_execution(
        driver.publish_workflow(node("call", "subflow", {"workflow": child, **config}))
    )


def get_failure(driver, execution):
    result = driver.wait_until_ended(execution)
    return result.status, result.error["code"], result.error["node"]


def test_unknown_child_workflow_is_an_error(driver):
    assert get_failure(driver, start_parent(driver, "unpublished")) == ("error", "not_found", "call")


def test_unknown_child_version_is_an_error(driver):
    parent = start_parent(driver, driver.publish_workflow(ECHO), version=2)

    assert get_failure(driver, parent) == ("error", "not_found", "call")


def test_disabled_child_workflow_is_a_failure(driver):
    child = driver.publish_workflow(ECHO)
    driver.disable_workflow(child)

    assert get_failure(driver, start_parent(driver, child)) == ("failed", "workflow_disabled", "call")


@pytest.mark.parametrize(
    "fields",
    [
        {"input_schema": {"required": ["key"]}},
        {"labels": {"key": "{{ input.key }}"}},
        {"concurrency": {"limit": 1, "key": "{{ input.key }}"}},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_input_that_child_rejects_is_an_error(driver, fields):
    parent = start_parent(driver, driver.publish_workflow(ECHO, **fields))

    assert get_failure(driver, parent) == ("error", "invalid_input", "call")


def test_child_receives_input_defaults_and_subflow_trigger(driver):
    child = driver.publish_workflow(
        value("echo", "{{ [input, trigger.type] }}"),
        input_schema={"properties": {"region": {"default": "eu"}}},
        labels={"region": "{{ input.region }}"},
    )

    parent = start_parent(driver, child)

    assert driver.wait_until_ended(parent).output == [{"region": "eu"}, "subflow"]
    assert driver.wait_until_ended(driver.get_child(parent)).labels == {"region": "eu"}


def test_child_label_that_reads_sensitive_input_is_redacted(driver):
    child = driver.publish_workflow(ECHO, labels={"pin": "{{ input.pin }}", "user": "{{ input.user }}"})
    workflow = driver.publish_workflow(
        value("pin", "1234", sensitive=True, next="call"),
        node("call", "subflow", {"workflow": child, "input": {"pin": "{{ prev }}", "user": "ann"}}),
    )

    result = driver.wait_until_ended(driver.get_child(driver.start_execution(workflow)))

    assert result.labels == {"pin": "***", "user": "ann"}
