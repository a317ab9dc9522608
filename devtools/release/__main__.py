"""`make release` and `make publish`."""

import shlex
import subprocess
from pathlib import Path

import click

from devtools.cluster.errors import SetupError
from devtools.cluster.tools import tool
from devtools.release.files import CHART_FILE, ROOT, write_files
from devtools.release.image_name import ImageName


@click.command(context_settings={"show_default": True})
@click.option("--image", type=ImageName.parse, required=True, metavar="NAME", help="Your image.")
@click.option("--output", default="dist", type=Path, help="Where the files go.")
@click.option("--publish", is_flag=True, help="Also build the image, and push it and the chart.")
@click.option("--engine", default="docker", help="What builds it: docker, podman or buildah.")
@click.option("--build-flags", default="", help="More flags for the engine's build.")
@click.option("--push-flags", default="", help="More flags for the engine's push.")
@click.option("--plain-http", is_flag=True, help="Push the chart without TLS.")
def main(
    *,
    image: ImageName,
    output: Path,
    publish: bool,
    engine: str,
    build_flags: str,
    push_flags: str,
    plain_http: bool,
) -> None:
    """Write the files of a release."""
    if publish and (image.digest or "/" not in image.repository):
        raise click.UsageError("to publish, name the image with its registry and with no digest")
    try:
        write_files(image, output)
        click.echo(f"The files are in {output}")
        if publish:
            program = shlex.split(engine)
            _run(*program, "build", *shlex.split(build_flags), "--tag", image.tagged, ROOT)
            _run(*program, "push", *shlex.split(push_flags), image.tagged)
            flags = ["--plain-http"] if plain_http else []
            _run(tool("helm"), "push", output / CHART_FILE, image.charts, *flags)
            click.echo(f"Pushed {image.tagged} and {image.charts}/ontick")
    except (SetupError, subprocess.CalledProcessError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
