"""`ontick convert`."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from ontick.api.model import Json
from ontick.api.spec import FollowMode
from ontick.cli import options
from ontick.cli.errors import CommandError, ExitCode
from ontick.cli.options import local_now
from ontick.cli.terminal.notes import print_fault, print_notes
from ontick.cli.terminal.output import print_as, remark, say
from ontick.manifests.converting.changes import Changes
from ontick.manifests.converting.cronjobs import Converter
from ontick.manifests.converting.documents import DocumentConverter
from ontick.manifests.converting.rewriting import Rewrite, rewrite_file
from ontick.manifests.documents import Document, Reader
from ontick.manifests.faults import Fault, FileFault
from ontick.manifests.kustomize.building import find_kustomize
from ontick.manifests.kustomize.editing import Editor
from ontick.manifests.kustomize.folder import FolderConversion
from ontick.manifests.kustomize.tree import kustomization_file
from ontick.manifests.sources import STDIN, files_in, read_text
from ontick.views.words import counted

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command("convert")
@options.files
@click.option(
    "-k",
    "--kustomize",
    "folder",
    type=_FOLDER,
    metavar="FOLDER",
    help="A folder of Kustomize bases and overlays. Prints a diff, unless --in-place is given.",
)
@click.option("--in-place", is_flag=True, help="Change the files: all of them, or none.")
@options.follow_modes
@options.time_zone("The zone of CronJobs that name none: that of the controller manager.")
@click.option(
    "--component",
    type=_FOLDER,
    metavar="FOLDER",
    help="With -k: where the component goes. By default, components/ontick in that folder.",
)
@click.option(
    "--build-with",
    type=shlex.split,
    metavar="COMMAND",
    help='With -k: how to build, such as "kustomize build --enable-helm".',
)
@options.output()
def command(
    filenames: tuple[str, ...],
    words: tuple[str, ...],
    folder: Path | None,
    in_place: bool,
    mode: FollowMode | None,
    time_zone: ZoneInfo | None,
    component: Path | None,
    build_with: list[str] | None,
    output: str | None,
) -> None:
    """Rewrite CronJob manifests as ScheduledTasks that behave the same.

    With a mode, each CronJob stays, and gets a task that follows it. Other kinds pass through, and
    comments are kept. What will differ is noted on standard error. If there is any error, nothing
    is printed on standard output and no file is changed.

    \b
      ontick convert -f cronjob.yaml > task.yaml
      ontick convert -k deploy/ --watch --in-place
      kubectl get cronjobs -o yaml | ontick convert -f -
    """
    if folder and (filenames or words):
        raise click.UsageError("give either -f or -k")
    if not folder and (component or build_with):
        raise click.UsageError("--component and --build-with go with -k")
    if output and (folder or in_place):
        raise click.UsageError("-o does not go with -k or --in-place")
    if in_place and "-" in filenames + words:
        raise click.UsageError("--in-place needs files, not standard input")

    converter = Converter(local_now(), time_zone.key if time_zone else None, mode)
    if folder:
        resources = DocumentConverter(converter, Reader(()), complete=False)
        editor = Editor(folder, component or folder / "components/ontick", resources)
        _convert_folder(FolderConversion(editor, build_with or find_kustomize()), in_place)
    else:
        reader = Reader(options.paths(filenames, words))
        _convert_files(DocumentConverter(converter, reader), in_place, output)


def _convert_folder(conversion: FolderConversion, in_place: bool) -> None:
    conversion.run()
    changes = conversion.editor.changes
    _show_faults(conversion.editor.reader, in_place)
    if in_place:
        _save(changes)
    else:
        for line in changes.diff():
            say(line)
    _show_notes(list(conversion.notes.items()))
    if changes.texts and not in_place:
        remark("No file was changed. Add --in-place to make these changes.")


def _convert_files(converter: DocumentConverter, in_place: bool, output: str | None) -> None:
    reader = converter.reader
    documents = list(reader.documents())
    for document in documents:
        converter.find_followers(document)
    rewrites = list(map(converter.convert, documents))
    if converter.notes:
        reader.file_faults += _kustomizations_beside(reader.paths, in_place)
    _show_faults(reader, in_place)
    if in_place:
        _save(_changes_for(filter(None, rewrites)))
    else:
        _print(zip(documents, rewrites, strict=True), output)
    _show_notes(converter.notes)


def _kustomizations_beside(paths: Iterable[str], in_place: bool) -> list[FileFault]:
    message = (
        "Kustomize's patches, names and labels would miss a converted file; "
        "convert the folder that holds the bases and overlays, with `ontick convert -k`"
    )
    folders = dict.fromkeys(Path(file).parent for file, _ in files_in(paths) if file != STDIN)
    found = filter(None, map(kustomization_file, folders))
    return [FileFault(str(file), None, Fault((), message, warning=not in_place)) for file in found]


def _print(documents: Iterable[tuple[Document, Rewrite | None]], output: str | None) -> None:
    if output == "json":
        items: list[Json] = []
        for document, rewrite in documents:
            unchanged = [manifest.data for manifest in document.manifests()]
            items += [*rewrite.parts, *rewrite.added] if rewrite else unchanged
        print_as(output, {"apiVersion": "v1", "kind": "List", "items": items})
    else:
        texts = (rewrite.as_yaml() if rewrite else document.text for document, rewrite in documents)
        whole = (text if text.endswith("\n") else f"{text}\n" for text in texts if text.strip())
        click.echo("---\n".join(whole).encode(), nl=False)


def _changes_for(rewrites: Iterable[Rewrite]) -> Changes:
    by_file = defaultdict(list)
    for rewrite in rewrites:
        by_file[rewrite.document.file].append(rewrite)
    changes = Changes()
    for file, in_file in by_file.items():
        changes.write(Path(file).resolve(), rewrite_file(read_text(file), in_file))
    return changes


def _save(changes: Changes) -> None:
    try:
        changes.save()
    except OSError as error:
        raise CommandError(f"{error}; no file was changed") from None
    remark(f"Wrote {counted(len(changes.texts), 'file')}.")


def _show_faults(reader: Reader, in_place: bool) -> None:
    """Exits if one is an error."""
    for found in dict.fromkeys(reader.file_faults):
        print_fault(found, err=True)
    if reader.failed:
        if in_place:
            remark("No file was changed.")
        raise SystemExit(ExitCode.FAILED)


def _show_notes(notes: list[tuple[str, list[str]]]) -> None:
    print_notes(notes)
    if not notes:
        remark("There was no CronJob to convert.")
