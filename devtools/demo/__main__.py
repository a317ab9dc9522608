"""Runs the tour, or with --sandbox stays up until interrupted."""

import shlex
import signal
import sys

import click

from devtools.cluster.client import Cluster
from devtools.cluster.errors import SetupError
from devtools.cluster.operator import ONTICK, Console, Operator
from devtools.cluster.tools import tools_directory
from devtools.demo.stage import EXAMPLES, running_cluster
from devtools.demo.tour import tour


def _stay(cluster: Cluster, operator: Operator, console: Console) -> None:
    cluster.kubectl("apply", *(f"--filename={path}" for path in EXAMPLES))
    path = shlex.quote(f"{ONTICK.parent}:{tools_directory()}")
    lines = [
        "",
        "The sandbox is up. In another terminal:",
        "",
        f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}",
        f'  export PATH={path}:"$PATH"',
        "  kubectl get scheduledtasks",
        "  kubectl ontick list",
        "",
        f"The console is at http://{console.address}/",
        f"Metrics are at http://{operator.address}/metrics.",
        "Its node runs each pod's command on this machine, as you, in no container.",
        "Press Ctrl-C to stop it and delete its data.",
    ]
    print("\n".join(lines), flush=True)
    signal.pause()


@click.command()
@click.option("--sandbox", is_flag=True, help="Stay up instead of giving the tour.")
def main(sandbox: bool) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with running_cluster() as (cluster, operator):
            if sandbox:
                print("Starting the console...", flush=True)
                with Console(cluster, "--actions") as console:
                    _stay(cluster, operator, console)
            else:
                tour(cluster)
    except KeyboardInterrupt:
        print()
    except SetupError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
