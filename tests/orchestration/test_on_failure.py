"""The `on_failure` handler workflow."""

import pytest

from tests.support.api import generate_name
from tests.support.executions import drain_queue
from tests.support.nodes import node, value
from tests.support.waiting import wait_until

FAIL_NODE = node("broken", "fail", {"message": "no"})


def drain_and_list_executions(api, workflow):
    for _ in range(4):  # Each drain runs one more level of child or handler executions.
        drain_queue(api)
    return api.list_items("/executions", workflow=workflow)


@pytest.mark.parametrize(
    ("last_node", "expected_count"),
    [
        (FAIL_NODE, 1),
        (value("last", "{{ 1 / 0 }}"), 1),
        (node("last", "end", {"status": "failed"}), 1),
        (node("last", "end", {"status": "rejected"}), 0),
        (node("last", "end", {"status": "cancelled"}), 0),
        (value("last", 1), 0),
    ],
)
def test_handler_receives_execution_only_on_failure_or_error(api, last_node, expected_count):
    handler = api.publish(value("seen", ["{{ input }}", "{{ trigger.type }}"]))

    ended = api.run_workflow(api.publish(last_node, on_failure=handler), {"order": 7})

    assert [
        api.wait_until_ended(item["id"])["output"] for item in drain_and_list_executions(api, handler)
    ] == [[ended, "failure"]] * expected_count


def test_handler_and_its_children_start_no_further_handler(api):
    workflow = generate_name()
    handler = api.publish(node("child", "subflow", {"workflow": workflow}), on_failure=workflow)
    api.publish(FAIL_NODE, key=workflow, on_failure=handler)

    api.run_workflow(workflow)

    assert [len(drain_and_list_executions(api, item)) for item in (handler, workflow)] == [1, 2]


@pytest.mark.parametrize("fields", [None, {"input_schema": False}, {"labels": {"x": "{{ input.missing }}"}}])
def test_handler_start_error_is_logged_and_original_error_is_kept(service, api, fields):
    handler = generate_name() if fields is None else api.publish(value("one", 1), **fields)

    ended = api.run_workflow(api.publish(FAIL_NODE, on_failure=handler))

    assert ended["error"]["message"] == "no"
    wait_until(lambda: any(handler in line and ended["id"] in line for line in service.log.splitlines()))
