import subprocess
import sys

import pytest

from harnesses_app.lib.imports import deferred_imports
from tests.support.project import ROOT


def test_a_module_that_is_not_installed_still_fails_to_import():
    with deferred_imports("not_installed"), pytest.raises(ModuleNotFoundError):
        import not_installed  # noqa: F401


def test_css_selectors_are_loaded_only_when_they_are_used():
    script = """
import sys
from harnesses_app.lib.decoding import decode_text
decode_text(b"caf\\xe9 \\x81")
assert not {"soupsieve", "charset_normalizer"} & sys.modules.keys()
from bs4 import BeautifulSoup
assert len(BeautifulSoup("<a href=x></a><a></a>", "html.parser").select("a[href]")) == 1
assert "soupsieve" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
