"""Flags that several commands share."""

import argparse
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evals_app.packs.backend_names import backend_name
from evals_app.packs.discovery import Sources
from evals_app.packs.limits import MAX_TIMEOUT_S
from evals_app.trials.snapshot import MAX_CONCURRENCY, MAX_REPEAT, MAX_RETRIES, RunOptions, read_parameter
from harnesses_app.lib.repeated_flags import AppendPair
from harnesses_app.lib.text import Json
from harnesses_app.management.base import positive_number, whole_number


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where packs and agents are").add_argument
    add(
        "--harness-dir",
        action="append",
        default=[],
        metavar="PATH",
        help="a folder of packs (default: ./harnesses); repeatable",
    )
    add("--example", metavar="NAME", help="an example's packs, such as support, invoices, orders or coding")
    add("--agent-providers-catalog", "--providers-catalog", metavar="PATH", help="a folder or file of agents")
    add("--mcp-providers-catalog", metavar="PATH", help="a folder or file of MCP servers")


def sources(options: argparse.Namespace) -> Sources:
    return Sources(
        harness_dirs=options.harness_dir,
        example=options.example,
        agent_catalog=options.agent_providers_catalog,
        mcp_catalog=options.mcp_providers_catalog,
    )


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which packs").add_argument
    add(
        "--harness-agent",
        action="append",
        default=[],
        metavar="ID",
        help="only this agent's pack; repeatable",
    )
    add("--user-harness-run-all", action="store_true", help="every pack found (the default)")
    add("--strict", action="store_true", help="treat warnings about the files as errors")


def agent_ids(options: argparse.Namespace) -> list[str]:
    return [] if options.user_harness_run_all else [agent_id.strip() for agent_id in options.harness_agent]


def add_subject_flags(parser: argparse.ArgumentParser, repeat: int = 1) -> None:
    add = parser.add_argument_group("what is tested").add_argument
    add("--model", type=_not_blank, metavar="PROVIDER/NAME", help="instead of the agent's model")
    add(
        "--param",
        dest="parameters",
        action=AppendPair,
        type=parameter,
        metavar="KEY=VALUE",
        help="a request parameter, such as temperature=0; repeatable",
    )
    add("--harness", type=_not_blank, metavar="NAME[@REV]", help="instead of the agent's harness")
    add(
        "--scenario",
        dest="scenarios",
        action="append",
        metavar="GLOB",
        help="only matching scenarios or cases; repeatable",
    )
    add(
        "--tag",
        dest="tags",
        action="append",
        type=_not_blank,
        metavar="TAG",
        help="only scenarios with one of these tags; repeatable",
    )
    add(
        "--repeat",
        type=whole_number(1, MAX_REPEAT),
        metavar="K",
        help=f"trials for each case (default: {repeat})",
    )
    add("--harness-backend", dest="backend", metavar="NAME", help="where the agent runs (default: inprocess)")


def add_earlier_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("earlier runs, each named by its id or `last`").add_argument
    add(
        "--reuse",
        type=_not_blank,
        metavar="RUN",
        help="take its answers and verdicts where the agent or the judge would see just the same",
    )
    add("--only-failed", type=_not_blank, metavar="RUN", help="only the cases that did not pass in it")


def add_judge_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the judge").add_argument
    add("--judge-model", type=_not_blank, metavar="PROVIDER/NAME", help="the model that scores rubrics")
    add(
        "--judge-param",
        dest="judge_parameters",
        action=AppendPair,
        type=parameter,
        metavar="KEY=VALUE",
        help="a request parameter for the judge; repeatable",
    )


def add_work_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """`without` names the switches that a command has no use for, or `limits` for those on trials and cost."""
    add = parser.add_argument_group("how it runs").add_argument
    add(
        "--concurrency",
        type=whole_number(1, MAX_CONCURRENCY),
        metavar="N",
        help="trials at once (default: 8)",
    )
    add(
        "--timeout",
        dest="timeout_s",
        type=positive_number(MAX_TIMEOUT_S),
        metavar="S",
        help="seconds for one trial (default: the pack's timeout_s, else 300)",
    )
    add("--retries", type=whole_number(0, MAX_RETRIES), metavar="N", help="for each model call (default: 3)")
    if "limits" not in without:
        add(
            "--max-trials", type=whole_number(1, 10**9), metavar="N", help="run no more than this, and exit 3"
        )
        add(
            "--max-cost",
            type=positive_number(10**9),
            metavar="USD",
            help="start nothing once this is spent, and exit 3",
        )
    switches = {
        "fail_fast": ("--harness-fail-fast", "start nothing more after a failure or error"),
        "allow_skips": ("--allow-skips", "forgive agents with no credentials, unless nothing ran"),
        "dry_run": ("--dry-run", "print the trials planned and an estimate, and call no model"),
    }
    for name, (flag, help) in switches.items():
        if name not in without:
            add(flag, dest=name, action="store_true", default=None, help=help)


def given_options(options: argparse.Namespace) -> Json:
    """The run options that were given as flags."""
    given = {
        name: value for name in RunOptions.model_fields if (value := getattr(options, name, None)) is not None
    }
    given |= {name: dict(given[name]) for name in ("parameters", "judge_parameters") if name in given}
    return given | ({"backend": backend_name(given["backend"])} if "backend" in given else {})


def add_report_flags(parser: argparse.ArgumentParser, *, other_formats: bool = True) -> None:
    add = parser.add_argument_group("reports").add_argument
    add(
        "--harness-json",
        "--json",
        dest="json",
        action="store_true",
        help="print the report as JSON, and nothing else, on stdout",
    )
    if other_formats:
        add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
        add("--markdown", type=Path, metavar="FILE", help="write Markdown")
    add("--harness-verbose", dest="verbose", action="store_true", help="show every check and answer")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank")
    return text.strip()


def parameter(text: str) -> tuple[str, Any]:
    try:
        return read_parameter(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_server_flag(parser: argparse.ArgumentParser, purpose: str, *, required: bool = False) -> None:
    help = f"{purpose}; the token is TACKROOM_TOKEN"
    parser.add_argument("--server", type=_server_url, metavar="URL", required=required, help=help)


def _server_url(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/v1").removesuffix("/api")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and not set(url) & set("@?# ")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return url
    raise argparse.ArgumentTypeError("give the console's address, such as https://tackroom.example.com")
