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
    make_transform,
    make_wait,
    start_workflow,
)

UNDO_NODE = make_transform("back", "{{ prev }}")


def make_undoable(id, **fields):
    return make_transform(id, undo="back", **fields)


def get_compensated(execution):
    return get_outputs(execution, "back")


def get_undo_failures(execution):
    return [(error["node"], error["code"]) for error in execution.error.get("undo_failures", [])]


@pytest.mark.parametrize("cause", ["failed", "rejected", "timeout", "cancelled"])
def test_compensations_run_in_reverse_order_unless_completed(simulation, cause):
    approval = make_node("ask", "approval", {"title": "?", "assignees": ["ann"]})
    execution = start_workflow(
        *chain_nodes(make_undoable("a"), make_undoable("b"), approval),
        UNDO_NODE,
        timeout="1h",
        simulation=simulation,
    )

    {
        "failed": lambda: execution.resume_wait("ask", "failed"),
        "rejected": lambda: execution.submit_decision("ask", "ann", "reject"),
        "timeout": lambda: simulation.advance_clock("1h"),
        "cancelled": execution.cancel,
    }[cause]()

    assert (execution.status, get_compensated(execution)) == (
        "failed" if cause == "timeout" else cause,
        ["b", "a"],
    )


def test_no_compensation_after_completion_or_for_failed_node():
    assert get_compensated(start_workflow(make_undoable("a"), UNDO_NODE)) == []
    assert get_compensated(start_workflow(make_fail("a", undo="back"), UNDO_NODE)) == []


def test_compensation_sees_node_context_and_cause():
    execution = start_workflow(
        make_node("each", "loop", {"items": ["x", "y"]}, body="price", success="bad"),
        make_transform("price", "{{ loop.index + 5 }}", success="book"),
        make_transform("book", undo="look"),
        make_fail("bad"),
        make_transform(
            "look",
            "{{ loop.item }} {{ nodes.price }} {{ prev }} {{ error.node }} {{ nodes.each is defined }}",
        ),
    )

    assert get_outputs(execution, "look") == ["y 6 book bad false", "x 5 book bad false"]


def test_try_runs_compensations_once_before_error_port():
    execution = start_workflow(
        make_undoable("outer", success="guard"),
        make_node("guard", "try", body="inner", error="again"),
        make_undoable("inner", success="bad"),
        make_fail("bad"),
        make_fail("again"),
        UNDO_NODE,
    )

    assert (get_node_path(execution), get_compensated(execution)) == (
        "outer guard inner bad back again back",
        ["inner", "outer"],
    )


def test_try_does_not_compensate_sibling_branches():
    execution = start_workflow(
        make_node("fork", "parallel", {"mode": "all_settled"}, lanes=["guard", "other"]),
        make_node("guard", "try", body="inner"),
        make_undoable("inner", success="ask"),
        make_wait("ask"),
        make_undoable("other"),
        UNDO_NODE,
    )

    execution.resume_wait("ask", "failed")

    assert (execution.status, get_compensated(execution)) == ("completed", ["inner"])


def test_completed_or_cancelled_try_defers_compensations_outward():
    execution = start_workflow(
        make_node("fork", "parallel", lanes=["done", "open", "bad"]),
        make_node("done", "try", body="a"),
        make_undoable("a"),
        make_node("open", "try", body="b"),
        make_undoable("b", success="ask"),
        make_wait("ask"),
        make_fail("bad"),
        UNDO_NODE,
    )

    assert (get_node_path(execution), get_compensated(execution)) == (
        "fork done a open b ask bad back back",
        ["b", "a"],
    )


def test_try_compensates_after_timeout_or_guard_failure(simulation):
    timed_out = start_workflow(
        make_node("guard", "try", body=["a", "ask"], node_timeout=1, error="on"),
        make_undoable("a"),
        make_wait("ask"),
        make_transform("on"),
        UNDO_NODE,
        simulation=simulation,
    )
    guards = {"post": [{"check": "{{ false }}"}]}
    guard_failed = start_workflow(
        make_node("guard", "try", body="a", guards=guards, error="on"),
        make_undoable("a"),
        make_transform("on"),
        UNDO_NODE,
    )

    simulation.advance_clock(1)

    assert (get_node_path(timed_out), get_node_path(guard_failed)) == (
        "guard a ask back on",
        "guard a back on",
    )


