"""1,000 trials on a 5 MB state through the real command, with the memory of all its processes. Linux only."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import yaml

from tests.benchmarks.measurements import TACKROOM, measure, target, write_pack
from tests.support.model_server import ModelServer, calls

TRIALS, ORDERS = 1000, 11_000
CODE = """
def cancel(state, order):
    state["orders"][order]["status"] = "cancelled"
    return state["orders"][order]
"""
CHECK = """
def one_is_cancelled(state):
    return sum(order["status"] == "cancelled" for order in state["orders"].values()) == 1
"""


def order(number):
    items = [
        {"id": f"item-{number}-{n}", "name": "Desk lamp", "price": 19.5 + n, "options": {"colour": "green"}}
        for n in range(4)
    ]
    address = {"street": f"{number} Long Street", "city": "Springfield", "zip": "12345"}
    return {"status": "open", "user": f"user-{number}", "address": address, "items": items}


def write_shop(folder):
    pack = write_pack(folder, 1) / "harnesses/bench"
    state = json.dumps({"orders": {f"A{n}": order(n) for n in range(ORDERS)}}, separators=(",", ":"))
    parameters = {"properties": {"order": {"type": "string"}}, "required": ["order"]}
    scenario = {
        "description": "{order}",
        "state": "../shop.json",
        "tools": [{"name": "cancel", "parameters": parameters, "entrypoint": "shop:cancel"}],
        "inputs": {"matrix": [{"label": f"v{n}", "order": f"A{n}"} for n in range(TRIALS)]},
        "assertions": [
            {"type": "state_match", "value": {"orders": {"{order}": {"status": "cancelled"}}}},
            {"type": "python", "entrypoint": "checks:one_is_cancelled"},
        ],
    }
    files = {
        "shop.json": state,
        "shop.py": CODE,
        "checks.py": CHECK,
        "scenarios/ask.yaml": yaml.safe_dump(scenario),
    }
    for name, text in files.items():
        (pack / name).write_text(text)
    return len(state) / 1e6


def resident_mb(pid):
    """That of a process and all its descendants. Pages that they share are counted for each."""
    total = 0
    with suppress(OSError):
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(resident_mb, children.read_text().split()))
    return total


def cancels(request):
    return (
        "Done." if request.messages[-1]["role"] == "tool" else calls("cancel", order=request.last.split()[0])
    )


def run(scratch):
    folder, home = scratch / "project", scratch / "home"
    state_mb = write_shop(folder)
    with ModelServer() as model:
        model.agent = cancels
        variables = {"PATH": os.environ["PATH"], "TACKROOM_HOME": str(home), **model.environment}
        # Makes the database, which is no part of a run.
        measure([*TACKROOM, "stats"], folder, variables)
        command, before = [*TACKROOM, "run", "--concurrency", "32"], os.times()
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
        peak_mb = 0
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process.pid))
            time.sleep(0.05)
    assert process.returncode == 0, "a trial did not pass"
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    print(
        f"{TRIALS:,} trials, {state_mb:.1f} MB state: {after.elapsed - before.elapsed:.0f} s wall, {cpu_s:.0f} s CPU"
    )
    yield target("MB of memory in all processes", peak_mb, 400)
    yield target(
        "MB stored", sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6, 40
    )
