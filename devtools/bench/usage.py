"""What a process has used, as the kernel counts it."""

import os
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    """The most that it has ever had resident, in millions of bytes."""
    return _megabytes(pid, "VmHWM:")


def own_megabytes(pid: int) -> float:
    """Without the pages of its libraries, which the kernel drops and reads again as it likes."""
    return _megabytes(pid, "RssAnon:")


def _megabytes(pid: int, field: str) -> float:
    kibibytes = Path(f"/proc/{pid}/status").read_text().partition(field)[2].split()[0]
    return int(kibibytes) * 1024 / 1e6
