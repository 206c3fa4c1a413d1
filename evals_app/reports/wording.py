"""Phrases that the report formats share."""

from collections import Counter
from collections.abc import Callable

from evals_app.grading.outcomes import Outcome
from evals_app.statistics.run_verdict import RunVerdict
from harnesses_app.lib.text import Json, counted, percent_in_words
from harnesses_app.runtime.remedies import Place, remedy_for

MOST_WARNINGS = 10
VERDICTS = {verdict.exit_code: verdict.upper() for verdict in RunVerdict}


def trial_name(entry: Json, repeats: int) -> str:
    return str(entry["scenario_id"]) + (f" #{entry['repeat']}" if repeats > 1 else "")


def totals(report: Json, noun: str = "trial") -> str:
    outcomes = report["outcomes"]
    parts = [f"{outcomes[Outcome.PASS]:,} passed", f"{outcomes[Outcome.FAIL]:,} failed"]
    if outcomes[Outcome.ERROR]:
        parts.append(counted(outcomes[Outcome.ERROR], "error"))
    if outcomes[Outcome.SKIP]:
        parts.append(f"{outcomes[Outcome.SKIP]:,} skipped")
    return f"{', '.join(parts)} of {counted(report['count'], noun)}"


def selection(report: Json) -> list[str]:
    """A line for a run whose cases were chosen by an earlier one."""
    earlier = report.get("only_failed")
    return [f"Only cases that did not pass in {earlier} were run."] if earlier else []


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    if 0 < cost < 0.00005:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def spending(report: Json) -> list[str]:
    lines = []
    for who, key in (("Agent", "usage"), ("Simulated user", "user_usage"), ("Judge", "judge_usage")):
        if not (usage := report.get(key)):
            continue
        read = usage["input_tokens"] + usage["cached_tokens"] + usage["cache_write_tokens"]
        cached = f" ({usage['cached_tokens']:,} cached)" if usage["cached_tokens"] else ""
        if read or usage["output_tokens"]:
            lines.append(
                f"{who}: {read:,} tokens in{cached}, {usage['output_tokens']:,} out, {dollars(usage['cost_usd'])}"
            )
    return lines


def trial_warnings(report: Json) -> list[str]:
    warnings = list(dict.fromkeys(warning for entry in report["results"] for warning in entry["warnings"]))
    if len(warnings) <= MOST_WARNINGS:
        return warnings
    return [*warnings[:MOST_WARNINGS], f"… and {len(warnings) - MOST_WARNINGS:,} more, in the JSON report."]


def rate_in_words(rate: float, low: float, high: float) -> str:
    return f"{percent_in_words(rate)} (95% interval {percent_in_words(low)} to {percent_in_words(high)})"


def pass_rates(report: Json, name: Callable[[str], str] = str) -> list[str]:
    """A line for each pack. If cases were repeated, also a line for each case that did not always pass."""
    lines = []
    for pack in (pack for pack in report["packs"][:20] if pack["interval"]):
        k, chance = list(pack["pass_hat_k"].items())[-1]
        rate = rate_in_words(pack["pass_rate"], *pack["interval"])
        lines.append(
            f"Pass rate of {name(pack['agent_provider_id'])}: {rate}"
            + (f", pass^{k} {percent_in_words(chance)}" if k != "1" else "")
        )
    shaky = [case for case in report["cases"] if report["repeat"] > 1 and case["passes"] < case["trials"]]
    for case in sorted(shaky, key=lambda case: case["passes"] / case["trials"])[:20]:
        rate = rate_in_words(case["passes"] / case["trials"], *case["interval"])
        needs = f", needs {100 * case['min_pass_rate']:g}%" if case["min_pass_rate"] else ""
        lines.append(f"  {name(case['scenario_id'])}: {case['passes']} of {case['trials']}, {rate}{needs}")
    return lines


def remedies(report: Json, place: Place = Place.TERMINAL) -> list[str]:
    """A line for each error code in the report, the most frequent first."""
    codes = Counter(entry["error_code"] for entry in report["results"])
    advice = {code: remedy_for(code, place) for code, _ in codes.most_common()}
    return [f"{code}: {sentence}" for code, sentence in advice.items() if sentence]
