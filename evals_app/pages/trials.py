"""One trial, with its checks, answer and transcript."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from evals_app.grading.findings import Check
from evals_app.models import PackVersion, Run, StoredPack, Trial
from evals_app.packs.pack import IMAGE_KEY_PREFIX
from evals_app.packs.placeholders import fill
from evals_app.packs.scenarios.images import stored_image
from evals_app.pages.scenario_view import editor_address
from evals_app.pages.scores import criteria_rows, trial_tiles
from evals_app.pages.state_changes import state_changes
from evals_app.pages.task_excerpts import description_of
from evals_app.pages.trial_list import TrialList
from evals_app.runs.case_index import case_index
from evals_app.runs.queries import current_result, find_trial, trial_search
from evals_app.trials.opening import IMAGE_URL_PREFIX
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.transcript import transcript

TRIALS_PER_SECOND_OF_WAIT = 20_000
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


def refresh_seconds(run: Run) -> int:
    """Each refresh of a live page reads all the run's trials, so a huge run's page waits longer."""
    return 1 + run.trial_count // TRIALS_PER_SECOND_OF_WAIT


def trial_context(trial: Trial, trials: TrialList, request: HttpRequest) -> Json:
    """For trials/body.html, which is a trial's own page and also the pane beside its run's list."""
    result = current_result(trial)
    events = result.answer.events
    checks = sorted(result.findings.checks, key=lambda check: check.passed)
    spans = [span for check in checks if not check.passed for span in check.spans or ()]
    sent: Json = next((event["data"] for event in events if event["type"] == "reason.started"), {})
    items = _transcript(trial, events, result.answer.text)
    case = trials.search.indexes[trial.pack_run_id].cases[trial.position]
    return {
        "trial": trial,
        "pack": trial.pack_run.pack,
        "steps": trials.steps(),
        "filters": trials.filters,
        "is_awaited": not trial.outcome and trial.run.is_active,
        "findings": result.findings if hasattr(trial, "detail") else None,
        "checks": list(_with_parts(checks)),
        "criteria": criteria_rows(result.findings.judgement),
        "verdict_runs": result.findings.runs_of_reused_verdicts,
        "tiles": trial_tiles(trial.named_scores),
        "answer": result.answer.text,
        "marked": highlighted(result.answer.text, spans),
        "is_raw": request.GET.get("view", "raw" if spans else "") == "raw",
        "items": items,
        # Lazy, since a pack may be large, and few trials have a state.
        "state_changes": state_changes(
            events, cast("dict[str, str]", SimpleLazyObject(lambda: _pack_texts(trial)))
        ),
        "case": case,
        "description": description_of(case).strip(),
        "later_turns": [fill(turn, case.inputs) for turn in case.scenario.turns],
        "editor_address": _editor_address(trial.pack_run.pack, case.scenario.id),
        "task": next((item["text"] for item in items if item.get("is_task")), ""),
        "sent": sent,
        "tools": sent["tools"] if isinstance(sent.get("tools"), list) else [],
        "parameters": list(trial.pack_run.snapshot["model"]["parameters"].items()),
    }


def _transcript(trial: Trial, events: list[Json], answer: str) -> list[Json]:
    """The page shows the task and the answer first, so the transcript is told which messages they are."""
    items = transcript((event["type"], event["data"]) for event in events)
    for item in items:
        item["image_addresses"] = _image_addresses(trial, item.get("image_urls", ()))
    asked = [item for item in items if item["kind"] == "user" and not item["is_history"]]
    replies = [item for item in items if item["kind"] == "agent" and not item["is_history"]]
    if asked:
        asked[0]["is_task"] = True
    if replies and answer.strip() and replies[-1]["text"].strip() == answer.strip():
        replies[-1]["is_answer"] = True
    return items


def _editor_address(pack: StoredPack, scenario_id: str) -> str | None:
    """None unless the console's pack still has that scenario."""
    current = PackVersion.objects.filter(pk=pack.current_id or 0).only("digest").first()
    scenario = case_index(current).scenarios.get(scenario_id) if current else None
    if scenario is None or not scenario.file:
        return None
    return editor_address(pack, f"scenarios/{scenario.file}")


class OneTrial(Page):
    section = "runs"

    def get(self, request: HttpRequest, trial_id: str) -> HttpResponse:
        trial = find_trial(self.org_id, trial_id)
        trials = TrialList(trial_search(trial.run), request.GET, trial)
        context = trial_context(trial, trials, request)
        return self.show("trials/one.html", every=1 + refresh_seconds(trial.run), **context)


class TrialImage(Page):
    section = "runs"

    def get(self, request: HttpRequest, trial_id: str, key: str) -> HttpResponse:
        image = stored_image(_pack_texts(find_trial(self.org_id, trial_id)).get(key, ""))
        if image is None:
            raise NotFound("This trial's pack has no such image.")
        media_type, content = image
        return HttpResponse(content, content_type=media_type)
