"""Health checks and metrics, for load balancers, supervisors and monitoring."""

from fastapi import Response
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routing import PUBLIC, Router
from switchyard.services.monitoring import health
from switchyard.web.responses import respond_json

router = Router("Health", prefix="")


class Health(Struct):
    status: str = "ok"


@router.operation("GET /healthz", PUBLIC, {200: Health})
async def check_health() -> Response:
    """Check that the process responds"""
    return respond_json(Health())


@router.operation("GET /readyz", PUBLIC, {200: Health})
async def check_readiness(context: Context) -> Response:
    """Check that the database is reachable"""
    await health.check_database(context)
    return respond_json(Health())


@router.operation("GET /metrics", ("read",), {200: "text/plain"})
async def get_metrics(context: Context, principal: CurrentPrincipal) -> Response:
    """Get metrics for Prometheus"""
    return Response(
        await health.render_metrics(context, principal),
        media_type=CONTENT_TYPE_PLAIN_0_0_4,
    )
