import argparse

from django.conf import settings

from evals_app.stats import WINDOW, user_harness_stats
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import say, say_json, say_table
from harnesses_app.runtime.text import Json

_SIGNS = {"pass": "+", "fail": "x", "error": "!"}


class Command(ProductCommand):
    help = f"Show user_harness_stats: each case's lifetime totals and its last {WINDOW} trials."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--harness-agent", metavar="ID", help="only this agent")
        parser.add_argument("--model", metavar="PROVIDER/NAME", help="only this model")
        parser.add_argument("--json", action="store_true", help="print the mapping as JSON")

    def run(self, options: argparse.Namespace) -> None:
        stats = user_harness_stats(
            settings.DEFAULT_ORGANISATION_ID, agent_id=options.harness_agent, model=options.model
        )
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
        return say("\n+ pass   x fail   ! error, which no pass rate counts")


def _row(key: str, model: str, stats: Json) -> tuple[object, ...]:
    rate = stats["rolling_pass_rate"]
    return (
        key,
        model,
        "".join(_SIGNS[outcome] for outcome in stats["rolling_outcomes"]),
        "-" if rate is None else f"{stats['rolling_passes']}/{stats['rolling_runs']} {rate:.0%}",
        f"{stats['passes']:,}/{stats['runs']:,}",
        stats["errors"],
        f"{stats['last_outcome']} {stats['last_ts'][:16].replace('T', ' ')}",
    )
