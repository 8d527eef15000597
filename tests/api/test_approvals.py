"""Approval decisions through the API, an assignee's link, and the link's HTML page."""

from functools import partial
from html.parser import HTMLParser

import httpx
import pytest

from tests.support.api import assert_status, generate_name
from tests.support.executions import count_status_codes, post_action, run_concurrently
from tests.support.nodes import node

FORM_SCHEMA = {
    "type": "object",
    "required": ["amount", "centre"],
    "properties": {
        "amount": {"type": "number", "maximum": 500},
        "centre": {"enum": ["sales", 7]},
        "copies": {"type": "integer", "default": 2},
        "urgent": {"type": "boolean", "default": False},
        "taxed": {"enum": [True, False], "default": False},
        "note": {"type": ["string", "null"]},
        "memo": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "lines": {"type": "array"},
    },
}


class ParsedPage(HTMLParser):
    """The tags, visible text and initial form values of an HTML response."""

    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status
        assert response.headers["content-type"].startswith("text/html")
        self.tags, self.text, self.form_values = set(), "", {}
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.control = attributes.get("name") or getattr(self, "control", None)
        is_filled = tag == "input" and attributes["type"] != "checkbox"
        if is_filled or attributes.keys() & {"checked", "selected"}:
            self.form_values[self.control] = attributes["value"]

    def handle_data(self, data):
        self.text += f" {data}"


@pytest.fixture(scope="module")
def browser():
    with httpx.Client(headers={"Accept": "text/html"}, trust_env=False, timeout=60) as client:
        yield client


def create_approval(api, assignees=("finance",), **config):
    """Start an approval and return its entry from `GET /approvals`."""
    config = {"title": "Refund?", "assignees": assignees, **config}
    id = api.start_execution(api.publish(node("ask", "approval", config)))
    api.wait_until_waiting(id)
    return next(item for item in api.list_items("/approvals", limit=1000) if item["execution_id"] == id)


def post_decision(api, approval, assignee, decision="approve", **fields):
    body = {"assignee": assignee, "decision": decision, **fields}
    return api.post(f"/approvals/{approval['id']}/decisions", json=body)


def get_decisions(api, approval):
    execution = api.wait_until_ended(approval["execution_id"])
    return (execution["output"] or execution["error"]["details"])["decisions"]


@pytest.mark.parametrize(("mode", "accepted_count"), [("first", 1), ("all", 8)])
def test_concurrent_decisions_count_once_per_assignee(api, mode, accepted_count):
    names = [f"team-{index}" for index in range(8)]
    approval = create_approval(api, names, mode=mode)

    responses = run_concurrently(*(partial(post_decision, api, approval, name) for name in names * 2))

    assert count_status_codes(responses) == {202: accepted_count, 409: 16 - accepted_count}
    assert len({item["assignee"] for item in get_decisions(api, approval)}) == accepted_count


def test_list_paginates_and_omits_approvals_decided_by_assignee(api):
    first_assignee, second_assignee = generate_name("zażółć\x00"), generate_name()
    approvals = [create_approval(api, [first_assignee, second_assignee], mode="all") for _ in range(4)]

    assert_status(post_decision(api, approvals[1], first_assignee), 202)
    post_action(api, approvals[2]["execution_id"], "cancel", 200)

    for assignee, expected_indexes in ((first_assignee, [0, 3]), (second_assignee, [0, 1, 3])):
        listed = api.list_items("/approvals", assignee=assignee, limit=1)
        assert [item["id"] for item in listed] == [approvals[index]["id"] for index in expected_indexes]


def test_list_filters_by_execution_id(api):
    _, expected, _ = (create_approval(api) for _ in range(3))

    assert api.list_items("/approvals", execution_id=expected["execution_id"]) == [expected]
    assert api.list_items("/approvals", execution_id=expected["execution_id"], assignee="legal") == []
    assert_status(api.get("/approvals", params={"execution_id": "nonsense"}), 422)


