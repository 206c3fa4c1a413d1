"""Against a real API server, scheduler and Job controller, with only the permissions in deploy/."""

import json
import os
import shutil
import signal
import threading

import pytest

from evals_app.trials.backends.kubernetes import watcher
from tests.evals_app.trials.backends import conversation, parity
from tests.support.kubelet import Kubelet
from tests.support.kubernetes import CLAIM, NODE, ControlPlane
from tests.support.model_server import Says, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for


# scripts/test runs this file's tests in a row. An idle control plane would slow down those after them.
@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(autouse=True)
def kubelet(cluster, clean_environment):
    """However a test's run ends, it must leave nothing behind."""
    os.environ.update(
        KUBECONFIG=cluster.kubeconfig,
        AGENTIC_EXECUTION_BACKEND="kubernetes",
        AGENTIC_RUN_STORE_PATH=str(cluster.store),
        AGENTIC_K8S_RUN_STORE_PVC=CLAIM,
        AGENTIC_K8S_WORKER_IMAGE="tackroom:test",
    )
    with Kubelet(cluster) as stand_in:
        yield stand_in
        wait_for(lambda: not leftovers(cluster), every_s=0.1)
    assert os.listdir(cluster.store) == []


def leftovers(cluster):
    found = (item for plural in ("jobs", "pods", "secrets") for item in cluster.all(plural))
    return [item for item in found if item["metadata"]["name"].startswith("tackroom-")]


def test_it_gives_what_a_run_in_process_gives_and_keys_go_only_by_secret(project, model, kubelet):
    parity.write_pack(project, model)
    assert parity.observe(project, model, "kubernetes") == parity.observe(project, model, "inprocess")
    (pod,), (environment,) = kubelet.pods.values(), kubelet.environments.values()
    assert [secret for secret in parity.SECRETS if secret in json.dumps(pod)] == []
    assert all(secret in str(environment) for secret in parity.SECRETS)
    assert model.key not in str(environment), "the key of a provider that the trial does not call"


@pytest.mark.parametrize(
    "write_pack",
    [conversation.write_pack, pytest.param(conversation.write_traced_pack, marks=pytest.mark.slow)],
)
def test_a_pod_can_hold_a_whole_conversation_or_trace_an_agent(project, model, kubelet, write_pack):
    write_pack(project, model)
    assert project.run().endings == [("pass", None)] and len(kubelet.pods) == 1


def test_each_trial_has_a_job_shaped_by_the_settings(processes, model, cluster):
    os.environ.update(
        AGENTIC_K8S_RUN_STORE_MOUNT="/mnt/trials",
        AGENTIC_K8S_JOB_TIMEOUT_SECONDS="900",
        AGENTIC_K8S_JOB_TTL_SECONDS="60",
        AGENTIC_K8S_WORKER_RUN_AS_USER="1234",
        AGENTIC_K8S_WORKER_RESOURCES='{"requests": {"cpu": 0.5}, "limits": {"memory": "1Gi"}}',
        AGENTIC_K8S_GPU_NODE_SELECTOR='{"gpu": "yes"}',
        AGENTIC_K8S_GPU_PROVIDER_IDS="another_agent",
        AGENTIC_K8S_GPU_TOLERATIONS='[{"key": "gpu", "operator": "Exists"}]',
        AGENTIC_K8S_TOLERATIONS='[{"key": "pool", "value": "evals"}]',
        AGENTIC_K8S_IMAGE_PULL_SECRETS="registry, mirror",
    )
    processes.matrix(3)
    go = threading.Event()
    model.agent = lambda request: Says("no" if "Task 1" in request.last else "yes", gate=go)
    running = processes.start("run", "--json")
    wait_for(lambda: len(model.requests) == 3)
    jobs = cluster.all("jobs")
    assert parity.readable_secrets(cluster.store, model.key) == []
    go.set()
    assert [outcome for outcome, _ in finish(running).endings] == ["pass", "fail", "pass"]
    assert len(jobs) == 3 and model.key not in json.dumps(jobs)
    job, pod = jobs[0]["spec"], jobs[0]["spec"]["template"]["spec"]
    assert (job["activeDeadlineSeconds"], job["ttlSecondsAfterFinished"], job["backoffLimit"]) == (900, 60, 0)
    assert pod["securityContext"]["runAsUser"] == 1234 and pod["containers"][0]["args"][0].startswith(
        "/mnt/trials/"
    )
    assert pod["containers"][0]["resources"] == {"requests": {"cpu": "500m"}, "limits": {"memory": "1Gi"}}
    assert pod["tolerations"] == [{"key": "pool", "value": "evals"}]
    assert pod["imagePullSecrets"] == [{"name": "registry"}, {"name": "mirror"}]


def test_a_job_runs_on_a_node_whose_taints_it_tolerates(project, cluster):
    taints = [{"key": key, "value": "yes", "effect": "NoSchedule"} for key in ("pool", "gpu")]
    os.environ.update(
        AGENTIC_K8S_TOLERATIONS=json.dumps(taints[:1]),
        AGENTIC_K8S_GPU_TOLERATIONS=json.dumps(taints[1:]),
        AGENTIC_K8S_GPU_PROVIDER_IDS="clerk",
        AGENTIC_K8S_START_TIMEOUT_SECONDS="30",
    )
    project.scenario()
    cluster.call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"taints": taints}})
    try:
        assert project.run().code == 0
    finally:
        cluster.call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"taints": None}})


