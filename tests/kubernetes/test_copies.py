"""What a copy of a pod is made of, what is refused, and how its states are read. No cluster."""

import copy

import pytest
import yaml

from bisector.checks.judging import judge
from bisector.editing.document import EditError
from bisector.model.container import POD_SPEC, ContainerEdit
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.messages import Output
from bisector.services.kubernetes import states
from bisector.services.kubernetes.copies import Copy
from bisector.services.kubernetes.patches import as_yaml, patches
from bisector.services.kubernetes.workload import Unsupported, Workload
from tests.plan.loading import ROOT, load, mistake
from tests.support.workload import CONF, core, deployment

CONFIGMAPS = {"redis-conf": core("ConfigMap", "redis-conf", data={"redis.conf": CONF})}


def copy_of(change=lambda whole, spec: None, writable=(), port=6379):
    whole = deployment()
    change(whole, whole["spec"]["template"]["spec"])
    return Copy(Workload(whole, CONFIGMAPS), "redis-bisect-1", port, writable)


def test_a_copy_has_nothing_by_which_it_could_be_taken_for_a_live_pod_or_harm_one():
    def change(whole, spec):
        whole["spec"]["template"]["metadata"]["annotations"] = {
            "prometheus.io/scrape": "true",
            "a": "b",
        }
        spec |= {"priorityClassName": "high", "hostname": "redis", "readinessGates": [{}]}
        spec["volumes"].append({"name": "models", "persistentVolumeClaim": {"claimName": "m"}})
        spec["containers"][0]["ports"] = [{"containerPort": 6379, "hostPort": 6379}]
        spec["containers"][0]["volumeMounts"].append({"name": "models", "mountPath": "/models"})

    made = copy_of(change, writable=["data"])
    found = copy.deepcopy(made.workload.whole)
    pod = made.pod(ContainerEdit())

    (container,), spec = pod["spec"]["containers"], pod["spec"]
    assert (pod["metadata"]["labels"], pod["metadata"]["annotations"]) == (
        {"bisect/copy": made.name},
        {"a": "b"},
    )
    assert not {"priorityClassName", "hostname", "readinessGates"} & spec.keys()
    assert container["ports"] == [{"containerPort": 6379}]
    assert [each["name"] for each in container["volumeMounts"] if each.get("readOnly")] == [
        "models"
    ]
    assert (
        spec["volumes"][0]["configMap"]["name"]
        == made.configmaps(ContainerEdit())[0]["metadata"]["name"]
    )
    assert container["env"][1]["valueFrom"] == {"secretKeyRef": {"name": "keys", "key": "plain"}}
    assert made.workload.whole == found


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda whole, spec: whole["spec"].update(volumeClaimTemplates=[{}]), "claim templates"),
        (
            lambda whole, spec: whole["metadata"].update(
                labels={"leaderworkerset.sigs.k8s.io/name": "x"}
            ),
            "LeaderWorkerSet",
        ),
        (lambda whole, spec: spec.update(resourceClaims=[{"resourceClaimName": "gpu"}]), "devices"),
        (lambda whole, spec: spec.update(hostNetwork=True), "does not declare its port"),
        (lambda whole, spec: spec["containers"].append({"name": "proxy"}), "redis, proxy"),
    ],
)
def test_what_cannot_be_copied_is_refused_with_the_reason(change, words):
    made = copy_of(change)
    with pytest.raises(Unsupported, match=words):
        made.check()
        made.workload.container()


def test_a_field_cannot_make_a_volume_writable_or_stand_in_for_a_flag():
    made = copy_of()
    spec = made.workload.edited_spec(ContainerEdit())
    spec["containers"][0]["volumeMounts"][2]["readOnly"] = False
    pod = made.pod(ContainerEdit(documents={POD_SPEC: yaml.safe_dump(spec)}))
    assert pod["spec"]["containers"][0]["volumeMounts"][2]["readOnly"]

    spec["containers"][0]["args"] = ["other"]
    with pytest.raises(EditError, match="Use the toggle `flag`"):
        made.pod(ContainerEdit(documents={POD_SPEC: yaml.safe_dump(spec)}))


