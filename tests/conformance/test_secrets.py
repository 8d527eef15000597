"""A secret that reaches an execution as data is also redacted in the executions that it is passed to."""

import pytest

from switchyard.testing.simulation import Simulation
from tests.conformance.drivers import ServerDriver, SimulationDriver
from tests.support.api import generate_name
from tests.support.nodes import node, value
from tests.support.service import run_service

SECRET = "tok-4f9a1c77e2b0"
# Never runs. Only the secrets that a workflow references are detected in its data.
SECRET_REFERENCE = node("unused", "http", {"url": "https://api.invalid/{{ secrets.TOKEN }}"})


@pytest.fixture(scope="module")
def service(postgres):
    """The shared service has no secrets."""
    with run_service(postgres.create_database(), secret_token=SECRET) as service:
        yield service


@pytest.fixture(params=["simulation", "server"])
def driver(request):
    if request.param == "simulation":
        return SimulationDriver(Simulation(secrets={"TOKEN": SECRET}))
    return ServerDriver(request.getfixturevalue("service").api)


def start_with_secret(driver, first_node):
    """Run `first_node` with the secret in `input.note`."""
    workflow = driver.publish_workflow(
        first_node | {"next": {"error": "unused"}},
        SECRET_REFERENCE,
        triggers=[{"type": "webhook", "auth": {"scheme": "none"}}],
        labels={"note": "{{ input.note }}"},
    )
    return driver.post_webhook(workflow, {"note": f"use {SECRET}"})


def test_secret_in_webhook_is_redacted(driver):
    result = driver.wait_until_ended(start_with_secret(driver, value("echo", "{{ input.note }}")))

    assert (result.output, result.labels) == ("use ***", {"note": "use ***"})


def test_secret_is_redacted_in_child(driver):
    child = driver.publish_workflow(value("echo", "{{ input.note }}"), labels={"note": "{{ input.note }}"})

    parent = start_with_secret(driver, node("call", "subflow", {"workflow": child, "input": "{{ input }}"}))

    result = driver.wait_until_ended(driver.get_child(parent))
    assert (result.output, result.labels) == ("use ***", {"note": "use ***"})


@pytest.mark.parametrize("is_buffered", [False, True])
def test_secret_is_redacted_in_event_listener(driver, is_buffered):
    event = {"name": generate_name("event"), "key": 7}
    workflow = driver.publish_workflow(node("listen", "wait", {"event": event}))
    emit = node("send", "emit", event | {"payload": "{{ input.note }}"})

    if is_buffered:
        driver.wait_until_ended(start_with_secret(driver, emit))
        listener = driver.start_execution(workflow)
    else:
        listener = driver.start_execution(workflow)
        driver.wait_until_waiting(listener, "listen")
        start_with_secret(driver, emit)

    assert driver.wait_until_ended(listener).output == "use ***"
