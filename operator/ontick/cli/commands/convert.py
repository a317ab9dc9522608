"""`ontick convert`."""

from contextlib import suppress
from zoneinfo import ZoneInfo

import click
from pydantic import ValidationError

from ontick.cli import options
from ontick.cli.clock import local_now
from ontick.cli.errors import ExitCode
from ontick.cli.manifests import schema
from ontick.cli.manifests.documents import Manifest, Reader
from ontick.cli.manifests.findings import Fault, unknown_field
from ontick.cli.manifests.job_fields import check_fields
from ontick.cli.manifests.rewriting import Renames, rewrite
from ontick.cli.manifests.tasks import check_task
from ontick.cli.terminal.lines import remark
from ontick.cli.terminal.notes import print_notes
from ontick.cli.terminal.structured import print_as
from ontick.core.cronjob.conversion import Conversion, convert
from ontick.core.cronjob.handover import record_of
from ontick.core.cronjob.spec import CronJobError, CronJobSpec

_VERSIONS = ("batch/v1", "batch/v1beta1")
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_RENAMES: Renames = {
    ("spec", "schedule"): ("spec", "trigger", "cron"),
    ("spec", "timeZone"): ("spec", "trigger", "timeZone"),
    ("spec", "startingDeadlineSeconds"): ("spec", "maxLateness"),
    ("spec", "successfulJobsHistoryLimit"): ("spec", "historyLimit"),
    ("spec", "failedJobsHistoryLimit"): ("spec", "deadLetterLimit"),
    ("spec", "jobTemplate", "spec", "backoffLimit"): ("spec", "retry", "maxAttempts"),
}


@click.command("convert")
@options.files
@options.time_zone("The zone of CronJobs that name none: that of the controller manager.")
@options.output()
def command(
    filenames: tuple[str, ...],
    words: tuple[str, ...],
    time_zone: ZoneInfo | None,
    output: str | None,
) -> None:
    """Rewrite CronJob manifests as ScheduledTasks that behave the same.

    Other kinds pass through, and comments are kept. What will differ is noted on standard error.
    If there is any fault, nothing is printed on standard output.

    \b
      ontick convert -f cronjob.yaml > task.yaml
      kubectl get cronjobs -o yaml | ontick convert -f -
    """
    reader = Reader(options.paths(filenames, words))
    texts, objects, notes = [], [], []
    for document in reader.documents():
        converted, changed = [], False
        for manifest in document.manifests():
            conversion = None
            if manifest.kind.lower() == "cronjob" and "." not in manifest.group:
                conversion, faults = _convert(manifest, time_zone)
                reader.findings += map(manifest.place, faults)
            if conversion:
                notes.append((manifest.metadata("name"), conversion.notes))
                changed = True
            converted.append(conversion.task if conversion else manifest.data)
        if output == "json":
            objects += converted
        elif not reader.failed:
            texts.append(rewrite(document, converted, _RENAMES) if changed else document.text)

    for finding in reader.findings:
        finding.show(err=True)
    if reader.failed:
        raise SystemExit(ExitCode.FAILED)
    if output == "json":
        print_as(output, {"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        whole = (text if text.endswith("\n") else f"{text}\n" for text in texts if text.strip())
        click.echo("---\n".join(whole).encode(), nl=False)
    print_notes(notes)
    if not notes:
        remark("There was no CronJob to convert.")


def _convert(manifest: Manifest, zone: ZoneInfo | None) -> tuple[Conversion | None, list[Fault]]:
    cronjob = manifest.data
    spec, faults = schema.parse(CronJobSpec, cronjob.get("spec") or {}, ("spec",))
    if cronjob["apiVersion"] not in _VERSIONS:
        faults.append(Fault(("apiVersion",), f"must be {' or '.join(_VERSIONS)}"))
    if manifest.kind != "CronJob":
        faults.append(Fault(("kind",), "must be CronJob"))
    faults += (unknown_field((field,), _TOP_LEVEL) for field in cronjob if field not in _TOP_LEVEL)
    faults += check_fields(cronjob.get("metadata"), "ObjectMeta", ("metadata",))
    if spec:
        faults += check_fields(spec.job_template, "JobTemplateSpec", ("spec", "jobTemplate"))
    if faults or not spec:
        return None, faults
    # A migration has suspended the CronJob so that its task can run, and not to stop that too.
    with suppress(ValidationError):
        if (record := record_of(cronjob)) and record.done:
            spec.suspend = record.was_suspended
    try:
        conversion = convert(
            cronjob.get("metadata") or {}, spec, default_zone=zone.key if zone else None
        )
    except CronJobError as error:
        return None, [Fault(("spec", *error.field.split(".")), error.cause)]
    _, faults = check_task(conversion.task, local_now())
    return conversion, faults
