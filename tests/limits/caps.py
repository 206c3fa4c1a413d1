"""Caps on a child process, so that a limit which is checked only after the damage is done fails its test."""

import os
import resource
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import ROOT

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
    # Words of the page that states it, and words of the refusal.
    documented: str
    refusal: str
    # Goes past it.
    exceed: object

    def is_stated_in(self, *pages):
        return any(self.documented in " ".join((ROOT / "docs" / page).read_text().split()) for page in pages)
