"""Programs that the local clusters need, fetched into the user's cache on first use."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from devtools.cluster.errors import SetupError

# Oldest first. `make test KUBERNETES=1.30` chooses one.
_KUBERNETES_RELEASES = ("1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3")
_CONDA_INSTALLER = Path(__file__).with_name("conda.py")


def kubernetes_version() -> str:
    """Return the release of the local clusters: the one for ONTICK_KUBERNETES, or the newest."""
    releases = {release.rpartition(".")[0]: release for release in _KUBERNETES_RELEASES}
    wanted = os.environ.get("ONTICK_KUBERNETES")
    if not wanted:
        return _KUBERNETES_RELEASES[-1]
    if wanted not in releases:
        raise SetupError(f'KUBERNETES is "{wanted}"; use one of {", ".join(releases)}')
    return releases[wanted]


def pinned_packages() -> tuple[str, ...]:
    """Return the conda-forge packages of the local clusters."""
    return (
        "etcd ==3.4.16",
        f"kubernetes-server =={kubernetes_version()}",
        # The newest with any server, because the Kustomize tests use the one that is built in.
        "kubernetes-client ==1.34.3",
        "kubernetes-helm ==4.2.0",
        "runc ==1.4.1",
        "lua ==5.1.5",
    )


def tool(name: str) -> Path:
    """Return the path of a pinned program, such as `kubectl`, `helm` or `etcd`."""
    path = tools_directory() / name
    if not path.exists():
        raise SetupError(f"{name} is in none of these packages: {', '.join(pinned_packages())}")
    return path


def tools_directory() -> Path:
    """Return the directory that holds every pinned program."""
    return conda_packages(*pinned_packages()) / "bin"


def conda_packages(*specs: str) -> Path:
    """Install conda-forge packages, with their dependencies, and return their prefix."""
    return cached("conda-forge", specs, _install_from_conda_forge)


def debian_packages(*names: str) -> Path:
    """Unpack Debian packages, without their dependencies, and return the root of their files."""
    return cached("apt", tuple(sorted(names)), _unpack_from_apt)


def promtool() -> Path:
    """Return Prometheus' tool, which conda-forge lacks, from the PATH or else from Debian."""
    if installed := shutil.which("promtool"):
        return Path(installed)
    bundled = debian_packages("prometheus") / "usr/bin/promtool"  # until Debian 12
    return bundled if bundled.exists() else debian_packages("promtool") / "usr/bin/promtool"


def actionlint() -> Path:
    return conda_packages("actionlint ==1.7.12") / "bin/actionlint"


def chromium() -> Path:
    return _browser("chromium")


def firefox() -> Path:
    return _browser("firefox-esr")


def _browser(name: str) -> Path:
    """A browser from Debian needs too many libraries to unpack, so apt installs it."""
    if not shutil.which(name):
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise SetupError(f"the browser tests need {name}; run `sudo apt-get install {name}`")
        print(f"Installing {name} with apt", file=sys.stderr, flush=True)
        _run("apt-get", "update")
        _run("apt-get", "install", "--yes", "--no-install-recommends", name, "fonts-inter")
    return Path(shutil.which(name) or name)


def cached(
    source: str, packages: tuple[str, ...], fetch: Callable[[tuple[str, ...], Path], None]
) -> Path:
    """Return a directory in the user's cache, which `fetch` fills the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ontick"
    digest = hashlib.sha256(repr(packages).encode()).hexdigest()[:12]
    target = cache / f"{source}-{digest}"
    complete = target / ".complete"
    if complete.exists():
        return target

    names = ", ".join(package.split()[0] for package in packages)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with target.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {names} from {source} into {target}", file=sys.stderr, flush=True)
                shutil.rmtree(target, ignore_errors=True)
                target.mkdir()
                fetch(packages, target)
                complete.touch()
    except (SetupError, OSError) as error:
        reason = " ".join(str(error).split())
        raise SetupError(f"cannot fetch {names} from {source}: {reason}") from None
    return target


def _install_from_conda_forge(packages: tuple[str, ...], target: Path) -> None:
    # Without -P, the operator.py beside the script would hide the standard library's.
    command = [sys.executable, "-P", str(_CONDA_INSTALLER), str(target), *packages]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise SetupError(result.stdout or f"the installer ended with status {result.returncode}")


def _unpack_from_apt(packages: tuple[str, ...], target: Path) -> None:
    if not shutil.which("apt-get"):
        raise SetupError("apt-get is missing; this needs Debian or Ubuntu")

    try:
        _run("apt-get", "download", *packages, cwd=target)
    except SetupError:  # the package lists are missing or stale
        _run("apt-get", "update")
        _run("apt-get", "download", *packages, cwd=target)
    for archive in sorted(target.glob("*.deb")):
        _run("dpkg-deb", "-x", archive.name, ".", cwd=target)
        archive.unlink()


def _run(*command: str, cwd: Path | None = None) -> None:
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"`{' '.join(command)}` failed: {result.stderr}")


if __name__ == "__main__":
    try:
        tools_directory()
    except SetupError as error:
        sys.exit(str(error))
