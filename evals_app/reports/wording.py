"""Phrases that the report formats share."""

from harnesses_app.runtime.text import Json, counted

VERDICTS = {0: "PASSED", 1: "FAILED", 3: "INCOMPLETE"}
WORST_FIRST = ("fail", "error", "skip", "pass")


def trial_name(entry: Json, repeats: int) -> str:
    return str(entry["scenario_id"]) + (f" #{entry['repeat']}" if repeats > 1 else "")


def totals(report: Json) -> str:
    outcomes = report["outcomes"]
    parts = [f"{outcomes['pass']:,} passed", f"{outcomes['fail']:,} failed"]
    parts += [counted(outcomes["error"], "error")] if outcomes["error"] else []
    parts += [f"{outcomes['skip']:,} skipped"] if outcomes["skip"] else []
    return f"{', '.join(parts)} of {counted(report['count'], 'trial')}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return (
        "under $0.0001"
        if 0 < cost < 0.00005
        else f"${cost:,.2f}"
        if cost >= 1 or not cost
        else f"${cost:.4f}"
    )


def spending(report: Json) -> list[str]:
    lines = []
    for who, usage in (("Agent", report["usage"]), ("Judge", report["judge_usage"])):
        read = usage["input_tokens"] + usage["cached_tokens"] + usage["cache_write_tokens"]
        cached = f" ({usage['cached_tokens']:,} cached)" if usage["cached_tokens"] else ""
        if read or usage["output_tokens"]:
            lines.append(
                f"{who}: {read:,} tokens in{cached}, {usage['output_tokens']:,} out, {dollars(usage['cost_usd'])}"
            )
    return lines


def trial_warnings(report: Json) -> list[str]:
    return list(dict.fromkeys(warning for entry in report["results"] for warning in entry["warnings"]))[:10]
