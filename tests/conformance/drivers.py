"""One interface to the simulation and to a server. Both raise `RequestError` for a rejected request."""

from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import pytest

from switchyard.engine.history import ActionRecorded
from switchyard.values.errors import RequestError
from tests.support.api import generate_name
from tests.support.simulation import publish_workflow
from tests.support.waiting import wait_until


class Result(NamedTuple):
    status: str
    output: Any
    error: Any
    labels: dict[str, str]


class Driver(Protocol):
    """An `execution` or a `wait` is an opaque handle that the same driver has returned."""

    # The actor of `resume_wait` and `cancel_execution`.
    operator_name: str

    def publish_workflow(self, *nodes, **fields) -> str: ...
    def disable_workflow(self, workflow): ...
    def start_execution(self, workflow, input=None): ...
    def post_webhook(self, workflow, input, headers=None):
        """Return the execution, or None if the request is ignored."""

    def send_event(self, name, key, payload): ...
    def wait_until_waiting(self, execution, node, count=1):
        """Return the first open wait of `node`, once it has `count` of them."""

    def wait_until_ended(self, execution) -> Result: ...
    def get_child(self, execution): ...
    def list_outputs(self, execution, node) -> list: ...
    def list_actions(self, execution) -> list[str]:
        """Return the actions after the trigger."""

    def post_callback(self, execution, url, payload) -> str: ...
    def submit_decision(self, execution, wait, assignee, decision, data=None): ...
    def resume_wait(self, execution, node, status="completed", output=None): ...
    def cancel_execution(self, execution, reason=None): ...


@contextmanager
def expect_rejection(status, code, message=None):
    with pytest.raises(RequestError, match=message) as raised:
        yield
    assert (raised.value.status, raised.value.code) == (status, code)


class SimulationDriver(Driver):
    operator_name = "operator"

    def __init__(self, simulation):
        self._simulation = simulation

    def publish_workflow(self, *nodes, **fields):
        workflow = generate_name()
        publish_workflow(self._simulation, workflow, {"nodes": list(nodes), **fields})
        return workflow

    def disable_workflow(self, workflow):
        self._simulation.disable_workflow(workflow)

    def start_execution(self, workflow, input=None):
        return self._simulation.start_execution(workflow, input or {})

    def post_webhook(self, workflow, input, headers=None):
        return self._simulation.receive_webhook(workflow, input, headers or {}, {})

    def send_event(self, name, key, payload):
        self._simulation.emit_event(name, key, payload)

    def wait_until_waiting(self, execution, node, count=1):
        waits = [wait for wait in execution.open_waits if wait.node == node]
        assert len(waits) == count
        return waits[0]

    def wait_until_ended(self, execution):
        assert execution.status not in ("queued", "in_progress")
        return Result(execution.status, execution.output, execution.error, execution.labels)

    def get_child(self, execution):
        [child] = execution.children
        return child

    def list_outputs(self, execution, node):
        return [node_run.output for node_run in execution.list_node_runs(node)]

    def list_actions(self, execution):
        return [entry.action for entry in execution.history if isinstance(entry, ActionRecorded)]

    def post_callback(self, execution, url, payload):
        return execution.post_callback(url, payload)

    def submit_decision(self, execution, wait, assignee, decision, data=None):
        execution.submit_decision(wait, assignee, decision, data=data)

    def resume_wait(self, execution, node, status="completed", output=None):
        execution.resume_wait(node, status, output)

    def cancel_execution(self, execution, reason=None):
        execution.cancel(reason)


class ServerDriver(Driver):
    operator_name = "admin"

    def __init__(self, api):
        self._api = api

    def publish_workflow(self, *nodes, **fields):
        return self._api.publish(*nodes, **fields)

    def disable_workflow(self, workflow):
        self._api.patch(f"/workflows/{workflow}", json={"enabled": False}).raise_for_status()

    def start_execution(self, workflow, input=None):
        return self._post(f"/workflows/{workflow}/executions", {"input": input or {}}).json()["id"]

    def post_webhook(self, workflow, input, headers=None):
        return self._post(f"/hooks/{workflow}", input, headers).json().get("id")

    def send_event(self, name, key, payload):
        self._post("/events", {"name": name, "key": key, "payload": payload})

    def wait_until_waiting(self, execution, node, count=1):
        def find_wait():
            waits = [wait for wait in self._api.get_execution(execution)["waiting"] if wait["node"] == node]
            return waits[0] if len(waits) == count else None

        return wait_until(find_wait, f"{count} open waits at {node}")

    def wait_until_ended(self, execution):
        ended = self._api.wait_until_ended(execution)
        return Result(*(ended[field] for field in Result._fields))

    def get_child(self, execution):
        [child] = wait_until(lambda: self._api.list_items("/executions", parent_id=execution), "a child")
        return child["id"]

    def list_outputs(self, execution, node):
        return [run["output"] for run in self._api.list_node_runs(execution) if run["node"] == node]

    def list_actions(self, execution):
        trigger, *actions = [
            entry["action"] for entry in self._api.list_items(f"/executions/{execution}/actions")
        ]
        assert trigger == "trigger"
        return actions

    def post_callback(self, execution, url, payload):
        response = self._post(url, payload)
        if response.json().get("ignored"):
            return "ignored"
        return {202: "accepted", 200: "repeated"}[response.status_code]

    def submit_decision(self, execution, wait, assignee, decision, data=None):
        body = {"assignee": assignee, "decision": decision, "data": data}
        self._post(f"/approvals/{wait['id']}/decisions", body)

    def resume_wait(self, execution, node, status="completed", output=None):
        body = {"node": node, "status": status} | ({} if output is None else {"output": output})
        self._post(f"/executions/{execution}/resume", body)

    def cancel_execution(self, execution, reason=None):
        self._post(f"/executions/{execution}/cancel", {"reason": reason})

    def _post(self, url, body, headers=None):
        response = self._api.post(url, json=body, headers=headers)
        if response.is_client_error:
            error = RequestError(response.json()["detail"], response.json()["code"])
            error.status = response.status_code
            raise error
        return response.raise_for_status()
