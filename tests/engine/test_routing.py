import pytest

from switchyard.testing.simulation import Simulation
from tests.engine.support import (
    chain_nodes,
    get_failure,
    get_node_path,
    get_outputs,
    get_statuses,
    get_waiting_nodes,
    make_fail,
    make_node,
    make_set,
    make_transform,
    make_wait,
    start_workflow,
)


def test_targets_run_depth_first_once_per_edge():
    execution = start_workflow(
        make_transform("top", 1, success=["left", "right"]),
        make_transform("left", "{{ prev + 10 }}", success="both"),
        make_transform("right", "{{ prev + 20 }}", success="both"),
        make_transform("both", "{{ prev }}"),
    )

    assert (get_node_path(execution), get_outputs(execution, "both"), execution.output) == (
        "top left both right both",
        [11, 21],
        21,
    )


@pytest.mark.parametrize(
    ("outcome", "ports", "expected"),
    [
        ("failed", ["error", "timeout"], ("completed", "ask on_error")),
        ("failed", ["timeout", "rejected"], ("failed", "ask")),
        ("timeout", ["error", "timeout"], ("completed", "ask on_timeout")),
        ("timeout", ["error"], ("completed", "ask on_error")),
        ("timeout", ["success"], ("failed", "ask")),
        ("rejected", ["error", "rejected"], ("completed", "ask on_rejected")),
        ("rejected", ["error"], ("rejected", "ask")),
        ("cancelled", ["error", "rejected", "timeout", "success"], ("cancelled", "ask")),
        ("completed", ["error"], ("completed", "ask")),
    ],
)
def test_outcome_takes_its_port_or_ends_branch(outcome, ports, expected):
    simulation = Simulation()
    port_targets = {port: f"on_{port}" for port in ports}
    approval = make_node(
        "ask", "approval", {"title": "?", "assignees": ["ann"]}, node_timeout="1h", **port_targets
    )
    execution = start_workflow(approval, *map(make_transform, port_targets.values()), simulation=simulation)

    if outcome == "timeout":
        simulation.advance_clock("1h")
    elif outcome == "rejected":
        execution.submit_decision("ask", "ann", "reject")
    else:
        execution.resume_wait("ask", outcome)

    assert (execution.status, get_node_path(execution)) == expected


def test_unhandled_failure_clears_stack_and_fails_execution():
    execution = start_workflow(
        make_transform("top", success=["bad", "never"]), make_fail("bad"), make_transform("never")
    )

    assert (execution.status, execution.state, execution.output, get_node_path(execution)) == (
        "failed",
        "failed",
        None,
        "top bad",
    )
    assert execution.error == {
        "node": "bad",
        "status": "failed",
        "code": "bad_code",
        "message": "bad broke",
        "stage": "process",
        "details": None,
    }


def test_failed_node_passes_prev_and_masks_earlier_output():
    execution = start_workflow(
        make_transform("one", 1, success="divide"),
        make_transform("divide", "{{ 1 // prev - 1 }}", success="divide", error="handle"),
        make_transform(
            "handle", ["{{ prev }}", "{{ nodes.divide is defined }}", "{{ nodes }}", "{{ error.code }}"]
        ),
    )

    assert execution.output == [0, False, {"one": 1}, "expression"]


def test_threads_run_in_order_and_share_state():
    execution = start_workflow(
        make_transform("second", ["{{ prev }}", "{{ vars.x }}", "{{ nodes.first }}"]),
        make_set("first", {"x": 5}),
        threads=[{"name": "a", "start": "first"}, {"name": "b", "start": "second"}],
        input="in",
    )

    assert (execution.output, [node_run.thread for node_run in execution.list_node_runs()]) == (
        ["in", 5, {"x": 5}],
        ["a", "b"],
    )


