"""A short fault run. `make faults` is the long one."""

from tests.faults.injected_defects import DEFECTS
from tests.faults.runner import RunConfig, run_faults
from tests.faults.violations import Violation


def test_faults_lose_and_duplicate_nothing():
    kinds = ("kill", "freeze", "freeze_past_leases", "crash_database")

    report = run_faults(RunConfig(executions=150, faults=len(kinds), kinds=kinds, scenarios_per_second=25))

    print(report)
    assert not report.violations


def test_run_detects_each_injected_defect():
    deterministic = [name for name in DEFECTS if name != "durability"]
    plan = RunConfig(
        executions=150,
        faults=1,
        kinds=("freeze",),
        scenarios_per_second=60,
        defects=deterministic,
        stall_timeout_seconds=2,
    )

    violations = run_faults(plan).violations

    assert {DEFECTS[name].expected_violation for name in deterministic} <= set(violations), str(violations)
    assert any(case.startswith("tasks") for case in violations[Violation.LEFTOVER_ROWS])
    # Only the workflow whose triggers were dropped has a `condition`.
    assert any(case.startswith("node types") for case in violations[Violation.INSUFFICIENT_COVERAGE])
