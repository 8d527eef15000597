import re

import pytest

from switchyard.console.app import ROUTE_MODULES
from tests.console.support import ConsoleClient, extract_text
from tests.support.nodes import chain, node, value
from tests.support.service import ADMIN_KEY

ROUTES = [
    (method, re.sub(r"{\w+}", "x", route.path))
    for module in ROUTE_MODULES
    for route in module.router.routes
    for method in route.methods
]
POST_PATHS = [path for method, path in ROUTES if method == "POST"]


def test_all_routes_except_sign_in_require_session(service):
    with ConsoleClient(service.url) as anonymous_client:
        anonymous_client.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        final_paths = {
            anonymous_client.request(*route).url.path for route in ROUTES if not route[1].startswith("/sign-")
        }
    assert final_paths == {"/console/sign-in"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": ""},
        {"Sec-Fetch-Site": "cross-site"},
        # Another port on the same host receives the cookie, regardless of SameSite.
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_cross_site_post_is_rejected(console, headers):
    for path in POST_PATHS:
        response = console.post(path, headers=headers)
        assert (response.status_code, "Cross-site request" in extract_text(response)) == (403, True), path


def test_read_scope_cannot_post(create_session, create_key):
    reader = create_session(create_key("read")["key"])
    assert {reader.post(path).status_code for path in POST_PATHS if not path.startswith("/sign-")} == {403}


def test_session_cookie_has_security_attributes_and_omits_key(service):
    def get_session_cookie(**headers):
        with ConsoleClient(service.url) as client:
            response = client.post(
                "/sign-in", data={"key": ADMIN_KEY}, headers=headers, follow_redirects=False
            )
        return response.headers["set-cookie"]

    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(get_session_cookie().split("; "))
    assert ADMIN_KEY not in get_session_cookie()
    assert "Secure" not in get_session_cookie().split("; ")
    assert "Secure" in get_session_cookie(Origin=service.url.replace("http", "https")).split("; ")


def test_responses_have_strict_content_security_policy(console):
    for path in ("/", "/nothing", "/sign-in", "/static/any/main.js"):
        policy = console.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


@pytest.mark.parametrize(
    "external_url", ["https://other.example/", "//other.example", "/console.other.example"]
)
def test_sign_in_has_no_open_redirect(console, external_url):
    response = console.post(
        "/sign-in", params={"next": external_url}, data={"key": ADMIN_KEY}, follow_redirects=False
    )
    assert response.headers["location"] == "/console/"


def test_invalid_key_returns_401(console):
    response = console.post("/sign-in", data={"key": "wrong"})
    assert response.status_code == 401
    assert "This key is not known" in extract_text(response)


def test_session_ends_on_key_deletion_and_sign_out(api, console, create_session, create_key):
    key = create_key("read")
    reader = create_session(key["key"])
    assert reader.get("/workflows").url.path == "/console/workflows"
    api.delete(f"/keys/{key['id']}")
    assert reader.get("/workflows").url.path == "/console/sign-in"

    old_cookie = f"switchyard_session={console.cookies['switchyard_session']}"
    console.post("/sign-out")
    assert console.get("/workflows", headers={"Cookie": old_cookie}).url.path == "/console/sign-in"


def test_sign_in_link_is_single_use_and_sessions_expire(start_service):
    service = start_service()
    link = re.search(r"http\S+/sign-in/link\S+", service.log)[0]
    with ConsoleClient(service.url) as first, ConsoleClient(service.url) as second:
        assert "Nothing has ended in the last hour" in extract_text(first.get(link))
        assert second.get(link).status_code == 401

        service.query("UPDATE console_sessions SET expires_at = now()")
        assert first.get("/").url.path == "/console/sign-in"

    service.stop()
    assert "token=" not in service.start(public_url="https://flows.example").log


def test_key_is_restricted_to_its_workflows(api, create_session, create_key):
    allowed_workflow, other_workflow = (
        api.publish(node("ask", "approval", {"title": "Go?", "assignees": ["x"]})) for _ in range(2)
    )
    ids = {workflow: api.start_execution(workflow) for workflow in (allowed_workflow, other_workflow)}
    approval = {workflow: api.wait_until_waiting(id)["id"] for workflow, id in ids.items()}
    restricted_client = create_session(create_key("admin", workflows=[allowed_workflow])["key"])

    for path in ("/", "/executions", "/approvals", "/workflows"):
        assert other_workflow not in restricted_client.get_page_text(path)
    for workflow, status in ((allowed_workflow, 200), (other_workflow, 404)):
        for path in (
            f"/executions/{ids[workflow]}",
            f"/executions/{ids[workflow]}/changes?entries=0",
            f"/executions/{ids[workflow]}/values/input",
            f"/executions/{ids[workflow]}/values/input?run=0",
            f"/executions/{ids[workflow]}/answer?wait={approval[workflow]}",
            f"/approvals/{approval[workflow]}",
            f"/workflows/{workflow}",
            f"/workflows/{workflow}/run",
            f"/workflows/{workflow}/difference?old=1&new=1",
            f"/editor/{workflow}",
        ):
            assert restricted_client.get(path).status_code == status, path


def test_landing_page_depends_on_scopes(api, create_session, create_key):
    assert create_session(create_key("approve")["key"]).get("/").url.path == "/console/approvals"

    key = create_key("trigger")["key"]
    workflow = api.publish(value("ran", 1), value("never", 2))
    started = api.post(
        f"/workflows/{workflow}/executions?wait=30", headers={"Authorization": f"Bearer {key}"}
    )
    trigger_client = create_session(key)
    assert trigger_client.get("/").url.path == "/console/executions"
    assert "never" not in trigger_client.get_page_text(f"/executions/{started.json()['id']}")
    assert trigger_client.get(f"/executions/{api.run_workflow(workflow)['id']}").status_code == 404


def test_token_is_masked_across_page_boundary_for_read_scope(api, console, create_session, create_key):
    padded = "{{ input ~ callback_url('paid') }}"
    id = api.start_execution(api.publish(*chain(value("link", padded), node("paid", "wait"))), "." * 19_940)
    token_suffix = api.wait_until_waiting(id)["callback_url"][-12:]
    reader = create_session(create_key("read")["key"])

    for query in ("at=20000", "download=1"):
        path = f"/executions/{id}/values/output?run=0&{query}"
        assert token_suffix in console.get(path).text
        assert token_suffix not in reader.get(path).raise_for_status().text
