"""Task routes for external workers."""

from typing import Annotated, Any, Final

from fastapi import Request, Response
from pydantic import Field

from switchyard.api.dependencies import Context, CurrentPrincipal
from switchyard.api.routes.triggers import Accepted
from switchyard.api.routing import Router
from switchyard.nodes.base import Key
from switchyard.services.schemas import Page
from switchyard.services.waits import task_delivery
from switchyard.values.durations import Duration
from switchyard.web.body_reader import RequestBody
from switchyard.web.responses import respond_json

router = Router("Tasks")

_RESULT_RESPONSES: Final = {202: Accepted, 200: Accepted}


class ClaimBody(RequestBody):
    queue: Key = Field(examples=["deploys"])
    limit: int = Field(1, ge=1, le=1000, description="The maximum number of tasks to claim.")
    lease: Annotated[Duration, Field(gt=0)] = Field(
        60.0, description="The lease duration of each task. A heartbeat renews it."
    )
    wait: Annotated[Duration, Field(le=60)] = Field(
        0.0, description="The long polling timeout, up to 60 seconds."
    )


class CompleteBody(RequestBody):
    output: Any = Field(None, examples=[{"release": "2.4.1"}])


class FailBody(RequestBody):
    message: str = Field("the worker failed", examples=["The registry is down"])
    retryable: bool = Field(True, description="Whether the node's `retry` policy may repeat it.")


@router.operation("POST /tasks/claim", ("work",), {200: Page[task_delivery.Task]})
async def claim_tasks(
    request: Request, context: Context, principal: CurrentPrincipal, body: ClaimBody
) -> Response:
    """Claim tasks from a queue"""
    claimed = await task_delivery.claim_tasks(
        context,
        principal,
        body.queue,
        body.limit,
        body.lease,
        body.wait,
        request.is_disconnected,
    )
    return respond_json(Page(claimed))


@router.operation("POST /tasks/{token}/complete", ("work",), _RESULT_RESPONSES, (409,))
async def complete_task(
    context: Context, principal: CurrentPrincipal, token: str, body: CompleteBody
) -> Response:
    """Complete a task

    A repeated request gets 200.
    """
    is_new = await task_delivery.complete_task(context, principal, token, body.output)
    return respond_json(Accepted(), 202 if is_new else 200)


@router.operation("POST /tasks/{token}/fail", ("work",), _RESULT_RESPONSES, (409,))
async def fail_task(context: Context, principal: CurrentPrincipal, token: str, body: FailBody) -> Response:
    """Fail a task

    A repeated request gets 200.
    """
    is_new = await task_delivery.fail_task(context, principal, token, body.message, body.retryable)
    return respond_json(Accepted(), 202 if is_new else 200)


@router.operation("POST /tasks/{token}/heartbeat", ("work",), {200: Accepted}, (409,))
async def renew_task(context: Context, principal: CurrentPrincipal, token: str) -> Response:
    """Renew a task's lease

    A 409 means that the lease is lost: stop working on the task.
    """
    await task_delivery.renew_lease(context, principal, token)
    return respond_json(Accepted())
