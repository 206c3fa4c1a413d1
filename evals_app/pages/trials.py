"""One trial, the history of its case, and two answers side by side."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from pydantic import BaseModel, ConfigDict, Field

from evals_app.grading.findings import Check
from evals_app.history.report_files import UNKNOWN_HARNESS
from evals_app.models import PackRun, StoredPack, Trial
from evals_app.packs.images import stored_image
from evals_app.packs.pack import IMAGE_KEY_PREFIX
from evals_app.pages.scores import trial_tiles
from evals_app.pages.state_changes import state_changes
from evals_app.runs.queries import Page as Rows
from evals_app.runs.queries import find_trial
from evals_app.runs.results import read_result
from evals_app.stored_packs.versions import find_pack
from evals_app.trends.pack_history import Change, changes_along, changes_between, failing_streak, trend_runs
from evals_app.trials.opening import IMAGE_URL_PREFIX
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.diffs import side_by_side
from harnesses_app.pages.transcript import transcript

HISTORY_RUNS, HISTORY_ROWS = 30, 60
# How far back the start of a failure is looked for.
STREAK_RUNS = 100
_FIXTURE_IMAGE = re.compile(f"{IMAGE_URL_PREFIX}({IMAGE_KEY_PREFIX}[0-9a-f]+)")


def highlighted(text: str, spans: Iterable[Sequence[int]]) -> SafeString:
    pieces, done = [], 0
    for start, end in sorted(map(tuple, spans)):
        if end > (start := max(start, done)):
            pieces.append((text[done:start], text[start:end]))
            done = end
    return format_html("{}{}", format_html_join("", "{}<mark>{}</mark>", pieces), text[done:])


def _with_parts(checks: Iterable[Check], indent: str = "") -> Iterator[tuple[Check, str]]:
    """Each check and then the checks inside it, with an arrow for each check that it lies in."""
    for check in checks:
        yield check, indent
        yield from _with_parts(check.parts or (), f"{indent}↳")


def _pack_texts(trial: Trial) -> dict[str, str]:
    texts: dict[str, str] = trial.pack_run.version.content.get("texts", {})
    return texts


def _image_addresses(trial: Trial, urls: Iterable[object]) -> list[str]:
    """Only the pack's own images. A published run may name any address, which a page must not load."""
    keys = [match[1] for url in urls if (match := _FIXTURE_IMAGE.fullmatch(str(url)))]
    return [f"/trials/{trial.public_id}/images/{key}" for key in keys]


class OneTrial(Page):
    section = "runs"

    def get(self, request: HttpRequest, trial_id: str) -> HttpResponse:
        trial = find_trial(self.org_id, trial_id)
        result = read_result(trial)
        events = result.answer.events
        checks = sorted(result.findings.checks, key=lambda check: check.passed)
        spans = [span for check in checks if not check.passed for span in check.spans or ()]
        criteria = result.findings.judgement and result.findings.judgement.criteria
        sent: Json = next((event["data"] for event in events if event["type"] == "reason.started"), {})
        items = transcript((event["type"], event["data"]) for event in events)
        for item in items:
            item["image_addresses"] = _image_addresses(trial, item.get("image_urls", ()))
        return self.show(
            "trials/one.html",
            trial=trial,
            pack=trial.pack_run.pack,
            is_awaited=not trial.outcome and trial.run.is_active,
            findings=result.findings if hasattr(trial, "detail") else None,
            checks=list(_with_parts(checks)),
            # A template would take `criteria.items` to mean a criterion that is named "items".
            criteria=list(criteria.items()) if criteria else [],
            verdict_runs=result.findings.runs_of_reused_verdicts,
            tiles=trial_tiles(trial.named_scores),
            answer=result.answer.text,
            marked=highlighted(result.answer.text, spans),
            is_raw=request.GET.get("view", "raw" if spans else "") == "raw",
            items=items,
            # Lazy, since a pack may be large, and few trials have a state.
            state_changes=state_changes(
                events, cast("dict[str, str]", SimpleLazyObject(lambda: _pack_texts(trial)))
            ),
            task=next(
                (item["text"] for item in items if item["kind"] == "user" and not item["is_history"]), ""
            ),
            sent=sent,
            tools=sent["tools"] if isinstance(sent.get("tools"), list) else [],
            parameters=list(trial.pack_run.snapshot["model"]["parameters"].items()),
        )


