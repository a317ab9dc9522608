"""Installing the chart on the real node, with the image that `make e2e` has just built."""

import fcntl
from pathlib import Path

import pytest

from devtools import image as built
from devtools.cluster.helm import CHART
from devtools.cluster.real_node import import_image
from devtools.released import released_chart
from tests.console.browser.fixtures import browser, page, playwright
from tests.e2e.release import Release

__all__ = ["browser", "page", "playwright"]

IMPORTED = Path("/run/ontick-image")  # on the sandbox's own /run, which all workers share


@pytest.fixture
def image(real_node):
    """The chart's `image` values, once the image is on the node."""
    if not real_node:
        pytest.skip("needs the real node; use `make e2e`")
    with IMPORTED.open("a") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if not IMPORTED.read_text():
            import_image(built.ARCHIVE)
            marker.write(built.TAG)
            marker.flush()
    return {"repository": built.REPOSITORY, "tag": built.TAG, "pullPolicy": "Never"}


@pytest.fixture
def install(cluster, namespace, image):
    """Install a release into the test's namespace. By default it serves that one alone."""
    releases = []

    def run(
        name="ontick", *flags, account=cluster, api=False, operator=None, released=False, **values
    ):
        if released:
            import_image(built.RELEASED_ARCHIVE)
        values |= {
            "image": image | ({"tag": built.RELEASED_TAG} if released else {}),
            "api": {"install": api},
            "operator": {"namespaces": [namespace], **(operator or {})},
        }
        releases.append(Release(account, name, namespace))
        releases[-1].install(values, *flags, chart=released_chart() if released else CHART)
        return releases[-1]

    yield run
    for release in releases:
        print(release.describe())  # pytest shows it if the test failed
        release.uninstall()
