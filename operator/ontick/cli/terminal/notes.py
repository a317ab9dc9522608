"""The faults of manifests, and the notes on a conversion."""

from collections import defaultdict
from collections.abc import Iterable

from ontick.cli.terminal.output import remark, say
from ontick.manifests.faults import FileFault, dotted
from ontick.views.words import some_of

_NAMES_SHOWN = 10


def print_fault(found: FileFault, *, err: bool) -> None:
    """Print it as compilers do, which editors and CI systems know how to link."""
    field = dotted(found.fault.path)
    say(
        (f"{found.file}:{found.line}: " if found.line else f"{found.file}: ", "bold"),
        (f"{found.severity}: ", "yellow" if found.fault.warning else "red"),
        f"{field}: " if field else "",
        found.fault.message,
        err=err,
    )


def print_notes(notes_by_name: Iterable[tuple[str, list[str]]]) -> None:
    """Each note once, with the names of the CronJobs that it is about."""
    concerned = defaultdict(list)
    for name, notes in notes_by_name:
        for note in notes:
            concerned[note].append(name)
    for note, names in concerned.items():
        remark(("note: ", "cyan"), (some_of(names, _NAMES_SHOWN), "bold"), f": {note}")
