"""A retry after `no_lane_completed` reruns every parallel branch. Failed requests keep idempotency keys."""

from typing import Final

from switchyard.engine import attempts
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.snapshot import ActiveNodeRun, Branch, ParallelBranchRequest, RetryCarryover
from switchyard.nodes.parallel import ParallelState

# Failed requests are stored in the snapshot, and a loop in a parallel branch can fail any number of times.
MAX_FAILED_REQUESTS: Final = 1000


def record_failure(state: ExecutionState, branch: Branch, node_run: ActiveNodeRun) -> None:
    """Call when `node_run`, which made a request or started a child, ends without completing."""
    parallel = _find_parallel(state, branch)
    if parallel is None or len(parallel.failed_requests) >= MAX_FAILED_REQUESTS:
        return
    carryover = attempts.get_carryover(node_run, has_failed=True)
    if carryover.idempotency_key or carryover.failed_child or carryover.result:
        parallel.failed_requests.append(
            ParallelBranchRequest(node_run.node, branch.get_iteration(), carryover)
        )


def find_request(state: ExecutionState, branch: Branch, node_id: str) -> ParallelBranchRequest | None:
    """Return the request of `node_id` that failed before the retry and has not been resent."""
    parallel = _find_parallel(state, branch)
    requests = parallel.earlier_requests if parallel else ()
    return next(
        (
            request
            for request in requests
            if (request.node, request.iteration) == (node_id, branch.get_iteration())
        ),
        None,
    )


def remove_request(state: ExecutionState, branch: Branch, request: ParallelBranchRequest) -> None:
    parallel = _find_parallel(state, branch)
    assert parallel
    parallel.earlier_requests.remove(request)


def create_carryover(parallel: ActiveNodeRun) -> RetryCarryover:
    return RetryCarryover(None, None, parallel_requests=parallel.failed_requests + parallel.earlier_requests)


def _find_parallel(state: ExecutionState, branch: Branch) -> ActiveNodeRun | None:
    """Return the outermost open `parallel` in mode `any`, which catches the failures of nested ones."""
    for ancestor in state.get_ancestry(branch)[:0:-1]:
        if (
            ancestor.node_run
            and type(ancestor.node_run.container) is ParallelState
            and ancestor.node_run.container.mode == "any"
        ):
            return ancestor.node_run
    return None
