import json
import re

import pytest

from tests.support.nodes import chain, node, value

CONTROL_SEQUENCES = "\x1b]0;title\x07\x1b[2J\x9b31m\r\n\u202e[bold]x[/nope] :smile: [link=https://a.example]y"


def test_executions_accepts_api_filters(cli, api):
    key = api.publish(node("gate", "condition", {"when": "{{ input.ok }}", "mode": "gate"}))
    completed_id = api.run_workflow(key, {"ok": True}, labels={"shop": "north", "day": "1"})["id"]
    failed_id = api.run_workflow(key, {"ok": False}, labels={"shop": "north"})["id"]

    def list_ids(*filters):
        return [execution["id"] for execution in cli("executions", "-w", key, *filters, "--json").json]

    assert list_ids("--created-after", "1h") == [failed_id, completed_id]
    assert list_ids("--limit", "1") == [failed_id]
    assert list_ids("--status", "failed", "--error-code", "condition", "--error-node", "gate") == [failed_id]
    assert list_ids("-l", "shop:north", "-l", "day:1", "--state", "completed", "--version", "1") == [
        completed_id
    ]
    assert list_ids("--finished-before", "2020-01-01") == []
    assert [row.split()[:3] for row in cli("executions", "-w", key).stdout.splitlines()] == [
        ["ID", "WORKFLOW", "STATUS"],
        [failed_id, key, "failed"],
        [completed_id, key, "completed"],
    ]


def test_show_draws_loops_as_a_tree(cli, api):
    key = api.publish(
        node("outer", "loop", {"items": 2}, next={"body": "inner", "success": "paid"}),
        node("inner", "loop", {"items": 1}, next={"body": "step"}),
        value("step", "{{ loops.outer.index }}"),
        node("paid", "wait"),
    )
    id = api.start_execution(key)
    url = api.wait_until_waiting(id)["callback_url"]

    output = cli("show", id).stdout

    assert re.findall(r"(?m)^[│├└─ ]+─ (?:. \w+|#\d)", output) == [
        "├─ ✓ outer",
        "│  ├─ #0",
        "│  │  └─ ✓ inner",
        "│  │     └─ #0",
        "│  │        └─ ✓ step",
        "│  └─ #1",
        "│     └─ ✓ inner",
        "│        └─ #0",
        "│           └─ ✓ step",
        "└─ ● paid",
    ]
    assert f"POST {url}\n" in output
    assert [run["output"] for run in cli("show", id, "--node", "step", "--json").json["nodes"]] == [0, 1]
    assert "first 2 node runs" in cli("show", id, "--limit", "2").stderr


@pytest.mark.parametrize(
    "command", ["run", "show", "watch", "executions", "approvals", "workflows", "--json"]
)
def test_control_sequences_and_markup_are_escaped(cli, api, command):
    fail = node("stop", "fail", {"message": "{{ input }}", "code": "{{ input }}"})
    key = api.publish(*chain(value("echo", "{{ input }}"), fail), description=CONTROL_SEQUENCES)
    id = api.run_workflow(
        key, CONTROL_SEQUENCES, labels={CONTROL_SEQUENCES.replace(":", ""): CONTROL_SEQUENCES}
    )["id"]
    api.wait_until_waiting(
        api.start_execution(
            api.publish(node("ask", "approval", {"title": CONTROL_SEQUENCES, "assignees": [key]}))
        )
    )
    arguments = {
        "run": ("run", key, "--input", "@" + cli.write_file("input.json", json.dumps(CONTROL_SEQUENCES))),
        "executions": ("executions", "-w", key),
        "approvals": ("approvals", "--assignee", key),
        "workflows": ("workflows",),
        "--json": ("show", id, "--json"),
    }.get(command, (command, id))

    output = cli.run_in_pty(*arguments)

    assert "[bold]x[/nope] :smile:" in output
    assert not any(code in output for code in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e"))
