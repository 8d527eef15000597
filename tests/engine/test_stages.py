import pytest

from switchyard.values.statuses import STAGES
from tests.engine.support import make_set, make_transform, make_wait, start_workflow

FAILING_GUARDS = [{"check": "{{ false }}", "message": "no {{ input }}"}]


def test_completed_node_reports_every_stage_except_error():
    assert start_workflow(make_transform("a")).list_node_runs()[0].stages == list(STAGES[:-1])


def test_wait_suspends_before_process_and_resumes_there():
    execution = start_workflow(make_wait("a"))
    assert (
        execution.list_node_runs()[0].stages[-1],
        execution.list_node_runs()[0].port,
        execution.state,
    ) == ("pre_process", "pending", "paused")

    execution.send_callback("a")

    assert (execution.list_node_runs()[0].stages, execution.list_node_runs()[0].port) == (
        list(STAGES[:-1]),
        "success",
    )


@pytest.mark.parametrize(
    ("subject", "stage"),
    [
        (make_transform("a", "{{ 1 / 0 }}"), "entry_validate"),
        (make_transform("a", guards={"pre": FAILING_GUARDS}), "pre_validation_guard_rails"),
        ({"id": "a", "type": "fail"}, "process"),
        (make_transform("a", output="{{ result.x }}"), "post_process"),
        (make_transform("a", guards={"post": FAILING_GUARDS}), "post_validation_guard_rails"),
    ],
)
def test_failure_reports_its_stage_and_skips_to_exit(subject, stage):
    execution = start_workflow(subject)

    assert execution.error["stage"] == stage
    assert execution.list_node_runs()[0].stages == [*STAGES[: STAGES.index(stage)], "exit", "error"]


def test_false_guard_fails_with_its_message():
    execution = start_workflow(make_transform("a", guards={"pre": FAILING_GUARDS}), input="way")

    assert (execution.status, execution.error["code"], execution.error["message"]) == (
        "failed",
        "guard",
        "no way",
    )


def test_post_guards_see_result_replaced_by_output():
    subject = make_transform(
        "a", "{{ 1 + 1 }}", output="{{ result * 10 }}", guards={"post": [{"check": "{{ result == 2 }}"}]}
    )

    (node_run,) = start_workflow(subject).list_node_runs()

    assert (node_run.input, node_run.output) == ({"value": 2}, 20)


def test_set_output_sees_new_variables():
    assert start_workflow(make_set("a", {"x": 2}, output="{{ vars.x }}"), variables={"x": 1}).output == 2


def test_failed_set_assigns_nothing():
    guards = {"post": [{"check": "{{ vars.x < 2 }}"}]}
    execution = start_workflow(
        make_set("a", {"x": 2}, guards=guards, error="b"),
        make_transform("b", "{{ vars.x }}"),
        variables={"x": 1},
    )

    assert execution.output == 1
