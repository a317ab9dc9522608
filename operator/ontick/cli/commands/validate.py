"""`ontick validate`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain

import click

from ontick.cli import options
from ontick.cli.errors import ExitCode
from ontick.cli.options import local_now
from ontick.cli.terminal.notes import print_fault
from ontick.cli.terminal.output import print_as, say
from ontick.manifests.checks.chains import ChainCheck
from ontick.manifests.checks.followed import FollowedCronJobs
from ontick.manifests.checks.policies import Policies, is_policy
from ontick.manifests.checks.references import NameCheck
from ontick.manifests.checks.tasks import check_task, is_task
from ontick.manifests.documents import Manifest, Reader
from ontick.manifests.faults import Fault, FileFault
from ontick.manifests.placeholders import is_excused
from ontick.views.words import counted

_UNCHECKED = "has a placeholder, so it is not checked; fill it in before you apply the file"


@click.command("validate")
@options.files
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@options.output()
def command(
    filenames: tuple[str, ...], words: tuple[str, ...], strict: bool, output: str | None
) -> None:
    """Find mistakes in ScheduledTask and SchedulePolicy manifests.

    Prints each with its file, line and field, and exits 1 if there is an error. The policies in the
    input are applied to its tasks. Objects of other kinds are ignored.

    \b
      ontick validate -f tasks/
      kustomize build . | ontick validate -f -
    """
    reader = Reader(options.paths(filenames, words))
    policies = Policies()
    tasks = _check_all(reader, policies, local_now())
    if not (tasks or policies) and not reader.file_faults:
        nothing = Fault((), "holds no ScheduledTask", warning=True)
        reader.file_faults.append(FileFault(" ".join(reader.paths), None, nothing))
    file_faults = sorted(reader.file_faults, key=lambda found: (found.file, found.line or 0))
    if output:
        print_as(output, [found.to_json() for found in file_faults])
    else:
        for found in file_faults:
            print_fault(found, err=False)
        warnings = sum(found.fault.warning for found in file_faults)
        also = (
            f" and {len(policies):,} polic{'y' if len(policies) == 1 else 'ies'}"
            if policies
            else ""
        )
        say(
            f"{counted(tasks, 'task')}{also} in {counted(reader.files, 'file')}: ",
            (counted(len(file_faults) - warnings, "error"), "red" if reader.failed else "green"),
            f", {counted(warnings, 'warning')}",
        )
    if reader.failed or (strict and file_faults):
        raise SystemExit(ExitCode.FAILED)


def _check_all(reader: Reader, policies: Policies, now: datetime) -> int:
    """Add each task's faults to the reader's faults, and count the tasks."""
    first_seen: dict[tuple[str, str], str] = {}
    tasks, names, chains = 0, NameCheck(), ChainCheck()
    followed, sound = FollowedCronJobs(), []
    for manifest in _objects(reader):
        names.add(manifest)
        followed.add_object(manifest)
        if is_policy(manifest):
            reader.report(manifest, policies.add(manifest, now))
        if not is_task(manifest):
            continue
        tasks += 1
        spec, faults = check_task(manifest.data, now)
        followed.add_task(manifest, spec)
        if spec:
            chains.add(manifest, spec)
            sound.append((manifest, spec))
        faults = [
            replace(fault, message=_UNCHECKED, warning=True)
            if is_excused(fault, manifest.data)
            else fault
            for fault in faults
        ]
        name = manifest.metadata("name")
        key = (manifest.metadata("namespace"), name)
        if name and key in first_seen:
            message = f"also declared at {first_seen[key]}; the last one applied wins"
            faults.append(Fault(("metadata", "name"), message, warning=True))
        document = manifest.document
        first_seen.setdefault(key, f"{document.file}:{document.line_of(manifest.path)}")
        reader.report(manifest, faults)
    for manifest, fault in reader.until_full(
        chain(chains.faults(), followed.faults(now), policies.faults_of(sound, followed, now)),
        " ".join(reader.paths),
    ):
        reader.report(manifest, [fault])
    for found in reader.until_full(names.file_faults(), " ".join(reader.paths)):
        reader.file_faults.append(found)
    return tasks


def _objects(reader: Reader) -> Iterator[Manifest]:
    for manifest in reader.manifests():
        yield from reader.until_full(manifest.unwrapped(), manifest.document.file)
