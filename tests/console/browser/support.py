"""Locators and actions shared by the browser tests."""


def locate_node(page, id):
    return page.locator(f".node[data-node={id}]")


def locate_edge(page, source, target):
    return page.locator(f".edge[data-node={source}][data-target={target}]")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_link(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def locate_region(page, name):
    return page.get_by_role("region", name=name, exact=True)
