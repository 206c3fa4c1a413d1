"""Template tags that show a judge's standing. Each is inline, and empty if nothing was judged."""

from collections.abc import Collection, Iterable, Iterator

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from evals_app.agreement.standing import Standing, Standings
from evals_app.agreement.standing_lookups import (
    JudgeInRun,
    pack_runs_by_study,
    pack_runs_of,
    recent_snapshots,
)
from evals_app.models import CaseStats, PackRun, Run, StoredPack, Study, Trial
from evals_app.packs.pack import Scenario
from harnesses_app.lib.text import Json

register = template.Library()
# What a tag takes: any number of pack runs, runs and lists of them. A name that the template lacks gives "".
Shown = PackRun | Run | Iterable["Shown"] | None


def standings_in(context: template.Context) -> Standings:
    """All the tags of a page share one reading of the labels."""
    kept = vars(context["request"])
    standings: Standings = kept.setdefault("standings", Standings(kept["actor"].org_id))
    return standings


@register.simple_tag(takes_context=True)
def judge_standing(context: template.Context, *shown: Shown, label: str = "Judge:") -> str:
    """One standing for all the pack runs that are given. It links to the agreement of the last that was judged."""
    standings, pack_runs = standings_in(context), list(_pack_runs_in(shown))
    standing = standings.of_pack_runs(pack_runs)
    if standing is None:
        return ""
    last = next(each for each in reversed(pack_runs) if standings.of_pack_runs([each]))
    return _html(standing, last.run_id, label)


@register.simple_tag(takes_context=True)
def any_judged(context: template.Context, *shown: Shown) -> bool:
    """Use it before a loop that has `judge_standing` in it. The rows then make no queries of their own."""
    return standings_in(context).of_pack_runs(list(_pack_runs_in(shown))) is not None


@register.filter
def latest_runs(pack_rows: Iterable[Json]) -> list[PackRun | None]:
    return [row["latest"] for row in pack_rows]


@register.simple_tag(takes_context=True)
def trial_standing(context: template.Context, trial: Trial, label: str = "Judge:") -> str:
    standing = standings_in(context).of_trial(trial)
    return _html(standing, trial.run_id, label) if standing else ""


@register.simple_tag(takes_context=True)
def study_standing(context: template.Context, study: Study, label: str = "Judge:") -> str:
    return judge_standing(context, pack_runs_of(study), label=label)


@register.simple_tag(takes_context=True)
def study_standings(context: template.Context, studies: Collection[Study]) -> dict[str, str]:
    """For a list, in a fixed number of queries. The filter `of_study` gives a row its own."""
    pack_runs = pack_runs_by_study(studies)
    standings_in(context).prepare(_pack_runs_in(pack_runs.values()))
    return {pk: judge_standing(context, found) for pk, found in pack_runs.items()}


@register.filter
def of_study(standings: dict[str, str], study: Study) -> str:
    return standings[study.pk]


@register.simple_tag(takes_context=True)
def case_standing(context: template.Context, row: CaseStats, label: str = "Judge:") -> str:
    """For a row of statistics. The page gives `judged_cases`, from `latest_judges`."""
    judge: JudgeInRun | None = context["judged_cases"].get(row.pk)
    return _html(standings_in(context).of_judges([judge.identity]), judge.run_id, label) if judge else ""


@register.simple_tag(takes_context=True)
def pack_standing(context: template.Context, pack: StoredPack, scenario: Scenario) -> str:
    """For the scenario's rubric as it is now, with the judge that the pack last used, which it names."""
    if scenario.rubric is None:
        return ""
    standings, snapshots = standings_in(context), vars(context["request"]).setdefault("judged_snapshots", {})
    if pack.pk not in snapshots:
        snapshots[pack.pk] = recent_snapshots(pack)
    for snapshot, run_id in snapshots[pack.pk]:
        if key := snapshot.judge_key(scenario):
            label = f"Judge, {snapshot.judge(scenario.rubric).label}:"
            return _html(standings.of_judges([key]), standings.labels.latest_run([key]) or run_id, label)
    return _html(Standing(rubrics=1, unchecked_rubrics=1), None, "Judge:")


def _pack_runs_in(shown: Iterable[Shown]) -> Iterator[PackRun]:
    for each in shown:
        if isinstance(each, PackRun):
            yield each
        elif isinstance(each, Run):
            yield from each.pack_runs.all()
        elif each:
            yield from _pack_runs_in(each)


def _html(standing: Standing, run_id: str | None, label: str) -> SafeString:
    words = format_html("{}", standing)
    if run_id:
        words = format_html('<a href="/runs/{}/agreement" title="Is the judge right?">{}</a>', run_id, words)
    if standing.is_lenient:
        words = format_html('<span class="badge warn" aria-hidden="true"><i>~</i></span> {}', words)
    if label:
        words = format_html('<span class="muted">{}</span> {}', label, words)
    return format_html('<span class="standing">{}</span>', words)
