"""Control flow after a node, a branch or a thread has ended."""

from switchyard.definition.graph import Node
from switchyard.engine import attempts, branches, checkpoints, compensation, stages, waits
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.node_context import NodeRunContext
from switchyard.engine.snapshot import Branch
from switchyard.expressions import ExpressionError
from switchyard.nodes.loop import LoopState
from switchyard.nodes.outcomes import Done, EmitEvent, Failed, RunResult, StopExecution
from switchyard.values.secrecy import select_secrecy
from switchyard.values.value_store import LazyValue


def route_completion(
    state: ExecutionState, context: NodeRunContext, branch: Branch, node: Node, done: Done, output: LazyValue
) -> None:
    branch.nodes[node.id] = branch.last_output = output
    if done.assignments:
        for name, value in done.assignments.items():
            state.snapshot.vars[name] = LazyValue.of(
                value, context.sensitive and select_secrecy(context.sensitive, (name,))
            )
    elif type(done.command) is EmitEvent:
        state.turn_output.add_command(done.command)
    elif done.command:
        attempts.start_child_execution(state, done.command)
    if "undo" in node.next and not branch.is_compensating:
        compensation.register_compensation(state, context, branch, node, output)

    if done.control_flow is None:
        branches.push_targets(branch, node.next.get(done.port or "", ()), output)
    elif isinstance(done.control_flow, StopExecution):
        _handle_end_node(state, context, branch, node, done.control_flow, output)
    else:
        _exit_iteration(state, branch, output, is_break=done.control_flow == "break")


def route_failure(branch: Branch, node: Node, prev: LazyValue, run_result: RunResult) -> None:
    branch.nodes[node.id] = None
    if node.can_catch(run_result):
        branch.error = run_result.error
        branches.push_targets(branch, node.next[node.get_exit_port(run_result) or ""], prev)
    else:
        branch.stack.clear()
        branch.run_result = run_result


def finish_branch(state: ExecutionState, context: NodeRunContext, branch: Branch) -> None:
    """Report the result of `branch`, which has no nodes left to run, to its parent."""
    run_result = branch.run_result or RunResult("completed", branch.last_output)
    parent = state.get_parent(branch)
    if parent.compensation_state:
        compensation.finish_compensation(state, parent, parent.compensation_state, branch, run_result)
    else:
        node_run = parent.node_run
        assert node_run
        assert node_run.container
        if run_result.fatal:
            node_run.pending_result = run_result.propagate_to_container()
        else:
            node_run.container.on_branch_ended(branch.label, run_result, context)
    branches.detach_branch(state, parent, branch)
    state.snapshot.runnable_branch_ids.pop()
    state.schedule_first(parent)


def advance_thread(state: ExecutionState, context: NodeRunContext) -> RunResult | None:
    """Start the next thread. Return the execution's result after the last thread or an early end."""
    root, snapshot, graph = state.root, state.snapshot, state.graph
    if root.run_result:
        return root.run_result
    if snapshot.thread + 1 < len(graph.threads):
        snapshot.thread += 1
        root.error = None
        root.stack.append((graph.threads[snapshot.thread][1], state.input))
        return None
    run_result = RunResult("completed", root.last_output or LazyValue.of(None))
    if graph.output:
        context.bind(root, None, root.last_output or state.input)
        try:
            run_result.output = stages.evaluate_output(graph.output, context)
        except (stages.StageFailedError, ExpressionError) as error:
            run_result = stages.create_error_result(error, context, None, None)
            checkpoints.checkpoint_before_failure(state, root, None, run_result)
    snapshot.thread = len(graph.threads)
    return run_result


def stop_execution(state: ExecutionState, run_result: RunResult) -> None:
    """Cancel all active nodes, and end the execution with `run_result` after its compensations."""
    branches.terminate_branch(state, state.root, None)
    waits.clear_deadline(state, waits.EXECUTION_TIMER_KEY)
    compensation.begin_compensations(state, state.root, run_result)


def skip_compensations(state: ExecutionState) -> None:
    assert state.root.compensation_state
    branches.cancel_children(state, state.root)
    if state.snapshot.compensation_retry:
        state.snapshot.compensation_retry.is_skipping = True
    else:
        state.root.compensation_state.cursor = 0
    state.schedule_first(state.root)


def is_stopping(state: ExecutionState) -> bool:
    return state.root.compensation_state is not None and state.root.node_run is None


def _handle_end_node(
    state: ExecutionState,
    context: NodeRunContext,
    branch: Branch,
    node: Node,
    request: StopExecution,
    output: LazyValue,
) -> None:
    run_result = RunResult("completed")
    if request.status != "completed":
        run_result = Failed(request.status, request.message, request.status).to_run_result(
            node.id, None, 0, stages.list_sensitive_error_fields(context)
        )
    run_result.output = output
    if is_stopping(state):
        # The execution's result is final, and the other compensations must still run.
        branches.terminate_branch(state, state.get_ancestry(branch)[-2], run_result)
    else:
        stop_execution(state, run_result)


def _exit_iteration(state: ExecutionState, branch: Branch, output: LazyValue, *, is_break: bool) -> None:
    iteration = next(ancestor for ancestor in state.get_ancestry(branch) if ancestor.role == "iteration")
    branches.terminate_branch(state, iteration, None)
    iteration.last_output = output
    node_run = state.get_parent(iteration).node_run
    assert node_run
    assert isinstance(node_run.container, LoopState)
    node_run.container.stopped |= is_break
