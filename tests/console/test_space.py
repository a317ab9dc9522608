"""The database keeps within its limit and its disk."""

import os
import subprocess
import sys
from pathlib import Path

from ontick.console.storage import tables
from tests.console.rig import Rig, one_try, run
from tests.console.web.site import Site, words

LIMIT = 2 << 20


async def test_the_oldest_logs_are_dropped_first_and_the_pages_say_so(database_url, caplog):
    async with Rig(database_url, LIMIT) as rig:
        world = one_try()
        for _ in range(20):
            await rig.run_with_log(world, 200_000)
        assert not await rig.background.space.make_room(LIMIT)

    assert len(rig.runs) == 20
    states = [attempt.log_state for attempt in rig.rows(tables.attempts)]
    dropped = int(rig.metric("dropped_total", what="logs"))
    assert states == ["Dropped"] * dropped + ["Stored"] * (20 - dropped)
    assert 10 <= dropped <= 16
    assert "higher --max-database-bytes" in caplog.text
    assert rig.file is None or rig.file.stat().st_size < LIMIT
    with Site(database_url, now=rig.now) as site:
        for path in ("/runs", "/tasks/team/task"):
            assert "The database is at its size limit. Logs up to" in words(site.get(path))


async def test_then_the_oldest_runs_are_dropped_but_none_that_still_runs(database_url):
    world = one_try(concurrencyPolicy="Allow", deadLetterLimit=1)
    world.request("run")
    world.start()
    async with Rig(database_url, 400_000) as rig:
        for _ in range(120):
            run(world, 1, message=os.urandom(500).hex())
            await rig.see(world)

    first, *rest = rig.runs
    assert first == (1, "Running")
    assert 5 < len(rest) < 120
    assert rest == [(number, "Failed") for number in range(122 - len(rest), 122)]
    assert [loss.kind for loss in rig.rows(tables.losses)] == ["Runs"]


def test_it_neither_fills_its_disk_nor_stops_when_another_program_does(tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    command = [*own_mounts, sys.executable, "-m", "tests.console.full_disk", tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
