"""A Redis Deployment that loses keys, for a setting in a ConfigMap and one in a `sh -c`."""

import json
import os
import shutil
import socket
import sys

from bisector.model.shipped import shipped
from tests.support.cli import Running, events
from tests.support.waiting import eventually

CONF = 'save ""\nprotected-mode no\nmaxmemory-policy allkeys-random\nhz 20\n'
COMMAND = "exec redis-server /etc/redis/redis.conf --maxmemory 3mb --databases $(DATABASES)"
SECRET = "not-for-bisect-to-see"
_KINDS = "deployments,replicasets,pods,configmaps,secrets,services,jobs"


def deployment(image="images.example/redis:7"):
    container = {
        "name": "redis",
        "image": image,
        "command": ["sh", "-c"],
        "args": [COMMAND],
        "env": [
            {"name": "DATABASES", "value": "4"},
            {"name": "PLAIN", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "plain"}}},
        ],
        "resources": {"requests": {"cpu": "10m"}},
        "volumeMounts": [
            {"name": "conf", "mountPath": "/etc/redis"},
            {"name": "shm", "mountPath": "/dev/shm"},
            {"name": "data", "mountPath": "/data"},
        ],
    }
    volumes = [
        {"name": "conf", "configMap": {"name": "redis-conf"}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}},
        {"name": "data", "hostPath": {"path": "/var/lib"}},
    ]
    labels = {"app": "redis"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [container], "volumes": volumes},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "redis", "namespace": "shop"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def core(kind, name, **content):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **content}


class Shop:
    """`kubectl` is the administrator's. bisect is given only a token for the shipped Role."""

    def __init__(self, cluster, home):
        self.cluster, self.home = cluster, home
        self.namespace, self.campaign = f"shop-{os.urandom(3).hex()}", home / ".bisect/plan"
        self._commands, self.errors = [], []  # the latter as a client of the Service met them
        shutil.copy(shipped("plans") / "redis/repro.py", home)
        self.service = {"kubernetes": {"workload": "deploy/redis", "port": 6379}, "ready": ["up"]}
        conf = {"configmap": "redis-conf", "file": "redis.conf"}
        self.plan = {
            "version": 1,
            "allow": "restart",
            "services": {"redis": self.service},
            "checks": {"up": {"run": "redis-cli -p ${{ replica.port }} ping"}},
            "repro": {"run": f"{sys.executable} -S repro.py ${{{{ replica.port }}}}"},
            "toggles": {
                "policy": {**conf, "key": "maxmemory-policy", "to": "volatile-lru"},
                "limit": {"flag": "--maxmemory", "to": 0},
                "hz": {**conf, "key": "hz", "to": 10},
                "databases": {"env": "DATABASES", "to": 16},
                "shm": {"field": "volumes.name=shm.emptyDir.sizeLimit", "to": "16384Ki"},
            },
            "search": {"confidence": 0.8},
            "gates": {},
        }

    def __enter__(self):
        self.cluster.image("images.example/redis:7", "redis-server", "redis-cli")
        self.cluster("create", "namespace", self.namespace)
        workload = deployment()
        del workload["metadata"]["namespace"]
        self.apply(
            workload,
            core("ConfigMap", "redis-conf", data={"redis.conf": CONF}),
            core("Secret", "keys", stringData={"plain": SECRET}),
            core(
                "Service", "redis", spec={"selector": {"app": "redis"}, "ports": [{"port": 6379}]}
            ),
            core("ServiceAccount", "bisect"),
        )
        self.kubectl("apply", "-f", shipped("plans") / "kubernetes/role.yaml")
        account = f"--serviceaccount={self.namespace}:bisect"
        self.kubectl("create", "rolebinding", "bisect", "--role=bisect", account)
        self.token = self.kubectl("create", "token", "bisect")
        (self.home / "kubeconfig").write_text(self.cluster.kubeconfig(self.token, self.namespace))
        self.kubectl("rollout", "status", "deployment/redis")
        return self

    def __exit__(self, *_):
        for command in self._commands:
            command.process.kill()
            command.process.wait(60)
        if (self.campaign / "custody.json").exists():
            self.bisect("restore")
        self.cluster("delete", "namespace", self.namespace, "--wait=false")

    def kubectl(self, *arguments, **options):
        return self.cluster("--namespace", self.namespace, *arguments, **options)

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", data=json.dumps(listed))

    def items(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))["items"]

    def objects(self):
        """The version of every object in the namespace, which any write changes."""
        return {
            (each["kind"], each["metadata"]["name"]): each["metadata"]["resourceVersion"]
            for each in self.items(_KINDS)
        }

    def copies(self, kinds="pods"):
        return self.items(kinds, "--selector=bisect/copy")

    def asker(self):
        """A function that asks the live Service, on a new connection, for a field of INFO."""
        address = self.kubectl("get", "service/redis", "--output=jsonpath={.spec.clusterIP}")

        def ask(field="run_id"):
            try:
                with socket.create_connection((address, 6379), 10) as redis:
                    redis.sendall(b"INFO\r\nQUIT\r\n")
                    return redis.makefile().read().partition(f"\n{field}:")[2].split()[0]
            except (OSError, IndexError) as error:
                self.errors.append(repr(error))
                return None

        eventually(ask)
        self.errors.clear()
        return ask

    def launch(self, *arguments):
        (self.home / "plan.yaml").write_text(json.dumps(self.plan, indent=1))
        env = {**os.environ, "KUBECONFIG": str(self.home / "kubeconfig")}
        self._commands.append(Running(*arguments, cwd=self.home, env=env))
        return self._commands[-1]

    def bisect(self, *arguments):
        return self.launch(*arguments).wait()

    def start(self, *arguments):
        return self.launch("run", "plan.yaml", "--json", "--seed", 1, *arguments)

    def events(self, kind=None):
        return events(self.campaign, kind)

    def hold_runs(self):
        """From now on, a run of the repro waits for as long as the file `hold` is there."""
        wait = "while [ -e hold ]; do touch holding; sleep 0.1; done"
        self.plan["repro"]["run"] = f"{wait}; {self.plan['repro']['run']}"

    def hold(self, command):
        """Returns with a run of the repro waiting, once a boot has been flipped."""
        is_over = command.process.poll
        eventually(lambda: self.events("Restarted") or is_over() is not None, 300)
        (self.home / "holding").unlink(missing_ok=True)
        (self.home / "hold").touch()
        eventually(lambda: (self.home / "holding").exists() or is_over() is not None, 300)
        assert is_over() is None, command.wait().said

    def let_go(self):
        (self.home / "hold").unlink()
