"""Writing the files of a release."""

import hashlib
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import yaml

from devtools.cluster.helm import CHART, helm
from devtools.cluster.scratch import scratch_directory
from devtools.release.image_name import ImageName
from devtools.release.schemas import schemas
from ontick import __version__
from ontick.api.crd import crd_yaml

ROOT = Path(__file__).parents[2]
CHART_FILE = f"ontick-{__version__}.tgz"

_NAMESPACE = "ontick-system"
_SUMS = "SHA256SUMS"


def write_files(image: ImageName, target: Path) -> None:
    """They take the place of an earlier release's files, and only once all are made."""
    with scratch_directory("release") as scratch:
        (made := scratch / "files").mkdir()
        _python("build", "--no-isolation", "--outdir", made, ROOT)
        helm(None, "package", _chart_with(image, scratch), "--destination", made)
        (made / "install.yaml").write_text(_manifests(made / CHART_FILE))
        (made / "crds.yaml").write_text(crd_yaml())
        for name, schema in schemas():
            (made / name).write_text(json.dumps(schema, indent=2) + "\n")
        _write_sbom(made / f"ontick-{__version__}.cdx.json")
        sums = [
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
            for file in sorted(made.iterdir())
        ]
        (made / _SUMS).write_text("".join(sums))
        _remove_earlier(target)
        shutil.copytree(made, target, dirs_exist_ok=True)


def _remove_earlier(target: Path) -> None:
    if (sums := target / _SUMS).exists():
        for name in sums.read_text().split()[1::2]:
            (target / Path(name).name).unlink(missing_ok=True)


def _chart_with(image: ImageName, scratch: Path) -> Path:
    """The values are edited as text, which keeps their comments."""
    chart = shutil.copytree(CHART, scratch / "chart")
    text = (chart / "values.yaml").read_text()
    for name, value in asdict(image).items():
        text = text.replace(f'\n  {name}: ""\n', f"\n  {name}: {json.dumps(value)}\n", 1)
    (chart / "values.yaml").write_text(text)
    return chart


def _manifests(chart: Path) -> str:
    metadata = {"name": _NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace = yaml.safe_dump({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    return namespace + helm(None, "template", "ontick", chart, f"--namespace={_NAMESPACE}")


def _write_sbom(file: Path) -> None:
    """The Python packages of the image. Those of its base image are not in it."""
    sources = ROOT / "requirements/runtime.txt", "--pyproject", ROOT / "pyproject.toml"
    sbom = json.loads(_python("cyclonedx_py", "requirements", *sources, "--output-reproducible"))
    sbom["metadata"]["component"]["version"] = __version__  # pyproject.toml does not hold it.
    file.write_text(json.dumps(sbom, indent=2) + "\n")


def _python(*args: str | Path) -> bytes:
    return subprocess.check_output([sys.executable, "-m", *args])
