"""Simulate one world after another, or replay one with its trace."""

import argparse
import logging
import secrets
import sys
import time
from collections import Counter

from tests.simulation.handover import simulate_handover
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.sharing import simulate_sharing
from tests.simulation.simulate import simulate

_SECONDS_BETWEEN_REPORTS = 10
_KINDS = {simulate: "", simulate_handover: " ARGS=--handover", simulate_sharing: " ARGS=--sharing"}


def replay(kind, seed):
    try:
        kind(seed, trace=print)
    except ViolationError as violation:
        print(f"\nSeed {seed} fails: {violation}")
        return 1
    print(f"\nSeed {seed} passes.")
    return 0


def search(kinds, first, seconds):
    seen, seed, failures = Counter(), first, 0
    began = reported = time.monotonic()
    while time.monotonic() - began < seconds:
        for kind in kinds:
            try:
                seen += kind(seed)
            except ViolationError as violation:
                failures += 1
                print(f"make simulate SEED={seed}{_KINDS[kind]}  # {violation}", flush=True)
        seed += 1
        if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            print(f"{seed - first} worlds, {failures} failed", flush=True)
    for state, count in sorted(seen.items()):
        print(f"{count:>10}  {state}")
    print(f"Seeds {first} to {seed - 1}: {seed - first} worlds, {failures} failed.")
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, help="replay this world, and print its trace")
    parser.add_argument("--first", type=int, help="the seed to begin with; a random one by default")
    parser.add_argument("--seconds", type=float, default=300, help="how long to search")
    for flag, kind, what in (
        ("--handover", simulate_handover, "takes over the slots of a suspended CronJob"),
        ("--sharing", simulate_sharing, "shares the slots of an active CronJob"),
    ):
        text = f"only worlds in which a task {what}"
        parser.add_argument(flag, dest="only", action="store_const", const=kind, help=text)
    options = parser.parse_args()
    kinds = [options.only] if options.only else list(_KINDS)
    logging.disable()
    if options.seed is not None:
        return replay(kinds[0], options.seed)
    first = secrets.randbelow(10**9) if options.first is None else options.first
    return search(kinds, first, options.seconds)


if __name__ == "__main__":
    sys.exit(main())
