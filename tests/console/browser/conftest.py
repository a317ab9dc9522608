from tests.console.browser.fixtures import browser, page, playwright

__all__ = ["browser", "page", "playwright"]
