"""A fresh control plane with the real scheduler, on which the contenders take turns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from devtools.bench.contenders import DAY, Contender, CronJob, Ontick, job_template
from devtools.bench.quiet import wait_until_quiet
from devtools.bench.trial import Trial
from devtools.bench.usage import cpu_seconds
from devtools.cluster.control_plane import LIFTED_RATE_LIMITS, ControlPlane
from devtools.cluster.install import install
from devtools.cluster.operator import Operator
from devtools.cluster.stand_in.registration import Registration
from devtools.cluster.waiting import wait_for
from devtools.released import released_env

_NODES = 10
_START_SECONDS = 600
_CONTROLLER_MANAGER_FLAGS = (
    "--node-monitor-grace-period=24h",  # Nodes without a kubelet stay untainted.
    "--terminated-pod-gc-threshold=0",  # Finished pods stay, however many.
)


class Testbed:
    def __init__(self, trial: Trial, plane: ControlPlane) -> None:
        self.trial, self.plane, self.cluster = trial, plane, plane.cluster
        self.running_operator: Operator | None = None
        self._operator_kubeconfig = install(self.cluster)
        plane.restart_controller_manager()

    def add_silent_nodes(self) -> None:
        """Register nodes with no kubelet, and wait until a Job's pod gets bound to one."""
        cluster = self.cluster
        for number in range(_NODES):
            Registration(cluster, f"node-{number}", log_port=0).register()
        wait_for(
            lambda: not any(node["spec"].get("taints") for node in cluster.list("Node")),
            "the nodes to lose their taints",
        )
        job = job_template("warm-up") | {"metadata": {"name": "warm-up", "namespace": "default"}}
        cluster.create({"apiVersion": "batch/v1", "kind": "Job", **job})
        wait_for(
            lambda: any("nodeName" in pod["spec"] for pod in cluster.list("Pod", "default")),
            "a first pod to be bound",
        )

    def cpu_seconds(self) -> dict[str, float]:
        """What each program of the control plane has used so far, and the operator if one runs."""
        pids = {name: process.pid for name, process in self.plane.processes.items()}
        if self.running_operator:
            pids["operator"] = self.running_operator.pid
        return {name: cpu_seconds(pid) for name, pid in pids.items()}

    def add_namespace(self, name: str) -> None:
        self.cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        wait_for(lambda: self.cluster.get("ServiceAccount", "default", name), f"namespace {name}")

    @contextmanager
    def operator(self, *flags: str, released: bool = False) -> Iterator[Operator]:
        """A ready operator with the chart's rights. Its pid and its log are kept by the results."""
        options = self.trial.options
        stem = options.directory / self.trial.scenario
        pid_file = stem.with_suffix(".pid")
        flags += options.operator_flags
        kubeconfig = self._operator_kubeconfig
        env = released_env() if released else None
        with Operator(
            self.cluster, *flags, env=env, kubeconfig=kubeconfig, timeout=_START_SECONDS
        ) as operator:
            pid_file.write_text(f"{operator.pid}\n")
            self.trial.say(f"the operator is ready; its pid, {operator.pid}, is in {pid_file}")
            self.running_operator = operator
            try:
                yield operator
            finally:
                self.running_operator = None
                pid_file.unlink(missing_ok=True)
                with stem.with_suffix(".log").open("a") as log:
                    log.write(operator.log)

    @contextmanager
    def turn(
        self,
        name: str,
        *,
        spec: Mapping[str, object] | None = None,
        trigger: Mapping[str, object] | None = None,
        period: int = DAY,
    ) -> Iterator[Contender]:
        """CronJob for the name "cronjob", and ontick with these settings for any other.

        A name that ends in "direct" has the direct launcher. One that starts with "released" has
        the operator of the last release.

        Each turn starts on an idle cluster, in a namespace of that name. What it leaves behind is
        inert, since an operator serves only its own turn.
        """
        self.trial.say(f"{name}: waiting for an idle cluster")
        self.add_namespace(name)
        wait_until_quiet(self.cluster)
        if name == "cronjob":
            yield CronJob(self.cluster, name, period)
        else:
            launcher = "direct" if name.endswith("direct") else "job-controller"
            flags = "--namespace", name, "--launcher", launcher
            with self.operator(*flags, released=name.startswith("released")):
                yield Ontick(self.cluster, name, period, spec or {}, trigger or {})


@contextmanager
def start_testbed(
    trial: Trial,
    *,
    lifted: bool = False,
    api_server_flags: Sequence[str] = (),
    controller_manager_flags: Sequence[str] = (),
) -> Iterator[Testbed]:
    trial.say(f"starting a control plane with {'lifted' if lifted else 'default'} rate limits")
    limits = LIFTED_RATE_LIMITS if lifted else ()
    with ControlPlane(
        scheduler=True,
        api_server_flags=api_server_flags,
        controller_manager_flags=[*_CONTROLLER_MANAGER_FLAGS, *limits, *controller_manager_flags],
        scheduler_flags=limits,
    ) as plane:
        yield Testbed(trial, plane)
