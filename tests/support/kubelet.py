"""A stand-in for the kubelet: it runs a Pod's command as a local process, and reports its status."""

import base64
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.kubernetes import NODE

# An image is a function from the container's command line to the one that is run here.
IMAGES = {
    "tackroom:test": lambda command: [Path(sys.executable).with_name(command[0]), *command[1:]],
    "crashing:test": lambda command: ["/bin/sh", "-c", "echo out of luck >&2; exit 7"],
    "silent:test": lambda command: ["/bin/sh", "-c", "exit 0"],
}


class Kubelet:
    def __init__(self, cluster):
        self._cluster = cluster
        self._stopping = threading.Event()
        self._ended = set()
        # By Pod name, for each container that was started.
        self.pods, self.environments, self.processes = {}, {}, {}

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._work = self._thread.submit(self._serve)
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        self._thread.shutdown()
        for process in self.processes.values():
            process.kill()
            process.wait()
        self._work.result()

    def _serve(self):
        while not self._stopping.wait(0.1):
            for pod in self._cluster.all("pods"):
                if pod["spec"].get("nodeName") == NODE:
                    self._tend(pod["metadata"]["name"], pod)

    def _tend(self, name, pod):
        process, is_deleted = self.processes.get(name), "deletionTimestamp" in pod["metadata"]
        if process and process.poll() is None:
            if is_deleted:
                process.terminate()
        elif process and name not in self._ended:
            self._ended.add(name)
            code = process.returncode
            ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
            if code and pod["spec"]["containers"][0]["terminationMessagePolicy"] == "FallbackToLogsOnError":
                ending["message"] = self._log(name).read_text()[-2048:]
            self._report(pod, "Failed" if code else "Succeeded", terminated=ending)
        elif is_deleted:
            self._cluster.call("DELETE", f"pods/{name}?gracePeriodSeconds=0")
        elif not process:
            self._start(name, pod)

    def _start(self, name, pod):
        (container,) = pod["spec"]["containers"]
        if container["image"] not in IMAGES:
            waiting = {"reason": "ErrImagePull", "message": f"{container['image']} was not found"}
            return self._report(pod, "Pending", waiting=waiting)
        try:
            environment = self._environment(container)
        except LookupError as error:
            waiting = {"reason": "CreateContainerConfigError", "message": str(error)}
            return self._report(pod, "Pending", waiting=waiting)
        command = [self._on_host(pod, word) for word in container["command"] + container["args"]]
        self.pods[name], self.environments[name] = pod, environment
        with self._log(name).open("w") as log:
            self.processes[name] = subprocess.Popen(
                IMAGES[container["image"]](command),
                cwd=self._cluster.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self._report(pod, "Running", running={})

    def _environment(self, container):
        """Only what the Pod asks for: nothing is inherited from the test."""
        environment = {}
        for source in container.get("envFrom", ()):
            environment |= self._secret(source["secretRef"]["name"])
        for entry in container["env"]:
            reference = entry.get("valueFrom", {}).get("secretKeyRef")
            value = self._secret(reference["name"])[reference["key"]] if reference else entry["value"]
            environment[entry["name"]] = value
        return environment

    def _secret(self, name):
        if not (secret := self._cluster.call("GET", f"secrets/{name}")):
            raise LookupError(f'secret "{name}" not found')
        return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}

    def _on_host(self, pod, word):
        """Stands in for the mount, by rewriting a path under it."""
        (mount,), (volume,) = pod["spec"]["containers"][0]["volumeMounts"], pod["spec"]["volumes"]
        if not word.startswith(mount["mountPath"] + "/"):
            return word
        claim = self._cluster.call(
            "GET", "persistentvolumeclaims/" + volume["persistentVolumeClaim"]["claimName"]
        )
        bound = self._cluster.call("GET", "/api/v1/persistentvolumes/" + claim["spec"]["volumeName"])
        return bound["spec"]["hostPath"]["path"] + word.removeprefix(mount["mountPath"])

    def _report(self, pod, phase, **state):
        (container,) = pod["spec"]["containers"]
        status = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
        status |= {"ready": phase == "Running", "restartCount": 0}
        body = {"status": {"phase": phase, "containerStatuses": [status]}}
        self._cluster.call("PATCH", f"pods/{pod['metadata']['name']}/status", body)

    def _log(self, name):
        return self._cluster.folder / f"{name}.log"
