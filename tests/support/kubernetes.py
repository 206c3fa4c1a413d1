"""A real Kubernetes control plane on loopback, with one node that has no kubelet."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack

import httpx2
import pytest
import yaml

from tests.support.project import ROOT
from tests.support.waiting import free_port, wait_for

PROGRAMS = ROOT / ".tools/k8s/bin"
NAMESPACE, NODE, CLAIM = "agentic-orchestration", "only-node", "run-store"
CONTROLLERS = "job,serviceaccount,garbagecollector,ttl-after-finished,persistentvolume-binder"
GROUPS = {"jobs": "apis/batch/v1"} | dict.fromkeys(
    ("roles", "rolebindings"), "apis/rbac.authorization.k8s.io/v1"
)


class ControlPlane:
    """`kubeconfig` is that of deploy/'s service account. The methods act as the cluster's admin."""

    def __init__(self, folder):
        self.folder, self.store = folder, folder / "volume"

    def __enter__(self):
        if not (PROGRAMS / "kube-apiserver").exists():
            pytest.skip("run `micromamba create -p .tools/k8s -c conda-forge kubernetes-server etcd`")
        with ExitStack() as self._running:
            self._start()
            self._furnish()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *exception):
        self._running.close()

    def call(self, method, path, body=None):
        """A path without a leading slash is in the trials' namespace. None if there is no such thing."""
        if not path.startswith("/"):
            path = f"/{GROUPS.get(path.split('/')[0], 'api/v1')}/namespaces/{NAMESPACE}/{path}"
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self._admin.request(method, path, json=body, headers={"Content-Type": kind})
        assert response.is_success or (response.status_code == 404 and method != "POST"), response.text
        return response.json() if response.is_success else None

    def all(self, plural):
        return self.call("GET", plural)["items"]

    def create(self, path, name, **fields):
        return self.call("POST", path, {"metadata": {"name": name}} | fields)

    def kubeconfig_of(self, account):
        token = self.call("POST", f"serviceaccounts/{account}/token", {"spec": {}})["status"]["token"]
        return self._write_kubeconfig(account, token)

    def _write_kubeconfig(self, name, token):
        cluster = {"server": self._url, "certificate-authority": str(self.folder / "tls.crt")}
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        }
        (path := self.folder / f"{name}.kubeconfig").write_text(json.dumps(config))
        return str(path)

    def _start(self):
        request = (
            "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout tls.key -out tls.crt -subj /CN=tackroom-test"
        )
        subprocess.run(
            ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
        self._url = f"https://127.0.0.1:{port}"
        self._spawn(
            "etcd",
            unsafe_no_fsync="true",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        server = self._spawn(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.0.0.0/24",
            tls_cert_file="tls.crt",
            tls_private_key_file="tls.key",
            token_auth_file="tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer=self._url,
            service_account_key_file="tls.key",
            service_account_signing_key_file="tls.key",
            enable_admission_plugins="OwnerReferencesPermissionEnforcement",
            # Nothing would ever lift the node's not-ready taint.
            disable_admission_plugins="TaintNodesByCondition",
        )
        self._admin = self._running.enter_context(
            httpx2.Client(
                base_url=self._url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=self.folder / "tls.crt"),
                trust_env=False,
                timeout=30,
            )
        )
        wait_for(lambda: self._is_ready(server), timeout_s=120, every_s=0.2)
        common = {
            "kubeconfig": self._write_kubeconfig("admin", token),
            "secure_port": 0,
            "leader_elect": "false",
        }
        self._spawn(
            "kube-controller-manager", controllers=CONTROLLERS, pvclaimbinder_sync_period="1s", **common
        )
        self._spawn("kube-scheduler", **common)

    def _is_ready(self, server):
        assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
        try:
            return self._admin.get("/readyz").is_success
        except httpx2.TransportError:
            return False

    def _spawn(self, program, **flags):
        command = [
            PROGRAMS / program,
            *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items()),
        ]
        with (self.folder / f"{program}.log").open("w") as log:
            # With no environment, nothing can lead it to another cluster.
            process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        self._running.callback(process.wait)
        self._running.callback(process.kill)
        return process

    def _furnish(self):
        strictest = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": strictest}})
        for manifest in yaml.safe_load_all((ROOT / "deploy/kubernetes/rbac.yaml").read_text()):
            self.call("POST", manifest["kind"].lower() + "s", manifest)
        self.kubeconfig = self.kubeconfig_of("tackroom")
        room = {"cpu": "4", "memory": "8Gi", "pods": "100"}
        self.create("/api/v1/nodes", NODE, status={"capacity": room, "allocatable": room})
        self.store.mkdir()
        size, shared = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        volume = shared | {"capacity": size, "hostPath": {"path": str(self.store)}}
        self.create("/api/v1/persistentvolumes", CLAIM, spec=volume)
        self.create("persistentvolumeclaims", CLAIM, spec=shared | {"resources": {"requests": size}})
        wait_for(lambda: self.call("GET", "serviceaccounts/default"), 60, 0.2)
        wait_for(lambda: self.all("persistentvolumeclaims")[0]["status"]["phase"] == "Bound", 60, 0.2)
