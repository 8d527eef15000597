"""Starts a node's effect (call, task or child execution) and retries it under its `retry` policy."""

from typing import Final

import msgspec

from switchyard.definition.graph import Node
from switchyard.definition.models import RetrySpec
from switchyard.engine import waits
from switchyard.engine.commands import RateLimit, ScheduleCall, ScheduleTask, StartChildExecution
from switchyard.engine.environment import RandomSource
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.messages import WaitResolved
from switchyard.engine.snapshot import ActiveNodeRun, Branch, RetryCarryover
from switchyard.nodes.outcomes import EffectRequest, RunResult, StartChild
from switchyard.values.json import Json, encode
from switchyard.values.redaction import find_secrets
from switchyard.values.retry_rules import (
    CONFLICT_STATUS,
    INCONCLUSIVE_STATUSES,
    NO_RESPONSE_CODES,
    get_response_status,
)
from switchyard.values.secrecy import Secrecy
from switchyard.values.value_store import LazyValue

DEFAULT_CALL_TIMEOUT_SECONDS: Final = 30.0
_NO_CARRYOVER: Final = RetryCarryover(None, None)
# Spreads out the retries of executions that failed together.
_JITTER_RATIO: Final = 0.25
# Any useful backoff exceeds `max_delay` by this exponent, and the power cannot overflow.
_MAX_BACKOFF_EXPONENT: Final = 100


def get_pending_port(outcome: object) -> str | None:
    """Return the port shown while `outcome` is in flight: `pending` for a task or child, none for a call."""
    is_pending = isinstance(outcome, EffectRequest) and (outcome.is_task or outcome.is_child_execution)
    return "pending" if is_pending else None


def start_first_attempt(
    state: ExecutionState,
    branch: Branch,
    node_run: ActiveNodeRun,
    node: Node,
    effect: EffectRequest,
    carryover: RetryCarryover | None,
) -> None:
    carryover, random = carryover or _NO_CARRYOVER, state.environment.random
    if carryover.result:
        # A placeholder id. It marks the node run as a subflow's, so that a further retry reuses the result.
        node_run.child = random.generate_execution_id()
        node_run.pending_result = RunResult("completed", carryover.result)
        return
    if not effect.is_child_execution:
        node_run.deadline = None
        node_run.idempotency_key = carryover.idempotency_key or random.generate_idempotency_key()
        node_run.had_no_response = carryover.had_no_response
        node_run.is_inconclusive = carryover.is_inconclusive
    if node.type.is_deduplicated or _has_attempts_left(node, node_run):
        node_run.effect_request = LazyValue.from_json(encode(effect))
    _start_attempt(state, branch, node_run, effect, carryover)


def start_next_attempt(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun) -> None:
    """Start the next attempt, after the backoff delay has elapsed."""
    assert node_run.effect_request
    effect = _load_effect(node_run.effect_request)
    node_run.attempts += 1
    state.turn_output.record_run_waiting(node_run, get_pending_port(effect))
    _start_attempt(state, branch, node_run, effect)


def get_carryover(node_run: ActiveNodeRun, *, has_failed: bool) -> RetryCarryover:
    """Return the request or child state that a retry reuses from the failed or cancelled `node_run`."""
    if node_run.child:
        output = node_run.pending_result.output if node_run.pending_result else None
        return RetryCarryover(None, None, result=output) if output else RetryCarryover(None, node_run.child)
    if (
        has_failed
        and not node_run.is_inconclusive
        and get_failed_response_status(node_run) not in (None, *INCONCLUSIVE_STATUSES)
    ):
        # The remote service rejected the request, and would replay that response for the same key.
        return RetryCarryover(None, None)
    is_in_flight = node_run.active_effect is not None
    return RetryCarryover(
        node_run.idempotency_key,
        None,
        node_run.effect_request,
        node_run.had_no_response or is_in_flight,
        node_run.is_inconclusive or is_in_flight,
    )


def get_failed_response_status(node_run: ActiveNodeRun) -> int | None:
    """Return the response status that failed `node_run`, if any."""
    error = node_run.pending_result and node_run.pending_result.error
    # The caller cannot load a stored value, and reusing the idempotency key is safe.
    if not error or not error.is_loaded:
        return None
    return get_response_status(error.get()["code"], error.get()["details"])


def get_stored_effect(carryover: RetryCarryover, node: Node) -> EffectRequest | None:
    """Return the request to resend instead of the one from the re-evaluated config of `node`."""
    return (
        _load_effect(carryover.effect_request)
        if carryover.effect_request and node.type.is_deduplicated
        else None
    )


def get_evaluated_config(stored_effect: EffectRequest) -> Json:
    """Return the evaluated config that a stored request was made from."""
    return (
        {"queue": stored_effect.target, **stored_effect.request}
        if stored_effect.is_task
        else stored_effect.request["config"]
    )


