"""Repeating a start after retention has deleted its execution, from the client, the CLI and the console."""

from switchyard.client import Client
from tests.cli.terminal import Terminal
from tests.console.support import ConsoleClient, extract_text
from tests.support.nodes import node, value
from tests.support.service import ADMIN_KEY
from tests.support.waiting import wait_until


def test_repeated_run_reports_the_status_of_a_pruned_execution(start_service, tmp_path):
    service = start_service(retention="1h")
    completing, failing = service.api.publish(value("a", 1)), service.api.publish(node("stop", "fail"))
    with (
        Client(service.url, ADMIN_KEY) as client,
        Terminal(tmp_path, url=service.url, key=ADMIN_KEY) as cli,
        ConsoleClient(service.url) as console,
    ):
        first, _ = (client.run(key, {}, idempotency_key="once") for key in (completing, failing))
        service.query("UPDATE executions SET finished_at = finished_at - interval '2 hours'")
        wait_until(lambda: not service.api.list_items("/executions"), "pruning")

        repeat = client.run(completing, {}, idempotency_key="once")
        completed_result = cli("run", completing, "--idempotency-key", "once")
        failed_result = cli("run", failing, "--idempotency-key", "once", code=1)
        page = console.sign_in(ADMIN_KEY).post(f"/workflows/{completing}/run", data={"once": "once"})

    assert (first.ended, first.pruned) == (True, False)
    assert (repeat.id, repeat.status, repeat.ended, repeat.pruned) == (first.id, "completed", True, True)
    assert completed_result.stdout == ""
    assert "ended as completed and has been pruned" in completed_result.stderr
    assert "ended as failed and has been pruned" in failed_result.stderr
    assert "ended as completed and has been pruned" in extract_text(page.raise_for_status())
