import re

import pytest

from tests.limits import test_commands, test_console, test_server, test_user_programs
from tests.support.project import ROOT

pytestmark = pytest.mark.slow
TABLES = (
    *(test_commands.FILES, test_commands.FLAGS, test_commands.IMPORTS, test_commands.TRIALS),
    *(test_console.LIMITS, test_server.LIMITS, test_user_programs.LIMITS),
)


def test_the_docs_state_every_limit():
    docs = "\n\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md")).lower()
    # Each paragraph, list item and table row.
    passages = [" ".join(passage.split()) for passage in re.split(r"\n(?=[\n|-])", docs)]
    unstated = {
        name: limit.documented
        for table in TABLES
        for name, limit in table.items()
        if not any(
            all(part in passage for part in limit.documented.lower().split(" | ")) for passage in passages
        )
    }
    assert unstated == {}
