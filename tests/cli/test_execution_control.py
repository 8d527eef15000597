from tests.support.api import generate_name
from tests.support.nodes import node, value
from tests.support.service import ADMIN_KEY

WAIT_NODE = node("paid", "wait")


def build_approval_node(*assignees, **config):
    return node("ask", "approval", {"title": "Pay?", "assignees": list(assignees), **config})


def start_until_waiting(api, key, input=None):
    id = api.start_execution(key, input)
    api.wait_until_waiting(id)
    return id


def test_pause_and_resume_toggle_held(cli, api):
    id = start_until_waiting(api, api.publish(WAIT_NODE))

    assert cli("pause", id, "--json").json["held"]
    assert "held" in cli("show", id).stdout
    cli("resume", id)

    assert not api.get_execution(id)["held"]
    assert "not" in cli.run_expecting_error("resume", id)


def test_resume_resolves_wait(cli, api):
    key = api.publish(WAIT_NODE)
    first, second = start_until_waiting(api, key), start_until_waiting(api, key)

    cli("resume", first, "--node", "paid", "--output", '{"by": "hand"}')
    cli("resume", second, "--wait", api.wait_until_waiting(second)["id"], "--status", "failed")

    assert api.wait_until_ended(first)["output"] == {"by": "hand"}
    assert api.wait_until_ended(second)["error"]["code"] == "operator"


def test_cancel_records_reason(cli, api):
    id = start_until_waiting(api, api.publish(WAIT_NODE))

    assert cli("cancel", id, "--reason", "ordered twice").stdout == f"✓ Cancelled {id}\n"

    assert api.get_execution(id)["error"]["message"] == "ordered twice"


def test_approve_defaults_to_only_undecided_assignee(cli, api):
    finance = generate_name("finance")
    id = start_until_waiting(
        api, api.publish(build_approval_node(finance, "legal", mode="all", form={"type": "object"}))
    )
    [listing] = cli("approvals", "--assignee", finance, "--json").json

    assert f"--as: {finance}, legal" in cli.run_expecting_error("approve", id)
    cli("approve", listing["id"], "--as", "legal", "-m", "fine", "--data", '{"cap": 5}')
    cli("approve", id)

    decisions = api.wait_until_ended(id)["output"]["decisions"]
    assert [(decision["assignee"], decision["comment"], decision["data"]) for decision in decisions] == [
        ("legal", "fine", {"cap": 5}),
        (finance, None, None),
    ]
    assert "not an open approval" in cli.run_expecting_error("approve", id)


def test_reject_ends_execution_as_rejected(cli, api):
    id = start_until_waiting(api, api.publish(build_approval_node("finance")))

    assert cli("reject", id).stdout == "✓ Rejected as finance: Pay?\n"

    assert api.wait_until_ended(id)["status"] == "rejected"


def test_emit_resumes_a_wait(cli, api):
    name = generate_name("settled")
    id = start_until_waiting(api, api.publish(node("paid", "wait", {"event": {"name": name, "key": 17}})))

    cli("emit", name, "17", "--payload", "-", stdin="[40]")

    assert api.wait_until_ended(id)["output"] == [40]


def test_queue_shows_pauses_and_resumes(offline_cli, start_service):
    service = start_service()
    offline_cli.configure(url=service.url, key=ADMIN_KEY)

    assert offline_cli("queue", "pause", "--json").json == {"paused": True, "depth": 0}
    id = service.api.start_execution(service.api.publish(value("a", 1)))
    assert offline_cli("queue").stdout == "The queue is paused, with 1 execution in it\n"
    offline_cli("queue", "resume")

    assert service.api.wait_until_ended(id)["status"] == "completed"


def test_bulk_cancel_prompts_with_count(cli, api):
    key = api.publish(WAIT_NODE)
    ids = [start_until_waiting(api, key) for _ in range(2)]

    assert cli("cancel", "-w", key, "--dry-run").stdout == "✓ Would cancel 2 executions\n"
    assert cli.run_expecting_error("cancel", "-w", key).startswith(
        "Cancel 2 executions? [y/N] Nothing was cancelled"
    )
    assert [api.get_execution(id)["status"] for id in ids] == ["in_progress"] * 2

    assert cli("cancel", "-w", key, "--json", stdin="y\n").json == {"count": 2, "skipped": {}}
    assert [api.wait_until_ended(id)["status"] for id in ids] == ["cancelled"] * 2


