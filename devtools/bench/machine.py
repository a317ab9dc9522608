"""The hardware and the versions that a result was measured with."""

import os
import platform
import re
import subprocess
from pathlib import Path

from devtools.cluster.tools import pinned_packages
from ontick import __version__


def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB"


def versions() -> str:
    pinned = dict(package.split(" ==") for package in pinned_packages())
    return (
        f"Kubernetes {pinned['kubernetes-server']}, etcd {pinned['etcd']}, "
        f"Python {platform.python_version()}, Linux {platform.release().partition('-')[0]}"
    )


def revision() -> str:
    """The commit, or outside a Git checkout the version."""
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return __version__
