"""The models that the product and its docs name, against the vendors' own lists of what is being retired."""

import re
from pathlib import Path
from typing import get_args

import pytest
import yaml

from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.providers.prices import find_listing
from tests.support.project import ROOT

FOLDERS = ("docs", "console", "harnesses_app", "evals_app", "templates", "deploy", "scripts")
SUFFIXES = ("", ".md", ".py", ".yaml", ".yml", ".html", ".json", ".sh", ".ps1", ".example")
MODEL_NAME = re.compile(r"\b(?:gpt-\d|claude-(?:\d|opus|sonnet|haiku)|o\d-mini)(?:[\w.-]*\w)?")


def current_models():
    """The provider of each model that its vendor lists and has not announced the end of."""
    # These take seconds to import, which each of xdist's workers would pay when it collects this file.
    from anthropic._data.deprecated_models import DEPRECATED_MODELS
    from anthropic.types import Model
    from openai.types.shared import chat_model

    notices = Path(chat_model.__file__).read_text().partition("Deprecated values:")[2]
    retired = {*re.findall(r'"([\w.-]+)"', notices), *DEPRECATED_MODELS}
    listed = dict.fromkeys(get_args(chat_model.ChatModel), "openai")
    listed |= dict.fromkeys(get_args(get_args(Model)[0]), "anthropic")
    return {name: provider for name, provider in listed.items() if name not in retired}


def named_models():
    """A file that names each model."""
    paths = [ROOT / "README.md", *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    return {
        name: str(path.relative_to(ROOT))
        for path in paths
        if path.is_file() and path.suffix in SUFFIXES
        for name in MODEL_NAME.findall(path.read_text(errors="replace"))
    }


@pytest.mark.lengthy
def test_no_retired_model_is_named():
    current, named = current_models(), named_models()
    assert "gpt-4o-mini" not in current and EXAMPLE_MODEL.partition("/")[2] in named
    assert {name: path for name, path in named.items() if name not in current} == {}


@pytest.mark.lengthy
def test_every_model_that_is_named_has_a_price(tmp_path):
    current = current_models()
    unpriced = [
        name for name in named_models() if not find_listing(current[name], name, tmp_path / "prices").price
    ]
    assert unpriced == []


def test_init_and_the_shipped_examples_name_the_example_model(files):
    assert f"--model {EXAMPLE_MODEL}" in files.tackroom("init").out
    entries = [
        yaml.safe_load(path.read_text()) for path in ROOT.glob("evals_app/examples/**/agent_providers/*.yaml")
    ]
    models = {
        f"openai/{entry['model']}" for entry in entries if entry.get("type") == "openai" and "model" in entry
    }
    assert models == {EXAMPLE_MODEL}
