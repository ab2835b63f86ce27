"""A real Kubernetes of one node, whose pods run, apart from all else here. It needs root."""

import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.images import PATH, root_archive
from tests.support.machine import program
from tests.support.namespaces import Namespaces

SERVER = "https://127.0.0.1:6443"
_PAUSE = "images.example/pause:1"
_CONTAINERD = """version = 2
[grpc]
address = "{folder}/socket"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""
_NETWORK = {
    "type": "bridge",
    "bridge": "pods",
    "isGateway": True,
    "ipam": {"type": "host-local", "subnet": "10.77.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "resolvConf": "",
    "volumePluginDir": "/run/plugins",
    # The disk is everyone's, so how full it is must not evict a pod or remove an image.
    "evictionHard": {"memory.available": "50Mi"},
    "imageGCHighThresholdPercent": 100,
}
_DAEMONS = """
# The kubelet insists on these settings of the whole machine. It is shown files that have them.
for pair in vm/overcommit_memory:1 vm/panic_on_oom:0 kernel/panic:10 kernel/panic_on_oops:1 \\
    kernel/keys/root_maxkeys:1000000 kernel/keys/root_maxbytes:25000000; do
  shown=$(mktemp -p /run); echo "${pair#*:}" >"$shown"
  mount -n --bind "$shown" "/proc/sys/${pair%:*}"
done
mount -n -t tmpfs tmpfs /var/log
ip link add pods address 02:00:00:00:77:01 type bridge
ip address add 10.77.0.1/24 dev pods
ip link set pods up
ip route add 10.78.0.0/24 dev pods
# A packet that kube-proxy has no rule for yet would be remembered for two minutes, and a later
# connection from the same port would have "no route to host". One that is dropped is sent again.
iptables --append OUTPUT --destination 10.78.0.0/24 --jump DROP
here=$PWD; client="--kubeconfig=$here/kubeconfig"; alone="--leader-elect=false --secure-port=0"
containerd --config containerd.toml >containerd.log 2>&1 &
etcd --data-dir /run/etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.77.0.1 \\
  --service-cluster-ip-range 10.78.0.0/24 --authorization-mode RBAC --token-auth-file tokens \\
  --tls-cert-file server.crt --tls-private-key-file server.key --service-account-issuer tests \\
  --service-account-key-file server.crt --service-account-signing-key-file server.key \\
  --kubelet-preferred-address-types InternalIP >apiserver.log 2>&1 &
until kubectl "$client" get --raw /readyz >/dev/null 2>&1 && [ -e lib/began ]; do sleep 0.3; done
kube-controller-manager "$client" $alone --root-ca-file server.crt --flex-volume-plugin-dir \\
  /run/plugins --service-account-private-key-file server.key >controllers.log 2>&1 &
kube-scheduler "$client" $alone >scheduler.log 2>&1 &
kube-proxy "$client" --cluster-cidr 10.77.0.0/24 --conntrack-max-per-core 0 >proxy.log 2>&1 &
echo "{\\"maxOpenFiles\\": $(ulimit -Hn), $(cut -c2- kubelet.json)" >/run/kubelet.json
kubelet "$client" --config /run/kubelet.json --node-ip 10.77.0.1 \\
  --container-runtime-endpoint "unix://$here/socket" >kubelet.log 2>&1
