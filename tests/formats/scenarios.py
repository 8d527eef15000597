"""Executions that are paused in every kind of wait and branch, and the expected result of each.

Released dumps are checked against these too, so add scenarios and keep the names and results of existing ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.support.api import assert_status
from tests.support.executions import post_action
from tests.support.nodes import chain, node, value

# In a loaded dump, a `DUE` deadline has expired and a `NEVER` deadline has not.
DUE, NEVER = "1h", "300000d"
# Too large to stay inside a snapshot.
LARGE = "ż\0" * 1000


@dataclass
class Scenario:
    nodes: list
    # The waits that are open when `after_pause` is called.
    waits: str
    # The ids of its node runs, in any order, once it has ended.
    path: str
    output: Any = None
    status: str = "completed"
    fields: dict = field(default_factory=dict)
    input: Any = None
    after_pause: Callable = lambda api, id: None
    # What this sends stays in the inbox.
    after_scheduler_stop: Callable = lambda api, id: None
    stays_in_outbox: bool = False


def build_wait(id="paid", **fields):
    """Return a `wait` node, whose callback payload will be its id."""
    return node(id, "wait", **fields)


def build_event_wait(id, key):
    return node(id, "wait", {"event": {"name": "heard", "key": key}})


def build_approval(**fields):
    config = {"title": "Well?", "assignees": ["finance", "legal"], "mode": "all"}
    return node(
        "ask",
        "approval",
        config,
        output="{{ result.decisions | map(attribute='assignee') | list }}",
        **fields,
    )


def build_call(id, **fields):
    config = {"url": "{{ secrets.PARTNER }}/" + id, "query": {"of": "{{ execution.workflow }}"}}
    return node(id, "http", config, output="{{ result.body }}", **fields)


def send_first_decision(api, id):
    decision = {"assignee": "finance", "decision": "approve"}
    assert_status(
        api.post(f"/approvals/{api.wait_until_waiting(id, 'ask')['id']}/decisions", json=decision), 202
    )


def send_callback(api, id, node="paid"):
    assert_status(api.post(api.wait_until_waiting(id, node)["callback_url"], json=node), 202)


def pause_and_send_callback(api, id):
    post_action(api, id, "pause", 200)
    send_callback(api, id)


def send_early_callback(api, id):
    assert_status(api.post(api.list_node_runs(id, node="link")[0]["output"], json="early"), 202)


def claim_and_abandon_task(api, id):
    assert assert_status(api.post("/tasks/claim", json={"queue": "claimed", "lease": DUE}), 200)["items"]


def cancel_execution(api, id):
    assert_status(api.post(f"/executions/{id}/cancel"), 200, 202)


def fail_task(api, id):
    post_action(api, id, "resume", 202, node="do", status="failed")


def send_late_callback(api, id):
    url = api.wait_until_waiting(id, "paid")["callback_url"]
    fail_task(api, id)
    api.wait_until_ended(id)
    assert_status(api.post(url, json=LARGE), 202)


def build_parallel(mode, *targets, **ports):
    return node("fork", "parallel", {"mode": mode}, next={"lanes": list(targets), **ports})


CHILD = [build_wait(output="{{ [input, result] }}")]
_SUBFLOW = node("inner", "subflow", {"workflow": "child", "input": "down"})

SCENARIOS = {
    "callback": Scenario([build_wait(timeout=NEVER)], "paid", "paid", "paid", fields={"timeout": NEVER}),
    "early-callback": Scenario(
        chain(value("link", "{{ callback_url('later') }}"), build_wait(), build_wait("later")),
        "paid", "link paid later", "early", after_pause=send_early_callback,
    ),
    "event": Scenario([build_event_wait("event", "event")], "event", "event", "event"),
    "kept-event": Scenario(
        chain(node("tell", "emit", {"name": "heard", "key": "kept", "payload": 40}),
              build_wait(), build_event_wait("kept", "kept")),
        "paid", "tell paid kept", 40,
    ),
    "delay": Scenario([node("rest", "delay", {"duration": DUE})], "rest", "rest", 7, input=7),
    "wait-timeout": Scenario(
        [build_wait("silent", timeout=DUE, next={"timeout": "late"}), value("late", "{{ error.code }}")],
        "silent", "silent late", "timeout",
    ),
    "execution-timeout": Scenario([build_wait("silent")], "silent", "silent", status="failed", fields={"timeout": DUE}),
    "approval": Scenario([build_approval()], "ask", "ask", ["finance", "legal"], after_pause=send_first_decision),
    "meanwhile": Scenario(
        [build_wait(next={"meanwhile": "silent"}), build_wait("silent")], "paid silent", "paid silent", "paid"
    ),
    "task": Scenario([node("do", "task", {"queue": "work", "input": LARGE})], "do", "do", [LARGE, 1]),
    "claimed-task": Scenario(
        [node("do", "task", {"queue": "claimed", "input": 7})], "do", "do", [7, 2], after_pause=claim_and_abandon_task
    ),
    "retry": Scenario(
        [build_call("flaky", retry={"max_attempts": 2, "delay": DUE, "max_delay": DUE})], "flaky", "flaky", "answered"
    ),
    "rate": Scenario(
        [node("each", "loop", {"items": 2, "collect": True}, next={"body": "rated"}),
         build_call("rated", rate={"limit": 1, "per": DUE})],
        "rated", "each rated rated", {"count": 2, "errors": [], "results": ["answered", "answered"]},
    ),
    "http": Scenario([build_call("plain")], "", "plain", "answered", stays_in_outbox=True),
    "email": Scenario(
        [node("mail", "email", {"from": "flows@example.com", "to": "legal@example.com", "subject": "Hi", "text": "."},
              output="sent")],
        "", "mail", "sent", stays_in_outbox=True,
    ),
    "script": Scenario(
        [node("run", "script", {"code": "n * n", "inputs": {"n": 7}})], "", "run", 49, stays_in_outbox=True
    ),
    "subflow": Scenario([_SUBFLOW], "inner", "inner", ["down", "paid"]),
    "items-loop": Scenario(
        [node("each", "loop", {"items": "{{ input }}", "collect": True, "concurrency": 2},
              next={"body": "stops"}, output="{{ result.results | sum }}"),
         node("stops", "condition", {"when": "{{ loop.item in [500, 501] }}"}, next={"true": "paid", "false": "item"}),
         build_wait(next="item"), value("item", "{{ loop.item }}")],
        "paid paid", "each paid paid" + " stops item" * 80, sum(range(430, 510)), input=list(range(430, 510)),
    ),
    "while-loop": Scenario(
        [node("again", "loop", {"while": "{{ vars.rounds < 2 }}"}, next={"body": "count"}),
         node("count", "set", {"variables": {"rounds": "{{ vars.rounds + 1 }}"}}, next="paid"), build_wait()],
        "paid", "again count paid count paid", 2, fields={"variables": {"rounds": 0}, "output": "{{ vars.rounds }}"},
    ),
    "loop-with-errors": Scenario(
        [node("each", "loop", {"items": 2, "on_error": "continue"}, next={"body": "second"},
              output="{{ result.errors | map(attribute='code') | list }}"),
         node("second", "condition", {"when": "{{ loop.index == 1 }}", "mode": "gate"}, next="paid"), build_wait()],
        "paid", "each second second paid", ["condition"],
    ),
    "parallel-all": Scenario(
        [node("fork", "parallel", {"join": "joined"}, next={"lanes": ["large", "paid"]}),
         value("large", LARGE), build_wait(), node("joined", "join", output="{{ [nodes.large, nodes.paid] }}")],
        "paid", "fork large paid joined", [LARGE, "paid"],
    ),
    "parallel-any": Scenario(
        [build_parallel("any", "bad", "paid"), node("bad", "fail", {"message": "no"}), build_wait()],
        "paid", "fork bad paid", {"results": {"paid": "paid"}, "statuses": {"bad": "failed", "paid": "completed"}},
    ),
    "parallel-race": Scenario(
        [build_parallel("race", "silent", "paid"), build_wait("silent"), build_wait()],
        "silent paid", "fork silent paid",
        {"results": {"paid": "paid"}, "statuses": {"silent": "cancelled", "paid": "completed"}},
    ),
    "parallel-all-settled": Scenario(
        [build_parallel("all_settled", "bad", "paid"), node("bad", "fail", {"message": "no"}), build_wait()],
        "paid", "fork bad paid", {"results": {"paid": "paid"}, "statuses": {"bad": "failed", "paid": "completed"}},
    ),
    "branch-modes": Scenario(
        [node("if", "condition", {"when": "{{ true }}", "mode": "branch"}, next={"true": "case", "success": "after"}),
         node("case", "switch", {"cases": [{"when": "{{ true }}", "port": "one"}], "mode": "branch"},
              next={"one": "paid"}),
         build_wait(), value("after", "{{ [nodes.if, nodes.case, nodes.paid] }}")],
        "paid", "if case paid after", [True, "one", "paid"],
    ),
    "undo-owed": Scenario(
        [node("attempt", "try", next={"body": "book", "error": "caught"}),
         value("book", "seat", next={"success": "paid", "undo": "unbook"}), build_wait(next="bad"),
         node("bad", "fail", {"message": "no"}), node("unbook", "set", {"variables": {"freed": "{{ prev }}"}}),
         value("caught", "{{ [vars.freed, error.node] }}")],
        "paid", "attempt book paid bad unbook caught", ["seat", "bad"],
    ),
    "undoing": Scenario(
        [value("first", 1, next={"success": "second", "undo": "unbook"}),
         value("second", 2, next={"success": "silent", "undo": "paid"}),
         build_wait("silent"), build_wait(), value("unbook", 0)],
        "silent", "first second silent paid unbook", status="cancelled", after_pause=cancel_execution,
    ),
    "second-thread": Scenario(
        [value("one", 1), build_wait(next="more"), value("more", 2), value("three", "{{ [nodes.one, nodes.more] }}")],
        "paid", "one paid more three", [1, 2],
        fields={"threads": [{"name": start, "start": start} for start in ("one", "paid", "three")]},
    ),
    "sensitive": Scenario(
        chain(value("pin", "{{ input }}", sensitive=True), build_wait(), value("length", "{{ nodes.pin | length }}")),
        "paid", "pin paid length", "***", input=LARGE,
    ),
    "held": Scenario([build_wait()], "paid", "paid", "paid", after_pause=pause_and_send_callback),
    "answer-in-the-queue": Scenario([build_wait()], "paid", "paid", "paid", after_scheduler_stop=send_callback),
    "decision-in-the-queue": Scenario(
        [build_approval()], "ask", "ask", ["finance", "legal"], after_scheduler_stop=send_first_decision
    ),
    "cancel-in-the-queue": Scenario(
        [_SUBFLOW], "inner", "inner", status="cancelled", after_scheduler_stop=cancel_execution
    ),
    "slot": Scenario([build_wait()], "paid", "paid", "paid", fields={"concurrency": {"limit": 1}}),
    # It has failed. The expectations are for its retry from the checkpoint.
    "checkpoint": Scenario(
        chain(value("large", LARGE), node("do", "task", {"queue": "work", "input": "{{ nodes.large | length }}"})),
        "do", "do", [2000, 1],
        after_pause=lambda api, id: post_action(api, id, "resume", 202, node="do", status="failed"),
    ),
    "late-callback": Scenario(
        [build_parallel("all", "paid", "do"), build_wait(), node("do", "task", {"queue": "work"})],
        "paid do", "fork paid do", LARGE,
        fields={"output": "{{ nodes.paid }}"}, after_pause=send_late_callback,
    ),
    # Its failed undo is finished by a retry from `undo`.
    "failed-undo": Scenario(
        [value("book", LARGE, next={"success": "bad", "undo": "do"}), node("bad", "fail"),
         node("do", "task", {"queue": "work", "input": "{{ prev }}"})],
        "do", "book bad do", status="failed", after_pause=fail_task,
    ),
    "sensitive-field": Scenario(
        chain(value("pin", 4711, sensitive=True), value("card", {"pin": "{{ prev }}", "id": 7}), build_wait()),
        "paid", "pin card paid", ["***", 7], fields={"output": ["{{ nodes.card.pin }}", "{{ nodes.card.id }}"]},
    ),
}  # fmt: skip

YEARLY = {
    "nodes": [value("tick", "{{ trigger.type }}")],
    "triggers": [{"type": "cron", "expression": "0 0 1 1 *"}],
}
