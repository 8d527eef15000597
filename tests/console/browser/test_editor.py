import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click_button, click_link, locate_edge, locate_node, locate_region
from tests.support.api import generate_name
from tests.support.nodes import chain, value

SOURCE = """\
# Greets.
nodes:
  - id: greet  # first
    type: transform
    config: {value: hello}
    next: shout
  # Louder.
  - id: shout
    type: transform
    config: {value: "{{ prev | upper }}"}
"""


def publish_source(api, key, source):
    api.put(
        f"/workflows/{key}", content=source, headers={"Content-Type": "application/yaml"}
    ).raise_for_status()


@pytest.fixture
def key(page, api):
    """The key of a workflow that is open in the editor."""
    key = generate_name()
    publish_source(api, key, SOURCE)
    page.goto(f"editor/{key}")
    return key


def locate_source(page):
    return page.get_by_label("YAML", exact=True)


def fill_field(page, field, value):
    page.locator(f"[data-field='{field}']").fill(value)
    page.keyboard.press("Tab")


def drag_edge(page, source, port, target):
    locate_node(page, source).locator(f".handle[data-port={port}] circle").drag_to(
        locate_node(page, target).locator(".name")
    )
    expect(locate_edge(page, source, target)).to_have_attribute("data-port", port)


def test_build_publish_and_run_workflow(page, api):
    key = generate_name()
    page.goto("workflows")
    click_link(page, "New workflow")
    page.get_by_label("Key").fill(key)

    page.get_by_role("button", name="condition", exact=True).drag_to(page.locator("#graph"))
    expect(locate_node(page, "condition")).to_have_accessible_name("condition, condition · 1 problem")
    fill_field(page, "config.when", "{{ input.amount > 100 }}")
    click_button(page, "transform")
    expect(page.locator("#form h2")).to_have_text("transform")
    fill_field(page, "config.value", "{size: large}")
    fill_field(page, "id", "large")
    click_button(page, "end")
    expect(page.locator("#form h2")).to_have_text("end")
    page.get_by_label("status").select_option("rejected")
    drag_edge(page, "condition", "true", "large")
    drag_edge(page, "condition", "false", "end")
    expect(locate_region(page, "Problems")).to_have_text("No problems")
    click_button(page, "Publish")

    expect(page.get_by_role("status")).to_have_text("Published version 1.")
    assert api.run_workflow(key, {"amount": 5})["status"] == "rejected"
    click_link(page, "Run…")
    page.get_by_label("Input").fill('{"amount": 500}')
    click_button(page, "Run")
    expect(locate_region(page, "Output")).to_contain_text('"size": "large"')


def test_removing_edges_and_nodes_preserves_comments(page, api, key):
    locate_edge(page, "greet", "shout").locator(".remove-edge").click()
    expect(locate_source(page)).to_have_value(SOURCE.replace("    next: shout\n", ""))
    expect(locate_node(page, "shout")).to_have_accessible_name("shout, transform · 1 warning")
    click_button(page, "Undo")
    expect(locate_source(page)).to_have_value(SOURCE)

    locate_node(page, "shout").focus()
    page.keyboard.press("Delete")
    expect(locate_node(page, "shout")).to_have_count(0)
    click_button(page, "Publish")

    expect(page.get_by_role("status")).to_have_text("Published version 2.")
    assert api.get(f"/workflows/{key}").json()["source"] == (
        "# Greets.\nnodes:\n  - id: greet  # first\n    type: transform\n    config: {value: hello}\n  # Louder.\n"
    )


def test_edge_drag_scrolls_to_offscreen_node(page, api):
    page.goto(f"editor/{api.publish(*chain(*(value(f'n{n}', n) for n in range(15))))}")
    expect(locate_node(page, "n14")).not_to_be_in_viewport()
    canvas_box = page.locator("#canvas").bounding_box()

    locate_node(page, "n0").locator(".handle[data-port=error] circle").hover()
    page.mouse.down()
    page.mouse.move(canvas_box["x"] + canvas_box["width"] / 2, canvas_box["y"] + canvas_box["height"] + 60)
    page.wait_for_function("() => canvas.scrollTop + canvas.clientHeight > canvas.scrollHeight - 2")
    locate_node(page, "n14").locator(".name").hover()
    page.mouse.up()

    expect(locate_edge(page, "n0", "n14")).to_have_attribute("data-port", "error")


def test_connect_nodes_with_keyboard(page, key):
    locate_node(page, "shout").focus()
    page.keyboard.press("Enter")
    expect(page.locator("[data-field=id]")).to_be_focused()

    page.get_by_label("From port").select_option("error")
    page.get_by_label("To node").select_option("greet")
    page.get_by_role("button", name="Connect", exact=True).press("Enter")

    expect(locate_source(page)).to_have_value(SOURCE + "    next: {error: greet}\n")


