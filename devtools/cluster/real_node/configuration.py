"""Configuration files for containerd, the pod network and the kubelet. None makes a cgroup."""

import json
from pathlib import Path

from devtools.cluster.real_node.images import BUSYBOX, CONTAINERD_SOCKET
from devtools.cluster.real_node.programs import runtime_root
from devtools.cluster.real_node.sandbox import BRIDGE, NODE_ADDRESS


def write_containerd_config(directory: Path) -> Path:
    path = directory / "containerd.toml"
    path.write_text(f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would create /opt/containerd
grpc = {{address = "{CONTAINERD_SOCKET}"}}

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{bin_dir = "{runtime_root()}/usr/lib/cni", conf_dir = "{_write_network_config(directory)}"}}
""")
    return path


def write_kubelet_config(directory: Path) -> Path:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # Leave the host alone.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "volumePluginDir": str(directory / "volume-plugins"),
        # Ignore the state of the host.
        "evictionHard": {"memory.available": "1Mi"},
        "failSwapOn": False,
        "imageGCHighThresholdPercent": 100,
        "resolvConf": "",
        # Keep within the control plane's short grace period, and keep tests brisk.
        "containerLogMonitorInterval": "3s",
        "nodeLeaseDurationSeconds": 8,
        "nodeStatusUpdateFrequency": "2s",
        "nodeStatusReportFrequency": "1m",
        "syncFrequency": "3s",
    }
    path = directory / "kubelet.json"
    path.write_text(json.dumps(config))
    return path


def _write_network_config(directory: Path) -> Path:
    addresses = {
        "type": "host-local",
        "subnet": "10.244.0.0/16",
        "routes": [{"dst": "10.96.0.0/24", "gw": NODE_ADDRESS}],
    }
    bridge = {"type": "bridge", "bridge": BRIDGE, "ipam": addresses}
    folder = directory / "cni"
    folder.mkdir()
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
    (folder / "10-pods.conflist").write_text(json.dumps(network))
    return folder
