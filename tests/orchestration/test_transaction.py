"""An `ExecutionTransaction` flushes, commits and notifies in that order, and only for the attempt that succeeds."""

import asyncio
from datetime import UTC, datetime
from unittest.mock import Mock

import asyncpg
import pytest

from switchyard.orchestration.post_commit import PostCommitActions
from switchyard.orchestration.transaction import run_execution_transaction
from switchyard.orchestration.turn_writer import TurnWriter


@pytest.fixture
def steps(monkeypatch):
    recorded = []

    async def flush(_):
        recorded.append("flush")

    monkeypatch.setattr(TurnWriter, "flush", flush)
    monkeypatch.setattr(PostCommitActions, "run", lambda _: recorded.append("notify"))
    return recorded


def run_transaction(steps, *, operation_errors=(), commit_errors=()):
    """Run a transaction whose operation and commit raise the given errors, one per attempt, and then succeed."""
    operation_errors, commit_errors = list(operation_errors), list(commit_errors)

    async def execute(statement):
        steps.append(statement.split()[0])
        if statement == "COMMIT" and commit_errors:
            raise commit_errors.pop()

    async def operation(transaction):
        transaction.create_turn_runner(datetime.now(UTC))
        if operation_errors:
            raise operation_errors.pop()
        return "result"

    context = Mock()
    context.database.run = lambda function, *arguments: function(Mock(execute=execute), *arguments)
    return asyncio.run(run_execution_transaction(context, operation))


def test_flushes_then_commits_then_notifies(steps):
    assert run_transaction(steps) == "result"
    assert steps == ["BEGIN", "flush", "COMMIT", "notify"]


def test_exception_rolls_back_without_flush_or_notification(steps):
    with pytest.raises(KeyError):
        run_transaction(steps, operation_errors=[KeyError()])
    assert steps == ["BEGIN", "ROLLBACK"]


def test_deadlock_is_retried_and_notifies_once(steps):
    assert run_transaction(steps, commit_errors=[asyncpg.DeadlockDetectedError()]) == "result"
    assert steps == ["BEGIN", "flush", "COMMIT", "ROLLBACK", "BEGIN", "flush", "COMMIT", "notify"]


def test_deadlock_is_raised_after_five_attempts(steps):
    with pytest.raises(asyncpg.DeadlockDetectedError):
        run_transaction(steps, operation_errors=[asyncpg.DeadlockDetectedError()] * 6)
    assert steps == ["BEGIN", "ROLLBACK"] * 5
