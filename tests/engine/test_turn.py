"""The guarantees of `Turn` that the scheduler relies on."""

import math
from uuid import uuid4

import pytest
from msgspec import Raw

from switchyard.definition.compiler import compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.cancellation import CancellationToken
from switchyard.engine.execution_state import ExecutionInfo
from switchyard.engine.messages import Cancel, Proceed, WaitResolved, decode_message
from switchyard.engine.snapshot import Branch, load_snapshot
from switchyard.engine.turn import Turn
from switchyard.engine.wait_tokens import WaitLink, generate_signing_secret, parse_token
from switchyard.nodes.outcomes import Failed
from switchyard.testing.simulation.environment import VirtualEnvironment
from switchyard.values.json import encode
from switchyard.values.limits import Limits
from tests.engine.support import make_node, make_transform, make_wait, retry_execution, start_workflow


def create_first_turn(*nodes, token=None):
    info = ExecutionInfo(
        "id", "main", 1, 2, b"{}", generate_signing_secret(uuid4(), SYSTEM_ENVIRONMENT.random)
    )
    turn = Turn(
        compile_definition({"nodes": list(nodes)}, NODE_TYPES),
        info,
        None,
        VirtualEnvironment(Limits()),
        token,
    )
    turn.receive(Proceed())
    return turn


def test_cancellation_token_stops_turn_between_steps():
    token = CancellationToken()
    turn = create_first_turn(make_transform("spin", success="spin"), token=token)
    assert (turn.run(until=0), turn.has_work) == (False, True)

    token.cancel(Cancel("stop"))

    assert (turn.run(until=math.inf), turn.status) == (True, "cancelled")


def test_wait_opened_and_closed_in_one_turn_emits_no_command():
    turn = create_first_turn(
        make_node("fork", "parallel", {"mode": "race"}, lanes=["a", "b"]), make_wait("a"), make_transform("b")
    )

    turn.run(until=math.inf)

    assert (turn.status, turn.output.commands) == ("completed", [])


def test_snapshot_size_is_independent_of_loop_length():
    def measure_snapshot(items):
        loop_node = make_node("each", "loop", {"items": list(range(items)), "collect": True}, body="last")
        last = make_node(
            "last", "condition", {"when": f"{{{{ prev == {items - 1} }}}}"}, true="ask", undo="ask"
        )
        turn = create_first_turn(loop_node, last, make_wait("ask"))
        turn.run(until=math.inf)
        return len(turn.save()[0])

    assert measure_snapshot(6400) < 1.2 * measure_snapshot(64)


def test_unknown_snapshot_format_is_rejected():
    with pytest.raises(ValueError, match="format 99"):
        load_snapshot(b"[99,0,{}]")


@pytest.mark.parametrize("output", [b"", b"null", b'{"b":1,"a":2}'])
def test_resolution_round_trips_with_or_without_output(output):
    assert bytes(decode_message(encode(WaitResolved("a.0.0", output=Raw(output)))).output) == output


def test_token_encodes_link_and_depends_on_secret():
    id, link = uuid4(), WaitLink("approval", "ok.0.0", "Zoë Smith")
    token = link.create_token(generate_signing_secret(id, SYSTEM_ENVIRONMENT.random))

    assert parse_token("approval", token) == (id, link)
    assert token != link.create_token(generate_signing_secret(id, SYSTEM_ENVIRONMENT.random))


def test_turn_does_not_decode_idle_branches():
    lanes = [make_wait(f"lane{n}") for n in range(5)]
    first = create_first_turn(make_node("fork", "parallel", lanes=[lane["id"] for lane in lanes]), *lanes)
    first.run(until=math.inf)
    turn = Turn(first.graph, first._state.info, first.save()[0], VirtualEnvironment(Limits()))

    turn.receive(WaitResolved("lane2.0.0"))
    turn.run(until=math.inf)

    assert [type(branch) for branch in turn._state.snapshot.branches.values()] == [Branch, *[Raw] * 4]


def test_state_is_running_while_any_call_is_in_flight():
    calls = [make_node(id, "http", {"url": "https://service.example"}) for id in "ab"]
    execution = start_workflow(make_node("fork", "parallel", lanes=["a", "b", "c"]), *calls, make_wait("c"))
    execution.fail_attempt(execution.attempts[0], Failed("connection", "refused"))
    retried = retry_execution(execution)

    states = [retried.state]
    for attempt in retried.attempts:
        retried.complete_attempt(attempt)
        states.append(retried.state)

    assert states == ["running", "running", "paused"]
