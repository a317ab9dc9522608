"""One random world from start to finish: turmoil, then calm, then quiet."""

import random

from ontick.api.names import Launcher
from ontick.controller.keys import Lane
from ontick.controller.queue.work_queue import WORKERS
from ontick.controller.settings import Limits
from tests.simulation.timeline import START
from tests.simulation.turmoil import Turmoil
from tests.simulation.world import World

_TURMOIL_SECONDS = 300
_CALM_SECONDS = 60


def simulate(seed, trace=None):
    """Returns the states that were reached. Raises ViolationError."""
    rng = random.Random(f"settings {seed}")
    limits = Limits(
        pools=rng.choice([{}, {"small": 1}, {"small": 1, "large": 2}]),
        max_running=rng.choice([None, None, 2, 3]),
        launch_window=rng.choice([1, 2, 8]),
    )
    ahead = rng.choice([0, 20])
    # A world has few tasks, so it takes few workers to make them queue.
    workers = rng.choice([WORKERS, dict.fromkeys(Lane, 2), dict.fromkeys(Lane, 1)])
    launcher = rng.choice(list(Launcher))
    world = World(
        seed, limits=limits, workers=workers, prepare_ahead=ahead, trace=trace, launcher=launcher
    )
    world.timeline.log("operators", f"{limits}, {workers}, {launcher}, prepare_ahead={ahead}s")
    last_slot = START + _TURMOIL_SECONDS + _CALM_SECONDS
    Turmoil(world, until=START + _TURMOIL_SECONDS, last_slot=last_slot).begin()
    while world.timeline.now < last_slot + _CALM_SECONDS:
        world.run(rng.uniform(1, 30))
        world.oracle.check_no_wake_up_is_missing()
    world.oracle.check_end()
    return world.seen
