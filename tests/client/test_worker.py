import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from switchyard.client import ApiError, Client, TaskError, Worker, current_task, task_cancelled
from tests.client.tasks import publish_task_workflow
from tests.support.service import ADMIN_KEY
from tests.support.waiting import TIMEOUT_SECONDS, wait_until


@contextmanager
def run_worker(client, queue, function, **options):
    worker = Worker(client, queue, function, **options)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(worker.run)
        try:
            yield worker
        finally:
            worker.stop(abandon=True)
        future.result()


def test_an_exception_fails_the_attempt_and_a_result_completes_it(client, api):
    def double(input):
        return input * 2 // (current_task().attempt - 1)

    name = publish_task_workflow(api, retry={"max_attempts": 2, "delay": 0})

    with run_worker(client, name, double):
        assert client.run(name, 21).output == 42


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (TaskError("no such order", retryable=False), "no such order"),
        ({1, 2}, "not JSON"),
        ("x" * 2**24, "rejected"),
    ],
    ids=["raised", "a set", "too large"],
)
def test_non_retryable_errors_fail_after_one_attempt(client, api, outcome, message):
    def function(_):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    name = publish_task_workflow(api, retry={"max_attempts": 3, "delay": 0})
    with run_worker(client, name, function):
        execution = client.run(name)

    assert message in execution.error.message
    assert [run.attempts for run in client.node_runs(execution.id)] == [1]


def test_tasks_run_in_parallel_up_to_concurrency(client, api):
    name, barrier, threads = publish_task_workflow(api), threading.Barrier(3, timeout=TIMEOUT_SECONDS), set()

    def wait_at_barrier(_):
        threads.add(threading.get_ident())
        return barrier.wait()

    ids = [client.start(name).id for _ in range(6)]
    with run_worker(client, name, wait_at_barrier, concurrency=3):
        assert sorted(client.wait(id).output for id in ids) == [0, 0, 1, 1, 2, 2]
    assert len(threads) == 3


def test_heartbeats_extend_lease(client, api):
    def outlive_lease(_):
        time.sleep(2.5)
        return current_task().delivery

    name = publish_task_workflow(api)
    with run_worker(client, name, outlive_lease, lease=1, concurrency=2):
        assert client.run(name).output == 1


def test_task_cancelled_reports_cancellation(client, api):
    name, started, cancel_results = publish_task_workflow(api), threading.Event(), []

    def wait_for_cancel(_):
        started.set()
        cancel_results.append(task_cancelled(wait=TIMEOUT_SECONDS))

    with run_worker(client, name, wait_for_cancel, lease=1):
        id = client.start(name).id
        assert started.wait(TIMEOUT_SECONDS)
        client.cancel(id)
        assert wait_until(lambda: cancel_results) == [True]


def test_worker_survives_server_restart(start_service):
    service = start_service()
    name = publish_task_workflow(service.api)

    with Client(service.url, ADMIN_KEY, patience=0) as client, run_worker(client, name, str):
        assert service.api.run_workflow(name, 1)["output"] == "1"
        service.kill()
        assert service.start().api.run_workflow(name, 2)["output"] == "2"


def test_invalid_key_stops_worker(service):
    with Client(service.url, "wrong") as client, pytest.raises(ApiError) as caught:
        Worker(client, "any", str).run()

    assert caught.value.status == 401
