"""Which backend runs, and what is said when it cannot."""

import os
import subprocess
import sys

import pytest

from evals_app.models import Run, Trial
from evals_app.runs.executor import work_runs
from tests.evals_app.trials.backends.queueing import queue_run
from tests.support.waiting import free_port


@pytest.fixture
def configured(project):
    """Settings that are in order, for a cluster that is not there."""
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "test", "user": {"token": "unused"}}],
    }
    os.environ.update(
        KUBECONFIG=str(project.write("kubeconfig", config)),
        AGENTIC_EXECUTION_BACKEND="K8s",
        AGENTIC_RUN_STORE_PATH="store",
        AGENTIC_K8S_WORKER_IMAGE="tackroom:test",
        AGENTIC_K8S_RUN_STORE_PVC="run-store",
    )
    project.scenario()
    return project


@pytest.mark.lengthy
def test_the_flag_beats_the_pack_which_beats_the_variable(project):
    os.environ["AGENTIC_EXECUTION_BACKEND"] = "Subprocess"
    project.scenario("a")
    project.scenario("b", inputs={"execution_backend": "inprocess"})
    assert [entry["backend"] for entry in project.run().results] == ["subprocess", "inprocess"]
    ran = project.run("--harness-backend", "subprocess", "--scenario", "b")
    assert (ran.code, ran.result["backend"]) == (0, "subprocess")


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("AGENTIC_EXECUTION_BACKEND", "kubernets", 'Did you mean "kubernetes"'),
        ("AGENTIC_K8S_WORKER_IMAGE", "", "Set AGENTIC_K8S_WORKER_IMAGE"),
        ("AGENTIC_RUN_STORE_PATH", "", "Set AGENTIC_RUN_STORE_PATH"),
        ("AGENTIC_RUN_STORE_PATH", "kubeconfig/store", "Not a directory"),
        ("AGENTIC_K8S_NAMESPACE", "My Team", "lower-case"),
        ("AGENTIC_K8S_RUN_STORE_MOUNT", "store", "an absolute path"),
        ("AGENTIC_K8S_JOB_TIMEOUT_SECONDS", "1h", "a whole number"),
        ("AGENTIC_K8S_WORKER_RUN_AS_USER", "nobody", "a numeric user id"),
        ("AGENTIC_K8S_WORKER_RESOURCES", '{"cpu": 1}', "JSON such as"),
        ("AGENTIC_K8S_GPU_NODE_SELECTOR", "gpu=yes", "JSON such as"),
        ("AGENTIC_K8S_TOLERATIONS", '{"key": "pool"}', "JSON such as [{"),
        ("AGENTIC_K8S_TOLERATIONS", '[{"kye": "pool", "operator": "Exists"}]', "no keys but key, operator"),
        ("AGENTIC_K8S_GPU_TOLERATIONS", '[{"key": "gpu", "value": true}]', "JSON such as [{"),
        ("AGENTIC_K8S_IMAGE_PULL_SECRETS", "one two", "separated by commas"),
        ("KUBECONFIG", "nowhere", "nowhere not found"),
        ("KUBECONFIG", "agent_providers/clerk.yaml", "not a valid kubeconfig"),
    ],
)
def test_a_bad_setting_stops_the_run_before_any_model_call(configured, model, name, value, said):
    os.environ[name] = value
    ran = configured.run()
    assert (ran.code, model.requests, Run.objects.count()) == (2, [], 0) and said in ran.err


def test_a_missing_extra_is_named(configured, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightkube", None)
    ran = configured.run()
    assert ran.code == 2 and 'pip install ".[kubernetes]"' in ran.err


def test_a_worker_without_the_settings_gives_each_trial_the_reason(configured):
    run = queue_run(repeat=2)
    del os.environ["AGENTIC_K8S_RUN_STORE_PVC"]
    work_runs([run])
    endings = [
        (t.outcome, t.error_code, "AGENTIC_K8S_RUN_STORE_PVC" in t.reason) for t in Trial.objects.all()
    ]
    assert endings == [("error", "backend_unavailable", True)] * 2


@pytest.mark.lengthy
def test_an_unreachable_cluster_is_an_error(configured, monkeypatch):
    monkeypatch.setattr("evals_app.trials.backends.kubernetes.cluster.WRITE_PATIENCE_S", 0)
    ran = configured.run()
    assert (ran.code, ran.endings, ran.result["backend"]) == (
        3,
        [("error", "backend_unavailable")],
        "kubernetes",
    )
    assert "could not reach Kubernetes to create a Job" in ran.result["error"] and os.listdir("store") == []


def test_a_run_in_process_imports_no_other_backend(processes):
    processes.scenario()
    script = "import sys; from console.cli import main; assert main(['run']) == 0; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "evals_app.trials.backends.inprocess" in imported
    assert not {"lightkube", "cryptography", "evals_app.trials.backends.remote"} & set(imported)
    # Only merging and editing a pack need these, and they are slow to import.
    assert not {"pygit2", "ruamel.yaml"} & set(imported)
    # Only a judged run and a dry run need these.
    assert not {"evals_app.agreement.standing", "evals_app.preflight.estimate"} & set(imported)
    assert "harnesses_app.definitions.capabilities" not in imported
