"""The dependencies of the code that runs turns and writes their results."""

from collections.abc import Callable
from dataclasses import dataclass, field

from switchyard.orchestration.active_work import InFlightEffects
from switchyard.orchestration.notifier import Notifier
from switchyard.orchestration.workflow_cache import WorkflowCache
from switchyard.store.database import Database
from switchyard.store.executions import ExecutionRow
from switchyard.values.limits import Limits


@dataclass(frozen=True, slots=True, kw_only=True)
class OrchestrationContext:
    database: Database
    workflow_cache: WorkflowCache
    notifier: Notifier
    in_flight_effects: InFlightEffects
    limits: Limits
    public_url: str
    secrets: dict[str, str] = field(repr=False)
    # Builds the API's representation of an execution, which is the input of an `on_failure` handler.
    build_execution_response: Callable[[ExecutionRow], object]
