"""Creates the process-wide dependencies and assembles the `AppContext`."""

from functools import partial

from switchyard.observability.tracing import Tracing
from switchyard.orchestration.active_work import InFlightEffects, RunningTurns
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.notifier import Notifier
from switchyard.orchestration.workflow_cache import WorkflowCache
from switchyard.services.auth.principal_cache import PrincipalCache
from switchyard.services.context import AppContext
from switchyard.services.schemas import build_execution_response
from switchyard.settings import Settings
from switchyard.store.database import Database


def create_context(settings: Settings, database: Database, public_url: str, admin_key: str) -> AppContext:
    orchestration = OrchestrationContext(
        database=database,
        workflow_cache=WorkflowCache(database),
        notifier=Notifier(),
        in_flight_effects=InFlightEffects(),
        limits=settings.limits,
        public_url=public_url,
        secrets=settings.secrets,
        build_execution_response=partial(build_execution_response, public_url=public_url),
    )
    return AppContext(
        settings=settings,
        limits=orchestration.limits,
        secrets=orchestration.secrets,
        public_url=public_url,
        admin_key=admin_key,
        database=database,
        workflow_cache=orchestration.workflow_cache,
        notifier=orchestration.notifier,
        tracing=Tracing(),
        principal_cache=PrincipalCache(),
        running_turns=RunningTurns(),
        in_flight_effects=orchestration.in_flight_effects,
        orchestration=orchestration,
    )
