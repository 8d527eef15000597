"""The scheduler: claims messages from the head of the queue, runs their turns sequentially, and commits once."""

from typing import Final
from uuid import UUID

from switchyard.background.crash_detector import CrashDetector
from switchyard.background.polling import get_poll_delay
from switchyard.engine.messages import decode_message
from switchyard.observability import metrics
from switchyard.orchestration.execution_factory import PROCEED_MESSAGE
from switchyard.orchestration.transaction import ExecutionTransaction, run_execution_transaction
from switchyard.orchestration.turn_runner import TurnRunner
from switchyard.services.context import AppContext
from switchyard.store import inbox, locks, pauses
from switchyard.store.database import Connection, UnavailableError
from switchyard.store.inbox import ClaimedExecution
from switchyard.values.statuses import FINAL_STATE_BY_STATUS

# Larger batches give almost no additional throughput.
_MAX_BATCH_MESSAGES: Final = 250
_MIN_BATCH_MESSAGES: Final = 16
_MAX_BATCH_BYTES: Final = 2**25
# The first execution of a batch may run this long, and is then requeued at the tail.
TIME_SLICE_SECONDS: Final = 1.0
# Later executions yield at this limit, so that finished turns are committed. They keep their positions.
_MAX_BATCH_SECONDS: Final = 0.05


