"""The readiness check and the Prometheus metrics."""

from prometheus_client import generate_latest

from switchyard.observability import metrics
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.store import gauges
from switchyard.store.database import ping_database


async def check_database(context: AppContext) -> None:
    await context.database.run(ping_database)


async def render_metrics(context: AppContext, principal: Principal) -> bytes:
    """Return the metrics in the Prometheus text format."""
    principal.require_scope("read")
    principal.require_unrestricted_access()
    metrics.set_gauges(await context.database.run(gauges.read_gauges))
    metrics.initialize_counters(await context.database.run(gauges.list_workflow_keys))
    metrics.CALLS_IN_FLIGHT.set(len(context.in_flight_effects))
    return generate_latest(metrics.REGISTRY)