def test_diagnostics_update_while_typing(page, key):
    locate_source(page).fill(SOURCE.replace("upper", "uper"))
    expect(locate_region(page, "Problems")).to_contain_text("Line 10")
    expect(locate_node(page, "shout")).to_have_accessible_name("shout, transform · 1 problem")
    expect(page.locator("[id='field-config.value'] .error-message")).to_contain_text("uper")

    locate_source(page).fill(SOURCE.replace("{value: hello}", "{value: hello]"))
    expect(locate_region(page, "Problems")).to_contain_text("Line 5not valid YAML")
    expect(page.locator("#graph")).to_have_attribute("inert", "")

    locate_source(page).fill(SOURCE.replace("shout", "cheer"))
    expect(locate_edge(page, "greet", "cheer")).to_be_attached()
    expect(page.locator("[data-field=id]")).to_have_value("cheer")
    expect(page.locator("#graph")).not_to_have_attribute("inert", "")


def test_unparsable_field_shows_error_and_blocks_publish(page, key, browser_errors):
    locate_node(page, "greet").locator(".name").click()
    fill_field(page, "config.value", "[unclosed")

    expect(page.locator("[id='field-config.value'] .error-message")).to_contain_text("Not saved")
    expect(locate_source(page)).to_have_value(SOURCE)
    click_button(page, "Publish")
    expect(page.locator("#editor-error")).to_contain_text("not saved")
    assert "400" in browser_errors.pop()


def test_publish_over_newer_version_requires_confirmation(page, api, key):
    locate_source(page).fill(SOURCE.replace("hello", "mine"))
    publish_source(api, key, SOURCE.replace("hello", "theirs"))

    click_button(page, "Publish")
    expect(page.get_by_role("dialog")).to_contain_text("admin published version 2")
    click_button(page, "Keep editing")
    assert api.run_workflow(key)["output"] == "THEIRS"

    click_button(page, "Publish")
    click_button(page, "Publish over it")
    expect(page.get_by_role("status")).to_have_text("Published version 3.")
    assert api.run_workflow(key)["output"] == "MINE"


def list_sources(api, key):
    """Return the stored YAML of each version, oldest first."""
    numbers = sorted(version["version"] for version in api.list_items(f"/workflows/{key}/versions"))
    return [api.get(f"/workflows/{key}/versions/{number}").json()["source"] for number in numbers]


@pytest.mark.parametrize("direction", ["back", "forward"])
def test_restored_draft_requires_confirmation_over_newer_version(page, api, direction):
    key, local_source, concurrent_source = (
        generate_name(),
        SOURCE.replace("hello", "mine"),
        SOURCE.replace("hello", "theirs"),
    )
    publish_source(api, key, SOURCE)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"workflows/{key}")
    click_link(page, "Edit")
    locate_source(page).fill(local_source)
    click_link(page, "Approvals") if direction == "back" else page.go_back()
    expect(locate_source(page)).to_have_count(0)
    publish_source(api, key, concurrent_source)

    page.go_back() if direction == "back" else page.go_forward()
    expect(locate_source(page)).to_have_value(local_source)
    click_button(page, "Publish")

    expect(page.get_by_role("dialog")).to_contain_text("Your text started from version 1")
    assert list_sources(api, key) == [SOURCE, concurrent_source]


def test_back_after_publish_shows_latest_source(page, api, key):
    locate_source(page).fill(SOURCE.replace("hello", "mine"))
    click_button(page, "Publish")
    expect(page.get_by_role("status")).to_have_text("Published version 2.")
    publish_source(api, key, SOURCE.replace("hello", "theirs"))

    page.go_back()

    expect(locate_source(page)).to_have_value(SOURCE.replace("hello", "theirs"))


def test_comment_change_creates_version_and_preserves_old_source(page, api, key):
    edited_source = SOURCE.replace("# Greets.", "# Says hello.")
    locate_source(page).fill(edited_source)

    click_button(page, "Publish")

    expect(page.get_by_role("status")).to_have_text("Published version 2.")
    assert list_sources(api, key) == [SOURCE, edited_source]


def test_unchanged_crlf_source_creates_no_version(page, api):
    key = generate_name()
    publish_source(api, key, SOURCE.replace("\n", "\r\n"))
    page.goto(f"editor/{key}")

    click_button(page, "Publish")

    expect(page.get_by_role("status")).to_contain_text("still version 1")


def test_each_concurrent_comment_change_requires_confirmation(page, api, key):
    local_source = SOURCE + "# Mine.\n"
    locate_source(page).fill(local_source)
    publish_source(api, key, SOURCE + "# Theirs.\n")

    click_button(page, "Publish")
    expect(page.get_by_role("dialog")).to_contain_text("The comments or layout of version 1")
    publish_source(api, key, SOURCE + "# Theirs, again.\n")
    with page.expect_response("**/editor/publish") as second_attempt:
        click_button(page, "Publish over it")
    assert "conflict_html" in second_attempt.value.json()
    click_button(page, "Publish over it")

    expect(page.get_by_role("status")).to_have_text("Published version 2.")
    assert list_sources(api, key) == [SOURCE + "# Theirs, again.\n", local_source]


def test_publish_from_older_version_requires_confirmation(page, api, key):
    publish_source(api, key, SOURCE.replace("hello", "theirs"))
    page.goto(f"editor/{key}?version=1")

    click_button(page, "Publish")
    expect(page.get_by_role("dialog")).to_contain_text("admin published version 2")
    click_button(page, "Publish over it")

    expect(page.get_by_role("status")).to_have_text("Published version 3.")
    assert api.run_workflow(key)["output"] == "HELLO"
