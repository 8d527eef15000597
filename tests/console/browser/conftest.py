"""Chromium fixtures for the shared service. A test fails if its page logs an error or calls another host."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import ADMIN_KEY
from tests.support.waiting import TIMEOUT_SECONDS


# Playwright runs an event loop, which makes `asyncio.run` fail. It therefore starts after the service and
# stops at the end of this package.
@pytest.fixture(scope="package")
def browser(service):
    # The headless shell is the same engine without the browser UI, which is slow to start for each test.
    programs = ("chromium-headless-shell", "chromium", "chromium-browser")
    chromium = next(filter(shutil.which, programs), None)
    if not chromium:
        pytest.skip("the console's browser tests need Chromium on PATH")
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(chromium))


@pytest.fixture
def browser_errors():
    """Errors that the page logged. A test that expects an error response must pop its entry."""
    return []


@pytest.fixture
def anonymous_page(browser, service, browser_errors):
    """A page without a session. URLs are relative to `/console/`."""
    with browser.new_context(
        base_url=f"{service.url}/console/", viewport={"width": 1440, "height": 900}
    ) as context:
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page, requested_urls = context.new_page(), []
        page.on(
            "console",
            lambda message: message.type in ("error", "warning") and browser_errors.append(message.text),
        )
        page.on("pageerror", browser_errors.append)
        page.on("request", lambda request: requested_urls.append(request.url))
        yield page
    assert browser_errors == []
    assert [url for url in requested_urls if not url.startswith(f"{service.url}/")] == []


@pytest.fixture
def page(anonymous_page, service):
    anonymous_page.request.post(
        "sign-in", form={"key": ADMIN_KEY}, headers={"Origin": service.url}, max_redirects=0
    )
    return anonymous_page
