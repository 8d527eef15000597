import signal

import psutil
import pytest

from tests.client.tasks import publish_task_workflow
from tests.support.waiting import wait_until

# Prints the PID of a child process, then blocks until a file named `go` exists.
BLOCKING_COMMAND = ("sh", "-c", "(until [ -e go ]; do sleep 0.05; done) & echo pid $! >&2; wait; echo done")


def wait_for_child_process(worker):
    worker.wait_for_stderr("pid ")
    return psutil.Process(int(worker.stderr.partition("pid ")[2].split()[0]))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (("cat",), {"text": "$(reboot) é", "long": "x" * 200_000}),
        (("echo", "plain --text"), "plain --text"),
        (("true",), None),
        (("sh", "-c", "echo $SWITCHYARD_TASK_ATTEMPT"), 1),
    ],
    ids=["json", "text", "nothing", "environment"],
)
def test_a_program_reads_the_input_and_prints_the_output(cli, api, command, output):
    name = publish_task_workflow(api)
    cli.start("work", name, "--", *command)

    execution = api.run_workflow(name, {"text": "$(reboot) é", "long": "x" * 200_000})

    assert (execution["status"], execution["output"]) == ("completed", output)


@pytest.mark.parametrize(("code", "attempts"), [(3, 2), (65, 1)])
def test_nonzero_exit_fails_task_with_stderr_tail(cli, api, code, attempts):
    name = publish_task_workflow(api, retry={"max_attempts": 2, "delay": 0})
    worker = cli.start("work", name, "--", "sh", "-c", f"printf 'disk \\033[2Jfull' >&2; exit {code}")

    execution = api.run_workflow(name)

    assert execution["error"]["message"] == f"exit code {code}: disk \x1b[2Jfull"
    assert api.list_node_runs(execution["id"])[0]["attempts"] == attempts
    assert "\x1b" not in worker.stderr


def test_a_cancel_stops_the_program_and_its_children(cli, api):
    name = publish_task_workflow(api)
    worker, id = cli.start("work", name, "--lease", "1", "--", *BLOCKING_COMMAND), api.start_execution(name)
    child = wait_for_child_process(worker)

    cli("cancel", id)

    wait_until(lambda: has_exited(child), "the program to stop")
    cli.write_file("go", "")
    assert api.run_workflow(name)["output"] == "done"


def test_first_signal_drains_running_task(cli, api):
    name = publish_task_workflow(api)
    worker, id = cli.start("work", name, "--", *BLOCKING_COMMAND), api.start_execution(name)
    wait_for_child_process(worker)

    worker.process.terminate()
    worker.wait_for_stderr("Finishing")
    cli.write_file("go", "")

    worker.wait_for_exit()
    assert api.wait_until_ended(id)["output"] == "done"


def test_second_signal_abandons_task_for_redelivery(cli, api):
    name = publish_task_workflow(api)
    worker, id = cli.start("work", name, "--lease", "1", "--", *BLOCKING_COMMAND), api.start_execution(name)
    child = wait_for_child_process(worker)

    worker.process.send_signal(signal.SIGINT)
    worker.wait_for_stderr("Finishing")
    worker.process.send_signal(signal.SIGINT)

    worker.wait_for_exit()
    assert has_exited(child)
    cli.start("work", name, "--", "echo", "second")
    assert api.wait_until_ended(id)["output"] == "second"


def test_invalid_key_prints_one_line_error(cli):
    cli.configure(key="wrong")

    assert "Check SWITCHYARD_KEY" in cli.run_expecting_error("work", "any", "--", "cat")


def test_crlf_shebang_is_rejected_at_startup(offline_cli):
    script = offline_cli.directory / "pay.sh"
    script.write_bytes(b"#!/bin/sh\r\ncat\r\n")
    script.chmod(0o755)

    assert "Save it with LF" in offline_cli.run_expecting_error("work", "q", "--", "./pay.sh")


def test_decimals_round_trip_through_subprocess(cli, api):
    name = publish_task_workflow(api)
    cli.start("work", name, "--", "cat")

    result = cli("run", name, "--input", "[10.50, 3.000000000000000125]")

    assert result.stdout.split() == ["[", "10.50,", "3.000000000000000125", "]"]
