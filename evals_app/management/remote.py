"""`--server`: sending local packs and agents to a team's workers, and following them from here."""

import argparse
import time
from collections.abc import Callable, Sequence

from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.management.foreground import deliver, interruptible, print_estimate
from evals_app.packs.discovery import Library, discover
from evals_app.packs.loader import PackSource
from evals_app.packs.problems import listing
from evals_app.packs.scenarios.code_checks import refuse_code
from evals_app.preflight.selection import select_sources
from evals_app.reports.terminal import Display
from evals_app.runs.executor import StopFlags
from evals_app.runs.provenance import local_provenance
from evals_app.runs.requests import mcp_digest
from evals_app.studies.requests import SideChoice
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json, counted
from harnesses_app.management.terminal import note

POLL_S = 0.5


def request_from_files(options: argparse.Namespace, run_options: RunOptions) -> tuple[Json, list[str]]:
    """The body of a request for these files, and their warnings. What they refer to is left to the server."""
    library = discover(flags.sources(options))
    sources, doubts = select_sources(library, flags.agent_ids(options), strict=options.strict)
    request = run_options.model_dump(exclude_defaults=True) | {
        "submissions": [_submission(library, source) for source in sources],
        "provenance": local_provenance(),
    }
    borrowed = [source.pack.agent_id for source in sources if source.pack.agent_id not in library.agents]
    notes = [
        f'warning: no catalog here has the agent "{name}", so the console\'s is tested.' for name in borrowed
    ]
    return request, listing(doubts) + notes


def _submission(library: Library, source: PackSource) -> Json:
    # The server would refuse it too, but only after the code had been sent.
    refuse_code(source.pack)
    agent = library.agents.get(source.pack.agent_id)
    return {
        "pack": source.pack.model_dump(exclude_defaults=True),
        "agent": agent and agent.entry.model_dump(exclude_defaults=True),
        "mcp_digests": {name: mcp_digest(server) for name, server in library.mcp_servers.items()},
        "domain_context": library.domain_context,
    }


def run_on_server(options: argparse.Namespace, run_options: RunOptions) -> int:
    request, doubts = request_from_files(options, run_options)
    server = Server(options.server)
    if options.dry_run:
        return print_estimate(server.post("runs", request | {"dry_run": True}), options)
    run = server.post("runs", request, key=new_id("request"))
    for line in [*doubts, *(f"warning: {warning}" for warning in run["warnings"])]:
        note(line)
    models = ", ".join(dict.fromkeys(pack["model"] for pack in run["packs"]))
    note(f"Running {counted(run['trial_count'], 'trial')} on {models}: {server.url}/runs/{run['id']}")
    display = Display(
        run_options.repeat, verbose=options.verbose, keeps_stdout_clear=options.json, server=server.url
    )
    with display:
        signal = follow(
            server, f"runs/{run['id']}", lambda run: display.progress(_done(run), run["trial_count"])
        )
    report = server.get(f"runs/{run['id']}/report")
    report["warnings"][:0] = doubts
    display.trials(report["results"])
    deliver(report, options, display)
    return 128 + signal if signal else int(report["exit_code"])


def follow(server: Server, path: str, show: Callable[[Json], None]) -> int | None:
    """Until the work at `path` ends. A signal cancels it, and is returned."""
    stop, waiting, is_cancelled = StopFlags(), None, False
    with interruptible(stop) as signals:
        while (state := server.get(path))["status"] in ("queued", "running"):
            if state["waiting_reason"] and not waiting:
                note(f"Waiting: {state['waiting_reason']}")
            waiting = state["waiting_reason"]
            show(state)
            if is_cancelled and waiting:
                break
            if stop.is_interrupted and not is_cancelled:
                is_cancelled = bool(server.post(f"{path}/cancel", {}))
            time.sleep(POLL_S)
    return signals[0] if signals else None


def _done(run: Json) -> int:
    return sum(run[total] for total in ("passed", "failed", "errors", "skipped"))


def other_agent_entries(options: argparse.Namespace, sides: Sequence[SideChoice]) -> Json:
    """The part of a request that brings a server the local entries of the agents that these sides name."""
    names = dict.fromkeys(side.settings["agent"] for side in sides if "agent" in side.settings)
    if not names:
        return {}
    agents = discover(flags.sources(options), may_be_empty=True, with_packs=False).agents
    for name in names:
        if name not in agents:
            note(f'warning: no catalog here has the agent "{name}", so the console\'s is tested.')
    return {
        "agents": [agents[name].entry.model_dump(exclude_defaults=True) for name in names if name in agents]
    }
