"""The dependencies and process-wide state that use cases share."""

from dataclasses import dataclass, field

from switchyard.observability.tracing import Tracing
from switchyard.orchestration.active_work import InFlightEffects, RunningTurns
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.notifier import Notifier
from switchyard.orchestration.workflow_cache import WorkflowCache
from switchyard.services.auth.principal_cache import PrincipalCache
from switchyard.settings import Settings
from switchyard.store.database import Database
from switchyard.values.limits import Limits


@dataclass(frozen=True, slots=True, kw_only=True)
class AppContext:
    """Built once per process, by `server.composition.create_context`."""

    settings: Settings
    limits: Limits
    secrets: dict[str, str] = field(repr=False)
    public_url: str
    admin_key: str = field(repr=False)
    database: Database
    workflow_cache: WorkflowCache
    notifier: Notifier
    tracing: Tracing
    principal_cache: PrincipalCache
    running_turns: RunningTurns
    in_flight_effects: InFlightEffects
    # The subset of these dependencies that `switchyard.orchestration` needs.
    orchestration: OrchestrationContext
