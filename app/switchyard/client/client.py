"""The API client, with one method per operation."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Final, Literal, Self, Unpack
from urllib.parse import quote
from uuid import uuid4

import httpx
from msgspec import UNSET, Struct, field

from switchyard.client import events
from switchyard.client.discovery import find_server
from switchyard.client.models import (
    ApiKey,
    Approval,
    BulkCount,
    Event,
    Execution,
    ExecutionSummary,
    Filters,
    Json,
    NodeRun,
    Page,
    QueueStatus,
    Remark,
    Task,
    Workflow,
)
from switchyard.client.transport import Transport, omit_none, quote_segment

# Well below the usual 60 s response timeout of proxies.
_MAX_LONG_POLL_SECONDS: Final = 25
_PRINTABLE_ASCII: Final = "".join(map(chr, range(0x21, 0x7F)))

Definition = dict[str, Json] | str | bytes
RetryFrom = Literal["stopped", "start", "undo"]


class _ValidationResult(Struct):
    warnings: list[Remark]


class _BulkResult(Struct):
    count: int
    skipped: dict[str, int] = field(default_factory=dict)


class Client:
    """A thread-safe client for the HTTP API.

    `url` and `key` default to SWITCHYARD_URL and SWITCHYARD_KEY, and then to a server on this machine.
    An idempotent request is retried for up to `patience` seconds while the service is unavailable.
    With `decimals`, a non-integer number in an input or output is decoded as a Decimal instead of a float.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        patience: float = 30,
        decimals: bool = False,
    ) -> None:
        self._transport = Transport(*find_server(url, key), timeout, patience, decimals)
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    # Workflows

    def publish(self, key: str, definition: Definition, *, syntax: str = "yaml") -> tuple[Workflow, bool]:
        """Publish `definition`, a dict or source in `syntax`. Return the workflow and whether it changed."""
        response = self._send_definition(f"PUT /workflows/{quote_segment(key)}", definition, syntax)
        return self._transport.decode_response(response, Workflow), response.status_code == 201

    def validate(self, definition: Definition, *, syntax: str = "yaml") -> list[Remark]:
        """Return the warnings for `definition`. If it is invalid, raise an ApiError with `errors`."""
        response = self._send_definition("POST /workflows/validate", definition, syntax)
        return self._transport.decode_response(response, _ValidationResult).warnings

    def workflows(self) -> Iterator[Workflow]:
        return self._transport.paginate("/workflows", Page[Workflow], None)

    def switch_workflow(
        self, key: str, *, enabled: bool | None = None, paused: bool | None = None
    ) -> Workflow:
        body = omit_none(enabled=enabled, paused=paused)
        return self._transport.decode_response(
            self._transport.send_request(f"PATCH /workflows/{quote_segment(key)}", body, idempotent=True),
            Workflow,
        )

    # Executions

    def start(
        self,
        workflow: str,
        input: Json = UNSET,
        *,
        labels: Mapping[str, str] | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
        wait: float = 0,
    ) -> Execution:
        """Start an execution. Resent requests are deduplicated, as are calls with one `idempotency_key`."""
        response = self._transport.send_request(
            f"POST /workflows/{quote_segment(workflow)}/executions",
            omit_none(labels=labels and dict(labels), version=version) | _omit_unset(input=input),
            query={"wait": wait},
            headers=_build_idempotency_header(idempotency_key),
            idempotent=True,
            long_poll_seconds=wait,
        )
        return self._transport.decode_response(response, Execution)

    def run(
        self,
        workflow: str,
        input: Json = UNSET,
        *,
        labels: Mapping[str, str] | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
        timeout: float = math.inf,
    ) -> Execution:
        """Call `start`, then `wait`. A repeated `idempotency_key` may return a `pruned` execution."""
        deadline = time.monotonic() + timeout
        execution = self.start(
            workflow,
            input,
            labels=labels,
            version=version,
            idempotency_key=idempotency_key,
            wait=_get_long_poll_seconds(deadline),
        )
        return execution if execution.ended else self.wait(execution.id, deadline - time.monotonic())

    def get(self, id: str, *, wait: float = 0) -> Execution:
        response = self._transport.send_request(
            f"GET /executions/{quote_segment(id)}", query={"wait": wait}, long_poll_seconds=wait
        )
        return self._transport.decode_response(response, Execution)

    def wait(self, id: str, timeout: float = math.inf) -> Execution:
        """Return the execution once it ends, with any status. A TimeoutError does not cancel it."""
        deadline = time.monotonic() + timeout
        while not (execution := self.get(id, wait=_get_long_poll_seconds(deadline))).ended:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the execution {id} is still {execution.status}")
        return execution

    def stream(self, id: str, *, after: int | None = None) -> Iterator[Event]:
        """Yield each event once, from the start or after event id `after`, until the execution ends."""
        return events.stream_events(
            self._transport, f"/executions/{quote_segment(id)}/events", after, lambda: self.get(id).ended
        )

    def executions(
        self, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Iterator[ExecutionSummary]:
        """Yield the matching executions, newest first. Pages are fetched lazily."""
        return self._transport.paginate(
            "/executions", Page[ExecutionSummary], limit, **_build_filter_query(filters)
        )

    def node_runs(
        self, id: str, *, node: str | None = None, status: str | None = None, limit: int | None = None
    ) -> Iterator[NodeRun]:
        return self._transport.paginate(
            f"/executions/{quote_segment(id)}/nodes", Page[NodeRun], limit, node=node, status=status
        )

    # Execution control

    def cancel(self, id: str, reason: str | None = None, *, force: bool = False) -> Execution:
        """Cancel the execution. It stays in progress during compensation, which `force` skips."""
        return self._send_action(id, "cancel", omit_none(reason=reason, force=force), idempotent=True)

    def pause(self, id: str) -> Execution:
        return self._send_action(id, "pause", None, idempotent=True)

    def resume(
        self,
        id: str,
        *,
        node: str | None = None,
        wait: str | None = None,
        status: Literal["completed", "failed", "cancelled"] | None = None,
        output: Json = UNSET,
    ) -> Execution:
        """Resume a paused execution, or resolve the wait identified by `node` or `wait`."""
        return self._send_action(
            id, "resume", omit_none(node=node, wait=wait, status=status) | _omit_unset(output=output) or None
        )

    def retry(
        self,
        id: str,
        *,
        from_: RetryFrom = "stopped",
        version: int | None = None,
        new_idempotency_keys: bool = False,
    ) -> Execution:
        """Return the new execution. `from_="undo"` reruns only the failed compensations."""
        body = _build_retry_body(from_, version, new_idempotency_keys)
        # Retrying compensations is not idempotent: a resent request might start a second retry.
        return self._send_action(id, "retry", body, idempotent=from_ != "undo")

    def cancel_many(
        self,
        filters: Filters,
        reason: str | None = None,
        *,
        force: bool = False,
        dry_run: bool = False,
        expected_count: int | None = None,
    ) -> BulkCount:
        """Cancel the matches and return the count. Above `expected_count`, raise ApiError `count_changed`."""
        body = omit_none(reason=reason, force=force)
        return self._send_bulk_action("cancel", filters, body, dry_run, expected_count)

    def retry_many(
        self,
        filters: Filters,
        *,
        from_: RetryFrom = "stopped",
        version: int | None = None,
        new_idempotency_keys: bool = False,
        dry_run: bool = False,
        expected_count: int | None = None,
    ) -> BulkCount:
        """Retry the matches and return the count. Above `expected_count`, raise ApiError `count_changed`."""
        body = _build_retry_body(from_, version, new_idempotency_keys)
        return self._send_bulk_action("retry", filters, body, dry_run, expected_count)

    def queue(self) -> QueueStatus:
        return self._transport.decode_response(self._transport.send_request("GET /queue"), QueueStatus)

    def pause_queue(self) -> QueueStatus:
        return self._transport.decode_response(
            self._transport.send_request("POST /queue/pause", idempotent=True), QueueStatus
        )

    def resume_queue(self) -> QueueStatus:
        return self._transport.decode_response(
            self._transport.send_request("POST /queue/resume", idempotent=True), QueueStatus
        )

    # Events and approvals

    def emit(
        self, name: str, key: str | int, payload: Json = None, *, idempotency_key: str | None = None
    ) -> None:
        body = {"name": name, "key": key, "payload": payload}
        self._transport.send_request(
            "POST /events", body, headers=_build_idempotency_header(idempotency_key), idempotent=True
        )

    def approvals(
        self, *, assignee: str | None = None, execution_id: str | None = None, limit: int | None = None
    ) -> Iterator[Approval]:
        return self._transport.paginate(
            "/approvals", Page[Approval], limit, assignee=assignee, execution_id=execution_id
        )

    def decide(
        self,
        approval: str,
        assignee: str,
        decision: Literal["approve", "reject"],
        *,
        comment: str | None = None,
        data: Json = None,
    ) -> None:
        body = omit_none(assignee=assignee, decision=decision, comment=comment, data=data)
        self._transport.send_request(f"POST /approvals/{quote_segment(approval)}/decisions", body)

    # Tasks. `Worker` calls these methods.

    def claim(self, queue: str, *, limit: int = 1, lease: float = 60, wait: float = 0) -> list[Task]:
        body = {"queue": queue, "limit": limit, "lease": lease, "wait": wait}
        return self._transport.decode_response(
            self._transport.send_request("POST /tasks/claim", body, long_poll_seconds=wait), Page[Task]
        ).items

    def heartbeat(self, task: Task) -> None:
        self._transport.send_request(f"POST /tasks/{quote_segment(task.token)}/heartbeat")

    def complete(self, task: Task, output: Json) -> None:
        self._transport.send_request(
            f"POST /tasks/{quote_segment(task.token)}/complete", {"output": output}, idempotent=True
        )

    def fail(self, task: Task, message: str, *, retryable: bool = True) -> None:
        body = {"message": message, "retryable": retryable}
        self._transport.send_request(f"POST /tasks/{quote_segment(task.token)}/fail", body, idempotent=True)

    # API keys

    def create_key(
        self,
        name: str,
        scopes: Sequence[str],
        *,
        workflows: Sequence[str] | None = None,
        queues: Sequence[str] | None = None,
    ) -> ApiKey:
        """Create an API key. Its secret, `key`, is returned only by this call."""
        body = omit_none(name=name, scopes=scopes, workflows=workflows, queues=queues)
        return self._transport.decode_response(self._transport.send_request("POST /keys", body), ApiKey)

    def keys(self) -> Iterator[ApiKey]:
        return self._transport.paginate("/keys", Page[ApiKey], None)

    def revoke_key(self, id: str) -> None:
        self._transport.send_request(f"DELETE /keys/{quote_segment(id)}")

    def _send_definition(self, request_line: str, definition: Definition, syntax: str) -> httpx.Response:
        media_type = f"application/{'json' if isinstance(definition, dict) else syntax}"
        body = definition.encode() if isinstance(definition, str) else definition
        return self._transport.send_request(
            request_line, body, headers={"Content-Type": media_type}, idempotent=True
        )

    def _send_action(self, id: str, action: str, body: Json, idempotent: bool = False) -> Execution:
        response = self._transport.send_request(
            f"POST /executions/{quote_segment(id)}/{action}", body, idempotent=idempotent
        )
        return self._transport.decode_response(response, Execution)

    def _send_bulk_action(
        self, action: str, filters: Filters, body: Json, dry_run: bool, expected_count: int | None
    ) -> BulkCount:
        body = body | omit_none(dry_run=dry_run, expected_count=expected_count)
        # The server responds only after it has processed every match.
        response = self._transport.send_request(
            f"POST /executions/{action}", body, query=_build_filter_query(filters), long_poll_seconds=3600
        )
        result = self._transport.decode_response(response, _BulkResult)
        return BulkCount(result.count, result.skipped)


def _build_retry_body(from_: RetryFrom, version: int | None, new_idempotency_keys: bool) -> dict[str, Json]:
    return {"from": from_} | omit_none(version=version, new_idempotency_keys=new_idempotency_keys)


def _omit_unset(**fields: Json) -> dict[str, Json]:
    """Return `fields` without UNSET values. None is kept, as JSON null."""
    return {name: value for name, value in fields.items() if value is not UNSET}


def _build_idempotency_header(idempotency_key: str | None) -> dict[str, str]:
    # Header values must be ASCII, and the key is often derived from user data.
    return {
        "Idempotency-Key": str(uuid4())
        if idempotency_key is None
        else quote(idempotency_key, safe=_PRINTABLE_ASCII)
    }


def _get_long_poll_seconds(deadline: float) -> float:
    return round(max(0, min(deadline - time.monotonic(), _MAX_LONG_POLL_SECONDS)), 3)


def _build_filter_query(filters: Filters) -> dict[str, Json]:
    query = {
        name: value.isoformat() if isinstance(value, datetime) else value for name, value in filters.items()
    }
    if query.pop("labels", None):
        query["label"] = [f"{name}:{value}" for name, value in filters["labels"].items()]
    return query