class TrialImage(Page):
    section = "runs"

    def get(self, request: HttpRequest, trial_id: str, key: str) -> HttpResponse:
        image = stored_image(_pack_texts(find_trial(self.org_id, trial_id)).get(key, ""))
        if image is None:
            raise NotFound("This trial's pack has no such image.")
        media_type, content = image
        return HttpResponse(content, content_type=media_type)


class CaseChoice(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    pack: str
    case: str
    model: str | None = None
    cursor: str = Field("0-0", pattern="^[0-9]{1,9}-[0-9]{1,9}$")


class History(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(CaseChoice)
        pack = find_pack(self.org_id, wanted.pack)
        streak = failing_streak(list(trend_runs(pack, wanted.model)[:STREAK_RUNS]), wanted.case)
        stats = list(pack.stats.filter(case=wanted.case).order_by("-last_at"))
        page = self._trials(wanted, pack)
        return self.show(
            "trials/history.html",
            pack=pack,
            case=wanted.case,
            streak=streak,
            cause=changes_between(streak.last_good, streak.first) if streak and streak.last_good else [],
            is_harness_unknown=streak and streak.first.harness == UNKNOWN_HARNESS,
            stats=[row for row in stats if wanted.model in (None, row.model)],
            page=page,
            models=[row.model for row in stats],
            values=request.GET,
        )

    def _trials(self, wanted: CaseChoice, pack: StoredPack) -> Rows[tuple[Trial, PackRun, list[Change]]]:
        """The cursor counts runs, then trials within them, since one run may repeat a case thousands of times."""
        skipped_runs, skipped_trials = map(int, wanted.cursor.split("-"))
        runs = list(trend_runs(pack, wanted.model)[skipped_runs : skipped_runs + HISTORY_RUNS + 1])
        by_id = {run.pk: run for run in runs[:HISTORY_RUNS]}
        changes = {runs[-1 - index].pk: found for index, found in changes_along(runs[::-1]).items()}
        trials = Trial.objects.filter(pack_run__in=by_id, case=wanted.case).order_by(
            "-pack_run__created_at", "repeat"
        )
        trials = trials.annotate(excerpt=Substr("detail__answer", 1, 200))
        found: list[Trial] = list(trials[skipped_trials : skipped_trials + HISTORY_ROWS + 1])
        rows = [
            (each, by_id[each.pack_run_id], changes.get(each.pack_run_id, []) if each.repeat == 1 else [])
            for each in found
        ]
        if len(rows) > HISTORY_ROWS:
            return Rows(rows[:HISTORY_ROWS], f"{skipped_runs}-{skipped_trials + HISTORY_ROWS}")
        return Rows(rows, f"{skipped_runs + HISTORY_RUNS}-0" if len(runs) > HISTORY_RUNS else None)


class Answers(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        if len(chosen := request.GET.getlist("trial")) != 2:
            raise UserError("Go back and tick exactly two trials to compare.")
        trials = sorted(
            (find_trial(self.org_id, each) for each in chosen), key=lambda t: (t.run.created_at, t.pk)
        )
        before, after = (trial.detail.answer if hasattr(trial, "detail") else "" for trial in trials)
        return self.show(
            "trials/answers.html",
            sides=list(zip(trials, side_by_side(before, after), strict=True)),
            trial=trials[1],
            is_same=before == after,
            changes=changes_between(trials[0].pack_run, trials[1].pack_run),
        )
