"""The lifecycle of a node run: start, advance and finish."""

from switchyard.definition.graph import Node
from switchyard.engine import (
    attempts,
    branches,
    checkpoints,
    compensation,
    compensation_retry,
    parallel_retry,
    routing,
    stages,
    waits,
)
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.node_context import NodeRunContext
from switchyard.engine.redaction import track_secrets
from switchyard.engine.snapshot import ActiveNodeRun, Branch, RetryCarryover
from switchyard.nodes.outcomes import (
    ContainerState,
    Done,
    EffectRequest,
    Failed,
    RunResult,
    SpawnBranch,
    Wait,
    create_limit_failure,
    get_error_secrecy,
)
from switchyard.nodes.single_branch import MeanwhileState
from switchyard.nodes.try_ import TryState
from switchyard.values.json import encode
from switchyard.values.secrecy import FULLY_SENSITIVE
from switchyard.values.value_store import LazyValue


def start_node_run(state: ExecutionState, context: NodeRunContext, branch: Branch) -> None:
    """Run the node on top of `branch.stack` until it ends or waits."""
    node_id, prev = branch.stack[-1]
    node = state.graph.nodes[node_id]
    if limit_failure := _check_execution_limits(state, branch):
        branches.terminate_branch(state, branch, limit_failure.to_run_result(node_id, None))
        return
    context.bind(branch, node, prev)
    input, timeout, outcome = stages.run_initial_stages(node, context)
    thread = state.thread_name

    if isinstance(outcome, (Done, RunResult)):
        has_undo_effect = branch.is_compensating and isinstance(outcome, Done) and outcome.command is not None
        if (
            has_undo_effect
            and (previous_run := compensation_retry.find_request(state, branch, node))
            and previous_run.result
        ):
            outcome = Done(previous_run.result.get())
        run_result = stages.run_final_stages(node, context, outcome) if isinstance(outcome, Done) else outcome
        if run_result.error:
            checkpoints.checkpoint_before_failure(state, branch, node, run_result)
        elif has_undo_effect and isinstance(outcome, Done):
            compensation_retry.record_effect(
                state, branch, node, RetryCarryover(None, None, result=LazyValue.of(outcome.result))
            )
        branch.stack.pop()
        branch.carryover = None
        state.turn_output.record_run_started(
            node,
            thread,
            branch,
            input,
            state.now,
            run_result,
            node.get_exit_port(run_result),
            state.environment.clock(),
        )
        _route_result(state, context, branch, node, prev, outcome, run_result)
        return

    carryover, parallel_request = branch.carryover, None
    if isinstance(outcome, EffectRequest):
        if branch.is_compensating:
            carryover = compensation_retry.find_request(state, branch, node)
        elif (
            branch.depth
            and not carryover
            and (parallel_request := parallel_retry.find_request(state, branch, node_id))
        ):
            carryover = parallel_request.carryover
        if carryover and (stored_effect := attempts.get_stored_effect(carryover, node)):
            outcome = stored_effect
            input = stages.redact_input(
                node,
                context,
                encode(node.type.config.redact_for_history(attempts.get_evaluated_config(stored_effect))),
            )
    branch.stack.pop()
    branch.carryover = None
    port = outcome.port if isinstance(outcome, Wait) else attempts.get_pending_port(outcome)
    seq = state.turn_output.record_run_started(node, thread, branch, input, state.now, None, port, state.now)
    node_run = branch.node_run = ActiveNodeRun(
        node_id, seq, prev, timeout, None if timeout is None else state.now + timeout
    )
    node_run.has_read_sensitive = context.has_read_sensitive
    if isinstance(outcome, ContainerState):
        node_run.container, node_run.compensation_log_start = outcome, compensation.get_log_size(state)  # type: ignore[assignment]
        node_run.earlier_requests = carryover.parallel_requests if carryover else []
        waits.set_container_deadline(state, branch, node_run)
    elif isinstance(outcome, EffectRequest):
        attempts.start_first_attempt(state, branch, node_run, node, outcome, carryover)
        if branch.is_compensating:
            compensation_retry.record_request(state, branch, node_run, node)
        elif parallel_request:
            parallel_retry.remove_request(state, branch, parallel_request)
    else:
        waits.start_wait(state, branch, node_run, node, outcome)
        node_run.container = MeanwhileState("meanwhile") if "meanwhile" in node.next else None


