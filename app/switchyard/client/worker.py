"""A task queue worker that calls a Python function."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Final

from switchyard.client.client import Client
from switchyard.client.errors import ApiError, SwitchyardError
from switchyard.client.models import Json, Task

# The long polling timeout of a claim, and so the maximum latency of `stop` on an idle worker.
_CLAIM_WAIT_SECONDS: Final = 2
# Cancellation is reported in the heartbeat response, so the interval is capped regardless of the lease.
_MAX_HEARTBEAT_INTERVAL_SECONDS: Final = 2
_MAX_TASKS_PER_CLAIM: Final = 100
_MAX_MESSAGE_CHARS: Final = 2000
_LEASE_LOST_STATUSES: Final = (404, 409, 410)

_log: Final = logging.getLogger("switchyard.client")
_task_context: Final[ContextVar[tuple[Task, threading.Event]]] = ContextVar(
    "the task that a Worker is running"
)


class TaskError(Exception):
    """Fails the task with exactly `message`. With `retryable=False`, no further attempt is made."""

    def __init__(self, message: str, *, retryable: bool = True) -> None:
        super().__init__(message)
        self.retryable = retryable


def current_task() -> Task:
    """Return the task of the calling worker function. Its `id` is stable across redeliveries."""
    return _task_context.get()[0]


def task_cancelled(wait: float = 0) -> bool:
    """Return whether the current task is cancelled, blocking for up to `wait` seconds until it is."""
    return _task_context.get()[1].wait(wait)


class Worker:
    """Calls `function` with the input of each task in `queue`. Its return value is the task's output."""

    def __init__(
        self,
        client: Client,
        queue: str,
        function: Callable[[Json], Json],
        *,
        concurrency: int = 1,
        lease: float = 30,
    ) -> None:
        self._client, self._queue, self._function = client, queue, function
        self._concurrency, self._lease = concurrency, lease
        self._stopping, self._abandoning = threading.Event(), threading.Event()
        self._cancel_events: set[threading.Event] = set()

    def run(self) -> None:
        """Process tasks until `stop`, then drain the active ones. Only the first claim raises in an outage."""
        with ThreadPoolExecutor(self._concurrency, "switchyard-task") as pool:
            in_flight: set[Future[None]] = set()
            tasks = self._claim_tasks(self._concurrency, wait_seconds=0)
            _log.info("Working on the queue %s", self._queue)
            while True:
                in_flight |= {pool.submit(self._run_task, task) for task in tasks}
                is_full = len(in_flight) >= self._concurrency
                done, in_flight = wait(in_flight, None if is_full else 0, FIRST_COMPLETED)
                for future in done:
                    future.result()
                if self._stopping.is_set():
                    return
                try:
                    tasks = self._claim_tasks(self._concurrency - len(in_flight), _CLAIM_WAIT_SECONDS)
                except SwitchyardError as error:
                    if isinstance(error, ApiError) and error.status < 500:
                        raise
                    _log.warning("%s. Retrying.", str(error).rstrip("."))
                    tasks = []
                    self._stopping.wait(_CLAIM_WAIT_SECONDS)

    def stop(self, *, abandon: bool = False) -> None:
        """Stop claiming tasks. With `abandon`, also cancel those in flight and leave them for redelivery."""
        self._stopping.set()
        if abandon:
            self._abandoning.set()
            for cancelled in list(self._cancel_events):
                cancelled.set()

    def _claim_tasks(self, free_capacity: int, wait_seconds: float) -> list[Task]:
        return self._client.claim(
            self._queue, limit=min(free_capacity, _MAX_TASKS_PER_CLAIM), lease=self._lease, wait=wait_seconds
        )

    def _run_task(self, task: Task) -> None:
        cancelled, finished = threading.Event(), threading.Event()
        self._cancel_events.add(cancelled)
        _task_context.set((task, cancelled))
        threading.Thread(target=self._send_heartbeats, args=(task, cancelled, finished), daemon=True).start()
        try:
            if not self._abandoning.is_set():
                self._call_and_report(task)
        except SwitchyardError as error:
            if not (isinstance(error, ApiError) and error.status in _LEASE_LOST_STATUSES):
                _log.warning(
                    "Cannot report the result of task %s; it will be redelivered: %s", task.id, error
                )
        finally:
            finished.set()
            self._cancel_events.discard(cancelled)

    def _call_and_report(self, task: Task) -> None:
        try:
            output = self._function(task.input)
        except TaskError as error:
            self._fail_task(task, str(error), error.retryable)
        except Exception as error:
            _log.exception("The task %s failed", task.id)
            self._fail_task(task, f"{type(error).__name__}: {error}", retryable=True)
        else:
            if not self._abandoning.is_set():
                self._complete_task(task, output)

    def _complete_task(self, task: Task, output: Json) -> None:
        try:
            self._client.complete(task, output)
        except (TypeError, ValueError, RecursionError) as error:
            self._fail_task(task, f"the worker's output is not JSON: {error}", retryable=False)
        except ApiError as error:
            if error.status not in (400, 413, 422):
                raise
            self._fail_task(task, f"the worker's output was rejected: {error}", retryable=False)

    def _fail_task(self, task: Task, message: str, retryable: bool) -> None:
        if not self._abandoning.is_set():
            text = message[:_MAX_MESSAGE_CHARS].encode(errors="backslashreplace").decode()
            self._client.fail(task, text, retryable=retryable)

    def _send_heartbeats(self, task: Task, cancelled: threading.Event, finished: threading.Event) -> None:
        while not finished.wait(min(self._lease / 3, _MAX_HEARTBEAT_INTERVAL_SECONDS)):
            try:
                self._client.heartbeat(task)
            except SwitchyardError as error:
                if isinstance(error, ApiError) and error.status < 500:
                    cancelled.set()
                    return
