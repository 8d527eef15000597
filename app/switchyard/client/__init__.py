"""A Python client for Switchyard's HTTP API.

with Client() as client:
    print(client.run("hello", {"name": "Ada"}).output)
"""

from switchyard.client.client import Client
from switchyard.client.errors import ApiError, ConfigurationError, SwitchyardError, UnreachableError
from switchyard.client.models import (
    ApiKey,
    Approval,
    BulkCount,
    Execution,
    ExecutionSummary,
    Failure,
    Filters,
    NodeRun,
    OpenWait,
    QueueStatus,
    Remark,
    StageEvent,
    StatusEvent,
    Task,
    Workflow,
)
from switchyard.client.worker import TaskError, Worker, current_task, task_cancelled

__all__ = [
    "ApiError",
    "ApiKey",
    "Approval",
    "BulkCount",
    "Client",
    "ConfigurationError",
    "Execution",
    "ExecutionSummary",
    "Failure",
    "Filters",
    "NodeRun",
    "OpenWait",
    "QueueStatus",
    "Remark",
    "StageEvent",
    "StatusEvent",
    "SwitchyardError",
    "Task",
    "TaskError",
    "UnreachableError",
    "Worker",
    "Workflow",
    "current_task",
    "task_cancelled",
]
