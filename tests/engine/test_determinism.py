"""Time and randomness reach the pure packages only through the `Environment`."""

import ast
from pathlib import Path
from uuid import UUID

import pytest

import switchyard
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.nodes.outcomes import Failed
from switchyard.testing.simulation import Simulation
from switchyard.testing.simulation.environment import VirtualEnvironment
from switchyard.values.limits import Limits
from tests.engine.support import chain_nodes, make_node, make_transform, start_workflow
from tests.support.simulation import publish_workflow

PURE_PACKAGES = ["values", "expressions", "nodes", "definition", "engine", "testing/simulation"]
NONDETERMINISTIC_MODULES = {"random", "secrets", "time", "uuid_utils"}
NONDETERMINISTIC_NAMES = {
    "datetime.date.today",
    "datetime.datetime.now",
    "datetime.datetime.today",
    "datetime.datetime.utcnow",
    "os.getrandom",
    "os.urandom",
    "uuid.uuid1",
    "uuid.uuid4",
    "uuid.uuid7",
}


def find_nondeterministic_names(source):
    """Return the clocks and random sources that `source` imports or references."""
    tree, imported_names = ast.parse(source), {}
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            prefix = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
            imported_names |= {alias.asname or alias.name: prefix + alias.name for alias in statement.names}
    names = set(imported_names.values())
    for expression in ast.walk(tree):
        if isinstance(expression, ast.Attribute):
            root, _, attributes = ast.unparse(expression).partition(".")
            if root in imported_names:
                names.add(f"{imported_names[root]}.{attributes}")
    return {
        name
        for name in names
        if name in NONDETERMINISTIC_NAMES or name.partition(".")[0] in NONDETERMINISTIC_MODULES
    }


@pytest.mark.parametrize(
    "source",
    [
        "import time",
        "from uuid import uuid4",
        "from uuid_utils.compat import uuid7",
        "import os as system; system.urandom(16)",
        "from datetime import datetime; datetime.now().isoformat()",
    ],
)
def test_nondeterministic_source_is_detected(source):
    assert find_nondeterministic_names(source)


@pytest.mark.parametrize("package", PURE_PACKAGES)
def test_pure_package_reads_no_clock_or_random_source(package):
    root = Path(switchyard.__file__).parent
    paths = list((root / package).rglob("*.py"))
    found = {
        (path.relative_to(root).as_posix(), name)
        for path in paths
        for name in find_nondeterministic_names(path.read_text())
    }

    assert paths
    assert found <= {("testing/simulation/environment.py", "random.Random")}  # It is seeded.


def run_with_seed(seed):
    """Return every kind of generated value in one run, by name, and the run's history."""
    simulation = Simulation(seed=seed)
    publish_workflow(simulation, "child", {"nodes": [make_transform("id", "{{ execution.id }}")]})
    execution = start_workflow(
        *chain_nodes(
            make_transform("uuid", "{{ uuid() }}"),
            make_transform("signed_url", "{{ callback_url('ask') }}"),
            make_node("awaited_child", "subflow", {"workflow": "child"}),
            make_node("detached_child", "subflow", {"workflow": "child", "wait": False}),
            make_node("work", "task", {"queue": "jobs"}, retry={"max_attempts": 2, "delay": "10s"}),
            make_node("ask", "wait"),
        ),
        simulation=simulation,
        labels={"uuid": "{{ uuid() }}"},
    )
    [attempt] = execution.attempts
    execution.fail_attempt(attempt, Failed("task", "unavailable"))
    values = {run.node: run.output for run in execution.list_node_runs() if run.status == "completed"}
    return values | {
        "execution_id": execution.id,
        "label": execution.labels["uuid"],
        "idempotency_key": attempt.command.idempotency_key,
        "retry_time": simulation.next_timer,
    }, execution.history


def test_same_seed_gives_same_run():
    assert run_with_seed(1) == run_with_seed(1)


def test_different_seed_changes_every_generated_value():
    first, second = run_with_seed(1)[0], run_with_seed(2)[0]

    assert len(first) == 8
    assert [name for name in first if first[name] == second[name]] == []


@pytest.mark.parametrize(
    "random", [SYSTEM_ENVIRONMENT.random, VirtualEnvironment(Limits()).random], ids=["system", "seeded"]
)
def test_random_source_generates_distinct_values_of_expected_format(random):
    for generate_id, expected_version in [
        (random.generate_uuid, 4),
        (random.generate_idempotency_key, 4),
        (random.generate_execution_id, 7),
    ]:
        ids = {generate_id() for _ in range(100)}
        assert (len(ids), {UUID(id).version for id in ids}) == (100, {expected_version})
    assert all(0 <= random.generate_fraction() < 1 for _ in range(100))
    assert [len(secret) for secret in {random.generate_secret(16) for _ in range(100)}] == [16] * 100


def test_system_secrets_come_from_operating_system(monkeypatch):
    monkeypatch.setattr("os.urandom", lambda byte_count: b"u" * byte_count)

    assert SYSTEM_ENVIRONMENT.random.generate_secret(16) == b"u" * 16
