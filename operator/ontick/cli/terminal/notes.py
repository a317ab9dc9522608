"""What will differ after a conversion, said once however many CronJobs it concerns."""

from collections import defaultdict
from collections.abc import Iterable

from ontick.cli.terminal.lines import remark
from ontick.views.words import some_of

_NAMES_SHOWN = 10


def print_notes(notes_by_name: Iterable[tuple[str, list[str]]]) -> None:
    concerned = defaultdict(list)
    for name, notes in notes_by_name:
        for note in notes:
            concerned[note].append(name)
    for note, names in concerned.items():
        remark(("note: ", "cyan"), (some_of(names, _NAMES_SHOWN), "bold"), f": {note}")
