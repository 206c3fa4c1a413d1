"""The other eval tools, each in an environment of its own, given the same load with their telemetry off."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import promptfoo

HERE = Path(__file__).parent
PYTHON_PEERS = {
    "pydantic-evals": ["pydantic-evals==2.82.0", "pydantic-ai-slim[openai]==2.82.0"],
    "Inspect": ["inspect-ai==0.3.298", "openai"],
}


def install(folder):
    tools = folder / "tools"
    promptfoo.install_node(tools, "uv")
    promptfoo.install(tools)
    for name, packages in PYTHON_PEERS.items():
        _uv(tools, "venv", "--python", sys.executable, folder / name)
        _uv(tools, "pip", "install", "--compile-bytecode", "--python", folder / name, *packages)


def _uv(tools, *arguments):
    subprocess.run([tools / "bin/uv", "--quiet", *arguments], check=True)


def variables(folder):
    return promptfoo.variables(folder / "tools", folder / "promptfoo-data") | {
        "XDG_DATA_HOME": str(folder / "data"),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }


def commands(folder, work, trials):
    """Each fails unless every trial passed."""
    checks = [
        {"type": "regex", "value": r"[\s\S]{20}"},
        {"type": "icontains", "value": "30 days"},
        {"type": "not-regex", "value": r"NCT\d{8}"},
    ]
    config = {
        "prompts": ["Question {{number}}"],
        "providers": ["openai:chat:gpt-4o-mini"],
        "defaultTest": {"assert": checks},
        "tests": [{"vars": {"number": number}} for number in range(trials)],
    }
    (work / "promptfoo.json").write_text(json.dumps(config))
    flags = [
        "--no-cache",
        "--no-table",
        "--no-progress-bar",
        "--max-concurrency",
        "64",
        "--output",
        "peer.json",
    ]
    return {
        "pydantic-evals": [
            folder / "pydantic-evals/bin/python",
            HERE / "peer_pydantic_evals.py",
            str(trials),
        ],
        "Inspect": [folder / "Inspect/bin/python", HERE / "peer_inspect.py", str(trials)],
        "promptfoo": [folder / "tools/bin/promptfoo", "eval", "--config", "promptfoo.json", *flags],
    }
