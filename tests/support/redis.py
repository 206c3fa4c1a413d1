"""A real Redis server that keeps nothing on disk."""

import shutil
import subprocess

import pytest

from tests.support.waiting import free_port, is_listening, wait_for


class Redis:
    def __init__(self, certificate=None, key=None):
        """With a certificate and its key, it speaks only TLS."""
        self._certificate, self._key = certificate, key

    def __enter__(self):
        if not shutil.which("redis-server"):
            pytest.skip("Redis is not installed")
        self.port = free_port()
        self.url = f"{'rediss' if self._certificate else 'redis'}://127.0.0.1:{self.port}/0"
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        if self._certificate:
            command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self._certificate, "--tls-key-file", self._key]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))

    def stop(self):
        self._process.kill()
        self._process.wait()
