"""Running Helm, and rendering ontick's chart."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from devtools.cluster.client import Cluster, Object
from devtools.cluster.errors import SetupError
from devtools.cluster.tools import tool

CHART = Path(__file__).parents[2] / "charts/ontick"


class HelmError(SetupError):
    """Helm failed. The message is what it printed."""


def helm(cluster: Cluster | None, *args: str | Path, values: Object | None = None) -> str:
    """Run Helm against this cluster, or against none, and return its output."""
    result = subprocess.run(
        [tool("helm"), *args, *([] if values is None else ["--values=-"])],
        env=cluster.env if cluster else {"KUBECONFIG": os.devnull},
        input=json.dumps(values),
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise HelmError(result.stderr + result.stdout)
    return result.stdout


def render(
    values: Object, *, release: str = "ontick", namespace: str, chart: Path = CHART
) -> list[Object]:
    """Return the chart's objects. The image is a placeholder unless `values` names one."""
    values = {"image": {"repository": "example.com/ontick"}} | values
    text = helm(None, "template", release, chart, f"--namespace={namespace}", values=values)
    return [obj for obj in yaml.safe_load_all(text) if obj]
