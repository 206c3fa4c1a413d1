"""Nothing that a release offered has gone."""

import pytest

from tests.releases import surface
from tests.releases.fixtures import FIXTURES, migration_digests
from tests.releases.history import History
from tests.releases.installation import TODAY, Installation


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with Installation(TODAY, tmp_path_factory.mktemp("history")) as installation:
        yield History(installation).make()


def released_lines():
    return {line for fixture in FIXTURES for line in fixture.surface.read_text().splitlines()}


def test_every_command_flag_variable_route_key_and_name_is_still_there(history):
    # test_stored_automation.py checks the lines about a schedule.
    released = {line for line in released_lines() if not line.startswith(("queue ", "schedule "))}
    gone = sorted(released - surface.general_lines(history))
    assert released and not gone, "\n".join(["A release had these:", *gone])


def test_wake_ups_keep_their_queue_and_task_names(history):
    released = {line for line in released_lines() if line.startswith("queue ")}
    assert released and released - surface.queue_lines(history) == set()


def test_released_migrations_are_unchanged(release):
    released = set(release.migrations.read_text().splitlines())
    assert released and released - set(migration_digests(TODAY.root)) == set()
