"""Installing what `make publish` has pushed to a registry."""

import pytest
import yaml

from devtools.cluster.helm import helm
from devtools.image.build import PUBLISHED, REGISTRY_STORAGE
from devtools.image.registry import serve_registry
from ontick import __version__
from tests.e2e.release import Release
from tests.e2e.test_install import run_a_task


@pytest.mark.usefixtures("image")
def test_the_chart_and_the_image_install_from_a_registry(cluster, namespace):
    with serve_registry(REGISTRY_STORAGE) as address:
        chart, flags = f"oci://{address}/platform/charts/ontick", [f"--version={__version__}"]
        flags.append("--plain-http")
        values = yaml.safe_load(helm(cluster, "show", "values", chart, *flags))
        assert values["image"]["repository"].endswith(f"/{PUBLISHED}")

        # The registry had another port when they were pushed.
        image = {"repository": f"{address}/{PUBLISHED}", "pullPolicy": "Always"}
        scope = {"api": {"install": False}, "operator": {"namespaces": [namespace]}}
        release = Release(cluster, "ontick", namespace)
        try:
            release.install(scope | {"image": image, "replicas": 1}, *flags, chart=chart)
            run_a_task(cluster, namespace)
        finally:
            print(release.describe())  # pytest shows it if the test failed
            release.uninstall()
