"""The three commands of the operations guide recover from the incident that it describes."""

from tests.docs.pages import DOCS, list_code_blocks
from tests.docs.sessions import run_in_shell
from tests.examples.mock_servers import MockRemoteServices
from tests.support.api import assert_status

RECOVERY_COMMANDS, CHECK_COMMANDS = list_code_blocks(DOCS / "operations.md", "sh")[-2:]
CHECKOUT = """
nodes:
  - {id: reserve, type: http, config: {method: POST, url: "REMOTE/reserve"}, next: charge}
  - {id: charge, type: http, config: {method: POST, url: "REMOTE/charge", json: "{{ input.order }}"}}
"""


def test_three_commands_finish_every_order_and_repeat_no_step(start_service, tmp_path):
    service = start_service()
    api = service.api
    with MockRemoteServices() as remote_service:
        correct_definition = CHECKOUT.replace("REMOTE", remote_service.url)
        (tmp_path / "checkout.yaml").write_text(correct_definition)
        remote_service.set_responses("POST /reserve", (200, {}))
        remote_service.set_responses("POST /charge", (503, {}))
        failed = []
        for definition, orders in (
            (correct_definition, range(5)),
            (correct_definition.replace(".order", ".odrer"), range(5, 8)),
        ):
            headers = {"Content-Type": "application/yaml"}
            assert_status(api.put("/workflows/checkout", content=definition, headers=headers), 201)
            failed += [api.run_workflow("checkout", {"order": order}) for order in orders]
        remote_service.set_responses("POST /charge", (200, {}))

        run_in_shell(f"set -e\n{RECOVERY_COMMANDS}", tmp_path, service)

        retries = [
            api.wait_until_ended(api.get_execution(execution["id"])["retried_by"]) for execution in failed
        ]
    assert [execution["error"]["code"] for execution in failed] == ["http_status"] * 5 + ["expression"] * 3
    assert [execution["status"] for execution in retries] == ["completed"] * 8
    assert len(remote_service.get_requests("POST /reserve")) == 8
    assert "checkout" not in run_in_shell(CHECK_COMMANDS, tmp_path, service)
