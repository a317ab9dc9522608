"""Running buildah on the repository's Dockerfile."""

import hashlib
import os
import resource
import shlex
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import conda_packages, debian_packages
from devtools.image.base import base_file_system
from devtools.image.command import run_privately
from devtools.image.registry import serve_registry
from devtools.released import COMMIT, released_tree

ROOT = Path(__file__).parents[2]
ARCHIVE = ROOT / "build/image.tar"
REPOSITORY = "localhost/ontick"
TAG = "local"
RELEASED_ARCHIVE = ROOT / "build/released-image.tar"
RELEASED_TAG = "released"
REGISTRY_STORAGE = ROOT / "build/registry"
PUBLISHED = "platform/ontick"

_BUILDAH = "buildah ==1.43.0"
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
        _publish(scratch)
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


def _publish(scratch: Path) -> None:
    """Build the image as `make publish` does, and keep what the registry was sent."""
    build_flags = [
        _policy_flag(),
        "--isolation=chroot",
        "--pull=never",
        f"--build-arg=BASE_IMAGE={_BASE}",
        *_limit_flags(),
        *_package_index_flags(scratch),
        f"--tag={REPOSITORY}:{TAG}",
    ]
    shutil.rmtree(REGISTRY_STORAGE, ignore_errors=True)
    with serve_registry(REGISTRY_STORAGE) as address:
        run_privately(
            *(sys.executable, "-m", "devtools.release", "--publish", "--plain-http"),
            f"--image={address}/{PUBLISHED}",
            f"--output={scratch / 'dist'}",
            f"--engine={shlex.join(_engine(scratch))}",
            f"--build-flags={shlex.join(build_flags)}",
            f"--push-flags={shlex.join([_policy_flag(), '--tls-verify=false'])}",
            env=_environment(scratch),
        )


def _buildah(scratch: Path, command: str, *args: str | Path) -> str:
    policy = [] if command == "config" else [_policy_flag()]
    return run_privately(*_engine(scratch), command, *policy, *args, env=_environment(scratch))


def _engine(scratch: Path) -> list[str]:
    program = conda_packages(_BUILDAH) / "bin/buildah"
    storage = f"--root={scratch / 'storage'}", f"--runroot={scratch / 'run'}"
    return [str(program), *storage, "--storage-driver=overlay"]


def _policy_flag() -> str:
    return f"--signature-policy={conda_packages(_BUILDAH) / 'etc/containers/policy.json'}"


def _environment(scratch: Path) -> dict[str, str]:
    # It insists on finding its network helper, although the build uses the host's network.
    helpers = debian_packages("netavark") / "usr/lib/podman"
    return os.environ | {"TMPDIR": str(scratch), "CONTAINERS_HELPER_BINARY_DIR": str(helpers)}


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
    """A fingerprint of the Dockerfile, the chart and all that .dockerignore lets in."""
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    admitted = [ROOT / rule.removeprefix("!") for rule in rules if rule.startswith("!")]
    digest = hashlib.sha256(COMMIT.encode())
    for top in (ROOT / "Dockerfile", ROOT / "charts", *admitted):
        for path in sorted([top, *top.rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path.relative_to(ROOT)) + b"\0" + path.read_bytes())
    return digest.hexdigest()
