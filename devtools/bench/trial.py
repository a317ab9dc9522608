"""What a scenario is told about the repeat that it is to run."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

TURNS = ("cronjob", "ontick", "staged", "direct", "released", "released-direct")
"""Who is measured. "ontick" has no flags, and "released" is the last release with none."""


class BenchError(Exception):
    """The figures of this repeat would not mean what they claim to."""


@dataclass(frozen=True, kw_only=True)
class Options:
    directory: Path
    scale: float = 1.0
    patience: float = 1.0
    operator_flags: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    """If any are named, the others are left out."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    scenario: str
    repeat: int
    """Counts from 1."""
    options: Options
    started: float = field(default_factory=time.time)

    def scaled(self, full_size: int, *, at_least: int = 1) -> int:
        return max(round(full_size * self.options.scale), at_least)

    def due_in(self, lead_seconds: float) -> int:
        """A due time, on a whole second, that leaves this long to prepare for it."""
        return math.ceil(time.time() + lead_seconds * self.options.patience)

    def in_turn(self, turns: Sequence[str]) -> list[str]:
        """Every other repeat goes backwards, so that neither side always has the fresh cluster."""
        chosen = [turn for turn in turns if turn in (self.options.turns or turns)]
        return chosen if self.repeat % 2 else chosen[::-1]

    def say(self, message: str) -> None:
        elapsed = time.time() - self.started
        sys.stderr.write(f"[{self.scenario} #{self.repeat} {elapsed:4.0f}s] {message}\n")