def test_failed_compensation_is_reported_and_others_run():
    execution = start_workflow(
        *chain_nodes(make_undoable("a"), make_transform("b", undo="worse"), make_fail("bad")),
        make_fail("worse"),
        UNDO_NODE,
    )

    assert (get_failure(execution), get_compensated(execution)) == (("failed", "bad_code", "bad"), ["a"])
    assert get_undo_failures(execution) == [("worse", "worse_code")]


def test_compensation_registers_no_compensation():
    execution = start_workflow(
        make_transform("a", undo="b", success="bad"), make_undoable("b"), make_fail("bad"), UNDO_NODE
    )

    assert get_node_path(execution) == "a bad b"


def test_end_in_final_compensation_ends_only_that_compensation():
    execution = start_workflow(
        *chain_nodes(make_undoable("a"), make_transform("b", undo=["stop", "never"]), make_fail("bad")),
        make_node("stop", "end"),
        make_transform("never"),
        UNDO_NODE,
    )

    assert (execution.status, get_node_path(execution)) == ("failed", "a b bad stop back")


def test_cancel_during_compensations_lets_them_finish():
    execution = start_workflow(
        *chain_nodes(make_undoable("a"), make_transform("b", undo="slow"), make_fail("bad")),
        make_wait("slow"),
        UNDO_NODE,
    )

    execution.cancel()
    assert (execution.status, get_waiting_nodes(execution)) == ("in_progress", ["slow"])
    execution.send_callback("slow")

    assert (execution.status, get_compensated(execution), get_undo_failures(execution)) == (
        "cancelled",
        ["a"],
        [],
    )


def test_forced_cancel_skips_compensations():
    nodes = (
        *chain_nodes(make_undoable("a"), make_transform("b", undo="slow"), make_wait("ask")),
        make_wait("slow"),
        UNDO_NODE,
    )
    forced_first, forced_later = start_workflow(*nodes), start_workflow(*nodes)

    forced_later.cancel()
    for execution in (forced_first, forced_later):
        execution.cancel(force=True)

    assert (forced_first.status, get_node_path(forced_first), get_undo_failures(forced_first)) == (
        "cancelled",
        "a b ask",
        [],
    )
    assert (forced_later.status, get_node_path(forced_later), get_undo_failures(forced_later)) == (
        "cancelled",
        "a b ask slow",
        [("slow", "cancelled")],
    )


def test_interrupted_compensation_is_reported_and_not_rerun():
    execution = start_workflow(
        make_node("guard", "try", body="a"),
        *chain_nodes(make_undoable("a"), make_transform("b", undo="slow"), make_fail("bad")),
        make_wait("slow"),
        UNDO_NODE,
    )

    execution.cancel()

    assert (get_node_path(execution), get_statuses(execution)["slow"]) == (
        "guard a b bad slow back",
        "cancelled",
    )
    assert get_undo_failures(execution) == [("slow", "cancelled")]


@pytest.mark.parametrize("steps", range(4, 14))
def test_cancel_between_compensations_of_try_runs_both(steps):
    simulation = Simulation()
    simulation.pause_queue()
    execution = start_workflow(
        make_node("guard", "try", body="a", error="ask"),
        *chain_nodes(make_undoable("a"), make_undoable("b"), make_fail("bad")),
        make_wait("ask"),
        UNDO_NODE,
        simulation=simulation,
    )

    simulation.run_steps(steps)
    execution.cancel()
    simulation.resume_queue()

    assert (execution.status, get_compensated(execution), get_undo_failures(execution)) == (
        "cancelled",
        ["b", "a"],
        [],
    )