def test_link_accepts_json_only_for_its_assignee(api):
    approval = create_approval(api, ["finance", "legal/eu ü"], mode="any")
    link = approval["links"]["legal/eu ü"]

    assert_status(api.post(link, json={"decision": "approve", "assignee": "finance"}), 422)
    assert_status(api.post(link, json={"decision": "reject", "comment": "No"}), 202)
    assert assert_status(api.post(link, json={"decision": "approve"}), 409)["code"] == "already_decided"
    assert_status(api.post(link.replace("approval-links", "callbacks")), 404)
    assert_status(post_decision(api, approval, "finance"), 202)

    assert [(item["assignee"], item["decision"]) for item in get_decisions(api, approval)] == [
        ("legal/eu ü", "reject"),
        ("finance", "approve"),
    ]


def test_form_values_are_converted_to_schema_types(api, browser):
    approval = create_approval(api, form=FORM_SCHEMA)
    link = approval["links"]["finance"]
    form_values = {
        "data.amount": ".5",
        "data.centre": "7",
        "data.note": "żółć",
        "data.memo": "12",
        "data.lines": "[1]",
    }

    form_data = ParsedPage(browser.get(link)).form_values | form_values | {"decision": "approve"}

    assert "You have approved" in ParsedPage(browser.post(link, data=form_data)).text
    assert get_decisions(api, approval)[0]["data"] == {
        "amount": 0.5,
        "centre": 7,
        "copies": 2,
        "urgent": False,
        "taxed": False,
        "note": "żółć",
        "memo": "12",
        "lines": [1],
    }


@pytest.mark.parametrize(
    ("form_values", "expected_texts"),
    [
        ({"data.amount": "900", "data.centre": "7", "data.urgent": "true"}, ["maximum of 500"]),
        ({"data.amount": "1e999"}, ["should be a number"]),
        ({"data.copies": "3"}, ['"amount" is a required', '"centre" is a required']),
    ],
)
def test_invalid_form_is_redisplayed_without_recording_decision(api, browser, form_values, expected_texts):
    approval = create_approval(api, form=FORM_SCHEMA)

    page = ParsedPage(
        browser.post(approval["links"]["finance"], data=form_values | {"decision": "approve"}), 422
    )

    assert all(expected_text in page.text for expected_text in ["Nothing is decided yet", *expected_texts])
    assert form_values.items() <= page.form_values.items()
    assert api.wait_until_waiting(approval["execution_id"])


def test_rejection_skips_form_validation(api, browser):
    approval = create_approval(api, form=FORM_SCHEMA)

    form_data = {"decision": "reject", "data.amount": "junk", "comment": "Too\r\nmuch"}

    assert "You have rejected" in ParsedPage(browser.post(approval["links"]["finance"], data=form_data)).text
    assert get_decisions(api, approval)[0]["comment"] == "Too\nmuch"


def test_page_escapes_html(api, browser):
    markup = "\"'></textarea><marquee>"
    form = {"properties": {markup: {"title": markup, "description": markup, "enum": [markup]}}}
    nested_list = [[[[[[markup]]]]]]
    link = create_approval(
        api, [markup], title=markup, details={markup: markup, "items": nested_list}, form=form
    )["links"][markup]

    for page in (
        ParsedPage(browser.get(link)),
        ParsedPage(browser.post(link, data={"comment": markup}), 422),
    ):
        assert markup in page.text
        assert "marquee" not in page.tags


def test_details_are_rendered_without_json_syntax(api, browser):
    details = {"lines": [{"sku": "X1", "count": 0}], "gift": False, "note": None}

    text = ParsedPage(browser.get(create_approval(api, details=details)["links"]["finance"])).text

    assert "lines sku X1 count 0 gift No note —" in " ".join(text.split())


def test_closed_link_renders_page_without_form(api, browser):
    approval = create_approval(api)
    link = approval["links"]["finance"]
    post_action(api, approval["execution_id"], "cancel", 200)

    for response in (browser.get(link), browser.post(link, data={"decision": "approve"})):
        page = ParsedPage(response, 409)
        assert "cancelled" in page.text
        assert "form" not in page.tags
        assert response.headers["cache-control"] == "no-store"
