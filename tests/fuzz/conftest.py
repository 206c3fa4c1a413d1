import os
import random
import socket
import subprocess
import time
import traceback
from collections import Counter
from dataclasses import replace
from itertools import count

import pytest
from pydantic_core import from_json, to_json

from evals_app.packs.discovery import Sources, discover
from evals_app.packs.loader import load_pack
from evals_app.packs.pack import Pack
from evals_app.packs.problems import listing
from evals_app.preflight.lint import review
from evals_app.preflight.selection import select_packs
from tests.fuzz.samples import use

SECONDS = float(os.environ.get("FUZZ_SECONDS", 120))
FIRST_SEED = int(os.environ.get("FUZZ_SEED", 0))
SLOWEST_CPU_S = 5


@pytest.fixture
def fuzz(monkeypatch):
    """Calls `attempt(chance)` with one seed after another. It says whether its input was accepted.

    Anything that it raises is a finding, which FUZZ_SEED=<seed> FUZZ_SECONDS=0 repeats.
    """

    def forbidden(*arguments, **options):
        pytest.fail("fuzzed input reached code that opens a connection or starts a command")

    def run(attempt):
        for owner, name in (
            (socket.socket, "connect"),
            (socket, "getaddrinfo"),
            (subprocess.Popen, "__init__"),
        ):
            monkeypatch.setattr(owner, name, forbidden)
        findings, accepted, ends_at = {}, Counter(), time.monotonic() + SECONDS
        for seed in count(FIRST_SEED):
            started = time.thread_time()
            try:
                accepted[attempt(random.Random(seed))] += 1
                assert time.thread_time() - started < SLOWEST_CPU_S, "too slow"
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                story = "".join(traceback.format_exception(error, limit=-6))[-1800:]
                findings.setdefault((type(error), place.filename, place.lineno), f"seed {seed}:\n{story}")
            if time.monotonic() > ends_at:
                break
        monkeypatch.undo()
        print(f"{seed - FIRST_SEED + 1:,} inputs: {accepted[True]:,} accepted, {accepted[False]:,} refused")
        if findings:
            pytest.fail("\n".join(findings.values()), pytrace=False)
        assert not SECONDS or (accepted[True] and accepted[False]), "the mutations are too mild or too wild"

    return run


@pytest.fixture
def pack(files):
    """The files of a valid pack, and a function that says whether the pack is accepted, and keeps its `problems`."""
    files.scenario()
    files.write("harnesses/clerk/fixtures/policy.txt", "Thirty days.")
    (subject,), _ = select_packs(discover(Sources()), [], None)
    folder = files.folder.resolve() / "harnesses/clerk"

    def is_accepted(contents):
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        source = load_pack(folder, confined_to=folder)
        if not source.problems.errors:
            review(source, replace(subject, pack=source.pack), None)
            use(Pack.model_validate(from_json(to_json(source.pack))))
        is_accepted.problems = list(listing(source.problems.all))
        return not source.problems.errors

    return is_accepted
