"""Fixtures for tests that need a cluster. One cluster serves a whole run; each test a namespace."""

import gc
import os
import re
import secrets
import signal
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import pytest

from devtools.chaos.proxy import FaultProxy
from devtools.cluster.client import Cluster
from devtools.cluster.control_plane import LIFTED_RATE_LIMITS, ControlPlane
from devtools.cluster.install import install, serves_tasks
from devtools.cluster.operator import Operator
from devtools.cluster.real_node import RealCluster
from devtools.cluster.real_node.node import reserve
from devtools.cluster.sharing import Access, borrow, offer
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick.controller.memory import GC_THRESHOLDS
from tests.tasks import Task

CLUSTER_SOCKET = pytest.StashKey[Path]()
OPERATORS = pytest.StashKey[list[Operator]]()


def pytest_addoption(parser):
    parser.addoption(
        "--node",
        choices=["stand-in", "real"],
        default="stand-in",
        help="what runs the pods; `make e2e` gives the real node the sandbox that it needs",
    )
    parser.addoption(
        "--launcher",
        choices=["job-controller", "direct"],
        default="job-controller",
        help="the --launcher of every operator whose test names none",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: freezes the node, so has a real node to itself")

    # No test may find the user's own cluster, by either route.
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    # A shell ignores Ctrl-C in what it starts with `&`, and commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Fewer garbage collections, here and in the Go programs, save time at the price of memory.
    gc.set_threshold(*GC_THRESHOLDS)
    os.environ.setdefault("GOGC", "400")

    if hasattr(config, "workerinput"):
        config.stash[CLUSTER_SOCKET] = Path(config.workerinput["cluster_socket"])
    else:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.stash[CLUSTER_SOCKET] = stack.enter_context(offer(lambda: local_cluster(config)))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["cluster_socket"] = str(node.config.stash[CLUSTER_SOCKET])


def pytest_collection_modifyitems(config, items):
    if has_real_node(config):  # last, so that they hold up no others
        items.sort(key=runs_alone)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for number, operator in enumerate(item.stash.get(OPERATORS, []), start=1):
            report.sections.append((f"Log of operator {number}", operator.log))
    return report


def has_real_node(config):
    return config.getoption("--node") == "real"


def runs_alone(item):
    return item.get_closest_marker("alone") is not None


@contextmanager
def local_cluster(config):
    kind = RealCluster if has_real_node(config) else ControlPlane
    with kind(controller_manager_flags=LIFTED_RATE_LIMITS) as plane:
        operator_kubeconfig = install(plane.cluster)
        plane.restart_controller_manager()
        yield Access(admin=plane.cluster.kubeconfig, operator=operator_kubeconfig)


@pytest.fixture(scope="session")
def access(pytestconfig):
    """The kubeconfigs of the run's cluster, which starts when a test first asks for it."""
    return borrow(pytestconfig.stash[CLUSTER_SOCKET])


@pytest.fixture(scope="session")
def cluster(access):
    return Cluster(access.admin)


@pytest.fixture
def real_node(request, cluster):
    """The real node, reserved for this test; None if the run has only stand-ins."""
    if has_real_node(request.config):
        with reserve(cluster, alone=runs_alone(request.node)) as node:
            yield node
    else:
        yield None


@pytest.fixture
def namespace(request, cluster, real_node):
    """The name of a fresh namespace, in which pods can be created."""
    words = re.findall("[a-z0-9]+", request.node.name.removeprefix("test_").lower())
    name = f"{'-'.join(words)[:24].rstrip('-')}-{secrets.token_hex(3)}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    wait_for(lambda: cluster.get("ServiceAccount", "default", name), "the default service account")
    yield name
    # Deleting the namespace itself would cost the control plane more than most tests do.
    if serves_tasks(cluster):
        cluster.delete_all("ScheduledTask", name)
    for kind in ("CronJob", "Job", "Pod"):
        cluster.delete_all(kind, name)


@pytest.fixture
def node(cluster, namespace, real_node):
    """A node that runs the pods of the test's namespace, with `freeze()` and `thaw()`."""
    with nullcontext(real_node) if real_node else StandInNode(cluster, namespace) as node:
        yield node


@pytest.fixture
def launcher(pytestconfig):
    """A test or a module overrides this to run under a launcher of its own choice."""
    return pytestconfig.getoption("--launcher")


@pytest.fixture
def start_operator(request, access, cluster, namespace, launcher):
    """Start an operator, by default for the test's namespace and with its Lease there."""
    operators = request.node.stash[OPERATORS] = []

    def start(*flags, env=None, kubeconfig=None, wait=True):
        given = {flag.partition("=")[0] for flag in flags}
        scope = ("--namespace", "--leader-elect-namespace")
        defaults = [word for flag in scope if flag not in given for word in (flag, namespace)]
        if launcher == "direct" and "--launcher" not in given:
            defaults.append("--launcher=direct")
        operator = Operator(
            cluster, *defaults, *flags, env=env, kubeconfig=kubeconfig or access.operator
        )
        operators.append(operator)
        operator.start(wait=wait)
        return operator

    yield start
    for operator in operators:
        operator.close()


@pytest.fixture
def operator(start_operator):
    return start_operator()


@pytest.fixture
def proxy(access):
    """A proxy that misbehaves on demand, for an operator with `kubeconfig=proxy.kubeconfig`."""
    with FaultProxy(access.operator) as proxy:
        yield proxy


@pytest.fixture
def new_task(cluster, namespace):
    """Create a task in the test's namespace; see `tests.tasks.Task`."""
    return partial(Task, cluster, namespace)
