import pytest

from switchyard.nodes.outcomes import Failed
from switchyard.values.json import decode, encode
from tests.engine.support import (
    chain_nodes,
    make_delay,
    make_node,
    make_set,
    make_transform,
    make_wait,
    start_workflow,
)
from tests.support.simulation import publish_workflow


def make_secret_node(**fields):
    return make_transform("secret", "{{ input }}", sensitive=True, **fields)


def test_sensitive_node_is_redacted_in_history_and_readable_in_expressions():
    execution = start_workflow(
        *chain_nodes(make_secret_node(), make_transform("size", "{{ prev | length }}", sensitive=False)),
        input="hunter2",
    )

    assert execution.list_node_runs("size")[0].input == {"value": 7}
    assert (execution.list_node_runs()[0].input, execution.list_node_runs()[0].output, execution.output) == (
        "***",
        "***",
        7,
    )


@pytest.mark.parametrize(
    "nodes",
    [
        [make_secret_node()],
        chain_nodes(
            make_secret_node(), make_delay("nap", 1), make_delay("none", 0), make_node("stop", "end")
        ),
        [make_node("guard", "try", body="secret"), make_secret_node()],
        [make_node("each", "loop", {"items": 1, "collect": True}, body="secret"), make_secret_node()],
        [
            make_node("fork", "parallel", {"join": "meet"}, lanes="secret"),
            make_secret_node(),
            make_node("meet", "join"),
        ],
        [make_node("call", "subflow", {"workflow": "child"})],
        [
            make_node("each", "loop", {"items": ["{{ input }}"]}, sensitive=True, body="nap"),
            make_delay("nap", 1),
        ],
    ],
)
def test_implicitly_passed_sensitive_value_stays_redacted(simulation, nodes):
    publish_workflow(simulation, "child", {"nodes": [make_transform("secret", "hunter2", sensitive=True)]})
    execution = start_workflow(*nodes, input="hunter2", simulation=simulation)

    simulation.advance_clock(1)

    assert (execution.status, execution.output) == ("completed", "***")
    assert b"hunter2" not in encode(execution.history)


def test_sensitive_error_details_are_redacted_at_every_level():
    approval = make_node("ask", "approval", {"title": "?", "assignees": ["ann"]}, sensitive=True)
    execution = start_workflow(make_node("guard", "try", body="ask"), approval)

    execution.submit_decision("ask", "ann", "reject", comment="hunter2")

    assert [entry.error["details"] for entry in execution.list_node_runs()] + [
        execution.error["details"]
    ] == ["***"] * 3


def test_sensitive_wait_payload_is_redacted():
    execution = start_workflow(make_wait("ask", sensitive=True))

    execution.send_callback("ask", "hunter2")

    assert execution.list_node_runs()[0].output == "***"


@pytest.mark.parametrize(
    ("type", "config", "message"),
    [
        ("delay", {"duration": "{{ input }}"}, "'duration': *** is not valid"),
        ("http", {"url": "https://bank.example", "method": "{{ input }}"}, "'method': *** is not valid"),
        (
            "transform",
            {"value": "{{ now() | shift(input) }}"},
            "***: the cause is redacted",
        ),
        ("transform", {"value": "{{ {'a': 1}[input] }}"}, "***: the cause is redacted"),
        ("subflow", {"workflow": "{{ input }}"}, "the child cannot start"),
        ("fail", {"message": "no {{ input }}"}, "***"),
        ("transform", {"value": "{{ input.pin }}"}, "input.pin is missing"),
    ],
)
def test_sensitive_node_error_does_not_quote_values(type, config, message):
    execution = start_workflow(make_node("secret", type, config, sensitive=True), input="HUNTER'2")

    assert execution.error["message"].startswith(message)
    assert b"HUNTER" not in encode([execution.history, execution.error])


def start_with_secret(*nodes, **fields):
    return start_workflow(
        *chain_nodes(make_transform("secret", "hunter2", sensitive=True), *nodes), input={"id": 7}, **fields
    )


def assert_not_recorded(execution):
    assert b"hunter2" not in encode([execution.history, execution.output, execution.error]).lower()


@pytest.mark.parametrize(
    "expression",
    [
        "prev | upper",
        "nodes.secret",
        "nodes | tojson",
        "nodes['sec' ~ 'ret']",
        "[prev] | first",
        "'x' ~ prev",
    ],
)
def test_value_computed_from_a_sensitive_one_is_redacted(expression):
    execution = start_with_secret(
        make_transform("copy", f"{{{{ {expression} }}}}"), make_transform("again", "{{ prev }}")
    )

    assert (execution.status, execution.output) == ("completed", "***")
    assert_not_recorded(execution)


def test_only_the_fields_and_variables_that_read_a_sensitive_value_are_redacted():
    fields = {"token": "{{ prev }}", "id": "{{ input.id }}"}
    output = {"token": ["{{ vars.token }}", 1], "id": "{{ vars.id }}", "copy": "{{ nodes.pause.id }}"}

    execution = start_with_secret(make_set("save", fields), make_delay("pause", 0), output=output)

    assert execution.list_node_runs("save")[0].input == {"variables": {"token": "***", "id": 7}}
    assert execution.list_node_runs("pause")[0].output == {"token": "***", "id": 7}
    assert execution.output == {"token": ["***", 1], "id": 7, "copy": 7}


