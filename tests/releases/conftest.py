import pytest

from tests.releases.fixtures import FIXTURES


@pytest.fixture(scope="module", params=FIXTURES, ids=lambda fixture: fixture.folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def stored(request, release, tmp_path_factory):
    """Today's code on a copy of what a release stored. The tests of one module share it."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with release.opened(tmp_path_factory.mktemp("stored"), postgres) as installation:
        # As after any upgrade, the first command migrates the database.
        first = installation.command("runs list")
        assert first.code == 0, first
        yield installation
