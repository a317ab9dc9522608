"""`python -m tests.console.browser.screenshot` draws the README's picture again."""

from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import chromium
from tests.console.web import sample
from tests.console.web.site import Site

PICTURE = Path(__file__).parents[3] / "docs/console.png"

if __name__ == "__main__":
    with (
        scratch_directory("screenshot") as directory,
        Site(f"sqlite:///{directory}/console.db") as site,
        sync_playwright() as playwright,
    ):
        sample.fill(site)
        page = playwright.chromium.launch(executable_path=chromium()).new_page(
            viewport={"width": 1280, "height": 860},
            device_scale_factor=1.5,
            timezone_id="Europe/Berlin",
        )
        page.goto(site.url)
        expect(page.locator("#clock")).to_contain_text("Europe/Berlin")
        page.screenshot(path=PICTURE)
