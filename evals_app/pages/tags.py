"""Template tags and filters for packs, runs and trials."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote, urlencode

from django import template
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from evals_app.grading.findings import Check
from evals_app.grading.outcomes import Outcome
from evals_app.health.tiers import Tier, relaxed_in_words
from evals_app.models import CaseStats, PackRun, Run, StoredPack, TierStats
from evals_app.models.runs import TOTAL_BY_OUTCOME, trial_id
from evals_app.pages import charts
from evals_app.reports import score_wording, wording
from evals_app.stored_packs.versions import all_packs
from harnesses_app.definitions.dependants import dependants_of
from harnesses_app.definitions.links import Kind
from harnesses_app.models import Agent, Harness
from harnesses_app.pages.tags import TONE_OF, TONES, badge

register = template.Library()
register.filter("dollars", lambda cost: "unknown" if cost is None else wording.dollars(cost))
register.filter("relaxed_in_words", relaxed_in_words)
register.filter("rounded_score", score_wording.rounded)
register.simple_tag(charts.sparkline)
_MARKS = {
    outcome: f'<i class="{TONE_OF[outcome]}">{TONES[TONE_OF[outcome]][0]}</i>'
    for outcome in (Outcome.PASS, Outcome.FAIL, Outcome.ERROR)
}


@register.filter
def pack_address(pack: StoredPack) -> str:
    return health_address(pack.agent_id) if pack.is_for_health else f"/packs/{quote(pack.agent_id)}"


@register.filter
def health_address(agent_id: str) -> str:
    return "/health?" + urlencode({"search": agent_id[:200]})


@register.simple_tag
def health_badge(row: TierStats) -> SafeString:
    outcome = Outcome.FAIL if row.is_failing and row.last_outcome != Outcome.ERROR else row.last_outcome
    return _tier_badge(outcome, row.last_relaxed, f"L{Tier(row.tier).level} ")


@register.simple_tag
def tier_badge(outcome: str, relaxed: Sequence[str]) -> SafeString:
    return _tier_badge(outcome, relaxed, "")


def _tier_badge(outcome: str, relaxed: Sequence[str], prefix: str) -> SafeString:
    if outcome == Outcome.PASS and relaxed:
        return badge("warning", f"{prefix}relaxed pass")
    return badge(outcome, prefix + outcome)


@register.filter
def short(public_id: str) -> str:
    """An id's end, since its start is the time and looks the same on all."""
    return public_id[-7:]


@register.filter
def case_name(case: str) -> SafeString:
    """Where it does not fit, the scenario is cut before its variant's label is.

    The link around it needs an aria-label, or the two parts are read with a space between them.
    """
    scenario, bracket, label = case.partition("[")
    return format_html(
        '<span class="case-name" title="{}"><span>{}</span>{}</span>',
        case,
        scenario,
        bracket and format_html("<span>[{}</span>", label),
    )


@register.simple_tag
def history_address(pack: StoredPack, case: str, model: str = "") -> str:
    if pack.is_for_health:
        return health_address(pack.agent_id)
    return "/history?" + urlencode(
        {"pack": pack.agent_id, "case": case} | ({"model": model} if model else {})
    )


@register.filter
def latest_bad_trial(row: CaseStats) -> str:
    for _, trial, outcome in reversed(row.window):
        if outcome != Outcome.PASS:
            return f"/trials/{trial_id(trial)}"
    return ""


def packs_using(row: Harness | Agent) -> QuerySet[StoredPack]:
    names = [each.name for each in dependants_of(row) if each.kind is Kind.PACK]
    return all_packs(row.org_id).filter(agent_id__in=names)


@register.filter
def setups(pack_runs: Iterable[PackRun]) -> list[str]:
    return list(dict.fromkeys(f"{each.model} · {each.harness}" for each in pack_runs))


@register.filter
def packs_to_test(row: Harness | Agent) -> list[str]:
    """A harness can be tried under any pack. Those that use it come first."""
    others = all_packs(row.org_id) if isinstance(row, Harness) else ()
    return list(dict.fromkeys(pack.agent_id for pack in (*packs_using(row), *others) if pack.can_run))


@register.simple_tag
def run_badge(run: Run) -> SafeString:
    return badge(run.result if run.status == Run.Status.FINISHED else run.status)


@register.simple_tag
def meter(totals: Run | PackRun) -> SafeString:
    """Drawn as SVG, because the content security policy allows no inline style. The numbers stand beside it."""
    parts, start = [], 0.0
    for outcome, name in TOTAL_BY_OUTCOME.items():
        if width := 100 * getattr(totals, name) / max(totals.trial_count, 1):
            parts.append(
                f'<rect class="{TONE_OF.get(outcome, "plain")}" x="{start:.2f}%" width="{width:.2f}%" height="100%"/>'
            )
            start += width
    return mark_safe(f'<svg class="meter" aria-hidden="true">{"".join(parts)}</svg>')


@register.filter
def passed_parts(check: Check) -> int:
    return sum(part.passed for part in check.parts or ())


@register.filter
def exact_score(score: float) -> str:
    """For a score beside its minimum, where rounding could make one that is too low look high enough."""
    return f"{score:.2f}" if round(score, 2) == score else f"{score:g}"


@register.simple_tag
def score_bar(score: float) -> SafeString:
    return format_html(
        '<svg class="meter" aria-hidden="true"><rect class="busy" width="{}%" height="100%"/></svg>',
        f"{100 * score:.1f}",
    )


@register.simple_tag
def strip(row: CaseStats, most: int = 20) -> SafeString:
    outcomes = [outcome for _, _, outcome in row.window[-most:]]
    marks = "".join(_MARKS[outcome] for outcome in outcomes)
    return mark_safe(
        f'<span class="strip" role="img" aria-label="Oldest first: {", ".join(outcomes) or "none"}">{marks}</span>'
    )


@register.filter
def harness_address(harness: str) -> str:
    name, _, number = harness.partition("@")
    return f"/harnesses/{quote(name, safe='')}/revisions" + (f"?number={number}" if number.isdigit() else "")


@register.filter
def after(query: str, separator: str) -> str:
    """A query string with the sign that joins it to an address, or nothing if it is empty."""
    return separator + query if query else ""
