"""Detecting an execution that crashes the process must add little overhead for healthy executions."""

import asyncio

import pytest

from switchyard.background.scheduler import Scheduler
from switchyard.server.composition import create_context
from switchyard.settings import Settings
from switchyard.store import inbox
from switchyard.store.database import Database
from tests.support.nodes import value

BACKLOG_SIZE = 40


@pytest.fixture
def backlogged_service(start_service):
    service = start_service(scheduler="off")
    workflow = service.api.publish(value("answer", 42))
    for _ in range(BACKLOG_SIZE):
        service.api.start_execution(workflow)
    return service


def run_schedulers(service, replicas):
    """Run `replicas` schedulers round-robin until the queue is empty. Return the number of rounds."""

    async def run():
        async with Database(service.database_url) as database:
            contexts = [
                create_context(Settings(scheduler="shared"), database, service.url, "")
                for _ in range(replicas)
            ]
            schedulers, round_count = [Scheduler(context) for context in contexts], 0
            while not await database.run(inbox.is_empty):
                round_count += 1
                for scheduler in schedulers:
                    await scheduler.run_batch()
            return round_count

    return asyncio.run(run())


def list_statuses_and_crash_counts(service):
    return list(map(tuple, service.query("SELECT DISTINCT status, crash_count FROM executions")))


def test_backlog_at_startup_runs_in_batches(backlogged_service):
    assert run_schedulers(backlogged_service, replicas=1) < BACKLOG_SIZE / 2
    assert list_statuses_and_crash_counts(backlogged_service) == [("completed", 0)]


def test_crash_counts_do_not_accumulate_across_replicas(backlogged_service):
    backlogged_service.query(
        "UPDATE executions SET crash_count = 1"
    )  # The state after a crash just after startup.

    assert run_schedulers(backlogged_service, replicas=4) >= BACKLOG_SIZE / 4
    assert list_statuses_and_crash_counts(backlogged_service) == [("completed", 0)]
