import argparse

from console.management.flags import operator
from evals_app.health.checkup import Checkup
from evals_app.health.reports import HealthDisplay, health_report, write_reports
from evals_app.health.targets import PROFILES_FOLDER, Wanted, select_targets
from evals_app.health.tiers import Tier, read_tier
from evals_app.management import flags
from evals_app.management.foreground import interruptible
from evals_app.packs.discovery import discover
from evals_app.packs.problems import listing, shown
from evals_app.preflight.plan import with_environment
from evals_app.reports import files
from evals_app.runs.provenance import local_provenance
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.environment import variable
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.lib.text import counted
from harnesses_app.management.base import ProductCommand, whole_number
from harnesses_app.management.terminal import note, say_json, stdout_reserved
from harnesses_app.registry.lookup import Registry


class Command(ProductCommand):
    help = "Check that agents are well defined (L0), reachable (L1), answering (L2) and capable (L3). Exits as `run` does."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument_group("what is checked").add_argument
        add(
            "--harness-tier",
            metavar="TIER",
            help="static, connectivity, smoke or capability; or l0 to l3 (default: AGENTIC_HARNESS_TIER, else static)",
        )
        add("--org", metavar="NAME", help="the organisation (default: the default one)")
        add("--harness-agent", action="append", default=[], metavar="ID", help="only this agent; repeatable")
        add("--harness-batch", action="store_true", help="every agent, unless some are named (the default)")
        add("--harness-filter", metavar="GLOB", help="only agents whose id matches")
        add("--harness-max-agents", type=whole_number(1, 10**6), metavar="N", help="only the first N")
        add("--harness-profile", metavar="ID", help="instead of each agent's own profile")
        add(
            "--harness-profile-dir",
            action="append",
            default=[],
            metavar="PATH",
            help=f"a folder of profiles, besides ./{PROFILES_FOLDER}; repeatable",
        )
        add("--strict", action="store_true", help="treat warnings about the files as errors")
        flags.add_source_flags(parser)
        flags.add_judge_flags(parser)
        flags.add_work_flags(parser, without=["dry_run", "limits"])
        parser.add_argument("--harness-backend", dest="backend", metavar="NAME", help="where L2 and L3 run")
        flags.add_report_flags(parser, other_formats=False)

    def run(self, options: argparse.Namespace) -> int:
        wanted, run_options = _wanted(options), with_environment(RunOptions(**flags.given_options(options)))
        files.check_writable(files.REPORTS_FOLDER / "batch.json")
        actor = operator(options)
        registry = Registry(actor.org_id)
        library = discover(flags.sources(options), may_be_empty=True, with_packs=False)
        selection = select_targets(library, registry, wanted)
        for line in listing(selection.doubts):
            note(line)
        note(f"Checking {counted(len(selection.targets), 'agent')} at {wanted.tier.label}")
        display = HealthDisplay(1, verbose=options.verbose, keeps_stdout_clear=options.json)
        checkup = Checkup(
            registry, selection, run_options, lambda found: display.trials([found.as_json()]), display.waiting
        )
        with interruptible(checkup.stop) as signals, stdout_reserved(options.json):
            checkup.carry_out(created_by=actor.name, **local_provenance().model_dump())
            display.summary(report := health_report(checkup))
            path = write_reports(add_flag_warnings(report, options))
        note(f"(harness) report: {shown(path)}")
        if options.json:
            say_json({"report_path": str(path), **report})
        return 128 + signals[0] if signals else int(report["exit_code"])


def _wanted(options: argparse.Namespace) -> Wanted:
    if options.harness_tier is None:
        tier = read_tier(variable("AGENTIC_HARNESS_TIER") or Tier.STATIC, "AGENTIC_HARNESS_TIER")
    else:
        tier = read_tier(options.harness_tier, "--harness-tier")
    return Wanted(
        tier=tier,
        agent_ids=[agent_id.strip() for agent_id in options.harness_agent],
        glob=options.harness_filter,
        max_agents=options.harness_max_agents,
        profile=options.harness_profile,
        profile_dirs=options.harness_profile_dir,
        strict=options.strict,
    )
