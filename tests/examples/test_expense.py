import html
import re

import httpx

from tests.examples.integrations import post_unauthenticated, publish_integration
from tests.support.api import generate_name


def create_claim():
    addresses = {role: f"{generate_name(role)}@example.com" for role in ("employee", "manager")}
    return addresses | {"amount": 80, "purpose": "Train to the fair"}


def extract_link(message):
    return re.search(r"http://\S+", message.get_content())[0]


def test_the_manager_is_reminded_and_approves_on_the_page(integration_service, remote_services, smtp_server):
    key, claim = (
        publish_integration(
            integration_service, "expense", remote_services, {"duration: 2d": "duration: 100ms"}
        ),
        create_claim(),
    )
    id = integration_service.api.start_execution(key, claim)

    request, reminder = smtp_server.wait_for_messages(claim["manager"], at_least=2)
    assert reminder["Subject"].startswith("Reminder")
    assert extract_link(reminder) == extract_link(request)

    page = httpx.get(extract_link(request), trust_env=False).raise_for_status().text
    assert "Train to the fair" in page
    option = html.unescape(re.search(r'<option value="([^"]*)"[^>]*>research<', page)[1])
    post_unauthenticated(
        extract_link(request), data={"decision": "approve", "data.cost_centre": option}
    ).raise_for_status()

    assert integration_service.api.wait_until_ended(id)["output"]["outcome"] == "approved"
    assert (
        smtp_server.wait_for_messages(claim["employee"], at_least=1)[0].get_content().strip()
        == "Booked to research."
    )


def test_a_prompt_rejection_reaches_the_employee_and_stops_the_reminder(
    integration_service, remote_services, smtp_server
):
    claim = create_claim()
    id = integration_service.api.start_execution(
        publish_integration(integration_service, "expense", remote_services), claim
    )
    integration_service.api.wait_until_waiting(id, "reminder_delay")

    link = extract_link(smtp_server.wait_for_messages(claim["manager"], at_least=1)[0])
    post_unauthenticated(link, data={"decision": "reject", "comment": "Not for work"}).raise_for_status()

    assert integration_service.api.wait_until_ended(id)["output"] == {
        "outcome": "rejected",
        "note": "Not for work",
    }
    assert (
        smtp_server.wait_for_messages(claim["employee"], at_least=1)[0]["Subject"]
        == "Your expense of 80 EUR was rejected"
    )
    assert integration_service.api.list_node_runs(id, node="reminder_delay")[0]["status"] == "cancelled"
