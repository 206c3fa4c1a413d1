import gc
import logging
import os
import re
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from filelock import FileLock
from hypothesis import settings as hypothesis_settings
from servestatic.middleware import ServeStaticMiddleware

from tests.support.api import Api, Server
from tests.support.database import read_rows, restored_after_each_flush
from tests.support.model_server import ModelServer
from tests.support.postgres import Postgres
from tests.support.project import ROOT, Project, finish, spawn
from tests.support.redis import Redis
from tests.support.team import Team

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
hypothesis_settings.load_profile("seeded")

# Whatever could point a test at a real provider, cluster or proxy.
AMBIENT = re.compile(
    r"(TACKROOM|AGENTIC|OPENAI|ANTHROPIC|AZURE|OLLAMA|VLLM|JETSTREAM|GEMINI|OPENROUTER|HUGGINGFACE|EVERRUNS"
    r"|KUBERNETES|GITHUB|GITLAB|CI|BUILDKITE|CIRCLE|BUILD|BRANCH|CHANGE)_.*|GIT_COMMIT|HF_TOKEN|KUBECONFIG|(HTTPS?|ALL|NO)_PROXY",
    re.IGNORECASE,
)
MARKED_FOLDERS = {
    "user_harness": ("packs", "grading", "trials", "runs", "reports", "planner"),
    "agent_harness": ("health",),
}
# A test that needs one of these, itself or through another fixture, is marked `system`.
SYSTEM_FIXTURES = {"processes", "postgres", "cluster"}
RELEASES = ROOT / "tests/releases"
# CI upgrades and reads a release's data on both databases. It goes on working with that data on SQLite only.
SLOW_ON_POSTGRES = ("test_stored_work", "test_stored_automation")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips for a missing service")
    parser.addoption("--postgres", action="store_true", help="run the database tests on PostgreSQL")
    parser.addoption("--quick", action="store_true", help="leave out the tests marked system or lengthy")


def pytest_configure(config):
    if config.getoption("--quick"):
        # A -m on the command line replaces the one in addopts, so `slow` is named again.
        chosen = config.option.markexpr
        config.option.markexpr = (
            f"({chosen}) and " if chosen else ""
        ) + "not slow and not system and not lengthy"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker, folders in MARKED_FOLDERS.items():
            if any(item.path.is_relative_to(ROOT / "tests/evals_app" / folder) for folder in folders):
                item.add_marker(marker)
        is_release = item.path.is_relative_to(RELEASES)
        if is_release or SYSTEM_FIXTURES.intersection(item.fixturenames):
            item.add_marker("system")
        if item.path.stem in SLOW_ON_POSTGRES and item.callspec.params["stored"] == "postgres":
            item.add_marker("slow")
        # A group stays in one pytest process, so that what its tests share is started once.
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("cluster"))
        elif is_release:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_collection_finish():
    # Collection imports every library. Each full garbage collection would walk through them all again.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def clean_environment():
    before = dict(os.environ)
    for name in filter(AMBIENT.fullmatch, before):
        del os.environ[name]
    os.environ["HF_HUB_OFFLINE"] = "1"
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if request.config.getoption("--postgres"):
        from django.db import connections

        server = request.getfixturevalue("postgres")
        connections.settings["default"].update(
            ENGINE="harnesses_app.core.postgres",
            NAME="postgres",
            USER="tackroom",
            HOST="127.0.0.1",
            PORT=server.port,
            OPTIONS={},
        )
        connections.settings["default"]["TEST"]["NAME"] = "test"
        del connections["default"]


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        rows = read_rows()
    with restored_after_each_flush(rows):
        yield


@pytest.fixture(scope="session", autouse=True)
def _static_files_listed_once():
    """Every test client builds its own middleware, which would look at every static file again."""
    list_files, listed = ServeStaticMiddleware.add_files_from_finders, {}

    def add_files(middleware):
        if not listed:
            list_files(middleware)
            listed.update(middleware.files)
        middleware.files.update(listed)

    with patch.object(ServeStaticMiddleware, "add_files_from_finders", add_files):
        yield


@pytest.fixture(scope="session")
def _model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(_model_server):
    """A scripted model server that the openai and anthropic providers point at."""
    _model_server.reset()
    os.environ.update(_model_server.environment)
    return _model_server


@pytest.fixture
def files(tmp_path, monkeypatch, capsys, db):
    """An empty working directory."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    # A command closes its connection when it ends, which would end the test's transaction.
    monkeypatch.setattr("django.core.management.base.connections", SimpleNamespace(close_all=lambda: None))
    # A command sets Django up again, which points the log at a stderr that is closed when this test ends.
    monkeypatch.setattr(logging.root, "handlers", list(logging.root.handlers))
    return Project(folder, capsys)


@pytest.fixture
def project(files, model, transactional_db):
    """Commands run in this process, on the test database."""
    return files


@pytest.fixture(scope="session")
def _migrated_home(tmp_path_factory):
    """Migrating takes seconds, so xdist's workers share one data folder, and each test gets a copy."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    home = shared / "migrated-home"
    with FileLock(shared / "migrated-home.lock"):
        if not home.exists():
            draft = tmp_path_factory.mktemp("home")
            migrated = finish(spawn(["stats"], draft, TACKROOM_HOME=str(draft)))
            assert migrated.code == 0, migrated.err
            draft.rename(home)
    return home


@pytest.fixture
def new_home(tmp_path, _migrated_home):
    """Makes a data folder of this name with an empty database, and gives its path."""
    return lambda name: str(shutil.copytree(_migrated_home, tmp_path / name))


@pytest.fixture
def processes(files, model, new_home):
    """Commands run as real processes, on a data folder of their own."""
    os.environ["TACKROOM_HOME"] = new_home("home")
    yield files
    files.stop_processes()


@pytest.fixture
def api(model, transactional_db, settings):
    """The API in solo mode, in this process. Turns are worked when a test asks."""
    settings.TACKROOM_SOLO = True
    os.environ["TACKROOM_MODEL"] = "openai/tested"
    return Api()


@pytest.fixture
def serve(processes):
    """Starts a real `tackroom serve`."""
    return lambda *flags, **variables: Server(
        processes, *flags, **{"TACKROOM_MODEL": "openai/tested"} | variables
    )


@pytest.fixture
def team(processes):
    """With servers of its own, since tests restart them."""
    with Postgres() as postgres, Redis() as redis:
        yield Team(processes, postgres, redis)
        processes.stop_processes()