class Scheduler:
    """Runs the turns of queued executions in batches. Each process has at most one instance."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._crash_detector = CrashDetector(_MAX_BATCH_MESSAGES)
        # Adapts to what fits in the time limit, since excess messages would only be requeued.
        self._batch_size = _MAX_BATCH_MESSAGES
        self.claimed_message_count = 0

    async def run_once(self) -> None:
        if not await self.run_batch():
            await self._context.notifier.inbox_event.wait(get_poll_delay())

    async def run_batch(self) -> bool:
        """Run one batch. Return whether more messages may be ready."""
        if self._crash_detector.isolated_turns_remaining:
            return await self._context.database.run_in_transaction(self._run_isolated_turn)
        return await self._commit_batch()

    async def _run_isolated_turn(self, lock_connection: Connection) -> bool:
        """Commit a crash count increment, then the turn. A lock on `lock_connection` excludes other replicas."""
        if not await locks.try_lock(lock_connection, locks.CRASH_DETECTION):
            return False
        has_more = await self._commit_batch()
        return await self._commit_batch() if self._crash_detector.marked_execution_id else has_more

    async def _commit_batch(self) -> bool:
        try:
            has_claimed, has_more = await run_execution_transaction(
                self._context.orchestration, self._claim_and_run
            )
        except UnavailableError:
            raise
        except Exception:
            self._crash_detector.on_batch_failed()
            raise
        if has_claimed:
            self._crash_detector.on_batch_committed()
        return has_more

    async def _claim_and_run(self, transaction: ExecutionTransaction) -> tuple[bool, bool]:
        """Return whether any message was claimed, and whether more may be ready."""
        connection = transaction.connection
        self._crash_detector.on_batch_started()
        limit = 1 if self._crash_detector.isolated_turns_remaining else self._batch_size
        claimed, now = await inbox.claim_executions(
            connection, limit, _MAX_BATCH_BYTES, self._context.settings.scheduler == "single"
        )
        if now is None:
            await self._crash_detector.on_empty_claim(connection)
            return False, False
        runner = transaction.create_turn_runner(now)
        await runner.writer.concurrency_limiter.lock_slots(claim.execution for claim in claimed)
        claimed_count = sum(len(claim.messages) for claim in claimed)
        self.claimed_message_count += claimed_count
        if not await self._crash_detector.prepare_batch(connection, runner.writer, claimed):
            return True, True
        deferred_count = await self._run_turns(connection, runner, claimed)
        self._adjust_batch_size(claimed_count, deferred_count)
        return True, claimed_count == limit or sum(map(_estimate_bytes, claimed)) >= _MAX_BATCH_BYTES

    def _adjust_batch_size(self, claimed_count: int, deferred_count: int) -> None:
        """Shrink the batch size to the number of messages processed, or grow it if none were deferred."""
        target_size = claimed_count - deferred_count if deferred_count else self._batch_size * 9 // 8
        self._batch_size = min(_MAX_BATCH_MESSAGES, max(_MIN_BATCH_MESSAGES, target_size))

    async def _run_turns(
        self, connection: Connection, runner: TurnRunner, claimed: list[ClaimedExecution]
    ) -> int:
        """Run the claimed turns. Return the number of messages deferred by the time or size limit."""
        cancelling = await _collect_cancelled_executions(connection, claimed)
        workflows = list({claim.execution.workflow for claim in claimed if claim.workflow_paused})
        paused = await inbox.lock_paused_workflows(connection, workflows) if workflows else set()
        is_first, deferred_count = True, 0
        for claim in claimed:
            execution = claim.execution
            if execution.status in FINAL_STATE_BY_STATUS:
                await runner.writer.record_late_messages(execution, claim.messages.values())
                # It may still hold a slot for an abandoned task.
                runner.writer.concurrency_limiter.release_slot(execution)
                continue
            if execution.id in cancelling:
                execution.held = False
            elif execution.held or execution.workflow in paused:
                runner.writer.requeue_messages(
                    claim,
                    inbox.PAUSED_EXECUTION_TAG
                    if execution.held
                    else inbox.compute_paused_workflow_tag(execution.workflow),
                )
                runner.writer.reset_crash_count(execution)
                continue
            elif not is_first and (runner.is_full or runner.clock() > runner.started_at + _MAX_BATCH_SECONDS):
                runner.writer.requeue_messages(claim)
                deferred_count += len(claim.messages)
                continue
            elif not runner.writer.concurrency_limiter.can_start(execution, next(iter(claim.messages))):
                runner.writer.requeue_messages(claim, execution.concurrency_key)
                runner.writer.reset_crash_count(execution)
                continue
            await self._run_turn(runner, claim, is_first)
            is_first = False
        return deferred_count

    async def _run_turn(self, runner: TurnRunner, claimed: ClaimedExecution, is_first: bool) -> None:
        execution, started_at = claimed.execution, runner.clock()
        token = self._context.running_turns.add(execution.id)
        try:
            turn = await runner.open_turn(execution, token)
            turn.receive(*map(decode_message, claimed.messages.values()))
            await runner.run_turn(
                execution,
                turn,
                started_at + TIME_SLICE_SECONDS if is_first else runner.started_at + _MAX_BATCH_SECONDS,
            )
        finally:
            self._context.running_turns.remove(execution.id)
        metrics.TURN_SECONDS.observe(runner.clock() - started_at)
        runner.writer.save_turn(execution, turn)
        if turn.has_work:
            first_position = next(iter(claimed.messages))
            runner.writer.enqueue_message(
                execution.id,
                PROCEED_MESSAGE,
                position=None if is_first or first_position < 0 else first_position,
            )


def _estimate_bytes(claimed: ClaimedExecution) -> int:
    bodies = claimed.messages.values()
    return sum(map(len, bodies)) + len(bodies) * len(claimed.execution.snapshot or b"")


async def _collect_cancelled_executions(connection: Connection, claimed: list[ClaimedExecution]) -> set[UUID]:
    """Return the executions with a cancel message. Claim all their messages, so that none stays parked."""
    cancelling = {claim.execution.id: claim for claim in claimed if next(iter(claim.messages)) < 0}
    if cancelling:
        paused_ids = [id for id, claim in cancelling.items() if claim.execution.held]
        await pauses.set_execution_flags(connection, paused_ids, False)
        for id, position, body in await inbox.take_messages(connection, list(cancelling)):
            cancelling[id].messages[position] = body
    return set(cancelling)
