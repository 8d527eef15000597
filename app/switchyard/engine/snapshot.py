"""The state of an execution that persists between turns: a stored format.

An execution is a tree of branches. Each has a stack of nodes to run and at most one active node run, which
waits, runs child branches, or both. The root branch runs the threads sequentially.
"""

from typing import TYPE_CHECKING, Final, Literal, TypeAlias

import msgspec
from msgspec import Raw, Struct, field

from switchyard.engine.messages import RecordAction, WaitResolved
from switchyard.nodes.outcomes import RunResult
from switchyard.nodes.registry import AnyContainerState
from switchyard.values.redaction import Secret
from switchyard.values.statuses import State
from switchyard.values.value_store import LazyValue, PagedList, ValueStore

SNAPSHOT_FORMAT: Final = 1
ROOT_BRANCH_ID: Final = 0
# As `FailurePoint.branch`: no branch failed; the parent execution cancelled this one.
NO_BRANCH_ID: Final = -1
# Bounds the snapshot's size. The history records every failure.
MAX_COMPENSATION_FAILURES: Final = 1000


class LoopFrame(Struct, array_like=True):
    """A loop iteration that encloses a branch."""

    loop: str
    index: int
    item: LazyValue
    # The branch that holds the `wait_run_counts` of this iteration.
    scope_branch_id: int


class RetryCarryover(Struct, omit_defaults=True):
    """The state that a node keeps from its first run when a retry reruns it."""

    idempotency_key: str | None = field(name="unique")
    failed_child: str | None
    # The request sent with `idempotency_key`, and the flags of `ActiveNodeRun` with the same names.
    effect_request: LazyValue | None = field(default=None, name="work")
    had_no_response: bool = False
    is_inconclusive: bool = False
    # The result to reuse, instead of starting a child or emitting an event a second time.
    result: LazyValue | None = None
    # For `failed_child`.
    new_idempotency_keys: bool = False
    # For a `parallel` whose branches all failed.
    parallel_requests: "list[ParallelBranchRequest]" = field(default_factory=list, name="lane_requests")


class ParallelBranchRequest(Struct, array_like=True):
    """A request that failed in a parallel branch, and may have taken effect."""

    node: str
    iteration: tuple[int, ...]
    carryover: RetryCarryover


class CompensationRequest(Struct, array_like=True):
    """A request made by a compensation, stored so that a retry sends an identical one."""

    node: str
    iteration: tuple[int, ...]
    config_fingerprint: bytes
    carryover: RetryCarryover


class CompensationRecord(Struct):
    """The effects of one compensation, so that a retry of it repeats none and keeps its wait URLs."""

    # The error that triggered the compensation.
    cause: LazyValue | None
    # The id and initial `wait_run_counts` of the scope branch of the compensation's waits.
    scope_branch_id: int = field(name="scope")
    wait_run_counts: dict[str, int] = field(name="visits")
    requests: PagedList[CompensationRequest] = field(default_factory=PagedList)
    # By index, the replacement for a request's `carryover` once its result is known.
    updates: dict[int, RetryCarryover] = field(default_factory=dict)


class CompensationEntry(Struct, array_like=True):
    """A pending compensation, with the values that were visible to its node."""

    node: str
    output: LazyValue
    nodes: dict[str, LazyValue | None]
    frames: tuple[LoopFrame, ...]
    enclosing_try_seqs: tuple[int, ...]
    # Set once the compensation has started.
    record: CompensationRecord | None = None


class ActiveCompensation(Struct, omit_defaults=True):
    """The state of the branch that runs a compensation."""

    entry: CompensationEntry = field(name="debt")
    # The resolutions of its waits, by key.
    resolutions: dict[str, LazyValue] = field(default_factory=dict, name="answers")
    # This run has used all of `entry.record.requests` before `next_request`, and `used_requests` after it.
    next_request: int = 0
    used_requests: set[int] = field(default_factory=set)


class CompensationRetry(Struct, omit_defaults=True):
    """The failed compensations that a retry from `undo` runs, in order."""

    entries: PagedList[CompensationEntry] = field(name="debts")
    nodes: set[str]
    new_idempotency_keys: bool = False
    # After a forced cancel, the remaining entries stay failed.
    is_skipping: bool = False


class CompensationState(Struct):
    """A `try` or the execution is running its compensations, and will then end with `run_result`."""

    run_result: RunResult = field(name="ending")
    # The compensation log is read backwards from this index.
    cursor: int
    # Entries before the cursor that are already compensated.
    compensated_indexes: set[int] = field(default_factory=set, name="paid")
    failures: list[LazyValue] = field(default_factory=list)
    # `node_run_count` when the latest compensation was scheduled. It has started once the count grows.
    runs_before: int = 0


