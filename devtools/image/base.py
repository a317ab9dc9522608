"""A stand-in for the Dockerfile's base image: a minimal Debian with its Python 3.11."""

from pathlib import Path

from devtools.cluster.tools import cached, debian_packages
from devtools.image.command import run_privately

_SUITE = "bookworm"
_ARCHIVE = "root.tar"
_PACKAGES = ("python3-venv", "libstdc++6")  # The wheel of re2 needs the C++ library.


def base_file_system() -> Path:
    """Return a tar file of its root file system."""
    return cached(f"debian-{_SUITE}", _PACKAGES, _bootstrap) / _ARCHIVE


def _bootstrap(packages: tuple[str, ...], target: Path) -> None:
    run_privately(
        debian_packages("mmdebstrap") / "usr/bin/mmdebstrap",
        "--variant=essential",
        f"--include={','.join(packages)}",
        "--dpkgopt=force-unsafe-io",
        _SUITE,
        target / _ARCHIVE,
    )
