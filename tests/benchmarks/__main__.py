"""python -m tests.benchmarks [NAME ...]: exits 1 if a target is missed."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = ("runner", "gate", "rate_limit", "capabilities", "tool_state", "workers", "pages", "soak")

met = []
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        met += import_module(f"tests.benchmarks.{name}").run(Path(scratch))
sys.exit(not all(met))