def test_variable_is_no_longer_sensitive_once_it_is_overwritten():
    nodes = make_set("save", {"token": "{{ prev }}"}), make_set("clear", {"token": "none"})

    assert start_with_secret(*nodes, output="{{ vars.token }}").output == "none"


def test_loop_item_is_sensitive_only_if_it_was_computed_from_a_sensitive_value():
    loop_node = make_node("each", "loop", {"items": ["{{ prev }}", "public"]}, body="copy")

    execution = start_workflow(
        make_transform("secret", "hunter2", sensitive=True, success="each"),
        loop_node,
        make_transform("copy", "{{ loop.item }}"),
    )

    assert [loop_node.output for loop_node in execution.list_node_runs("copy")] == ["***", "public"]
    assert_not_recorded(execution)


def test_propagation_stops_at_an_effect_which_gets_the_real_value():
    execution = start_with_secret(
        make_node("job", "task", {"queue": "jobs", "input": {"pin": "{{ prev }}", "n": 1}})
    )
    [attempt] = execution.attempts
    execution.complete_attempt(attempt, "done")

    assert decode(attempt.command.input) == {"pin": "hunter2", "n": 1}
    assert (execution.list_node_runs("job")[0].input["input"], execution.output) == (
        {"pin": "***", "n": 1},
        "done",
    )


def test_response_to_a_request_with_a_sensitive_value_is_shown_in_the_error():
    execution = start_with_secret(make_node("call", "http", {"url": "https://bank.example/{{ prev }}"}))
    execution.fail_attempt(
        execution.attempts[0], Failed("http_status", "status 402", details={"status": 402})
    )

    assert execution.error["details"] == {"status": 402}
    assert_not_recorded(execution)


@pytest.mark.parametrize(
    "failing",
    [
        make_node("stop", "fail", {"message": "bad {{ prev }}"}),
        make_node("stop", "fail", {"code": "{{ prev }}"}),
        make_node("stop", "end", {"status": "failed", "message": "bad {{ prev }}"}),
        make_transform("stop", guards={"pre": [{"check": False, "message": "bad {{ prev }}"}]}),
        make_transform("stop", "{{ input[prev] }}"),
        make_transform("stop", node_timeout="{{ prev }}"),
    ],
)
def test_error_computed_from_a_sensitive_value_is_redacted(failing):
    execution = start_with_secret(failing)

    assert execution.error["node"] == "stop"
    assert "***" in execution.error["message"] + execution.error["code"]
    assert_not_recorded(execution)


def test_handler_computes_on_the_real_message_of_a_redacted_error():
    stop = make_node("stop", "fail", {"message": "bad {{ prev }}"}, error="report")
    report = make_transform(
        "report", {"message": "{{ error.message }}", "code": "{{ error.code }}"}, success="check"
    )
    check = make_transform("check", "{{ prev.message == 'bad hunter' ~ 2 }}", sensitive=False)

    execution = start_workflow(
        make_transform("secret", "hunter2", sensitive=True, success="stop"), stop, report, check
    )

    assert (execution.list_node_runs("report")[0].output, execution.output) == (
        {"message": "***", "code": "failed"},
        True,
    )
    assert_not_recorded(execution)


def test_errors_that_a_loop_collects_stay_redacted():
    loop_node = make_node("each", "loop", {"items": 1, "on_error": "continue"}, body="stop")
    stop = make_node("stop", "fail", {"message": "{{ nodes.secret }}"})

    execution = start_workflow(
        make_transform("secret", "hunter2", sensitive=True, success="each"), loop_node, stop
    )

    assert execution.status == "completed"
    assert_not_recorded(execution)


def test_sensitive_value_stays_redacted_in_a_child_and_in_an_event(simulation):
    event = {"name": "issued", "key": 1}
    publish_workflow(
        simulation, "child", {"nodes": [make_node("send", "emit", event | {"payload": "{{ input.pin }}"})]}
    )
    publish_workflow(simulation, "listener", {"nodes": [make_wait("received", {"event": event})]})

    execution = start_with_secret(
        make_node("call", "subflow", {"workflow": "child", "input": {"pin": "{{ prev }}"}}),
        simulation=simulation,
    )
    listener = simulation.start_execution("listener", None)

    for entry in (execution, execution.children[0], listener):
        assert (entry.status, entry.output) == ("completed", "***")
        assert_not_recorded(entry)


def test_handler_in_a_parent_computes_on_a_message_that_is_recorded_redacted(simulation):
    secret = make_transform("secret", "hunter2", sensitive=True)
    publish_workflow(
        simulation,
        "child",
        {"nodes": list(chain_nodes(secret, make_transform("number", "{{ prev | int }}")))},
    )
    check = make_transform("check", "{{ 'hunter' in error.message }}", sensitive=False)

    execution = start_workflow(
        make_node("call", "subflow", {"workflow": "child"}, error="check"), check, simulation=simulation
    )

    assert execution.output is True
    assert execution.list_node_runs("call")[0].error["message"].endswith("(in {{ prev | int }})")
    assert_not_recorded(execution)


def test_failure_message_of_a_sensitive_task_is_redacted():
    execution = start_workflow(make_node("job", "task", {"queue": "jobs"}, sensitive=True))
    execution.fail_attempt(execution.attempts[0], Failed("task", "bad card hunter2"))

    assert execution.error["message"] == "***"
