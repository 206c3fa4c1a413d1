"""Caps on a child process, so that a limit which is checked only after the damage is done fails its test."""

import json
import os
import re
import resource
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.api import drain
from tests.support.project import ROOT, finish

MIB = 2**20
MEMORY_BYTES = 768 * MIB
CPU_S = 10


def cpu_used_s(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def cap(process):
    """From now on. The data limit, since threads reserve far more address space than they use."""
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.prlimit(
        process.pid, resource.RLIMIT_CPU, (int(cpu_used_s(process)) + CPU_S, resource.RLIM_INFINITY)
    )
    return process


@dataclass
class Limit:
    # Words that one paragraph or table row of the docs must hold, with " | " between the parts.
    documented: str
    # Words of the refusal.
    refusal: str
    # Goes past it.
    exceed: object

    def is_stated_in(self, pages):
        """`pages` is a file name in docs/, or a pattern for several."""
        parts = self.documented.lower().split(" | ")
        return any(all(part in passage for part in parts) for passage in _passages(pages))


@cache
def _passages(pages):
    """Each paragraph, list item and table row, in lower case."""
    text = "\n\n".join(page.read_text() for page in (ROOT / "docs").glob(pages)).lower()
    return [" ".join(passage.split()) for passage in re.split(r"\n(?=[\n|-])", text)]


def capped(processes, *arguments):
    outcome = finish(cap(processes.start(*arguments)), timeout_s=300)
    assert "Traceback" not in outcome.err and "unexpectedly" not in outcome.err + outcome.out, outcome.err[
        :1000
    ]
    return outcome


def exceed_each(server, model, limits):
    """On one server, which has to outlive them all. Each `exceed` gives what the server said."""
    log, problems = drain(server.process.stderr), {}
    for name, limit in limits.items():
        before = cpu_used_s(cap(server.process))
        try:
            said = limit.exceed(server, model)
            assert limit.refusal in said, said[:300]
        except (AssertionError, OSError) as error:
            problems[name] = str(error)[:400]
        assert server.process.poll() is None, (name, problems)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak_mb = int(status.partition("VmHWM:")[2].split()[0]) // 1024
        print(f"{name:<24}{cpu_used_s(server.process) - before:5.2f} s CPU, {peak_mb} MB at most so far")
    assert not problems, json.dumps(problems, indent=2) + "".join(log)[-3000:]