def record_failure(node_run: ActiveNodeRun, node: Node, failure: WaitResolved) -> bool:
    """Update `had_no_response` and `is_inconclusive` from `failure`. Return whether it is retryable."""
    status = get_response_status(failure.code, failure.details)
    node_run.had_no_response |= failure.is_resend or failure.code in NO_RESPONSE_CODES
    node_run.is_inconclusive |= node_run.had_no_response or status in INCONCLUSIVE_STATUSES
    return (
        failure.retryable
        or (status == CONFLICT_STATUS and node_run.had_no_response)
        or (node.spec.retry is not None and status in node.spec.retry.on)
    )


def schedule_retry(
    state: ExecutionState, branch: Branch, node_run: ActiveNodeRun, failure: RunResult, min_delay: float = 0
) -> bool:
    """Schedule another attempt, no sooner than `min_delay`. Return False if the policy allows none."""
    node = state.graph.nodes[node_run.node]
    if failure.fatal or not _has_attempts_left(node, node_run):
        return False
    assert node.spec.retry
    delay = _compute_retry_delay(node.spec.retry, node_run.attempts, state.environment.random)
    retry_at = state.now + max(min_delay, delay)
    state.turn_output.record_run_waiting(node_run, "pending", failure)
    node_run.error_secrets = ()
    waits.open_wait(
        state, branch, node_run, f"{node.id}.{node_run.seq}.after{node_run.attempts}", retry_at, "attempt"
    )
    return True


def _compute_retry_delay(policy: RetrySpec, attempt_count: int, random: RandomSource) -> float:
    delay = policy.delay * policy.backoff ** min(attempt_count - 1, _MAX_BACKOFF_EXPONENT)
    return min(delay, policy.max_delay) * (1 + _JITTER_RATIO * random.generate_fraction())


def start_child_execution(
    state: ExecutionState,
    child: StartChild,
    wait_key: str | None = None,
    carryover: RetryCarryover = _NO_CARRYOVER,
) -> None:
    input = encode(child.input)
    state.turn_output.add_command(
        StartChildExecution(
            child.id,
            child.workflow,
            child.version,
            input,
            wait_key,
            carryover.failed_child,
            carryover.new_idempotency_keys,
            child.input_secrecy,
            find_secrets(input, state.snapshot.secrets),
        )
    )


def _start_attempt(
    state: ExecutionState,
    branch: Branch,
    node_run: ActiveNodeRun,
    effect: EffectRequest,
    carryover: RetryCarryover = _NO_CARRYOVER,
) -> None:
    key, request = f"{node_run.node}.{node_run.seq}.try{node_run.attempts}", effect.request
    if effect.is_child_execution:
        node_run.active_effect, node_run.child = "child", state.environment.random.generate_execution_id()
        waits.open_wait(state, branch, node_run, key)
        secrecy = msgspec.convert(request.get("secrecy", 0), Secrecy)
        start_child_execution(
            state,
            StartChild(effect.target, request["version"], request["input"], node_run.child, secrecy),
            key,
            carryover,
        )
        return
    assert node_run.idempotency_key
    timeout = node_run.timeout
    if effect.is_task:
        node_run.active_effect = "task"
        waits.open_wait(state, branch, node_run, key)
        input, max_deliveries = encode(request["input"]), request["max_deliveries"]
        state.turn_output.add_command(
            ScheduleTask(
                key,
                effect.target,
                input,
                node_run.idempotency_key,
                node_run.attempts,
                timeout,
                max_deliveries,
            )
        )
        return
    if rate := _get_rate_limit(state, state.graph.nodes[node_run.node]):
        # The call is listed as an open wait until the rate limit allows it to start.
        node_run.active_effect = "rated_call"
        waits.open_wait(state, branch, node_run, key)
    else:
        node_run.active_effect, node_run.wait_key = "call", key
        state.snapshot.waits[key] = branch.id
        state.snapshot.active_call_count += 1
    timeout = DEFAULT_CALL_TIMEOUT_SECONDS if timeout is None else timeout
    state.turn_output.add_command(
        ScheduleCall(
            key, effect.kind, effect.target, encode(request), node_run.idempotency_key, timeout, rate
        )
    )


def _load_effect(stored_effect: LazyValue) -> EffectRequest:
    return msgspec.convert(stored_effect.get(), EffectRequest)


def _get_rate_limit(state: ExecutionState, node: Node) -> RateLimit | None:
    if (spec := node.spec.rate) is None:
        return None
    return RateLimit(
        f"shared {spec.key}" if spec.key else f"{state.info.workflow}/{node.id}", spec.limit, spec.per
    )


def _has_attempts_left(node: Node, node_run: ActiveNodeRun) -> bool:
    return node.spec.retry is not None and node_run.attempts < node.spec.retry.max_attempts
