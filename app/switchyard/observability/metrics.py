"""Prometheus metrics, and the log line for each ended execution. Neither contains user data."""

import collections
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple
from uuid import UUID

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from switchyard.store.gauges import Gauges
from switchyard.values.statuses import FINAL_STATE_BY_STATUS

log = structlog.get_logger()

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY: Final = CollectorRegistry()

_EXECUTIONS_ENDED: Final = Counter(
    "switchyard_executions_ended",
    "Executions that this replica has ended.",
    ["workflow", "status"],
    registry=REGISTRY,
)
_COMPENSATION_FAILURES: Final = Counter(
    "switchyard_undo_failures", "Compensations that failed on this replica.", ["workflow"], registry=REGISTRY
)
TURN_SECONDS: Final = Histogram(
    "switchyard_turn_seconds",
    "Duration of one turn of an execution.",
    buckets=(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3),
    registry=REGISTRY,
)
CALL_SECONDS: Final = Histogram(
    "switchyard_call_seconds",
    "Duration of one attempt of an http, email or script node.",
    ["type", "outcome"],
    buckets=(0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
    registry=REGISTRY,
)
CALLS_IN_FLIGHT: Final = Gauge(
    "switchyard_calls_in_flight", "Calls in flight on this replica.", registry=REGISTRY
)

_GAUGE_DESCRIPTIONS: Final = {
    "queue_paused": "1 while the queue is paused.",
    "queue_depth": "Executions that are ready to run.",
    "queue_age_seconds": "Time that the oldest ready execution has been queued.",
    "parked_executions": "Executions blocked by a pause or a concurrency limit.",
    "open_waits": "Open waits for a callback, event, approval, task, child execution or timer.",
    "timer_lag_seconds": "Time by which the earliest timer is overdue.",
    "pending_calls": "Calls waiting for capacity or for a rate limit.",
    "pending_tasks": "Tasks waiting for a worker.",
}
_GAUGES: Final = {
    name: Gauge(f"switchyard_{name}", _GAUGE_DESCRIPTIONS[name], registry=REGISTRY) for name in Gauges._fields
}


class ExecutionOutcome(NamedTuple):
    execution: UUID
    workflow: str
    status: str
    code: str | None
    node: str | None


def record_outcomes(outcomes: list[ExecutionOutcome]) -> None:
    for labels, count in collections.Counter(
        [(outcome.workflow, outcome.status) for outcome in outcomes]
    ).items():
        _EXECUTIONS_ENDED.labels(*labels).inc(count)
    for id, workflow, status, code, node in outcomes:
        if code is None:
            log.debug("execution ended", execution=str(id), workflow=workflow, status=status)
        else:
            log.info(
                "execution ended",
                execution=str(id),
                workflow=workflow,
                status=status,
                code=code[:100],
                node=node,
            )


def record_compensation_failures(counts: Mapping[str, int]) -> None:
    for workflow, count in counts.items():
        _COMPENSATION_FAILURES.labels(workflow).inc(count)


def initialize_counters(workflows: Iterable[str]) -> None:
    """Export each series at 0 before its first increment, which `increase()` would otherwise miss."""
    for workflow in workflows:
        _COMPENSATION_FAILURES.labels(workflow)
        for status in FINAL_STATE_BY_STATUS:
            _EXECUTIONS_ENDED.labels(workflow, status)


def set_gauges(gauges: Gauges) -> None:
    for name, value in gauges._asdict().items():
        _GAUGES[name].set(value)
