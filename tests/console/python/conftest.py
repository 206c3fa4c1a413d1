import os
import subprocess
import sys

import pytest

from tests.support.project import ROOT, finish


class Python:
    """Starts this interpreter in the project's folder, as a user would."""

    def __init__(self, project):
        self._project, self.started = project, []

    def start(self, *arguments, **variables):
        paths = os.pathsep.join([str(ROOT / "console/python"), str(ROOT)])
        # The development plugins would take longer to load than the tests take to run.
        environment = os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
        for name in {"DJANGO_SETTINGS_MODULE", "PYTEST_XDIST_WORKER"} - variables.keys():
            environment.pop(name, None)
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self._project.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments, **variables):
        return finish(self.start(*arguments, **variables))

    def pytest(self, *arguments, **variables):
        return self.run("-P", "-m", "pytest", "-p", "pytest_tackroom", "-rA", *arguments, **variables)


@pytest.fixture
def python(processes):
    yield (python := Python(processes))
    for process in python.started:
        process.kill()
        process.communicate()
