import argparse

from django.conf import settings

from evals_app.agreement.standing_lookups import standings_by_pack
from evals_app.grading.outcomes import Outcome
from evals_app.health.totals import harness_stats
from evals_app.management import flags
from evals_app.management.local import roster_at_hand
from evals_app.packs.discovery import Sources
from evals_app.planner.hints import planner_hints, switched_off
from evals_app.trends.case_totals import stats_by_case, stats_rows
from evals_app.trends.windows import WINDOW
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, percent_in_words
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import note, say, say_json, say_table
from harnesses_app.registry.lookup import Registry

_SIGNS = {Outcome.PASS: "+", Outcome.FAIL: "x", Outcome.ERROR: "!"}


class Command(ProductCommand):
    help = f"Show user_harness_stats: each case's lifetime totals and its last {WINDOW} trials."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--harness-agent", metavar="ID", help="only this agent")
        parser.add_argument("--model", metavar="PROVIDER/NAME", help="only this model")
        parser.add_argument("--json", action="store_true", help="print the mapping as JSON")
        instead = parser.add_mutually_exclusive_group().add_argument
        instead("--health", action="store_true", help="show harness_stats: each agent's health checks")
        instead("--hints", action="store_true", help="print what the planner is told about failing agents")
        flags.add_source_flags(parser)

    def run(self, options: argparse.Namespace) -> None:
        if not options.hints and flags.sources(options) != Sources():
            raise UserError("Only --hints reads a catalog. Narrow the statistics with --harness-agent.")
        if options.hints:
            return _hints(options)
        if options.health:
            return _health(options)
        org_id = settings.DEFAULT_ORGANISATION_ID
        stored = stats_rows(org_id, agent_id=options.harness_agent, model=options.model)
        stats = stats_by_case(stored)
        if options.json:
            return say_json(stats)
        if not stats:
            is_filtered = options.harness_agent or options.model
            return say(
                "Nothing matches."
                if is_filtered
                else "There are no statistics yet. `tackroom run` records them."
            )
        rows = [
            _row(key, model, found)
            for key, entry in stats.items()
            for model, found in entry["models"].items()
        ]
        say_table(("Case", "Model", f"Last {WINDOW}", "Rolling", "Lifetime", "Errors", "Latest"), rows)
        say("\n+ pass   x fail   ! error, which no pass rate counts")
        for agent_id, standing in standings_by_pack(org_id, stored).items():
            say(f"Judge of {agent_id}: {standing}")
        return None


def _hints(options: argparse.Namespace) -> None:
    if options.harness_agent or options.model:
        raise UserError(
            "The hints cover every agent, each on its own model. Leave out --harness-agent and --model."
        )
    hints = planner_hints(Registry(settings.DEFAULT_ORGANISATION_ID), roster_at_hand(options))
    if options.json:
        return say_json({"hints": hints})
    if off := switched_off():
        note(f"Switched off: {', '.join(off)}.")
    return say(hints.removesuffix("\n")) if hints else note("There are no hints for the planner.")


def _health(options: argparse.Namespace) -> None:
    if options.model:
        raise UserError("Health is checked on each agent's own model. Leave out --model.")
    stats = harness_stats(settings.DEFAULT_ORGANISATION_ID, options.harness_agent)
    if options.json:
        return say_json(stats)
    if not stats:
        return say(
            "Nothing matches." if options.harness_agent else "No agent is checked yet. Run `tackroom health`."
        )
    rows = [
        (name, tier, own["last_profile"], f"{own['passes']:,}/{own['runs']:,}", own["errors"], _latest(own))
        for name, entry in stats.items()
        for tier, own in entry["tiers"].items()
    ]
    return say_table(("Agent", "Tier", "Profile", "Lifetime", "Errors", "Latest"), rows)


def _latest(stats: Json) -> str:
    return f"{stats['last_outcome']} {stats['last_ts'][:16].replace('T', ' ')}"


def _row(key: str, model: str, stats: Json) -> tuple[object, ...]:
    rate = stats["rolling_pass_rate"]
    return (
        key,
        model,
        "".join(_SIGNS[outcome] for outcome in stats["rolling_outcomes"]),
        "-"
        if rate is None
        else f"{stats['rolling_passes']}/{stats['rolling_runs']} {percent_in_words(rate)}",
        f"{stats['passes']:,}/{stats['runs']:,}",
        stats["errors"],
        _latest(stats),
    )
