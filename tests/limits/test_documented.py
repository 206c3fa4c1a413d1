import pytest

from tests.limits import test_commands, test_console, test_server, test_user_programs

pytestmark = pytest.mark.slow
TABLES = (
    *(test_commands.FILES, test_commands.FLAGS, test_commands.IMPORTS, test_commands.TRIALS),
    *(test_console.LIMITS, test_server.LIMITS, test_user_programs.LIMITS),
)


def test_the_docs_state_every_limit():
    limits = [limit for table in TABLES for limit in table.values()]
    assert [limit.documented for limit in limits if not limit.is_stated_in("*.md")] == []
