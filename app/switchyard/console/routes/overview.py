"""The overview page: queue depth, throughput, failures and the longest waits."""

from datetime import timedelta
from typing import Final, Literal

from fastapi import Response

from switchyard.console import charts
from switchyard.console.request import ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.services.executions import execution_control
from switchyard.services.monitoring import overview
from switchyard.store.overview import MAX_COUNTED_ROWS

router = ConsoleRouter()

Period = Literal["hour", "day", "week"]
_PERIODS: Final[dict[Period, timedelta]] = {
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
}


@router.register_route("GET /", "read", "approve", "trigger")
async def show_overview(request: ConsoleRequest, period: Period = "hour") -> Response:
    if not request.has_any_scope("read"):
        return request.redirect_to("/approvals" if request.has_any_scope("approve") else "/executions")
    stats = await overview.get_overview(request.context, request.principal, _PERIODS[period])
    return request.render_page(
        "overview.html",
        load=stats.load,
        histogram=stats.histogram,
        failure_groups=stats.failure_groups,
        are_failures_sampled=stats.are_failures_sampled,
        waits=stats.waits,
        are_waits_sampled=stats.are_waits_sampled,
        chart=charts.build_status_chart(stats.histogram),
        period=period,
        periods=_PERIODS,
        max_count=MAX_COUNTED_ROWS,
    )


@router.register_route("POST /queue/{action}", "operate")
async def pause_or_resume_queue(request: ConsoleRequest, action: Literal["pause", "resume"]) -> Response:
    await execution_control.set_queue_paused(request.context, request.principal, action == "pause")
    return request.redirect_to("/")
