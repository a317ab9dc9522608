"""Fixtures for the console: both kinds of database, a receiver, and the process."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from devtools.cluster.client import Cluster
from devtools.cluster.helm import render
from devtools.cluster.operator import Console
from devtools.cluster.postgresql import PostgreSQL
from devtools.cluster.waiting import wait_for
from ontick.console.notify.routes import RoutesFile
from ontick.console.settings import Auth
from tests.console.receiver import Receiver
from tests.console.rig import Rig
from tests.console.web.site import Site
from tests.deploy.accounts import may


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/console.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, sqlite_url):
    if request.param == "sqlite":
        return sqlite_url
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
async def rig(database_url):
    async with Rig(database_url) as rig:
        yield rig


@pytest.fixture
async def quick_rig(sqlite_url):
    """For what does not depend on the kind of database."""
    async with Rig(sqlite_url) as rig:
        yield rig


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def routes(receiver, tmp_path, monkeypatch):
    """Write and load a routes file. A route leads to the receiver unless it has a URL."""
    # Apprise waits a second between two messages to one service.
    monkeypatch.setattr("apprise.plugins.base.NotifyBase.throttle", lambda *_, **__: None)

    def load(*entries):
        listed = [{"url": receiver.url()} | entry for entry in entries or [{}]]
        (file := tmp_path / "routes.yaml").write_text(json.dumps({"routes": listed}))
        return RoutesFile(file)

    return load


@pytest.fixture
def start_console(cluster, namespace):
    """Start a console, by default for the test's namespace."""
    consoles = []

    def start(*flags, kubeconfig=None, wait=True):
        scope = (
            () if any(f.startswith("--namespace") for f in flags) else ("--namespace", namespace)
        )
        consoles.append(Console(cluster, *scope, *flags, kubeconfig=kubeconfig))
        consoles[-1].start(wait=wait)
        return consoles[-1]

    yield start
    for console in consoles:
        print(console.log)  # pytest shows it if the test failed
        console.close()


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
def console_account(cluster, namespace):
    """Create the console's account as the chart does with these values. Returns its kubeconfig."""

    def create(**console):
        values = {"console": {"enabled": True, "serviceAccount": {"name": "console"}} | console}
        wanted = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding")
        for each in render(values, namespace=namespace):
            if each["kind"] in wanted and "console" in each["metadata"]["name"].rpartition(".")[2]:
                cluster.create(each)
        kubeconfig = cluster.kubeconfig_for("console", namespace)
        reviews = "subjectaccessreviews.authorization.k8s.io"
        wait_for(lambda: may(Cluster(kubeconfig), "create", reviews, None), "the bindings")
        return kubeconfig

    return create
