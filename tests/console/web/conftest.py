from datetime import UTC, datetime, timedelta

import pytest

from ontick.console.settings import Auth
from tests.console.web.site import Site


@pytest.fixture
def site(sqlite_url):
    with Site(sqlite_url) as site:
        yield site


@pytest.fixture
def open_site(access, sqlite_url):
    def start(auth=Auth.TOKEN, kubeconfig=access.admin, **settings):
        now = datetime.now(UTC) + timedelta(hours=1)
        return Site(sqlite_url, kubeconfig=kubeconfig, now=now, auth=auth, **settings)

    return start


@pytest.fixture
def either_site(database_url):
    """On SQLite, and on PostgreSQL."""
    with Site(database_url) as site:
        yield site