def test_failed_thread_skips_later_threads():
    execution = start_workflow(
        make_fail("a"),
        make_transform("b"),
        threads=[{"name": "a", "start": "a"}, {"name": "b", "start": "b"}],
    )

    assert (execution.status, get_node_path(execution)) == ("failed", "a")


def test_switch_short_circuits_at_first_true_case():
    cases = [{"when": "{{ input == 0 }}", "port": "zero"}, {"when": "{{ 4 / input > 1 }}", "port": "low"}]

    ports = [start_workflow(make_node("s", "switch", {"cases": cases}), input=n).output for n in (0, 2, 8)]

    assert ports == ["zero", "low", "default"]


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (make_node("n", "condition", {"when": "{{ false }}", "mode": "gate"}), ("failed", "condition")),
        (make_node("n", "condition", {"when": "{{ 1 }}"}), ("error", "invalid_config")),
        (make_node("n", "switch", {"cases": [{"when": "{{ 1 }}", "port": "a"}]}), ("error", "expression")),
        (make_node("n", "loop", {"while": "{{ 1 }}"}), ("error", "expression")),
        (make_transform("n", guards={"pre": [{"check": "{{ 1 }}"}]}), ("error", "expression")),
        (make_node("n", "delay", {"duration": "{{ -1 }}"}), ("error", "invalid_config")),
        (make_wait("n", node_timeout="{{ '1001' ~ '000d' }}"), ("error", "invalid_config")),
        (make_wait("n", {"event": {"name": "e", "key": "{{ null }}"}}), ("error", "invalid_config")),
        (make_node("n", "approval", {"title": "?", "assignees": "{{ [] }}"}), ("error", "invalid_config")),
        (make_node("n", "loop", {"items": "{{ 'abc' }}"}), ("error", "invalid_config")),
        (make_node("n", "loop", {"items": "{{ 1.5 }}"}), ("error", "invalid_config")),
        (make_node("n", "loop", {"items": "{{ true }}"}), ("error", "invalid_config")),
    ],
)
def test_unmet_condition_is_failed_and_invalid_logic_is_error(subject, expected):
    assert get_failure(start_workflow(subject)) == (*expected, "n")


def test_set_evaluates_all_values_before_assigning():
    execution = start_workflow(
        make_set("swap", {"a": "{{ vars.b }}", "b": "{{ vars.a }}"}),
        variables={"a": 1, "b": 2},
        output="{{ vars }}",
    )

    assert execution.output == {"a": 2, "b": 1}


def test_data_is_never_evaluated():
    execution = start_workflow(
        *chain_nodes(make_transform("a", "{{ input }}"), make_transform("b", "<{{ prev }}>")),
        input="{{ 1 + 1 }}",
    )

    assert execution.output == "<{{ 1 + 1 }}>"


@pytest.mark.parametrize("status", ["failed", "rejected", "cancelled"])
def test_end_stops_execution_from_any_depth(status):
    execution = start_workflow(
        make_node("guard", "try", body="fork", error="never"),
        make_node("fork", "parallel", lanes=["idle", "stop"]),
        make_wait("idle"),
        make_node("stop", "end", {"status": status, "message": "enough", "output": 7}),
        make_transform("never"),
    )

    assert (get_failure(execution), execution.error["message"], execution.output) == (
        (status, status, "stop"),
        "enough",
        7,
    )
    assert get_statuses(execution) == {
        "guard": "cancelled",
        "fork": "cancelled",
        "idle": "cancelled",
        "stop": "completed",
    }
    assert get_waiting_nodes(execution) == []


def test_end_outputs_prev_instead_of_definition_output():
    execution = start_workflow(
        *chain_nodes(make_transform("a", 3), make_node("stop", "end")), output="unused"
    )

    assert (execution.status, execution.output) == ("completed", 3)


def test_definition_output_error_has_no_node():
    assert get_failure(start_workflow(make_transform("a"), output="{{ input.x }}", input={})) == (
        "error",
        "expression",
        None,
    )