class ActiveNodeRun(Struct, omit_defaults=True):
    """A node run that has started and not finished."""

    node: str
    seq: int
    prev: LazyValue
    # Its `timeout` in seconds, and the resulting deadline unless the timeout is per attempt.
    timeout: float | None = None
    deadline: float | None = None
    container: AnyContainerState | None = field(default=None, name="opener")
    # For a `try`: the size of the compensation log when it started.
    compensation_log_start: int = field(default=0, name="ledger_start")
    # For a `parallel` in mode `any`: the failed requests of this run, and those of the run before a retry.
    failed_requests: list[ParallelBranchRequest] = field(default_factory=list)
    earlier_requests: list[ParallelBranchRequest] = field(default_factory=list)
    # The key of its open wait, and the action at the wait's deadline.
    wait_key: str | None = field(default=None, name="wait")
    deadline_action: Literal["time_out", "complete", "attempt"] = field(default="time_out", name="when_due")
    event: bytes | None = None
    result: LazyValue | None = None
    # The state needed to reopen its wait in a retry.
    stable_wait_key: str | None = field(default=None, name="address")
    is_reopening: bool = False
    details: LazyValue | None = None
    decisions: LazyValue | None = None
    until: float | None = None
    # Kept while it may be needed for another attempt, or for an operator's retry.
    effect_request: LazyValue | None = field(default=None, name="work")
    attempts: int = 1
    # Lets a remote service deduplicate attempts.
    idempotency_key: str | None = field(default=None, name="unique")
    # Whether any attempt with `idempotency_key` got no response, and whether any may have taken effect.
    had_no_response: bool = False
    is_inconclusive: bool = False
    # The kind of effect that the current attempt has in flight.
    active_effect: Literal["call", "rated_call", "task", "child"] | None = field(default=None, name="doing")
    child: str | None = None
    # The result of its wait. The stages after `process` have not run yet.
    pending_result: RunResult | None = field(default=None, name="verdict")
    # The secrets in the error of `pending_result`. Kept out of `Snapshot.secrets` until after the checkpoint.
    error_secrets: tuple[Secret, ...] = ()
    has_read_sensitive: bool = False
    # Inside a compensation: its index in `CompensationRecord.requests`.
    request_index: int | None = None


class FailurePoint(Struct):
    """Where the execution that this checkpoint comes from failed."""

    branch: int
    code: str
    version: int
    # The fingerprint of the failed node's config, which another version may have fixed.
    config: bytes | None = None
    # Set by the retry: whether all requests get new idempotency keys, or only those of `changed_nodes`.
    new_idempotency_keys: bool = False
    changed_nodes: set[str] = field(default_factory=set)


class LateMessage(Struct):
    """A message that was accepted after a checkpoint was taken. A retry delivers it."""

    message: WaitResolved | RecordAction
    # The output of a `WaitResolved`, held separately so that a large one stays outside the snapshot.
    output: LazyValue | None = None


class Checkpoint(Struct):
    error: LazyValue
    snapshot: LazyValue
    late_messages: list[LateMessage] = field(default_factory=list)


class Branch(Struct, omit_defaults=True):
    id: int
    parent: int | None = None
    # The `nodes` of an iteration or a compensation are not merged into the parent's.
    role: Literal["part", "iteration", "undo"] = "part"
    label: int | str = 0
    depth: int = 0
    # The nodes to run, each with its `prev`. The last runs first.
    stack: list[tuple[str, LazyValue]] = field(default_factory=list)
    # Overlays the parent's. None masks an older output of a node that has since failed.
    nodes: dict[str, LazyValue | None] = field(default_factory=dict)
    last_output: LazyValue | None = field(default=None, name="last")
    error: LazyValue | None = None
    frames: tuple[LoopFrame, ...] = ()
    # The `seq` of each enclosing `try`.
    enclosing_try_seqs: tuple[int, ...] = field(default=(), name="tries")
    is_compensating: bool = field(default=False, name="undoing")
    active_compensation: ActiveCompensation | None = field(default=None, name="active_undo")
    node_run: ActiveNodeRun | None = field(default=None, name="visit")
    children: set[int] = field(default_factory=set)
    compensation_state: CompensationState | None = field(default=None, name="unwinding")
    # Set when it has ended early and its container has not been notified yet.
    run_result: RunResult | None = field(default=None, name="ending")
    carryover: RetryCarryover | None = field(default=None, name="carried")
    # How often each wait of this scope has opened, and the callbacks that arrived before their waits.
    wait_run_counts: dict[str, int] = field(default_factory=dict, name="visits")
    buffered_callbacks: dict[str, LazyValue] = field(default_factory=dict, name="early")

    def get_iteration(self) -> tuple[int, ...]:
        """Return the index in each enclosing loop. For few frames, a loop is faster than a comprehension."""
        indexes: tuple[int, ...] = ()
        for frame in self.frames:
            indexes += (frame.index,)
        return indexes


