"""What a dry run prints."""

from evals_app.reports.explanations import change_lines
from evals_app.reports.wording import dollars
from harnesses_app.lib.text import Json, counted


def estimate_lines(estimate: Json) -> list[str]:
    lines = [
        f"{_subject(pack)}: {counted(pack['cases'], 'case')}, "
        f"{counted(pack['trials'], 'trial')}, {dollars(pack['cost_usd'])}"
        + (f" going by {pack['basis']}" if pack["cost_usd"] else "")
        for pack in estimate["packs"]
    ]
    took = _duration(estimate["seconds"] or 0)
    lines.append(
        f"{counted(estimate['trials'], 'trial')} planned, and none run. Estimate: {dollars(estimate['cost_usd'])}{took}."
    )
    return [*lines, *estimate["notes"], *change_lines(estimate.get("changes", []))]


def _subject(pack: Json) -> str:
    if "arm" in pack:
        return f"{pack['agent_provider_id']}, arm {pack['arm']} ({pack['label']})"
    return f"{pack['agent_provider_id']} on {pack['model']} and {pack['harness']}"


def _duration(seconds: float) -> str:
    if seconds >= 120:
        return f", {seconds / 60:,.0f} min"
    return f", {seconds:.0f} s" if seconds >= 1 else ""
