"""Validates the start of a child execution, so that a rejection fails the parent's `subflow` node."""

from switchyard.engine.environment import Environment
from switchyard.engine.execution_state import ExecutionInfo
from switchyard.engine.rules import triggers
from switchyard.nodes.outcomes import Failed, create_limit_failure
from switchyard.values.errors import ConflictError, RequestError
from switchyard.values.json import Json


def create_child_trigger(parent_id: str, parent_workflow: str) -> dict[str, Json]:
    return {"type": "subflow", "parent_id": parent_id, "workflow": parent_workflow}


def resolve_child_version(
    environment: Environment, parent: ExecutionInfo, workflow: str, requested_version: int | None, input: Json
) -> int | Failed:
    """Return the version of `workflow` to start with `input`, or the reason why it cannot start."""
    if parent.depth >= (max_depth := environment.limits.subflow_depth):
        return create_limit_failure(f"subflow nesting exceeds the limit of {max_depth} levels")
    try:
        version = triggers.resolve_version(
            environment.get_workflow_state(workflow), workflow, requested_version
        )
        graph = environment.get_graph(workflow, version)
        scope = triggers.TriggerScope(
            environment,
            triggers.validate_input(graph, input),
            create_child_trigger(parent.id, parent.workflow),
        )
        triggers.evaluate_labels(graph, scope)
        triggers.evaluate_concurrency_key(graph, scope)
    except RequestError as error:
        # A disabled workflow is a runtime failure, not a definition error.
        return Failed(error.code, str(error), "failed" if isinstance(error, ConflictError) else "error")
    return version