def test_a_patch_names_only_what_changes():
    workload = copy_of().workload
    spec = workload.edited_spec(ContainerEdit())
    del spec["volumes"][1]["emptyDir"]["sizeLimit"]
    documents = {POD_SPEC: yaml.safe_dump(spec), "configmap/redis-conf/redis.conf": "hz 10\n"}
    edit = ContainerEdit(environment={"PLAIN": "1", "DATABASES": None}, documents=documents)

    configmap, own = patches(workload, edit)

    env = [
        {"name": "PLAIN", "value": "1", "valueFrom": None},
        {"name": "DATABASES", "$patch": "delete"},
    ]
    assert configmap["data"] == {"redis.conf": "hz 10\n"}
    assert own["spec"]["template"]["spec"] == {
        "containers": [{"name": "redis", "env": env}],
        "volumes": [{"name": "shm", "emptyDir": {"sizeLimit": None}}],
    }


def with_env(*pairs):
    env = [{"name": name, "value": value} for name, value in pairs]
    return copy_of(lambda whole, spec: spec["containers"][0].update(env=env)).workload


@pytest.mark.parametrize(
    ("found", "flip", "tested"),
    [
        ([("B", "$(A)")], {"A": "1"}, [("A", "1"), ("B", "$(A)")]),
        ([("A", "1")], {"B": "$(A)"}, [("A", "1"), ("B", "$(A)")]),
        ([("A", "1"), ("B", "$(A)")], {"B": "x$(A)"}, [("A", "1"), ("B", "x$(A)")]),
        ([("A", "1"), ("A", "2")], {"A": "3"}, [("A", "3"), ("A", "3")]),
    ],
)
def test_where_the_order_of_variables_matters_a_patch_has_all_that_were_tested(found, flip, tested):
    workload, edit = with_env(*found), ContainerEdit(environment=flip)
    env = [{"name": name, "value": value} for name, value in tested]

    (patch,) = patches(workload, edit)

    assert workload.edited_spec(edit)["containers"][0]["env"] == env
    (container,) = patch["spec"]["template"]["spec"]["containers"]
    assert container == {"name": "redis", "env": [*env, {"$patch": "replace"}]}


def test_a_patch_quotes_what_kubectl_would_not_take_for_text():
    patch = {"args": ["1e-5", "089", "n", "--eps"], "data": "a: 1\nb: 2\n"}
    text = as_yaml(patch)
    assert '- "1e-5"\n- "089"\n- "n"\n- --eps\n' in text and yaml.safe_load(text) == patch


def test_a_copy_reads_the_labels_that_it_does_not_have():
    def change(whole, spec):
        paths = ("metadata.labels['app']", "metadata.labels", "metadata.name")
        items = [{"fieldRef": {"fieldPath": path}} for path in paths]
        spec["volumes"] = [{"name": "me", "downwardAPI": {"items": items}}]

    pod = copy_of(change).pod(ContainerEdit())

    notes = {f"metadata.annotations['{k}']": v for k, v in pod["metadata"]["annotations"].items()}
    items = pod["spec"]["volumes"][0]["downwardAPI"]["items"]
    read = [notes.get(each["fieldRef"]["fieldPath"]) for each in items]
    assert read == ["redis", 'app="redis"', None]


def test_a_disk_is_not_even_attached_for_writing():
    made = copy_of(lambda whole, spec: spec["volumes"].append({"name": "d", "iscsi": {"lun": 0}}))
    assert made.pod(ContainerEdit())["spec"]["volumes"][2:] == [
        {"name": "data", "hostPath": {"path": "/var/lib"}},
        {"name": "d", "iscsi": {"lun": 0, "readOnly": True}},
    ]


@pytest.mark.parametrize(
    ("own", "spec", "written"),
    [
        (
            {"env": [{"name": "A", "value": "1"}], "envFrom": [{"secretRef": {"name": "s"}}]},
            {},
            ["A"],
        ),
        ({"args": ["B=1 serve $HOME"]}, {}, ["B"]),
        ({"env": [{"name": "A", "value": "$(OTHER)"}]}, {}, None),
        ({"args": ["--size", "$(OTHER)"]}, {}, None),
        ({"args": ["serve `cat /key`"]}, {"volumes": [{"secret": {"secretName": "s"}}]}, None),
        ({}, {"shareProcessNamespace": True}, None),
        ({}, {"hostPID": True}, None),
    ],
)
def test_only_what_the_spec_writes_out_is_read_from_a_process(own, spec, written):
    pod = core("Pod", "p", spec={"containers": [{"name": "app", **own}], **spec})
    assert Workload(pod, {}).written(["A", "B"]) == written