"""


def _programs():
    installed = Path(__file__).parents[2] / ".cache/kubernetes/bin"
    found = shutil.which("kube-apiserver", path=f"{installed}:{os.environ['PATH']}")
    return Path(found or pytest.skip("Kubernetes is not installed: run `make kubernetes`")).parent


class Cluster:
    """`env` leads kubectl to it, as its administrator. It is reached on `namespaces.network()`."""

    def __init__(self, folder):
        for name in ("containerd", "ctr", "runc", "iptables", "ip", "unshare", "openssl"):
            program(name)
        if os.geteuid() != 0 or not Path("/usr/lib/cni/bridge").exists():
            pytest.skip("a cluster needs root and containernetworking-plugins")
        self.folder, programs = folder, _programs()
        # The rest of that folder would hide this machine's own programs.
        (folder / "bin").mkdir(parents=True, exist_ok=True)
        self._links = [programs / "etcd", *programs.glob("kube*")]
        self.env = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "KUBECONFIG": str(folder / "kubeconfig"),
            "KUBECACHEDIR": str(folder / "cache"),
        }
        script = f"PATH={folder}/bin:$PATH\n{_DAEMONS}"
        self.namespaces = Namespaces(folder, ["sh", "-ec", script])

    def __enter__(self):
        with self.namespaces.alone():
            if not (self.folder / "kubeconfig").exists():
                self._furnish()
        self.namespaces.__enter__()
        self.namespaces.wait_for(lambda: self._ctr("version").returncode == 0)
        self.image(_PAUSE, entrypoint=["sleep", "infinity"])
        (self.folder / "lib/began").touch()
        with self.namespaces.network():
            self.namespaces.wait_for(self._is_ready)
        return self

    def __exit__(self, *_):
        self.namespaces.__exit__()

    def _is_ready(self):
        nodes = json.loads(self("get", "nodes", "-ojson", check=False) or "{}").get("items")
        return nodes and not nodes[0]["spec"].get("taints")

    def _furnish(self):
        folder, token = self.folder, os.urandom(16).hex()
        for each in self._links:
            (folder / "bin" / each.name).symlink_to(each)
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-nodes", "-subj", "/CN=cluster.example"),
                *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
                *("-addext", "subjectAltName=IP:127.0.0.1,IP:10.78.0.1"),
                *("-keyout", folder / "server.key", "-out", folder / "server.crt"),
            ],
            check=True,
            capture_output=True,
        )
        (folder / "cni").mkdir()
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [_NETWORK]}
        (folder / "cni/pods.conflist").write_text(json.dumps(network))
        (folder / "containerd.toml").write_text(_CONTAINERD.format(folder=folder, pause=_PAUSE))
        (folder / "kubelet.json").write_text(json.dumps(_KUBELET))
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        (folder / "kubeconfig").write_text(self.kubeconfig(token))

    def kubeconfig(self, token, namespace="default", server=SERVER):
        cluster = {"server": server, "certificate-authority": str(self.folder / "server.crt")}
        context = {"cluster": "tests", "user": "tests", "namespace": namespace}
        entries = {"cluster": cluster, "user": {"token": token}, "context": context}
        named = {f"{kind}s": [{"name": "tests", kind: entry}] for kind, entry in entries.items()}
        return json.dumps(
            {"apiVersion": "v1", "kind": "Config", "current-context": "tests", **named}
        )

    def __call__(self, *arguments, check=True, data=""):
        """What `kubectl` prints for these arguments. Without `check`, None if it fails."""
        done = subprocess.run(
            [self.folder / "bin/kubectl", *map(str, arguments)],
            input=data,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not (check and done.returncode), done.stderr
        return None if done.returncode else done.stdout.strip()

    def image(self, name, *programs, entrypoint=None, env=(), **contents):
        """An image of local files (see `root_archive`). Its tag must not be `latest`."""
        made = self.folder / f"lib/image-{hashlib.sha256(name.encode()).hexdigest()}"
        with self.namespaces.alone():
            if not made.exists():
                layer = root_archive(*programs, **contents)
                config = {
                    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                    "os": "linux",
                    "config": {"Env": [f"PATH={PATH}", *env], "Entrypoint": entrypoint},
                    "rootfs": {
                        "type": "layers",
                        "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"],
                    },
                }
                index = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
                self._import({"layer.tar": layer, "config.json": config, "manifest.json": index})
                made.touch()
        return name

    def _import(self, members):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, content in members.items():
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
        done = self._ctr("images", "import", "-", data=archive.getvalue())
        assert done.returncode == 0, done.stderr

    def _ctr(self, *words, data=b""):
        command = ["ctr", "--address", self.folder / "socket", "--namespace", "k8s.io", *words]
        return subprocess.run(command, input=data, capture_output=True, timeout=300)
