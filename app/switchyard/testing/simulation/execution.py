"""One simulated execution: its observable state and the external operations on it."""

from typing import Final, Literal, TypeAlias

from msgspec import Raw
from msgspec.structs import replace

from switchyard.engine.commands import OpenWait
from switchyard.engine.history import HistoryEntry
from switchyard.engine.messages import Message, WaitResolved
from switchyard.engine.rules import approvals, callbacks, operator_actions
from switchyard.engine.rules.approvals import ApprovalDecision
from switchyard.engine.rules.callbacks import CallbackOutcome
from switchyard.engine.wait_tokens import WaitLink, create_invalid_link_error, get_node_id, parse_token
from switchyard.nodes.approval import Decision
from switchyard.nodes.outcomes import Failed
from switchyard.testing.simulation.attempts import Attempt
from switchyard.testing.simulation.node_runs import NodeRun, build_node_runs
from switchyard.testing.simulation.record import ExecutionRecord
from switchyard.testing.simulation.scheduler import Scheduler
from switchyard.values.json import Json, compute_fingerprint, decode, encode
from switchyard.values.statuses import State, Status
from switchyard.values.times import from_unix_seconds

ResumeStatus: TypeAlias = Literal["completed", "failed", "cancelled"]

_OPERATOR_NAME: Final = "operator"


class SimulatedExecution:
    """A `wait` parameter also accepts the id of a node that has exactly one open wait.

    An operation that the service would reject raises the same `RequestError`.
    """

    def __init__(self, scheduler: Scheduler, record: ExecutionRecord) -> None:
        self._scheduler, self._record = scheduler, record
        self.id, self.workflow = record.info.id, record.info.workflow

    @property
    def status(self) -> Status:
        return self._record.last_change.status

    @property
    def state(self) -> State:
        return self._record.last_change.state

    @property
    def output(self) -> Json:
        result = self._record.result
        return decode(result.output) if result and result.output else None

    @property
    def error(self) -> Json:
        result = self._record.result
        return decode(result.error) if result and result.error else None

    @property
    def labels(self) -> dict[str, str]:
        return self._record.labels

    @property
    def history(self) -> list[HistoryEntry]:
        return list(self._record.history)

    @property
    def open_waits(self) -> list[OpenWait]:
        return [wait for wait in self._record.waits.values() if wait.node]

    @property
    def attempts(self) -> list[Attempt]:
        """The calls and tasks that have no result yet."""
        return list(self._record.attempts.values())

    @property
    def timers(self) -> list[float]:
        """The pending deadlines, earliest first."""
        return sorted(deadline for deadline, _ in self._record.iterate_deadlines())

    @property
    def children(self) -> list["SimulatedExecution"]:
        records = self._scheduler.records.values()
        return [
            SimulatedExecution(self._scheduler, record) for record in records if record.parent is self._record
        ]

    def list_node_runs(self, node: str | None = None) -> list[NodeRun]:
        return [run for run in build_node_runs(self._record.history) if node in (None, run.node)]

    def is_open(self, key: str) -> bool:
        return key in self._record.waits or key in self._record.attempts

    def get_callback_url(self, wait: OpenWait | str) -> str:
        link = WaitLink("callback", self._get_wait_key(wait))
        return link.create_url(self._scheduler.environment.public_url, self._record.info.signing_secret)

    def send_callback(self, wait: OpenWait | str, payload: Json = None) -> CallbackOutcome:
        return self.post_callback(self.get_callback_url(wait), payload)

    def post_callback(self, url: str, payload: Json = None) -> CallbackOutcome:
        """Call one of this execution's callback URLs, whose wait need not be open yet."""
        record, token = self._record, url.rpartition("/")[2]
        claim = parse_token("callback", token)
        if claim is None or not claim[1].is_valid_token(token, record.info.signing_secret):
            raise create_invalid_link_error()
        key, digest = claim[1].wait_key, compute_fingerprint(payload)
        state, receipt = record.get_wait_state(key), record.receipts.get(key)
        node = record.graph.nodes.get(get_node_id(key))
        payload_match = callbacks.match_payload(self._scheduler.environment, node, payload)
        if payload_match is not True:
            return callbacks.classify_unmatched_callback(state, receipt, digest, payload_match)
        is_early = state != "open"
        outcome = callbacks.classify_matched_callback(state, receipt, digest) if is_early else "accepted"
        if outcome == "accepted":
            self._resolve_wait(WaitResolved(key, output=Raw(encode(payload)), is_early=is_early), digest)
        return outcome

    def resume_wait(
        self, wait: OpenWait | str, status: ResumeStatus = "completed", output: Json = None
    ) -> None:
        """Resolve `wait` as an operator would."""
        key = self._get_wait_key(wait)
        if key not in self._record.waits:
            raise operator_actions.create_not_waiting_error(key)
        encoded_output = b"" if output is None else encode(output)
        self._resolve_wait(
            operator_actions.create_resume_message(key, status, encoded_output, _OPERATOR_NAME)
        )

    def submit_decision(
        self,
        wait: OpenWait | str,
        assignee: str,
        decision: Decision,
        comment: str | None = None,
        data: Json = None,
    ) -> None:
        record, environment, key = self._record, self._scheduler.environment, self._get_wait_key(wait)
        if (approval := record.waits.get(key)) is None:
            raise approvals.create_not_open_error(record.get_wait_state(key), record.receipts.get(key))
        result = approvals.apply_decision(
            key,
            approval.details,
            approval.decisions or [],
            ApprovalDecision(assignee, decision, comment, data, actor=assignee),
            from_unix_seconds(environment.now),
            environment.limits,
        )
        if isinstance(result.message, WaitResolved):
            self._resolve_wait(result.message, result.receipt)
        else:
            record.waits[key] = replace(approval, decisions=decode(result.encoded_decisions))
            self._send_message(result.message)

    def complete_attempt(self, attempt: Attempt, output: Json = None) -> None:
        self._resolve_wait(WaitResolved(attempt.key, output=Raw(encode(output))))

    def fail_attempt(
        self, attempt: Attempt, failure: Failed, *, retryable: bool = True, retry_after: float = 0
    ) -> None:
        self._resolve_wait(
            WaitResolved(
                attempt.key,
                failure.status,
                code=failure.code,
                message=failure.message,
                redacted_message=failure.redacted_message,
                details=failure.details,
                retryable=retryable,
                retry_after=retry_after,
            )
        )

    def cancel(self, reason: str | None = None, *, force: bool = False) -> None:
        self._send_message(operator_actions.create_cancel_message(_OPERATOR_NAME, reason, force))

    def _send_message(self, message: Message) -> None:
        self._scheduler.send_message(self._record, message)
        self._scheduler.run_until_idle()

    def _resolve_wait(self, resolution: WaitResolved, receipt: bytes | None = None) -> None:
        self._scheduler.resolve_wait(self._record, resolution, receipt)
        self._scheduler.run_until_idle()

    def _get_wait_key(self, wait: OpenWait | str) -> str:
        if isinstance(wait, OpenWait):
            return wait.key
        keys = [open_wait.key for open_wait in self.open_waits if open_wait.node == wait]
        operator_actions.require_unambiguous_wait(wait, len(keys))
        if not keys:
            raise operator_actions.create_not_waiting_error(wait)
        return keys[0]
