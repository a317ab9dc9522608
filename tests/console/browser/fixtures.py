"""Debian's Chromium, driven by Playwright."""

import pytest
from playwright.sync_api import expect, sync_playwright

from devtools.cluster.tools import chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")  # While it is open, no async test can run in this thread.
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=chromium(), args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """The test fails on an error in the script, and on anything that the page's policy blocks."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note_violation)
        yield page
    assert faults == []
