"""The worker API: claiming, completing and failing tasks."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.api import assert_status, generate_name
from tests.support.effect_helpers import get_status_and_code
from tests.support.executions import drain_queue, post_action
from tests.support.nodes import node
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def service(effects_service):
    return effects_service


@pytest.fixture(scope="module")
def api(service):
    return service.api


@pytest.fixture
def queue():
    return generate_name()


def build_task_node(queue, max_deliveries=3, **fields):
    return node(
        "job", "task", {"queue": queue, "input": "{{ input }}", "max_deliveries": max_deliveries}, **fields
    )


def claim_tasks(api, queue, **body):
    return assert_status(api.post("/tasks/claim", json={"queue": queue, "wait": 30} | body), 200)["items"]


def post_task_action(api, task, action, **body):
    return api.post(f"/tasks/{task['token']}/{action}", json=body).status_code


def test_tasks_are_claimed_oldest_first_up_to_limit(api, queue):
    workflow = api.publish(build_task_node(queue))
    for number in range(5):
        api.start_execution(workflow, number)
    drain_queue(api)

    assert [[task["input"] for task in claim_tasks(api, queue, limit=3, wait=0)] for _ in range(3)] == [
        [0, 1, 2],
        [3, 4],
        [],
    ]


def test_repeated_result_is_idempotent_and_different_result_conflicts(api, queue):
    id = api.start_execution(api.publish(build_task_node(queue)))
    [task] = claim_tasks(api, queue)

    assert post_task_action(api, task, "heartbeat") == 200
    assert [post_task_action(api, task, "complete", output=number) for number in (1, 1, 2)] == [202, 200, 409]
    assert [post_task_action(api, task, action) for action in ("fail", "heartbeat")] == [409, 409]
    assert api.wait_until_ended(id)["output"] == 1


@pytest.mark.parametrize(("retryable", "attempts"), [(True, 2), (False, 1)])
def test_failure_is_retried_only_if_retryable(api, queue, retryable, attempts):
    id = api.start_execution(api.publish(build_task_node(queue, retry={"max_attempts": 2, "delay": 0})))
    tasks = []

    for _ in range(attempts):
        tasks += claim_tasks(api, queue)
        assert post_task_action(api, tasks[-1], "fail", message="down", retryable=retryable) == 202

    failed = api.wait_until_ended(id)
    assert (get_status_and_code(failed), failed["error"]["message"]) == (("failed", "task"), "down")
    assert [(task["id"], task["attempt"], task["delivery"]) for task in tasks] == [
        (tasks[0]["id"], number + 1, 1) for number in range(attempts)
    ]


def test_expired_lease_consumes_no_attempt_and_fences_worker(api, queue):
    id = api.start_execution(api.publish(build_task_node(queue, 2, retry={"max_attempts": 5, "delay": 0})))
    [first] = claim_tasks(api, queue, lease="10ms")

    [second] = claim_tasks(api, queue, lease="10ms")

    assert (second["id"], second["attempt"], second["delivery"]) == (first["id"], 1, 2)
    assert post_task_action(api, first, "complete") == 409
    assert get_status_and_code(api.wait_until_ended(id)) == ("failed", "lease_lost")


def test_late_result_is_accepted_until_task_is_reclaimed(service, api, queue):
    id = api.start_execution(api.publish(build_task_node(queue)))
    [task] = claim_tasks(api, queue, lease="10ms")
    unleased_task_sql = "SELECT FROM tasks WHERE execution_id = $1 AND leased_until IS NULL"
    wait_until(lambda: service.query(unleased_task_sql, id), "the lease to be lost")

    assert post_task_action(api, task, "complete", output="late") == 202

    assert (api.wait_until_ended(id)["output"], claim_tasks(api, queue, wait=0)) == ("late", [])


def test_timeout_starts_at_claim_and_retry_reschedules_task(api, queue):
    id = api.start_execution(
        api.publish(build_task_node(queue, timeout="100ms", retry={"max_attempts": 2, "delay": 0}))
    )
    assert api.wait_until_waiting(id)["deadline"] is None

    [first], [second] = claim_tasks(api, queue), claim_tasks(api, queue)

    assert (
        second["attempt"],
        post_task_action(api, first, "heartbeat"),
        post_task_action(api, first, "complete"),
    ) == (2, 409, 409)
    assert get_status_and_code(api.wait_until_ended(id)) == ("failed", "timeout")


@pytest.mark.parametrize("is_claimed", [False, True])
def test_operator_resume_revokes_task(service, api, queue, is_claimed):
    id = api.start_execution(api.publish(build_task_node(queue)))
    api.wait_until_waiting(id)
    tasks = claim_tasks(api, queue) if is_claimed else []

    post_action(api, id, "resume", 202, node="job", output="by hand")

    assert claim_tasks(api, queue, wait=0) == []
    assert api.wait_until_ended(id)["output"] == "by hand"
    assert [post_task_action(api, task, "complete") for task in tasks] == [409] * is_claimed
    wait_until(lambda: not service.query("SELECT FROM tasks WHERE execution_id = $1", id), "its row to go")


def test_disconnected_long_poll_claims_no_task(api, queue):
    with pytest.raises(httpx.ReadTimeout):
        api.post("/tasks/claim", json={"queue": queue, "wait": 60}, timeout=0.2)

    with ThreadPoolExecutor() as pool:
        pending_claim = pool.submit(claim_tasks, api, queue)
        api.start_execution(api.publish(build_task_node(queue)))

        assert [task["delivery"] for task in pending_claim.result()] == [1]
