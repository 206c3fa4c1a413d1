"""Named scores in words, for the report formats and the pages."""

from collections.abc import Callable, Mapping

from harnesses_app.lib.text import Json, counted

MOST_SCORES_IN_A_LINE = 12
MOST_PACKS = 20


def rounded(score: float) -> str:
    """A score with two decimals. Only a score of exactly 0 or 1 is shown as that."""
    if 0.99 < score < 1:
        return ">0.99"
    if 0 < score < 0.01:
        return "<0.01"
    return f"{score:.2f}"


def coverage(trials: int, graded: int) -> str:
    """Which trials a mean is over, or nothing if it is over all that were graded."""
    return f"over {trials:,} of {counted(graded, 'graded trial')}" if trials < graded else ""


def scores_in_words(scores: Mapping[str, float], name: Callable[[str], str] = str) -> str:
    """One trial's scores. `name` makes a score's name safe for the format."""
    return _listed([f"{name(each)} {score:g}" for each, score in scores.items()])


def mean_scores(report: Json, name: Callable[[str], str] = str) -> list[str]:
    """A line for each pack that has scores."""
    lines = []
    # The report of a server on an earlier release has no scores.
    scored = [pack for pack in report["packs"] if pack.get("scores")]
    for pack in scored[:MOST_PACKS]:
        means = []
        for each, mean in pack["scores"].items():
            words = f"{name(each)} {rounded(mean)}"
            over = coverage(pack["score_trials"][each], pack["graded_trials"])
            means.append(f"{words} ({over})" if over else words)
        lines.append(f"Mean scores of {name(pack['agent_provider_id'])}: {_listed(means)}")
    return lines


def judge_standings(report: Json, name: Callable[[str], str] = str) -> list[str]:
    """A line for each pack that was judged."""
    judged = [pack for pack in report["packs"] if pack.get("judge_standing")]
    return [
        f"Judge of {name(pack['agent_provider_id'])}: {pack['judge_standing']['text']}"
        for pack in judged[:MOST_PACKS]
    ]


def study_standing(result: Json) -> list[str]:
    """A line for a comparison, explanation or experiment that was judged."""
    standing = result.get("judge_standing")
    return [f"Judge: {standing['text']}"] if standing else []


def _listed(parts: list[str]) -> str:
    shown = parts[:MOST_SCORES_IN_A_LINE]
    if len(parts) > len(shown):
        shown.append(f"and {len(parts) - len(shown):,} more in the JSON report")
    return ", ".join(shown)
