import pytest

from tests.engine.support import (
    get_failure,
    get_node_path,
    get_outputs,
    get_statuses,
    make_fail,
    make_node,
    make_transform,
    make_wait,
    start_workflow,
)


def start_two_branches(mode):
    return start_workflow(
        make_node("fork", "parallel", {"mode": mode, "join": "meet"}, lanes=["x", "y"]),
        make_wait("x", success="meet"),
        make_wait("y"),
        make_node("meet", "join"),
    )


@pytest.mark.parametrize(
    ("mode", "resolutions", "results", "lanes"),
    [
        ("all", {"y": "completed", "x": "completed"}, {"x": "X", "y": "Y"}, ["completed", "completed"]),
        ("any", {"y": "failed", "x": "completed"}, {"x": "X"}, ["completed", "failed"]),
        ("race", {"x": "completed"}, {"x": "X"}, ["completed", "cancelled"]),
        ("all_settled", {"x": "cancelled", "y": "failed"}, {}, ["cancelled", "failed"]),
    ],
)
def test_join_runs_once_when_mode_is_met(mode, resolutions, results, lanes):
    execution = start_two_branches(mode)

    for lane, status in resolutions.items():
        execution.resume_wait(lane, status, lane.upper())

    assert get_outputs(execution, "meet") == [
        {"results": results, "statuses": dict(zip("xy", lanes, strict=True))}
    ]


@pytest.mark.parametrize(
    ("mode", "failing", "expected"),
    [
        ("all", "y", ("operator", "y")),
        ("race", "x", ("operator", "x")),
        ("any", "xy", ("no_lane_completed", "fork")),
    ],
)
def test_parallel_fails_when_mode_cannot_be_met(mode, failing, expected):
    execution = start_two_branches(mode)

    for lane in failing:
        execution.resume_wait(lane, "failed")

    assert (get_failure(execution), get_node_path(execution), execution.open_waits) == (
        ("failed", *expected),
        "fork x y",
        [],
    )


def test_unstarted_branches_are_skipped_once_mode_is_decided():
    execution = start_workflow(
        make_node("fork", "parallel", {"mode": "any"}, lanes=["x", "y", "z"]),
        make_wait("x"),
        make_transform("y"),
        make_transform("z"),
    )

    assert execution.output["statuses"] == {"x": "cancelled", "y": "completed", "z": "skipped"}


def test_sibling_outputs_are_visible_only_after_sibling_ends():
    execution = start_workflow(
        make_node("fork", "parallel", lanes=["ended", "open", "look"]),
        make_transform("ended"),
        make_transform("open", success="ask"),
        make_wait("ask"),
        make_transform("look", "{{ nodes }}"),
    )

    assert get_outputs(execution, "look") == [{"ended": "ended"}]


def test_try_outputs_last_body_output_and_exposes_its_nodes():
    execution = start_workflow(
        make_node("guard", "try", body=["a", "b"], success="after"),
        make_transform("a", "{{ prev }}"),
        make_transform("b"),
        make_transform("after", ["{{ prev }}", "{{ nodes.a }}"]),
        input="in",
    )

    assert execution.output == ["b", "in"]


@pytest.mark.parametrize("status", ["failed", "cancelled"])
@pytest.mark.parametrize(
    ("type", "config", "port"),
    [
        ("try", None, "body"),
        ("loop", {"items": 1}, "body"),
        ("parallel", None, "lanes"),
        ("wait", None, "meanwhile"),
        ("condition", {"mode": "branch", "when": "{{ false }}"}, "false"),
        ("switch", {"mode": "branch", "cases": []}, "default"),
    ],
)
def test_container_propagates_any_status_to_error_port(type, config, port, status):
    execution = start_workflow(
        make_node("opener", type, config, error="handle", **{port: "ask"}),
        make_wait("ask"),
        make_transform("handle", "{{ error.node }} {{ error.status }} {{ prev }}"),
        input="in",
    )

    execution.resume_wait("ask", status)

    assert get_statuses(execution) == {"opener": status, "ask": status, "handle": "completed"}
    assert execution.output == f"ask {status} in"


@pytest.mark.parametrize(("when", "expected"), [(True, "pick inner after"), (False, "pick after")])
def test_branch_mode_runs_selected_port_then_success(when, expected):
    pick = make_node(
        "pick", "condition", {"mode": "branch", "when": "{{ input }}"}, true="inner", success="after"
    )
    execution = start_workflow(
        pick, make_transform("inner"), make_transform("after", "{{ prev }}"), input=when
    )

    assert (get_node_path(execution), execution.output) == (expected, when)


def test_handled_error_is_scoped_to_its_branch():
    execution = start_workflow(
        make_node("guard", "try", body="bad", success="after"),
        make_fail("bad", error="handle"),
        make_transform("handle"),
        make_transform("after", "{{ error is defined }}"),
    )

    assert execution.output is False
