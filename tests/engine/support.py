"""Helpers to build, run and inspect workflows."""

from itertools import pairwise

from switchyard.definition.compiler import compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.engine import checkpoint_restore, version_migration
from switchyard.engine.snapshot import load_snapshot
from switchyard.testing.simulation import SimulatedExecution, Simulation
from switchyard.values.json import decode
from switchyard.values.value_store import INPUT_KEY
from tests.support.simulation import publish_workflow


def make_node(id, type, config=None, **fields):
    """Any keyword that is not a field of a node is a port."""
    node_fields = {
        name: fields.pop(name) for name in ("output", "guards", "retry", "sensitive") if name in fields
    }
    if "node_timeout" in fields:
        node_fields["timeout"] = fields.pop("node_timeout")
    return {"id": id, "type": type, "config": config or {}, "next": fields, **node_fields}


def make_transform(id, value=None, **fields):
    return make_node(id, "transform", {"value": id if value is None else value}, **fields)


def make_set(id, variables, **fields):
    return make_node(id, "set", {"variables": variables}, **fields)


def make_wait(id, config=None, **fields):
    return make_node(id, "wait", config, **fields)


def make_delay(id, duration, **fields):
    return make_node(id, "delay", {"duration": duration}, **fields)


def make_fail(id, **fields):
    return make_node(id, "fail", {"code": f"{id}_code", "message": f"{id} broke"}, **fields)


def chain_nodes(*nodes):
    for first, second in pairwise(nodes):
        first["next"]["success"] = second["id"]
    return nodes


def start_workflow(*nodes, input=None, simulation=None, **fields):
    target_simulation = simulation or Simulation()
    publish_workflow(target_simulation, "main", {"nodes": list(nodes), **fields})
    return target_simulation.start_execution("main", input)


def get_node_path(execution):
    return " ".join(node_run.node for node_run in execution.list_node_runs())


def get_statuses(execution):
    return {node_run.node: node_run.status for node_run in execution.list_node_runs()}


def get_outputs(execution, node):
    return [node_run.output for node_run in execution.list_node_runs(node)]


def get_waiting_nodes(execution):
    return [open_wait.node for open_wait in execution.open_waits]


def get_failure(execution):
    return execution.status, execution.error["code"], execution.error["node"]


def retry_execution(execution, *nodes, **fields):
    """Resume `execution` from its checkpoint, as the service does. `nodes` defines a new version to use."""
    scheduler, old_record = execution._scheduler, execution._record
    assert old_record.result.is_resumable
    versions = scheduler.environment.workflows[execution.workflow].graphs
    if nodes:
        versions.append(compile_definition({"nodes": list(nodes), **fields}, NODE_TYPES))
    checkpoint, value_store = load_snapshot(old_record.snapshot)
    if reason := version_migration.find_incompatibility(
        checkpoint, value_store, old_record.graph, versions[-1]
    ):
        raise ValueError(reason)
    new_record = scheduler.create_execution(
        scheduler.environment.random.generate_execution_id(),
        execution.workflow,
        len(versions),
        decode(old_record.values[INPUT_KEY]),
        {"type": "api"},
    )
    new_record.info.signing_secret, new_record.snapshot, new_record.values = (
        old_record.info.signing_secret,
        old_record.snapshot,
        dict(old_record.values),
    )
    reopened_keys = checkpoint_restore.list_reopened_waits(checkpoint, value_store, old_record.receipts)
    new_record.receipts = {
        key: receipt for key, receipt in old_record.receipts.items() if key not in reopened_keys
    }
    scheduler.run_until_idle()
    return SimulatedExecution(scheduler, new_record)


def is_resumable(execution):
    return execution._record.result.is_resumable
