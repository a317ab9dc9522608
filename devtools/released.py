"""The released ontick, taken from git's history, for tests of an upgrade."""

import subprocess
from pathlib import Path

from devtools.cluster.errors import SetupError
from devtools.cluster.tools import cached

VERSION = "0.2.0"
COMMIT = "d782fd777b583951b843727441557153a5d79a6d"
_ROOT = Path(__file__).parents[1]


def released_tree() -> Path:
    """Return a directory with the files of the released commit."""
    return cached("git", (COMMIT,), _unpack)


def released_chart() -> Path:
    return released_tree() / "charts/ontick"


def released_env() -> dict[str, str]:
    """With this, `ontick` and `import ontick` are the released ones, on today's dependencies."""
    return {"PYTHONPATH": str(released_tree() / "operator")}


def _unpack(commits: tuple[str, ...], target: Path) -> None:
    archive = subprocess.run(["git", "archive", *commits], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        hint = "in a shallow clone, run `git fetch --unshallow`"
        raise SetupError(f"{archive.stderr.decode().strip()}; {hint}")
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