def seen(state, has_opened=True, **status):
    container = {"name": "app", "image": "x", "ready": True, "state": state}
    status = {"containerStatuses": [container] if state else [], **status}
    spec = {"initContainers": [{"name": "step"}, {"name": "mesh", "restartPolicy": "Always"}]}
    pod = {"metadata": {"uid": "1"}, "spec": spec, "status": status}
    held = {"uid": "1", "drops": 1, "has_opened": has_opened}
    now = states.instance_of(pod, held, "app", is_forwarded=True)
    return (
        "trouble" if now.trouble else "pending" if now.pending else "up" if now.alive else "crash"
    )


KILLED = {"terminated": {"exitCode": 137, "reason": "Error"}}
INITIALIZING = {"waiting": {"reason": "PodInitializing"}}


def first(name):
    return {"initContainerStatuses": [{"name": name, "state": {"running": {}}}]}


def not_started(message):
    return {"terminated": {"exitCode": 128, "reason": "StartError", "message": message}}


@pytest.mark.parametrize(
    ("state", "status", "word"),
    [
        ({"running": {}}, {}, "up"),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, {}, "crash"),
        ({"terminated": {"exitCode": 0, "reason": "Completed"}}, {}, "crash"),
        (KILLED, {"reason": "Evicted"}, "trouble"),
        (KILLED, {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, "trouble"),
        (None, {"reason": "UnexpectedAdmissionError", "phase": "Failed"}, "trouble"),
        (None, {"conditions": [{"type": "PodScheduled", "status": "False"}]}, "pending"),
        ({"waiting": {"reason": "ImagePullBackOff"}}, {}, "pending"),
        ({"waiting": {"reason": "ContainerCreating"}}, {}, "pending"),
        (INITIALIZING, first("mesh"), "pending"),
        (INITIALIZING, {**first("step"), "has_opened": False}, "up"),
        ({"running": {}}, {"has_opened": False}, "pending"),
        (not_started("error running hook #0: nvml error: driver not loaded"), {}, "trouble"),
        (not_started('exec: "vllm": executable file not found in $PATH'), {}, "crash"),
    ],
)
def test_only_what_a_container_did_itself_is_a_crash(state, status, word):
    assert seen(state, **status) == word


def test_a_field_is_read_back_however_the_cluster_writes_it():
    found, wanted = ({"volumes": [{"name": "shm", "size": size}]} for size in ("1Gi", "2048Mi"))

    def lacks(size):
        shown = {"volumes": [{"name": "token"}, {"name": "shm", "size": size}]}
        return list(states.missing(found, wanted, shown))

    assert (lacks("2Gi"), lacks("2G")) == ([], ["the pod has volumes.shm.size 2G"])


POD = "services: {llm: {kubernetes: {workload: deploy/a}%s}}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("services: {llm: {kubernetes: {workload: lws/a}}}", "work only as a group"),
        ("services: {llm: {kubernetes: {workload: vllm}}}", "as in deployment/vllm"),
        (POD % ", drain: x", "no user reaches a copy"),
        (POD % "" + "checks: {c: {run: x}}\nrepro: {watch: {failed: c}}", "no traffic to watch"),
        ("services: {a: {systemd: a}}\ntoggles: {t: {field: x, to: 1}}", "with `kubernetes`"),
        (POD % "" + "toggles: {t: {configmap: c, key: k, remove: true}}", "inside a `file`"),
    ],
)
def test_a_plan_that_copies_cannot_carry_out_is_refused(tmp_path, text, words):
    assert words in mistake(tmp_path, text).message


def test_the_example_in_the_manual_loads(tmp_path):
    example = (ROOT / "docs/kubernetes.md").read_text().split("```yaml")[1].partition("```")[0]
    plan = load(tmp_path, example)

    assert (
        len({each.services["llm"].manager.pod for each in plan.each.values()}),
        plan.warnings,
    ) == (4, ())


def test_a_check_that_could_not_enter_the_copy_has_not_failed(tmp_path):
    checks = "checks: {in: {run: x, inside: llm}, out: {run: x}}\nrepro: {run: x}"
    plan = load(tmp_path, POD % "" + checks)

    def status(name):
        answer, _ = judge(plan.checks[name], Exec(("x",)), lambda *_: Output(code=125))
        return answer.status

    assert (status("in"), status("out")) == ("unknown", "fail")
