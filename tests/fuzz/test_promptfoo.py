"""A promptfoo config is refused with nothing written, or else becomes a project whose errors are all listed."""

import shutil

import pytest
import yaml

from evals_app.packs.promptfoo.importing import import_config
from harnesses_app.lib.errors import UserError
from tests.evals_app.packs.promptfoo import verdicts
from tests.evals_app.packs.promptfoo.sent_requests import EXAMPLES
from tests.fuzz.mutations import as_file, as_json, mutated, mutated_text

pytestmark = pytest.mark.slow
WORDS = (
    *("{{", "}}", "{{ q }}", "{% if q %}", "{% endif %}", "{% for a in q %}", " | join", "{#", "file://", "$ref", "#/tests"),
    *("threshold", "weight", "metric", "assert", "assert-set", "options", "provider", "config", "vars", "path", "env"),
    *("evaluateOptions", "repeat", "timeoutMs", "apiKey", "apiBaseUrl", "__expected", "__threshold", "not-", "**/*"),
)  # fmt: skip
CHECKED = [test for test, _, _ in verdicts.CASES.values() if isinstance(test, dict)]
TABLE = 'name,__expected1,__expected2,__metric,__threshold\na,contains: a,similar(0.5):b,m,\nb,"fn:1,2",,,\n'


def sample(chance):
    if chance.random() < 0.5:
        example = chance.choice(list(EXAMPLES.values()))
        return yaml.safe_load(example.config), example.files
    config = {"prompts": ["Say {{name}}"], "defaultTest": {"vars": verdicts.VARIABLES}}
    return config | {"tests": [*chance.sample(CHECKED, 3), "file://rows.csv"]}, verdicts.FILES | {
        "rows.csv": TABLE
    }


def test_configs_and_their_files(fuzz, tmp_path):
    folder = tmp_path / "source"

    def attempt(chance):
        shutil.rmtree(folder, ignore_errors=True)
        config, texts = sample(chance)
        config = {"providers": ["openai:chat:tested"]} | config
        texts = {name: text.decode() if isinstance(text, bytes) else text for name, text in texts.items()}
        if texts and chance.random() < 0.4:
            name = chance.choice(sorted(texts))
            texts[name] = mutated_text(chance, texts[name], WORDS)
        else:
            config = mutated(chance, config, WORDS)
        for name, text in (texts | {"config.yaml": as_json(config)}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                as_file(chance, text) if chance.random() < 0.2 else text.encode(errors="replace")
            )
        try:
            imported = import_config(folder / "config.yaml", folder / "out")
        except UserError:
            assert not (folder / "out").exists()
            return False
        assert imported.report.encode()
        assert not [error for error in imported.errors if "invalid YAML" in error.message]
        return True

    fuzz(attempt)
