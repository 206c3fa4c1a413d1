"""The other eval tools, each in an environment of its own, given the same load with their telemetry off."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = ["nodejs=22", "uv"]
PYTHON_PEERS = {
    "pydantic-evals": ["pydantic-evals==2.82.0", "pydantic-ai-slim[openai]==2.82.0"],
    "Inspect": ["inspect-ai==0.3.298", "openai"],
}
PROMPTFOO = "promptfoo@0.126.0"
_PROMPTFOO_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


def install(folder):
    tools = folder / "tools"
    _run("micromamba", "create", "-qy", "-p", tools, "--override-channels", "-c", "conda-forge", *TOOLS)
    uv = tools / "bin/uv"
    for name, packages in PYTHON_PEERS.items():
        _run(uv, "venv", "--quiet", "--python", sys.executable, folder / name)
        _run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder / name, *packages)
    npm = [
        tools / "bin/npm",
        "install",
        "--global",
        "--silent",
        "--prefix",
        tools,
        "--ignore-scripts",
        PROMPTFOO,
    ]
    _run(*npm, env=os.environ | variables(folder))


def _run(*command, env=None):
    subprocess.run(command, check=True, env=env)


def variables(folder):
    return {f"PROMPTFOO_DISABLE_{name}": "1" for name in _PROMPTFOO_OFF} | {
        "PATH": f"{folder / 'tools/bin'}{os.pathsep}{os.environ['PATH']}",
        "PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo-data"),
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
