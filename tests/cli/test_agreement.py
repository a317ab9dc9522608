"""`validate` and `convert` against the real API server and the real operator."""

import json

import yaml

from devtools.cluster.waiting import wait_for
from tests.cli.manifests import DATA, job_template, task

SECRET = {"secretKeyRef": {"name": "s", "key": "k"}}
SOUND = [
    {},
    {"trigger": {"cron": "0 9 * * MON#2\n@daily", "timeZone": "Asia/Kolkata"}},
    {"trigger": {"cron": "0 0 31 2 *"}},
    {"trigger": {"every": "1d12h", "initialDelay": "0s", "except": ["2027-12-25"]}},
    {"trigger": {"at": "2127-03-01 09:00"}},
    {"trigger": None, "retry": {"maxAttempts": None}, "lease": None},
    {"priority": 5.0},
    {"resources": {"limits": {"cpu": 1, "memory": "1.5Gi"}}},
    {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]},
    {"mainContainer": "task"},
    {"jobTemplate": job_template({"backoffLimit": 3}, {"restartPolicy": "OnFailure"})},
    {"jobTemplate": job_template() | {"metadata": {"creationTimestamp": None}}},
    {
        "resources": {
            "requests": {"cpu": "900m", "memory": "1G"},
            "limits": {"cpu": 1e0, "memory": "1Gi"},
        }
    },
    {"resources": {"limits": {"example.com/gpu": 1, "cpu": None}}},
    {
        "env": [{"name": "A", "value": "", "valueFrom": SECRET}, {"name": "B"}],
        "serviceAccountName": "",
    },
    {"jobTemplate": job_template(pod={"volumes": [{"name": "v"}]}, imagePullPolicy="")},
    {"jobTemplate": job_template(pod={"tolerations": [{"operator": "Exists"}]})},
]
UNSOUND = [
    {"image": None},
    {"image": ""},
    {"imagee": "x"},
    {"max_lateness": "1m"},
    {"priority": "5"},
    {"priority": 5.5},
    {"priority": True},
    {"priority": 101},
    {"suspend": "true"},
    {"suspend": 1},
    {"args": [1]},
    {"args": "a b"},
    {"catchUp": "all"},
    {"pool": "Big"},
    {"maxLateness": 60},
    {"maxLateness": "0s"},
    {"retry": {"delay": "1mm"}},
    {"retry": {"fatalExitCodes": [0]}},
    {"onFailure": "Hold", "deadLetterLimit": 0},
    {"env": [{"name": "A", "value": 5}]},
    {"env": [{"name": "A", "valueFrom": {"secretRef": {"name": "s"}}}]},
    {"resources": {"limit": {"cpu": 1}}},
    {"resources": {"limits": {"memory": "512MB"}}},
    {"securityContext": {"runAsUser": "0"}},
    {"mainContainer": "other"},
    {"trigger": {}},
    {"trigger": {"cron": " "}},
    {"trigger": {"cron": "* * * *"}},
    {"trigger": {"cron": "@every 5m"}},
    {"trigger": {"cron": "@daily", "every": "1h"}},
    {"trigger": {"cron": "@daily", "initialDelay": "1h"}},
    {"trigger": {"cron": "@daily", "timeZone": "Local"}},
    {"trigger": {"cron": "@daily", "except": ["Christmas"]}},
    {"trigger": {"cron": "@daily", "notBefore": "2027-02-01", "notAfter": "2027-01-01"}},
    {"trigger": {"at": "2027-02-30"}},
    {"trigger": {"at": "tomorrow"}},
    {"jobTemplate": {}},
    {"jobTemplate": job_template(), "args": ["a"]},
    {"jobTemplate": job_template() | {"metadata": {"labels": {"a": "b c"}}}},
    {"jobTemplate": job_template(image=None)},
    {"jobTemplate": job_template(name="Main")},
    {"jobTemplate": job_template(comand=["a"])},
    {"jobTemplate": job_template(volumeMounts=[{"name": "v", "mountPath": "/v"}])},
    {"jobTemplate": job_template({"parallelism": "2"})},
    {"jobTemplate": job_template({"parallelism": 2}), "mainContainer": "main"},
    {"jobTemplate": job_template(pod={"backoffLimit": 2})},
    {"serviceAccountName": "My_SA"},
    {"securityContext": {"runAsUser": -1}},
    {"securityContext": {"seccompProfile": {}}},
    {"securityContext": {"seccompProfile": {"type": "Default"}}},
    {"resources": {"limits": {"mem": "1Gi"}}},
    {"resources": {"limits": {"cpu": -1}}},
    {"resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "1G"}}},
    {"env": [{"name": "A", "value": "a", "valueFrom": SECRET}]},
    {"envFrom": [{"prefix": "A"}]},
    {"envFrom": [{"secretRef": {}}]},
    {"envFrom": [{"configMapRef": {}}]},
]
UNSOUND += [
    {"env": [{"name": "A", "valueFrom": source}]}
    for source in (
        {},
        {"fieldRef": {}},
        {"secretKeyRef": {"name": "s"}},
        {"secretKeyRef": {"name": "S", "key": "k"}},
        {"configMapKeyRef": {"key": "k"}},
        SECRET | {"fieldRef": {"fieldPath": "metadata.name"}},
    )
]
UNSOUND += [
    {"jobTemplate": job_template(pod={"volumes": [{"name": "v"}]}, **container)}
    for container in (
        {"imagePullPolicy": "always"},
        {"terminationMessagePolicy": "Logs"},
        {"env": [{"value": "a"}]},
        {"ports": [{"name": "http"}]},
        {"ports": [{"containerPort": 80, "protocol": "tcp"}]},
        {"volumeMounts": [{"name": "v"}]},
        {"volumeMounts": [{"name": "v", "mountPath": "/v"}] * 2},
    )
]
UNSOUND += [
    {"jobTemplate": job_template(pod={"volumes": [{"name": "v"} | volume]})}
    for volume in (
        {"name": "My_Vol"},
        {"secret": {}},
        {"configMap": {}},
        {"configMap": {"name": "c", "items": [{"key": "k"}]}},
        {"hostPath": {}},
        {"nfs": {"path": "/"}},
        {"persistentVolumeClaim": {}},
        {"emptyDir": {}, "secret": {"secretName": "s"}},
    )
]
UNSOUND += [
    {"jobTemplate": job_template(pod=pod)}
    for pod in (
        {"volumes": [{"name": "v"}] * 2},
        {"dnsPolicy": "Cluster"},
        {"hostname": "a.b"},
        {"priorityClassName": "High"},
        {"nodeSelector": {"a": "b c"}},
        {"securityContext": {"fsGroup": -1}},
        {"tolerations": [{"key": "a", "operator": "exists"}]},
        {"tolerations": [{"key": "a", "effect": "Never"}]},
    )
]
UNSOUND += [
    {"jobTemplate": job_template(job)}
    for job in (
        {"activeDeadlineSeconds": -1},
        {"ttlSecondsAfterFinished": -1},
        {"completionMode": "indexed"},
        {"podReplacementPolicy": "Never"},
        {"podFailurePolicy": {"rules": [{"action": "Fail"}]}},
    )
]
UNSOUND_METADATA = [
    {"name": "Upper"},
    {"label": {}},
    {"labels": {"a": 1}},
    {"labels": {"a": "x" * 64}},
    {"labels": {"a/b/c": "d"}},
    {"annotations": {"a b": "c"}},
]
# What a value means depends on who reads the YAML.
AS_TEXT = {"2027-01-01": True, "12:30": True, "1.2.3": True, "no": False, "y": False, "1e3": False}


def test_validate_accepts_just_what_the_cluster_accepts(invoke, cluster, namespace, operator):
    cases = [(task(**spec), True) for spec in SOUND] + [(task(**spec), False) for spec in UNSOUND]
    cases += [(task(args=["PLAIN" + text]), sound) for text, sound in AS_TEXT.items()]
    for number, (case, _) in enumerate(cases):
        case["metadata"]["name"] = f"case-{number}"
    for number, metadata in enumerate(UNSOUND_METADATA):
        cases.append((task() | {"metadata": {"name": f"meta-{number}"} | metadata}, False))
    texts = [yaml.safe_dump(case).replace("PLAIN", "") for case, _ in cases]

    cluster.kubectl("create", "-n", namespace, "-f-", stdin="---\n".join(texts), check=False)

    def judged():
        tasks = cluster.list("ScheduledTask", namespace)
        return all("phase" in each["status"] for each in tasks) and tasks

    tasks = wait_for(judged, "the operator to see every task")
    working = {each["metadata"]["name"] for each in tasks if each["status"]["phase"] != "Stalled"}
    wrong = []
    for text, (case, sound) in zip(texts, cases, strict=True):
        offline = invoke("validate", "-f-", stdin=text, exits=None).exit_code == 0
        online = case["metadata"]["name"] in working
        if not offline == online == sound:
            wrong.append(f"validate: {offline}, cluster: {online}, for {json.dumps(case)}")
    assert wrong == []


def test_cronjobs_exported_from_a_cluster_become_tasks_that_it_accepts(
    invoke, cluster, namespace, operator
):
    source = (DATA / "cronjobs.yaml").read_text().replace("v1beta1", "v1")
    cluster.kubectl("apply", "-n", namespace, "-f-", stdin=source)
    export = cluster.kubectl("get", "cronjobs", "-n", namespace, "-oyaml", "--show-managed-fields")
    converted = invoke("convert", "-f-", stdin=export.stdout).stdout
    assert [each["metadata"] for each in yaml.safe_load_all(converted)] == [
        {"labels": {"team": "billing"}, "name": "invoices", "namespace": namespace},
        {"name": "rates", "namespace": namespace},
    ]
    assert "status:" not in converted
    cluster.kubectl("apply", "-f-", stdin=converted)
    for name in ("invoices", "rates"):
        cluster.kubectl("wait", "-n", namespace, "--for=condition=Ready", f"stask/{name}")
