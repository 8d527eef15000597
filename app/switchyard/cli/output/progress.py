"""Prints an execution's live progress on standard error."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from switchyard.cli.output.execution import describe_wait, format_failure, format_run_duration
from switchyard.cli.output.terminal import (
    build_line,
    get_status_icon,
    print_stderr,
    stderr_console,
    style_by_status,
)
from switchyard.client import Client, Execution, StageEvent
from switchyard.client.models import Event
from switchyard.nodes.awaited import EXTERNAL_INPUTS, get_awaited
from switchyard.values.formatting import format_count

# Further runs of a node are only counted, so that a long loop does not flood the terminal.
_MAX_LINES_PER_NODE: Final = 3
_MAX_NODES_IN_STATUS: Final = 3
_BATCH_INTERVAL_SECONDS: Final = 0.2
_MAX_BUFFERED_EVENTS: Final = 10_000


def follow_execution(client: Client, id: str, show_stages: bool = False) -> Execution:
    """Print progress until execution `id` ends, and return it."""
    progress = _ProgressReporter(client, id, show_stages)
    with stderr_console.status("") as spinner:
        for events in _batch_events(client.stream(id)):
            progress.handle_events(events)
            spinner.update(build_line((progress.format_status_line(), "dim")))
    execution = client.get(id)
    duration_text = f" in {format_run_duration(execution)}" if execution.started_at else ""
    print_stderr(
        get_status_icon(execution.status),
        (execution.workflow, "bold"),
        " ",
        style_by_status(execution.status),
        (f"{duration_text}, {format_count(progress.finished_run_count, 'node run')}", "dim"),
        f": {format_failure(execution.error)}" if execution.error else "",
    )
    return execution


class _ProgressReporter:
    def __init__(self, client: Client, id: str, show_stages: bool) -> None:
        self._client, self._id, self._show_stages = client, id, show_stages
        self._open_runs: dict[int, StageEvent] = {}
        self._line_counts: Counter[tuple[str, str]] = Counter()
        self._printed_wait_ids: set[str] = set()
        self._status = "queued"
        self.finished_run_count = 0

    def handle_events(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, StageEvent):
                self._handle_stage_event(event)
            else:
                self._status = event.status
        if self._open_runs:
            self._print_new_waits()

    def format_status_line(self) -> str:
        newest = islice(reversed(self._open_runs.values()), _MAX_NODES_IN_STATUS)
        # Events report completed stages, so a node whose last event is `pre_process` is in `process`.
        nodes = [f"{event.node}: {event.stage.replace('pre_process', 'process')}" for event in newest]
        return " · ".join(
            [*(nodes or [self._status]), f"{format_count(self.finished_run_count, 'node run')} done"]
        )

    def _handle_stage_event(self, event: StageEvent) -> None:
        if self._show_stages:
            print_stderr((f"{event.seq:>4} ", "dim"), event.node, (f" {event.stage}", "dim"))
        if event.stage not in ("completed", "error"):
            self._open_runs[event.seq] = event
            return
        self._open_runs.pop(event.seq, None)
        self.finished_run_count += 1
        if not self._show_stages and self._consume_line_quota(event.node, event.stage):
            print_stderr(get_status_icon(event.stage), event.node)

    def _print_new_waits(self) -> None:
        execution = self._client.get(self._id)
        for wait in execution.waiting:
            needs_external_input = get_awaited(wait.type) in EXTERNAL_INPUTS
            if wait.id not in self._printed_wait_ids and (
                needs_external_input or self._consume_line_quota(wait.node, "waiting")
            ):
                for segments in describe_wait(self._client, execution, wait):
                    print_stderr(*segments)
        self._printed_wait_ids = {wait.id for wait in execution.waiting}

    def _consume_line_quota(self, node: str, status: str) -> bool:
        self._line_counts[node, status] += 1
        return self._line_counts[node, status] <= _MAX_LINES_PER_NODE


def _batch_events(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Yield `events` in timed batches. A thread reads them, since the stream has no non-blocking read."""
    buffer: queue.Queue[Event | Exception | None] = queue.Queue(_MAX_BUFFERED_EVENTS)

    def read_events() -> None:
        try:
            for event in events:
                buffer.put(event)
            buffer.put(None)
        except Exception as error:
            buffer.put(error)

    threading.Thread(target=read_events, daemon=True).start()
    while True:
        batch, item = [], buffer.get()
        deadline = time.monotonic() + _BATCH_INTERVAL_SECONDS
        while item is not None and not isinstance(item, Exception):
            batch.append(item)
            if (remaining_seconds := deadline - time.monotonic()) <= 0:
                break
            try:
                item = buffer.get(timeout=remaining_seconds)
            except queue.Empty:
                break
        if isinstance(item, Exception):
            raise item
        yield batch
        if item is None:
            return
