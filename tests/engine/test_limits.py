import pytest

from switchyard.testing.simulation import Simulation
from switchyard.values.limits import Limits
from tests.engine.support import (
    chain_nodes,
    get_failure,
    get_node_path,
    make_node,
    make_transform,
    make_wait,
    start_workflow,
)

TRY_NODE = make_node("guard", "try", body="subject", error="never")


@pytest.mark.parametrize(
    ("limits", "subject"),
    [
        (Limits(node_runs=20), make_transform("subject", success="subject")),
        (Limits(node_runs=20), make_node("subject", "loop", {"while": "{{ true }}"})),
        (Limits(history_bytes=2000), make_transform("subject", success="subject")),
        (Limits(value_bytes=100), make_transform("subject", "{{ range(100) }}", error="never")),
        (Limits(nesting=5), make_transform("subject", ["{{ prev }}"], success="subject", error="never")),
        (Limits(), make_node("subject", "try", body="subject", error="never")),
        (
            Limits(),
            make_node("subject", "subflow", {"workflow": "main"}, retry={"max_attempts": 2}, error="never"),
        ),
    ],
)
def test_limit_error_cannot_be_caught(limits, subject):
    execution = start_workflow(TRY_NODE, subject, make_transform("never"), simulation=Simulation(limits))

    assert (get_failure(execution), execution.list_node_runs("never")) == (("error", "limit", "subject"), [])


def test_loop_cannot_collect_limit_error_or_exceed_limit():
    loop_node = make_node("each", "loop", {"items": 50, "on_error": "continue", "collect": True}, body="big")

    for size, failed_node in ((200, "big"), (20, "each")):
        execution = start_workflow(
            loop_node, make_transform("big", "x" * size), simulation=Simulation(Limits(value_bytes=100))
        )
        assert get_failure(execution) == ("error", "limit", failed_node)


def test_compensations_run_after_limit_is_reached():
    nodes = (
        *chain_nodes(make_transform("a", undo="back"), make_transform("spin", success="spin")),
        make_transform("back"),
    )

    assert (
        get_node_path(start_workflow(*nodes, simulation=Simulation(Limits(node_runs=3))))
        == "a spin spin back"
    )


def test_callback_does_not_mask_limit_error_in_meanwhile():
    simulation = Simulation(Limits(value_bytes=100))
    simulation.pause_queue()
    execution = start_workflow(
        make_wait("ask", meanwhile="big"), make_transform("big", "x" * 200), simulation=simulation
    )
    simulation.run_steps(4)

    execution.send_callback("ask")
    simulation.resume_queue()

    assert get_failure(execution) == ("error", "limit", "big")
