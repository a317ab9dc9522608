"""Running buildah on the repository's Dockerfile."""

import hashlib
import os
import resource
import ssl
import subprocess
import sys
from pathlib import Path

from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import conda_packages, debian_packages
from devtools.image.base import base_file_system
from devtools.image.command import run_privately
from devtools.released import COMMIT, released_tree

ROOT = Path(__file__).parents[2]
ARCHIVE = ROOT / "build/image.tar"
REPOSITORY = "localhost/ontick"
TAG = "local"
RELEASED_ARCHIVE = ROOT / "build/released-image.tar"
RELEASED_TAG = "released"

_BASE = "localhost/ontick-base"
_BUILT_FROM = ARCHIVE.with_suffix(".sha256")


def build() -> None:
    """Write both archives, as `docker save` would, unless they were built from the same files."""
    digest = _digest_of_context()
    built = ARCHIVE.exists() and RELEASED_ARCHIVE.exists() and _BUILT_FROM.exists()
    if built and _BUILT_FROM.read_text() == digest:
        return
    ARCHIVE.parent.mkdir(exist_ok=True)
    base = base_file_system()
    print(f"Building the Dockerfile into {ARCHIVE}", file=sys.stderr, flush=True)

    with scratch_directory("image") as scratch:
        container = _buildah(scratch, "from", "scratch")
        _buildah(scratch, "add", container, base, "/")
        _buildah(scratch, "commit", "--rm", container, _BASE)
        _buildah(
            scratch,
            "build",
            "--isolation=chroot",
            "--pull=never",
            f"--build-arg=BASE_IMAGE={_BASE}",
            *_limit_flags(),
            *_package_index_flags(scratch),
            f"--tag={REPOSITORY}:{TAG}",
            ROOT,
        )
        _save(scratch, TAG, ARCHIVE)
        _add_released_code(scratch)
        _save(scratch, RELEASED_TAG, RELEASED_ARCHIVE)
    _BUILT_FROM.write_text(digest)


def _add_released_code(scratch: Path) -> None:
    """Make the image to upgrade from. One more layer takes far less time than a second build."""
    container = _buildah(scratch, "from", "--pull=never", f"{REPOSITORY}:{TAG}")
    _buildah(scratch, "add", container, released_tree() / "operator", "/opt/released")
    _buildah(scratch, "config", "--env=PYTHONPATH=/opt/released", container)
    _buildah(scratch, "commit", "--rm", container, f"{REPOSITORY}:{RELEASED_TAG}")


def _save(scratch: Path, tag: str, archive: Path) -> None:
    # Renamed into place, so that a test run never reads half of it.
    partial, image = archive.with_suffix(f".{os.getpid()}"), f"{REPOSITORY}:{tag}"
    _buildah(scratch, "push", image, f"docker-archive:{partial}:{image}")
    partial.replace(archive)


def _buildah(scratch: Path, command: str, *args: str | Path) -> str:
    prefix = conda_packages("buildah ==1.43.0")
    # It insists on finding its network helper, although the build uses the host's network.
    helpers = debian_packages("netavark") / "usr/lib/podman"
    policy = f"--signature-policy={prefix / 'etc/containers/policy.json'}"
    return run_privately(
        prefix / "bin/buildah",
        f"--root={scratch / 'storage'}",
        f"--runroot={scratch / 'run'}",
        "--storage-driver=overlay",
        command,
        *([] if command == "config" else [policy]),
        *args,
        env=os.environ | {"TMPDIR": str(scratch), "CONTAINERS_HELPER_BINARY_DIR": str(helpers)},
    )


def _limit_flags() -> list[str]:
    """Keep this process's limits. By default buildah raises them, which a container may forbid."""
    limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    return [
        "--ulimit={}={}:{}".format(name, *resource.getrlimit(limit))
        for name, limit in limits.items()
    ]


def _package_index_flags(scratch: Path) -> list[str]:
    """Have pip, inside the build, use this machine's index and trust its certificates."""
    lines, flags = ["[global]"], []
    if index := _pip_setting("index-url"):
        lines.append(f"index-url = {index}")
    if certificates := _pip_setting("cert") or ssl.get_default_verify_paths().cafile:
        lines.append("cert = /run/certificates.pem")
        flags.append(f"--volume={certificates}:/run/certificates.pem:ro")
    config = scratch / "pip.conf"
    config.write_text("\n".join(lines))
    return [*flags, f"--secret=id=pip.conf,src={config}"]


def _pip_setting(name: str) -> str:
    command = [sys.executable, "-m", "pip", "config", "get", f"global.{name}"]
    return (
        os.environ.get(f"PIP_{name.upper().replace('-', '_')}")
        or subprocess.run(command, capture_output=True, text=True).stdout.strip()
    )


def _digest_of_context() -> str:
    """A fingerprint of the Dockerfile and of all that .dockerignore lets in."""
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    admitted = [ROOT / rule.removeprefix("!") for rule in rules if rule.startswith("!")]
    digest = hashlib.sha256(COMMIT.encode())
    for top in (ROOT / "Dockerfile", *admitted):
        for path in sorted([top, *top.rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path.relative_to(ROOT)) + b"\0" + path.read_bytes())
    return digest.hexdigest()
