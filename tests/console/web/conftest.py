import pytest

from tests.console.web.site import Site


@pytest.fixture
def either_site(database_url):
    """On SQLite, and on PostgreSQL."""
    with Site(database_url) as site:
        yield site
