"""The files of `make release`."""

import json
import re
import subprocess
import zipfile

import jsonschema
import pytest
import yaml

from devtools.cluster.control_plane import ControlPlane
from devtools.release.files import ROOT
from devtools.release.image_name import ImageName
from ontick import __version__

IMAGE = "registry.example.com:5000/platform/ontick"


@pytest.mark.parametrize("wrong", ["", "Ontick", "a b", "example.com/ontick:"])
def test_a_wrong_image_name_is_refused(wrong):
    with pytest.raises(ValueError, match="IMAGE="):
        ImageName.parse(wrong)


def test_the_files_of_a_release(tmp_path):
    (tmp_path / "SHA256SUMS").write_text("0  ontick-0.1.0.tgz\n")
    (tmp_path / "ontick-0.1.0.tgz").touch()
    make = ["make", "release", f"IMAGE={IMAGE}", f"ARGS=--output={tmp_path}"]
    subprocess.run(make, cwd=ROOT, check=True)

    checked = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=tmp_path, text=True)
    ends = ("-py3-none-any.whl", ".cdx.json", ".tar.gz", ".tgz")
    names = {f"ontick-{__version__}{end}" for end in ends}
    names |= {"crds.yaml", "install.yaml", "scheduledtask_v1.json", "schedulepolicy_v1.json"}
    assert set(re.findall("(.*): OK", checked)) == names
    assert {file.name for file in tmp_path.iterdir()} == names | {"SHA256SUMS"}
    assert "ontick/py.typed" in zipfile.ZipFile(*tmp_path.glob("*.whl")).namelist()
    check_sbom(json.loads(next(tmp_path.glob("*.cdx.json")).read_text()))
    check_schemas(tmp_path)

    with ControlPlane() as plane:
        plane.cluster.kubectl("apply", "--server-side", "-f", tmp_path / "install.yaml")
        pod = plane.cluster.get("Deployment", "ontick", "ontick-system")["spec"]["template"]
        assert pod["spec"]["containers"][0]["image"] == f"{IMAGE}:{__version__}"

        selector = "--selector=app.kubernetes.io/component=operator"  # The documented uninstall.
        plane.cluster.kubectl("delete", "-f", tmp_path / "install.yaml", selector)
        assert plane.cluster.list("Deployment", "ontick-system") == []
        assert len(plane.cluster.list("CustomResourceDefinition")) == 2


def check_sbom(sbom):
    text = (ROOT / "requirements/runtime.txt").read_text()
    pins = re.findall(r"^(\S+)==(\S+) \\\n +--hash=", text, re.MULTILINE)
    assert len(pins) == text.count("==")
    assert {(each["name"], each["version"]) for each in sbom["components"]} == set(pins)
    assert sbom["metadata"]["component"]["version"] == __version__


def check_schemas(folder):
    def check(obj):
        schema = json.loads((folder / f"{obj['kind'].lower()}_v1.json").read_text())
        jsonschema.validate(obj, schema)

    files = sorted((ROOT / "examples").glob("*.yaml"))
    objects = [each for file in files for each in yaml.safe_load_all(file.read_text())]
    first, *others = [each for each in objects if each["apiVersion"] == "ontick.dev/v1"]
    for each in (first, *others):
        check(each)
    with pytest.raises(jsonschema.ValidationError, match="retri"):
        check(first | {"spec": first["spec"] | {"retri": {}}})