def test_confirmed_bulk_retry_changes_nothing_if_more_executions_fail_meanwhile(cli, api):
    key = api.publish(WAIT_NODE)
    first, second = start_until_waiting(api, key), start_until_waiting(api, key)
    cli("resume", first, "--node", "paid", "--status", "failed")
    api.wait_until_ended(first)

    command = cli.start("retry", "-w", key, stdin=None)
    command.wait_for_stderr(
        "1 execution skipped: queued, in progress, completed, or a retry of undos\nRetry 1 execution? [y/N]"
    )
    cli("resume", second, "--node", "paid", "--status", "failed")
    api.wait_until_ended(second)
    command.process.communicate(b"y\n")

    assert "The count is now 2, above the expected count of 1" in command.wait_for_exit(1).stderr
    assert not api.list_items("/executions", workflow=key, retried=True)


def test_bulk_cancel_checks_expected_count_and_reports_skips(cli, api):
    key = api.publish(WAIT_NODE)
    first, _, _ = (start_until_waiting(api, key) for _ in range(3))
    cli("cancel", first)

    assert "count is now 2" in cli.run_expecting_error("cancel", "-w", key, "--yes", "--expected-count", "1")
    assert "--expected-count requires filters" in cli.run_expecting_error(
        "cancel", first, "--expected-count", "1"
    )
    result = cli("cancel", "-w", key, "--yes", "--expected-count", "2")

    assert result.stdout == "✓ Cancelled 2 executions\n"
    assert result.stderr == "2 executions to cancel\n1 execution skipped: already ended\n"


def test_bulk_retry_reports_missing_version(cli, api):
    key = api.run_workflow(api.publish(node("stop", "fail")))["workflow"]

    result = cli("retry", "-w", key, "--to-version", "9")

    assert "No matching execution can be retried" in result.stdout
    assert result.stderr == "1 execution skipped: the workflow has no such version\n"


def test_single_and_bulk_retry_with_fixed_version(cli, api):
    key = api.publish(value("a", "{{ input.missing }}"))
    first, *_ = (api.run_workflow(key)["id"] for _ in range(3))
    api.publish(value("a", "fixed"), key=key)

    retry = cli("retry", first, "--to-version", "2", "--json").json
    assert (retry["retry_of"], api.wait_until_ended(retry["id"])["output"]) == (first, "fixed")

    result = cli("retry", "-w", key, "--status", "error", "--not-retried", "--from", "start", "--yes")
    assert (result.stderr, result.stdout) == ("2 executions to retry\n", "✓ Retried 2 executions\n")


def test_api_key_lifecycle(cli, api):
    name, key = generate_name("shop"), api.publish(value("a", 1))
    secret = cli("keys", "create", name, "--scope", "trigger", "--workflow", key).stdout.strip()
    listing = cli("keys").stdout
    [row] = [line.split() for line in listing.splitlines() if name in line]
    assert row[1:5] == [name, "trigger", key, "all"]
    assert secret not in listing + cli("keys", "list", "--json").stdout

    cli.configure(key=secret)
    assert cli("run", key).json == 1
    assert "Set SWITCHYARD_KEY to an API key" in cli.run_expecting_error("workflows")
    cli.configure(key=ADMIN_KEY)
    cli("keys", "revoke", row[0])

    cli.configure(key=secret)
    assert "rejected the API key" in cli.run_expecting_error("run", key)


def test_revoke_by_name_requires_unique_name(cli, api):
    name = generate_name("shop")
    first, second = (api.post("/keys", json={"name": name, "scopes": ["read"]}).json() for _ in range(2))

    assert "pass an id" in cli.run_expecting_error("keys", "revoke", name)
    cli("keys", "revoke", first["id"])
    assert cli("keys", "revoke", name, "--json").json == {"id": second["id"]}
