"""python -m tests.benchmarks [NAME ...]: exits 1 if a target is missed, and 2 if it cannot start."""

import argparse
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = ("runner", "gate", "rate_limit", "capabilities", "tool_state", "workers", "pages", "soak")
# The programs that `runner` starts, and what each is for.
RUNNER_PROGRAMS = {
    "micromamba": "to install the tools that it is compared with",
    "unshare": "(from util-linux) to cut those tools off from the network",
    "ip": "(from iproute2) to leave those tools a loopback interface",
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description="See docs/benchmarks.md.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
names = parser.parse_args().names or BENCHMARKS
for name in names:
    if name not in BENCHMARKS:
        parser.error(f'there is no benchmark named "{name}". Choose from {", ".join(BENCHMARKS)}.')
for program, purpose in RUNNER_PROGRAMS.items():
    if "runner" in names and not shutil.which(program):
        parser.error(f"`runner` needs {program} {purpose}. Put it on the PATH, or name the other benchmarks.")

met = []
for name in names:
    with tempfile.TemporaryDirectory() as scratch:
        met += import_module(f"tests.benchmarks.{name}").run(Path(scratch))
sys.exit(not all(met))