def advance_node_run(
    state: ExecutionState, context: NodeRunContext, branch: Branch, node_run: ActiveNodeRun
) -> bool:
    """Run the next step of `node_run`. Return False if it is blocked."""
    node = state.graph.nodes[node_run.node]
    context.bind(branch, node, node_run.prev)
    outcome: SpawnBranch | Done | RunResult | None = node_run.pending_result
    if node_run.is_reopening:
        waits.reopen_wait(state, branch, node_run)
    if node_run.pending_result and node_run.pending_result.output:
        outcome = Done(context.read_as_result(node_run.pending_result.output))
    elif node_run.pending_result is None and node_run.container:
        outcome = stages.advance_container(node, context, node_run.container, len(branch.children))
    elif node_run.pending_result is None and node_run.wait_key is None:
        attempts.start_next_attempt(state, branch, node_run)

    if outcome is None:
        return False
    if isinstance(outcome, SpawnBranch):
        if branch.depth < context.limits.branch_depth:
            branches.spawn_branch(state, branch, node_run, outcome)
        else:
            node_run.pending_result = create_limit_failure(
                f"branch depth exceeds the limit of {context.limits.branch_depth}"
            ).to_run_result(node.id)
    elif branch.children:
        branches.cancel_children(state, branch)  # The next step computes the same outcome.
    else:
        run_result = stages.run_final_stages(node, context, outcome) if isinstance(outcome, Done) else outcome
        # A failure that propagated from a branch, or that cancelled one, is already checkpointed.
        if run_result.error and not (
            node_run.container and (run_result.is_propagated or run_result is node_run.pending_result)
        ):
            checkpoints.checkpoint_before_failure(state, branch, node, run_result)
        if (
            run_result.error
            and isinstance(node_run.container, TryState)
            and compensation.get_log_size(state) > node_run.compensation_log_start
        ):
            waits.cancel_wait(state, node_run)
            compensation.begin_compensations(state, branch, run_result)
        else:
            finish_node_run(state, context, branch, node_run, outcome, run_result)
    return True


def finish_node_run(
    state: ExecutionState,
    context: NodeRunContext,
    branch: Branch,
    node_run: ActiveNodeRun,
    outcome: Done | RunResult,
    run_result: RunResult,
) -> None:
    node = state.graph.nodes[node_run.node]
    state.turn_output.record_run_finished(
        node_run, run_result, node.get_exit_port(run_result), state.environment.clock()
    )
    if branch.is_compensating:
        compensation_retry.record_result(state, branch, node_run)
    elif run_result.error and (node_run.idempotency_key or node_run.child):
        parallel_retry.record_failure(state, branch, node_run)
    if (
        node_run.error_secrets
        and run_result.error
        and not track_secrets(state.snapshot, node_run.error_secrets)
    ):
        run_result.error.sensitive = get_error_secrecy(FULLY_SENSITIVE, ["message"])
    waits.cancel_wait(state, node_run)
    branch.node_run = branch.compensation_state = None
    _route_result(state, context, branch, node, node_run.prev, outcome, run_result)


def _route_result(
    state: ExecutionState,
    context: NodeRunContext,
    branch: Branch,
    node: Node,
    prev: LazyValue,
    outcome: Done | RunResult,
    run_result: RunResult,
) -> None:
    if isinstance(outcome, Done) and run_result.output:
        routing.route_completion(state, context, branch, node, outcome, run_result.output)
    else:
        routing.route_failure(branch, node, prev, run_result)


def _check_execution_limits(state: ExecutionState, branch: Branch) -> Failed | None:
    limits, snapshot = state.environment.limits, state.snapshot
    # The limits are doubled for compensations, so that they can run after a limit is reached.
    limit_factor = 2 if branch.is_compensating else 1
    if snapshot.node_run_count >= limits.node_runs * limit_factor:
        return create_limit_failure(f"the execution reached the limit of {limits.node_runs:,} node runs")
    if snapshot.history_bytes >= limits.history_bytes * limit_factor:
        return create_limit_failure(
            f"the execution reached the limit of {limits.history_bytes:,} bytes of history"
        )
    return None
