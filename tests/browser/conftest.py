"""Fixtures that open pages, and fail the test if a page contacts another host or raises an error."""

import pytest
from chromium import launch
from playwright.sync_api import sync_playwright

from kinetrace.web.app import opened


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def open_file(browser):
    """Opens a page from disk. `expected` is part of an error that the test causes. `init_script` runs first."""
    pages, errors = [], []

    def open_page(path, width=1100, expected=None, init_script="", **settings):
        page = browser.new_page(viewport={"width": width, "height": 800}, reduced_motion="reduce", **settings)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: (expected and expected in line.text) or errors.append(line.text))
        page.add_init_script(init_script)
        page.goto(path.as_uri())
        page.locator("body.ready").wait_for()
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture
def app(tmp_path):
    with opened(tmp_path / "app", max_upload_gb=0.002) as running:
        yield running


@pytest.fixture
def open_url(browser):
    """Opens a served page, directly or through its launch file. The timeout is long, for slow machines."""
    pages, errors = [], []

    def open_page(address, launch_file=None, width=1400):
        page = browser.new_page(viewport={"width": width, "height": 900}, reduced_motion="reduce")
        pages.append(page)
        page.set_default_timeout(120_000)
        allowed = (address, "file:", "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(allowed) or errors.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        # A result may be replaced, or the server closed, during a request.
        page.on("console", lambda line: "Failed to load resource" in line.text or errors.append(line.text))
        page.goto(launch_file.as_uri() if launch_file else address, wait_until="commit")
        page.locator("body.ready").wait_for()
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors
