"""Every page that a test opens must ask no host for anything, and must raise no error."""

import pytest
from chromium import launch
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a file from disk. `expected` is part of the one error that a test means to cause. `before` is a script."""
    pages, faults = [], []

    def opened(path, width=1100, expected=None, before="", **settings):
        page = browser.new_page(viewport={"width": width, "height": 800}, reduced_motion="reduce", **settings)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.with_joints(
            "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
        )
        page.with_joints("pageerror", lambda error: faults.append(error.stack))
        page.with_joints("console", lambda line: (expected and expected in line.text) or faults.append(line.text))
        page.add_init_script(before)
        page.goto(path.as_uri())
        page.locator("body.ready").wait_for()
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def call_on(browser):
    """Opens a page that we serve, perhaps through the file that leads to it. Work may take long on a slow machine."""
    pages, faults = [], []

    def opened(address, doorway=None, width=1400):
        page = browser.new_page(viewport={"width": width, "height": 900}, reduced_motion="reduce")
        pages.append(page)
        page.set_default_timeout(120_000)
        own = (address, "file:", "data:")
        page.with_joints("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.with_joints("pageerror", lambda error: faults.append(error.stack))
        # A result may be replaced, or the server closed, while it is being asked for.
        page.with_joints("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.goto(doorway.as_uri() if doorway else address, wait_until="commit")
        page.locator("body.ready").wait_for()
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults
