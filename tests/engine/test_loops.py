import pytest

from tests.engine.support import (
    chain_nodes,
    get_failure,
    get_node_path,
    get_outputs,
    get_waiting_nodes,
    make_fail,
    make_node,
    make_set,
    make_transform,
    make_wait,
    start_workflow,
)


def make_loop(config, id="each", **fields):
    return make_node(id, "loop", {"collect": True} | config, **fields)


@pytest.mark.parametrize(
    ("items", "results"),
    [(["x", None], ["0 x x", "1 null null"]), (2, ["0 0 0", "1 1 1"]), (None, []), ([], [])],
)
def test_loop_accepts_list_count_or_null(items, results):
    execution = start_workflow(
        make_loop({"items": items}, body="say"),
        make_transform("say", "{{ loop.index }} {{ loop.item }} {{ prev }}"),
    )

    assert execution.output == {"count": len(results), "results": results, "errors": []}


def test_items_are_evaluated_once_and_results_require_collect():
    execution = start_workflow(
        make_loop({"items": "{{ vars.todo }}", "collect": False}, body="clear"),
        make_set("clear", {"todo": []}),
        variables={"todo": [1, 2]},
    )

    assert execution.output == {"count": 2, "errors": []}


def test_while_is_checked_before_each_iteration():
    execution = start_workflow(
        make_loop({"while": "{{ loop.index < 3 }}"}, body="say"), make_transform("say", "{{ loop.item }}")
    )

    assert execution.output["results"] == [0, 1, 2]


def test_huge_count_survives_snapshot():
    execution = start_workflow(
        make_loop({"items": 10**30}, body="ask"), *chain_nodes(make_wait("ask"), make_node("stop", "break"))
    )

    execution.send_callback("ask", "enough")

    assert execution.output == {"count": 1, "results": ["enough"], "errors": []}


def test_nested_loops_keep_indexes_across_waits():
    execution = start_workflow(
        make_loop({"items": ["a", "b"]}, "rows", body="each"),
        make_loop({"items": 2}, body="ask"),
        make_wait("ask", output="{{ loops.rows.item }}{{ loop.item }}"),
    )

    for _ in range(4):
        execution.send_callback("ask")

    assert get_outputs(execution, "ask") == ["a0", "a1", "b0", "b1"]
    assert [entry.iteration for entry in execution.list_node_runs("ask")] == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_concurrency_bounds_iterations_and_preserves_result_order():
    execution = start_workflow(make_loop({"items": 3, "concurrency": 2}, body="ask"), make_wait("ask"))

    for open_indexes in ([0, 1], [0, 2], [0]):
        assert [entry.iteration[0] for entry in execution.open_waits] == open_indexes
        execution.send_callback(execution.open_waits[-1], open_indexes[-1] * 10)

    assert execution.output["results"] == [0, 10, 20]


def test_node_outputs_are_scoped_to_iteration():
    execution = start_workflow(
        make_transform("before", success="each"),
        make_loop({"items": 2}, body="look", success="after"),
        make_transform("look", "{{ nodes }}"),
        make_transform("after", "{{ nodes.look is defined }}"),
    )

    assert (get_outputs(execution, "look"), execution.output) == ([{"before": "before"}] * 2, False)


@pytest.mark.parametrize(("on_error", "results"), [("continue", [None, None]), ("break", [None])])
def test_on_error_records_failures_and_completes(on_error, results):
    execution = start_workflow(make_loop({"items": 2, "on_error": on_error}, body="bad"), make_fail("bad"))

    recorded = {"node": "bad", "status": "failed", "code": "bad_code", "message": "bad broke"}
    errors = [{"index": index} | recorded for index in range(len(results))]
    assert execution.output == {"count": len(results), "results": results, "errors": errors}


def test_failure_cancels_other_iterations_by_default():
    execution = start_workflow(make_loop({"items": 5, "concurrency": 2}, body="ask"), make_wait("ask"))

    execution.resume_wait(execution.open_waits[1], "failed")

    assert get_failure(execution) == ("failed", "operator", "ask")
    assert [entry.status for entry in execution.list_node_runs()] == ["failed", "cancelled", "failed"]


def test_break_cancels_other_iterations():
    execution = start_workflow(
        make_loop({"items": 9, "concurrency": 3}, body="ask"),
        *chain_nodes(make_wait("ask"), make_node("stop", "break")),
    )

    execution.send_callback(execution.open_waits[1], "found")

    assert (execution.output, get_waiting_nodes(execution)) == (
        {"count": 3, "results": [None, "found", None], "errors": []},
        [],
    )


def test_continue_skips_rest_of_iteration_from_any_depth():
    execution = start_workflow(
        make_loop({"items": 2}, body=["fork", "never"]),
        make_node("fork", "parallel", lanes=["idle", "skip"]),
        make_wait("idle"),
        make_node("skip", "continue"),
        make_transform("never"),
    )

    assert (get_node_path(execution), execution.output["results"]) == (
        "each fork idle skip fork idle skip",
        [0, 1],
    )
