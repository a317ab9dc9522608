"""A console's database on a small disk. test_space.py runs this where it may mount one."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ontick.console.storage import tables
from tests.console.rig import Rig, one_try


async def main(disk):
    async with Rig(f"sqlite:///{disk}/console.db") as rig:
        world = one_try()
        for _ in range(60):  # Twice what the disk holds.
            await rig.run_with_log(world, 400_000)
        states = [attempt.log_state for attempt in rig.rows(tables.attempts)]
        assert states == sorted(states), states
        assert 10 < states.count("Stored") < 30, states

        with suppress(OSError), (disk / "other").open("wb", buffering=0) as other:
            while True:
                other.write(os.urandom(4096))
        assert shutil.disk_usage(disk).free == 0
        for _ in range(20):
            await rig.run_with_log(world, 400_000)
            await rig.background.space.check()
        assert rig.runs == [(number, "Succeeded") for number in range(1, 81)]
        assert rig.rows(tables.attempts)[-1].log_state == "Stored"

    async with Rig(rig.url) as rig:
        await rig.list()
        assert rig.recorder.ready


if __name__ == "__main__":
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", sys.argv[1]], check=True)
    asyncio.run(main(Path(sys.argv[1])))
