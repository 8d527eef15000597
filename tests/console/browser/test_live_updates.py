import re

from playwright.sync_api import expect

from tests.console.browser.support import click_button, click_link, locate_edge, locate_node, locate_region
from tests.support.nodes import chain, node, value
from tests.support.service import ADMIN_KEY


def test_sign_in_redirects_to_requested_page(anonymous_page, api):
    id = api.run_workflow(api.publish(value("only", 1)))["id"]

    anonymous_page.goto(f"executions/{id}?node=only")
    anonymous_page.get_by_label("API key").fill(ADMIN_KEY)
    anonymous_page.keyboard.press("Enter")

    expect(locate_region(anonymous_page, "Output")).to_contain_text("1")
    assert anonymous_page.evaluate("document.cookie") == ""
    click_button(anonymous_page, "Sign out")
    anonymous_page.goto(f"executions/{id}")
    expect(anonymous_page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_diagram_updates_without_reload(page, api):
    workflow = api.publish(
        node("paid", "wait", next="large"),
        node("large", "condition", {"when": "{{ prev > 100 }}"}, next={"true": "review", "false": "ship"}),
        value("review", "no"),
        value("ship", "on its way"),
    )
    id = api.start_execution(workflow)
    wait = api.wait_until_waiting(id)
    page.goto(f"executions/{id}")
    locate_node(page, "ship").click()
    click_button(page, "Zoom in")
    zoomed_style = page.locator("#diagram").get_attribute("style")

    expect(page.locator("#status")).to_have_text("Paused")
    expect(locate_node(page, "paid").locator(".stage-markers .passed")).to_have_count(5)
    expect(locate_node(page, "paid").locator(".stage-markers rect")).to_have_count(11)
    expect(locate_node(page, "large").locator(".handle")).to_have_text(["true", "false", "error"])
    expect(page.locator("#inspector")).to_contain_text("has not run yet")

    api.post(wait["callback_url"], json=40)

    expect(page.locator("#status")).to_have_text("Completed")
    expect(locate_node(page, "paid").locator(".stage-markers .passed")).to_have_count(10)
    expect(locate_node(page, "review")).to_have_accessible_name("review, transform: not run")
    expect(locate_edge(page, "large", "ship")).to_have_class("edge taken")
    expect(locate_edge(page, "large", "review")).to_have_class("edge")
    expect(locate_region(page, "Output")).to_contain_text("on its way")
    assert page.locator("#diagram").get_attribute("style") == zoomed_style


def test_any_iteration_can_be_inspected(page, api):
    guards = {"pre": [{"check": "{{ loop.index != 77 }}", "message": "out of stock"}]}
    workflow = api.publish(
        node("each", "loop", {"items": 500, "on_error": "continue"}, next={"body": "pick"}),
        value("pick", "item {{ loop.index }}", guards=guards, next="pack"),
        value("pack", "packed {{ prev }}"),
    )
    page.goto(f"executions/{api.run_workflow(workflow)['id']}")

    locate_node(page, "each").click()
    expect(page.locator("#iterations")).to_contain_text("packed item 9")
    page.get_by_label("Go to iteration").fill("345")
    page.keyboard.press("Enter")
    expect(page.locator("#iterations")).to_contain_text("341–350 of 500")
    page.locator("#steps").get_by_role("link", name="pick").click()
    expect(locate_region(page, "Output")).to_contain_text('"item 345"')

    click_link(page, "All of iteration 345")
    click_link(page, "1 failed")
    expect(page.locator("#iterations tbody tr")).to_have_text([re.compile(r"77\s+Failed\s+out of stock")])
    page.go_back()
    expect(page.locator("#steps")).to_contain_text("Iteration 345")


def test_diagram_pan_zoom_and_keyboard_selection(page, api):
    id = api.run_workflow(api.publish(*chain(*(value(f"step_{n}", n) for n in range(30)))))["id"]
    page.goto(f"executions/{id}")
    expect(locate_node(page, "step_29")).not_to_be_in_viewport()

    initial_box = locate_node(page, "step_3").bounding_box()
    page.mouse.move(initial_box["x"] + 20, initial_box["y"] + 20)
    page.mouse.down()
    page.mouse.move(initial_box["x"] + 20, initial_box["y"] - 130, steps=3)
    page.mouse.up()
    assert round(initial_box["y"] - locate_node(page, "step_3").bounding_box()["y"]) == 150
    assert "node=" not in page.url

    click_button(page, "Fit")
    expect(locate_node(page, "step_29")).to_be_in_viewport()
    locate_node(page, "step_0").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#inspector h2")).to_have_text("step_1")
    expect(locate_node(page, "step_1")).to_be_focused()


def test_list_refresh_adds_executions_and_preserves_input(page, api):
    workflow = api.publish(value("only", 1))
    first = api.run_workflow(workflow)["id"]
    page.goto(f"executions?workflow={workflow}")
    page.get_by_label("Label").fill("half:typ")

    second = api.run_workflow(workflow)["id"]

    expect(page.locator("#list tbody td:first-child")).to_have_text([second[-8:], first[-8:]])
    expect(page.get_by_label("Label")).to_have_value("half:typ")
    expect(page.get_by_label("Label")).to_be_focused()
