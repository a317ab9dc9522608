"""What must hold on every page, and what a test does to one."""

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


def set_hidden(page, hidden):
    """A browser under test never hides a tab."""
    page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )
