"""A real Kubernetes control plane on loopback. It needs no root, and has no node."""

import secrets
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from devtools.cluster.certificates import write_key, write_serving_certificate
from devtools.cluster.client import Cluster
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.tools import tool

LIFTED_RATE_LIMITS = ("--kube-api-qps=2000", "--kube-api-burst=4000")
"""Flags for the controller manager or the scheduler."""

NODE_GRACE_SECONDS = 10
"""How long a node may be silent before its pods are marked not ready; 50 on a stock cluster."""


class ControlPlane:
    """etcd, kube-apiserver, kube-controller-manager and, if asked for, kube-scheduler.

    Extra flags come after the built-in ones, and so override them.

        with ControlPlane() as plane:
            plane.cluster.kubectl("get", "namespaces")
    """

    cluster: Cluster

    def __init__(
        self,
        *,
        scheduler: bool = False,
        port: int | None = None,
        etcd_flags: Sequence[str] = (),
        api_server_flags: Sequence[str] = (),
        controller_manager_flags: Sequence[str] = (),
        scheduler_flags: Sequence[str] = (),
    ) -> None:
        self.processes: dict[str, Process] = {}
        self._with_scheduler = scheduler
        self._port = port or free_port()
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._extra_flags = {
            "etcd": etcd_flags,
            "kube-apiserver": api_server_flags,
            "kube-controller-manager": controller_manager_flags,
            "kube-scheduler": scheduler_flags,
        }

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.directory = stack.enter_context(scratch_directory("control-plane"))
            stack.callback(self._kill_all)
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
            if self._with_scheduler:
                self._start_controller("kube-scheduler")
            self._start_controller_manager()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_api_server(self) -> None:
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self._certificate}",
            f"--tls-private-key-file={self._key}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=service-account.key",
            "--service-account-signing-key-file=service-account.key",
        ).wait_until_ready(self.cluster.is_ready)

    def stop_api_server(self) -> None:
        """Kill the API server, as a crash would. Its data stays in etcd."""
        self.processes["kube-apiserver"].kill()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    @contextmanager
    def rolled_back(self) -> Iterator[None]:
        """Back etcd up now, and restore that backup at the end of the block."""
        data, backup = self.directory / "etcd", self.directory / "etcd-backup"
        self.processes["etcd"].send(signal.SIGSTOP)
        shutil.copytree(data, backup)
        self.processes["etcd"].send(signal.SIGCONT)
        yield
        self.stop_api_server()
        self.processes["etcd"].kill()
        shutil.rmtree(data)
        backup.rename(data)
        self._start_etcd()
        self.start_api_server()
        self.restart_controller_manager()

    def restart_controller_manager(self) -> None:
        """Have the garbage collector learn of new CRDs now; by itself it takes up to 30s."""
        self.processes["kube-controller-manager"].kill()
        self.cluster.delete("ServiceAccount", "default", "default")  # its return shows readiness
        self._start_controller_manager()

    def _write_credentials(self) -> None:
        self._certificate, self._key = write_serving_certificate(self.directory)
        write_key(self.directory / "service-account.key")
        token = secrets.token_hex(16)
        (self.directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        config = Kubeconfig(
            server=f"https://127.0.0.1:{self._port}",
            certificate=self._certificate.read_text(),
            token=token,
        )
        self.cluster = Cluster(config.write(self.directory / "kubeconfig"))

    def _start_etcd(self) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--logger=zap",
            "--log-level=warn",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )

    def _start_controller_manager(self) -> None:
        self._start_controller(
            "kube-controller-manager",
            "--service-account-private-key-file=service-account.key",
            f"--root-ca-file={self._certificate}",
            f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
            f"--node-monitor-grace-period={NODE_GRACE_SECONDS}s",
            "--node-monitor-period=1s",
        ).wait_until_ready(lambda: self.cluster.get("ServiceAccount", "default", "default"))

    def _start_controller(self, name: str, *flags: str) -> Process:
        return self._start(
            name, "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", *flags
        )

    def _start(self, name: str, *flags: str) -> Process:
        self.processes[name] = Process(
            [tool(name), *flags, *self._extra_flags[name]],
            log=self.directory / f"{name}.log",
            env=self.cluster.env,
            cwd=self.directory,
        )
        return self.processes[name]

    def _kill_all(self) -> None:
        for process in reversed(self.processes.values()):
            process.kill()
