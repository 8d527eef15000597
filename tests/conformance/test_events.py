import pytest

from tests.support.api import generate_name
from tests.support.nodes import chain, node, value


@pytest.fixture
def name():
    return generate_name("event")


def publish_listener(driver, name, **config):
    return driver.publish_workflow(node("listen", "wait", {"event": {"name": name, "key": 7}, **config}))


def start_listener(driver, workflow):
    execution = driver.start_execution(workflow)
    driver.wait_until_waiting(execution, "listen")
    return execution


def test_event_resolves_every_open_wait_and_is_not_buffered(driver, name):
    workflow = publish_listener(driver, name)
    listeners = [start_listener(driver, workflow) for _ in range(2)]

    driver.send_event(name, 7, "first")
    later_listener = start_listener(driver, workflow)
    driver.send_event(name, 7, "second")

    outputs = [driver.wait_until_ended(execution).output for execution in (*listeners, later_listener)]
    assert outputs == ["first", "first", "second"]


@pytest.mark.parametrize("key", [7, "7"])
def test_event_key_is_compared_as_text(driver, name, key):
    listener = start_listener(driver, publish_listener(driver, name))

    driver.send_event(name, 8, "other key")
    driver.send_event(name, key, "same key")

    assert driver.wait_until_ended(listener).output == "same key"


def test_each_buffered_event_resolves_one_wait_in_order(driver, name):
    workflow = publish_listener(driver, name)
    for payload in (1, 2):
        driver.send_event(name, 7, payload)

    assert [driver.wait_until_ended(driver.start_execution(workflow)).output for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("payload", [0, "forty"])
def test_event_that_no_wait_accepts_is_buffered(driver, name, payload):
    workflow = publish_listener(driver, name, schema={"type": "integer"}, when="{{ payload > 0 }}")
    listener = start_listener(driver, workflow)

    driver.send_event(name, 7, payload)
    driver.send_event(name, 7, 40)

    assert driver.wait_until_ended(listener).output == 40
    assert driver.wait_until_ended(driver.start_execution(publish_listener(driver, name))).output == payload


def test_wait_resolved_by_early_callback_consumes_no_event(driver, name):
    listen = node("listen", "wait", {"event": {"name": name, "key": 7}})
    nodes = chain(value("link", "{{ callback_url('listen') }}"), node("gate", "wait"), listen)
    execution = driver.start_execution(driver.publish_workflow(*nodes))
    driver.wait_until_waiting(execution, "gate")
    driver.send_event(name, 7, "event")

    driver.post_callback(execution, driver.list_outputs(execution, "link")[0], "callback")
    driver.resume_wait(execution, "gate")

    assert driver.wait_until_ended(execution).output == "callback"
    assert driver.wait_until_ended(driver.start_execution(publish_listener(driver, name))).output == "event"


def test_sensitive_payload_is_redacted_in_listener(driver, name):
    listener = start_listener(driver, publish_listener(driver, name))
    emit = node("send", "emit", {"name": name, "key": 7, "payload": "{{ prev }}"})

    driver.start_execution(driver.publish_workflow(*chain(value("pin", "1234", sensitive=True), emit)))

    assert driver.wait_until_ended(listener).output == "***"
