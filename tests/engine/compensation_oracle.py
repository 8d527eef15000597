"""Test oracle: checks an execution's compensations using only its history and its workflow's structure."""

from switchyard.engine.history import NodeRunStarted, NodeRunUpdated
from switchyard.values.json import decode


def assert_compensations_valid(workflow, execution, forced):
    open_runs = {}  # By seq: the seq of each enclosing active `try`, outermost first.
    started = {}
    pending = {}  # The same lists, by the timestamp that the node output, oldest first.
    compensating_scopes = set()

    def list_enclosing_tries(entry):
        return [
            seq
            for seq in open_runs
            if started[seq].node in workflow.tries[entry.node]
            and entry.iteration[: len(started[seq].iteration)] == started[seq].iteration
        ]

    def record_compensation(compensation_id):
        assert compensation_id in pending, "a compensation ran twice, or was never registered"
        # None stands for the execution.
        scope_seq = next((seq for seq in reversed(pending[compensation_id]) if seq in open_runs), None)
        scope_compensations = [
            pending_id for pending_id, tries in pending.items() if scope_seq is None or scope_seq in tries
        ]
        assert compensation_id == scope_compensations[-1], "a compensation ran before a newer one"
        assert not [tries for tries in open_runs.values() if scope_seq is None or scope_seq in tries], (
            "a compensation ran while its scope had active node runs"
        )
        compensating_scopes.add(scope_seq)
        del pending[compensation_id]

    for entry in execution.history:
        if isinstance(entry, NodeRunStarted) and entry.status == "waiting":
            open_runs[entry.seq], started[entry.seq] = list_enclosing_tries(entry), entry
        elif isinstance(entry, NodeRunStarted) and entry.node.startswith("undo"):
            record_compensation(decode(entry.output))
        elif (
            isinstance(entry, NodeRunStarted)
            and entry.node in workflow.undoable
            and entry.status == "completed"
        ):
            pending[decode(entry.output)] = list_enclosing_tries(entry)
        elif isinstance(entry, NodeRunUpdated) and entry.status != "waiting":
            del open_runs[entry.seq]
            if entry.status == "completed":
                assert entry.seq not in compensating_scopes, "a completed try ran a compensation"
            elif entry.port:  # A cancelled node run has no port.
                assert not any(entry.seq in tries for tries in pending.values()), (
                    "a try skipped a compensation"
                )

    if execution.status == "completed":
        assert None not in compensating_scopes, "a completed execution ran a compensation"
    elif not forced:
        assert not pending, "the execution skipped a compensation"