# Branches are decoded lazily, so a turn that runs one parallel branch does not decode the others.
if TYPE_CHECKING:
    _MaybePacked: TypeAlias = Branch | Raw
else:
    _MaybePacked = Raw


class Snapshot(Struct, omit_defaults=True):
    state: State = "idle"
    # The index of the current thread.
    thread: int = -1
    branches: dict[int, _MaybePacked] = field(default_factory=dict)
    # The branches that may be able to advance. The last runs first.
    runnable_branch_ids: list[int] = field(default_factory=list, name="agenda")
    # The branch of each open wait.
    waits: dict[str, int] = field(default_factory=dict)
    # The number of `waits` entries that belong to a call without a rate limit.
    active_call_count: int = field(default=0, name="calls")
    # The deadlines that can expire while the execution is running, by timer key.
    deadlines: dict[str, float] = field(default_factory=dict, name="alarms")
    # Only assigned variables. The definition has the initial values.
    vars: dict[str, LazyValue] = field(default_factory=dict)
    # Append-only. An `int` entry marks the entry at that index as compensated.
    compensation_log: PagedList[CompensationEntry | int] | None = field(default=None, name="ledger")
    # The errors of compensations whose `try` was cancelled before it could report them.
    undo_failures: list[LazyValue] = field(default_factory=list)
    has_compensated: bool = field(default=False, name="has_undone")
    # The entries whose compensations failed, in order of failure, and their nodes.
    failed_compensations: PagedList[CompensationEntry] | None = field(default=None, name="failed_debts")
    failed_compensation_nodes: set[str] = field(default_factory=set, name="failed_debt_nodes")
    # The `wait` and `approval` nodes of those compensations, and the resolutions for their retry, by key.
    failed_compensation_waits: set[str] = field(default_factory=set, name="failed_undo_waits")
    compensation_resolutions: dict[str, LazyValue] = field(default_factory=dict, name="undo_answers")
    compensation_retry: CompensationRetry | None = field(default=None, name="undo_retry")
    # The secrets that have reached the execution as data. They are redacted in everything it records.
    secrets: list[Secret] = field(default_factory=list)
    checkpoint: Checkpoint | None = None
    # Set only in a checkpoint, until the retry starts.
    failure_point: FailurePoint | None = field(default=None, name="stopped")
    late_messages: list[LateMessage] = field(default_factory=list)
    last_branch_id: int = field(default=ROOT_BRANCH_ID, name="last_branch")
    node_run_count: int = field(default=0, name="runs")
    entry_count: int = field(default=0, name="entries")
    history_bytes: int = 0

    def get_branch(self, branch_id: int, value_store: ValueStore) -> Branch:
        branch = self.branches[branch_id]
        if isinstance(branch, Raw):
            branch = self.branches[branch_id] = value_store.unpack(branch, Branch)
        return branch

    def list_active_node_runs(self, value_store: ValueStore) -> list[tuple[Branch, ActiveNodeRun]]:
        return [(branch, branch.node_run) for branch in self.list_branches(value_store) if branch.node_run]

    def list_branches(self, value_store: ValueStore) -> list[Branch]:
        return [self.get_branch(branch_id, value_store) for branch_id in self.branches]


_decode_envelope: Final = msgspec.json.Decoder(tuple[int, int, Raw]).decode


def load_snapshot(encoded_snapshot: bytes | None) -> tuple[Snapshot, ValueStore]:
    if encoded_snapshot is None:
        return Snapshot(), ValueStore()
    format, last_key, body = _decode_envelope(encoded_snapshot)
    if format != SNAPSHOT_FORMAT:
        raise ValueError(f"this release cannot read a snapshot of format {format}")
    value_store = ValueStore(last_key)
    return value_store.unpack(body, Snapshot), value_store


def save_snapshot(snapshot: Snapshot, value_store: ValueStore) -> tuple[bytes, dict[int, bytes]]:
    """Return the encoded snapshot, and the new values to store with it."""
    body = value_store.pack(snapshot)
    values = value_store.drain_unsaved()
    return b"[%d,%d,%b]" % (SNAPSHOT_FORMAT, value_store.last_key, body), values
