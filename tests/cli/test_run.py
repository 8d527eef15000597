import json
import re
import signal

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.nodes import chain, node, value
from tests.support.service import ADMIN_KEY
from tests.support.waiting import wait_until

ECHO = value("echo", "{{ input }}")


@pytest.mark.parametrize("source", ["inline", "file", "stdin"])
def test_run_prints_only_output_on_stdout(cli, api, source):
    input = {"z": 2**80, "a": "ünï \x00 \x9b"}
    text = json.dumps(input)
    argument = {"inline": text, "file": "@" + cli.write_file("input.json", text), "stdin": "-"}[source]

    result = cli("run", api.publish(ECHO), "--input", argument, stdin=text)

    assert list(result.json.items()) == list(input.items())
    assert "✓ echo" in result.stderr


def test_run_publishes_a_file_first(cli):
    key = generate_name()

    execution = cli(
        "run", cli.write_file(f"{key}.json", {"nodes": [value("a", 7)]}), "-l", "a:b:c", "--json"
    ).json

    assert (execution["workflow"], execution["output"], execution["labels"]) == (key, 7, {"a": "b:c"})


def test_run_prints_error_and_exits_1_on_failure(cli, api):
    result = cli("run", api.publish(node("stop", "fail", {"message": "no stock", "code": "stock"})), code=1)

    assert result.stdout == ""
    assert "no stock (stock at stop)" in result.stderr


def test_run_shows_the_url_of_each_wait_as_it_opens(cli, api):
    key = api.publish(*chain(node("first", "wait"), node("second", "wait")))
    command = cli.start("run", key)

    for count, name in enumerate(("first", "second"), 1):
        command.wait_for_stderr(f"{name} is waiting")
        urls = wait_until(lambda count=count: re.findall(r"POST (\S+)\n", command.stderr)[count - 1 :])
        assert_status(api.post(urls[0], json=name), 202)

    assert command.wait_for_exit().json == "second"


def test_run_prints_approval_links(cli, api):
    command = cli.start(
        "run", api.publish(node("ask", "approval", {"title": "Pay?", "assignees": ["finance"]}))
    )
    command.wait_for_stderr("switchyard approve")

    assert_status(api.post(re.search(r"finance: (\S+)", command.stderr)[1], json={"decision": "reject"}), 202)

    assert "rejected by finance" in command.wait_for_exit(code=1).stderr


def test_run_caps_progress_lines_per_node(cli, api):
    key = api.publish(node("each", "loop", {"items": 500}, next={"body": "echo"}), ECHO)

    result = cli("run", key)

    assert result.stderr.count("✓ echo") == 3
    assert "501 node runs" in result.stderr


def test_sigint_does_not_cancel_execution(cli, api):
    command = cli.start("run", api.publish(node("paid", "wait")))
    command.wait_for_stderr("POST ")

    command.process.send_signal(signal.SIGINT)

    id = re.search(r"switchyard cancel (\S+)", command.wait_for_exit(code=130).stderr)[1]
    assert api.get_execution(id)["status"] == "in_progress"


def test_run_survives_server_restart(offline_cli, start_service):
    service = start_service()
    offline_cli.configure(url=service.url, key=ADMIN_KEY)
    command = offline_cli.start("run", service.api.publish(*chain(value("a", 1), node("paid", "wait"))))
    command.wait_for_stderr("/callbacks/")

    service.kill()
    service.start().api.post(re.search(r"POST (\S+)", command.stderr)[1], json="late")

    result = command.wait_for_exit()
    assert (result.json, result.stderr.count("✓ a\n")) == ("late", 1)


def test_detached_run_prints_id_and_is_idempotent(cli, api):
    command = ("run", api.publish(node("paid", "wait")), "--detach", "--idempotency-key", "order é 17")

    id = cli(*command).stdout.strip()

    assert cli(*command).stdout.strip() == id == api.get_execution(id)["id"]


def test_watch_follows_stages_until_the_end(cli, api):
    id = api.start_execution(api.publish(node("paid", "wait")))
    command = cli.start("watch", id, "--stages")
    command.wait_for_stderr("paid pre_process")
    assert "post_process" not in command.stderr

    api.post(api.wait_until_waiting(id)["callback_url"])

    assert "paid post_process" in command.wait_for_exit().stderr


def test_watch_json_prints_one_event_per_line(cli, api):
    id = api.start_execution(api.publish(node("stop", "fail", {"message": "no"})))

    lines = cli("watch", id, "--json", code=1).stdout.splitlines()

    assert list(map(json.loads, lines)) == [
        {"event": event.kind, "id": int(event.id), **event.data} for event in api.list_events(id)
    ]