def test_a_key_may_be_known_only_to_the_cluster(project, model, cluster):
    del os.environ["ANTHROPIC_API_KEY"]
    cluster.create("secrets", "keys", stringData={"ANTHROPIC_API_KEY": "sk-only-in-the-cluster"})
    cluster.create("secrets", "no-keys", stringData={"OTHER": "thing"})
    project.agent(type="anthropic")
    project.scenario()
    os.environ["AGENTIC_K8S_ENV_SECRET"] = "keys"
    assert project.run().code == 0 and "sk-only-in-the-cluster" in model.requests[0].headers.values()
    os.environ["AGENTIC_K8S_ENV_SECRET"] = "no-keys"
    assert project.run().endings == [("skip", "no_credentials")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"WORKER_RESOURCES": '{"requests": {"cpu": 64}}'},
            "Unschedulable: 0/1 nodes are available: 1 Insufficient cpu",
        ),
        (
            {"GPU_NODE_SELECTOR": '{"gpu": "yes"}', "GPU_PROVIDER_IDS": "x, clerk"},
            "didn't match Pod's node affinity",
        ),
        ({"WORKER_IMAGE": "absent:test"}, "ErrImagePull: absent:test was not found"),
        ({"WORKER_RUN_AS_USER": "0"}, "violates PodSecurity"),
        (
            {"RUN_STORE_PVC": "absent", "JOB_TIMEOUT_SECONDS": "3", "START_TIMEOUT_SECONDS": "60"},
            '(AGENTIC_K8S_JOB_TIMEOUT_SECONDS): Unschedulable: 0/1 nodes are available: persistentvolumeclaim "absent"',
        ),
    ],
)
def test_a_pod_that_does_not_start_is_an_error_with_the_clusters_reason(project, settings, said):
    settings = {"START_TIMEOUT_SECONDS": "3"} | settings
    os.environ.update({f"AGENTIC_K8S_{name}": value for name, value in settings.items()})
    project.scenario()
    ran = project.run()
    assert (ran.code, ran.endings) == (3, [("error", "pod_not_started")]) and said in ran.result["error"]


@pytest.mark.parametrize(
    ("image", "said"),
    [
        ("crashing:test", "exited with code 7 (Error) and left no result. It said: out of luck"),
        ("silent:test", "exited with code 0 (Completed) and left no result. Check that"),
    ],
)
def test_a_pod_that_leaves_no_result_is_an_error(project, monkeypatch, image, said):
    monkeypatch.setattr(watcher, "STORE_LAG_S", 0.2)
    os.environ["AGENTIC_K8S_WORKER_IMAGE"] = image
    project.scenario()
    ran = project.run()
    assert ran.endings == [("error", "no_result")] and said in ran.result["error"]


def test_a_store_that_the_pod_does_not_see_is_named(project):
    os.environ["AGENTIC_RUN_STORE_PATH"] = "elsewhere"
    project.scenario()
    assert "must see the same run store" in project.run().result["error"]


def test_the_jobs_deadline_ends_a_trial(project, model, kubelet):
    os.environ["AGENTIC_K8S_JOB_TIMEOUT_SECONDS"] = "4"
    project.scenario()
    model.agent = hangs()
    ran = project.run()
    assert ran.endings == [("error", "timeout")] and "deadline of 4 s" in ran.result["error"]


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "kubectl"])
def test_stopping_a_trial_stops_its_container(processes, model, cluster, kubelet, how):
    processes.scenario()
    model.agent = hangs()
    running = processes.start("run", "--json")
    wait_for(lambda: model.requests)
    if how == "ctrl-c":
        running.send_signal(signal.SIGINT)
    elif how == "cancel":
        assert processes.process("runs", "cancel", "last").code == 0
    else:
        name = cluster.all("jobs")[0]["metadata"]["name"]
        cluster.call("DELETE", f"jobs/{name}?propagationPolicy=Background")
    endings = {
        "ctrl-c": ("skip", "not_run"),
        "cancel": ("skip", "cancelled"),
        "kubectl": ("error", "no_result"),
    }
    assert finish(running).endings == [endings[how]]
    (container,) = kubelet.processes.values()
    container.wait(timeout=20)


def test_the_cluster_cleans_up_after_a_killed_parent(processes, model, cluster):
    os.environ["AGENTIC_K8S_JOB_TTL_SECONDS"] = "0"
    processes.scenario()
    model.agent = hangs()
    running = processes.start("run", "--timeout", 2)
    wait_for(lambda: model.requests)
    running.kill()
    wait_for(lambda: not leftovers(cluster), every_s=0.1)
    (folder,) = cluster.store.iterdir()
    shutil.rmtree(folder)


def test_an_account_without_the_role_is_told_where_to_find_it(project, cluster):
    os.environ["KUBECONFIG"] = cluster.kubeconfig_of("default")
    project.scenario()
    ran = project.run()
    assert ran.endings == [("error", "backend_unavailable")]
    assert "cannot create resource" in ran.result["error"] and "rbac.yaml" in ran.result["error"]
