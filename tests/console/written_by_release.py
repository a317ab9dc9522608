"""Fills the database at a URL. It runs in the released tree, so it uses that version's code."""

import asyncio
import json
import sys

from sqlalchemy import update

from ontick.console.storage import tables
from tests.console.rig import EVERY_MINUTE, Rig, one_try, watched


async def main(url):
    async with Rig(url) as rig:
        world = one_try(trigger=EVERY_MINUTE, historyLimit=1)
        for time, code in (("10:00", 0), ("10:01", 3), ("10:05", 0), ("10:06", 4)):
            world.restart_at(time)
            world.run_for("7s")
            world.finish(code, message="no such table")
            await rig.see(world)
        world.request("replay 2")
        world.finish()
        await rig.see(world)
        logs = update(tables.attempts).values(log="naïve\0\n", log_state="Stored", log_due=None)
        await rig.database.write(lambda connection: connection.execute(logs))
        world.run_until("10:07")
        await rig.put(task := watched(world))
        print(json.dumps(task))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
