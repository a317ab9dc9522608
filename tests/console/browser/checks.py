"""What must hold on every page."""

from axe_playwright_python.sync_playwright import Axe

# Fetching the style sheet again, as axe would like to, is against the page's policy.
_OPTIONS = {"resultTypes": ["violations"], "preload": False}


def assert_accessible(page, *only_rules):
    options = _OPTIONS | ({"runOnly": list(only_rules)} if only_rules else {})
    results = Axe().run(page, options=options)
    assert results.violations_count == 0, f"{page.url}\n{results.generate_report()}"


def assert_fits(page):
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], page.url
