"""What would settle a comparison that has no verdict, where running its remaining trials would not."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Study, Trial
from evals_app.runs.study_inputs import is_for_study
from evals_app.studies.conclusion import NOT_COMPARED, some_names
from evals_app.studies.requests import CURRENT, DEFAULT_REPEAT, PINNED, is_side
from evals_app.studies.rules import EVERY_SCORE, GateRules
from evals_app.studies.sequential.evidence import has_tolerance
from evals_app.studies.sides import SIDE_NAMES
from evals_app.studies.unfinished import ungraded
from evals_app.trials.snapshot import MAX_REPEAT
from harnesses_app.lib.text import Json, counted


class Step(NamedTuple):
    text: str
    label: str
    address: str


def next_steps(study: Study, *, can_resume: bool) -> list[Step]:
    if study.verdict != "incomplete":
        return []
    steps = [*_for_stored_sides(study), *_for_findings(study, study.result)] if study.result else []
    if can_resume and not study.is_draft and _may_recur(study):
        text = "Finishing uses the same setup. If that is at fault, as with a mistyped model, correct it and start again."
        steps.append(Step(text, "Set up a new comparison", form_like(study)))
    if steps or can_resume:
        return steps
    if study.is_draft:
        return [
            Step("It tested an unsaved draft. Test that again from its editor.", "Harnesses", "/harnesses")
        ]
    return [Step("Going on would not change this result.", "Set up a new comparison", form_like(study))]


def _may_recur(study: Study) -> bool:
    """Whether a trial of its own ended in a way that the frozen setup may be to blame for."""
    with_skips = study.runs.filter(skipped__gt=0)
    skips = Trial.objects.filter(run__in=with_skips, outcome=Outcome.SKIP, error_code="judge_off")
    return study.runs.filter(errors__gt=0).exists() or skips.exists()


def _for_stored_sides(study: Study) -> Iterator[Step]:
    """A comparison never changes a run that it did not make."""
    for name in SIDE_NAMES:
        cases = [case for case in (study.result or {})["cases"] if case["candidate"] and case[name]]
        if study.sides[name]["is_live"] or not any(case[name]["ungraded"] for case in cases):
            continue
        runs = Run.objects.filter(pack_runs__in=study.sides[name]["pack_runs"]).defer("warnings").distinct()
        for run in filter(ungraded, runs):
            said = f"The {name} is a stored run with {counted(ungraded(run), 'ungraded trial')}"
            if run.is_history or is_for_study(run):
                address = form_like(study, **{name: _setup(study, name)})
                yield Step(
                    f"{said}, which cannot be redone from here.", "Compare with its setup, run now", address
                )
            else:
                text = f"{said}. Retry that run, then come back to finish this comparison."
                yield Step(text, f"Open the {name}'s run", f"/runs/{run.pk}")


def _for_findings(study: Study, result: Json) -> Iterator[Step]:
    def blocking(*states: str) -> list[Json]:
        return [case for case in result["cases"] if case["is_blocking"] and case["state"] in states]

    def names(cases: list[Json]) -> str:
        return some_names([case["name"] for case in cases])

    failures = f"/runs/{study.candidate_run_id}?outcome=fail"
    if cases := blocking(*(state for state in NOT_COMPARED if state != "ungraded")):
        yield Step(
            f"The baseline has nothing to compare {names(cases)} with. Fix what fails and compare again, "
            "or pin a run that has the same cases and checks as the new baseline.",
            "See the failures",
            failures,
        )
    stored = {name: _setup(study, name) for name in SIDE_NAMES if not study.sides[name]["is_live"]}
    if cases := blocking("drifted"):
        yield Step(
            f"The baseline's own setup now fails {names(cases)}, so its stored trials are out of date.",
            "Compare with both sides run now",
            form_like(study, **stored),
        )
    elif stored and (cases := [case for case in blocking("unconfirmed") if not _has_ungraded(case)]):
        yield Step(
            f"The stored trials cannot confirm or clear the fall of {names(cases)}. Fresh trials of both sides can.",
            "Compare with both sides run now",
            form_like(study, **stored),
        )
    if result["compared"] and not result["candidate"]["pass_rate"]:
        yield Step("A candidate that passes nothing never gets a good verdict.", "See why it fails", failures)
    if any(each["is_blocking"] and each["limit_state"] == "unchecked" for each in result.get("measures", ())):
        more = {}
        if not has_tolerance(study):
            more["repeat"] = min(max(2 * study.options["repeat"], DEFAULT_REPEAT), MAX_REPEAT)
        yield Step(
            "A limit needs known figures on both sides, and enough trials. Change it, or leave it out.",
            "Set up the comparison again",
            form_like(study, **more),
        )


def _has_ungraded(case: Json) -> bool:
    return any(tally and tally["ungraded"] for tally in (case[f"{name}_recheck"] for name in SIDE_NAMES))


def _setup(study: Study, name: str) -> str:
    """The side's model and harness as settings, if all its packs share them."""
    pack_runs = PackRun.objects.filter(pk__in=study.sides[name]["pack_runs"])
    setups = set(pack_runs.values_list("model", "harness"))
    if len(setups) != 1:
        return CURRENT
    settings = zip(("model", "harness"), setups.pop(), strict=True)
    return ",".join(f"{key}={value}" for key, value in settings if value) or CURRENT


def form_like(study: Study, **changes: object) -> str:
    """The address of the form for a new comparison, filled in as this study was."""
    rules, options = GateRules(**study.rules), study.options
    shares = {
        name: getattr(rules, name) for name in ("tolerance", "max_cost_increase", "max_latency_increase")
    }
    drops = (
        f"{name}={drop:g}".removeprefix(f"{EVERY_SCORE}=") for name, drop in rules.max_score_drop.items()
    )
    values = {
        **{name: _as_typed(study, name) for name in SIDE_NAMES},
        "pack": study.packs[0] if len(study.packs) == 1 else None,
        "repeat": None if has_tolerance(study) or study.kind != Study.Kind.COMPARISON else options["repeat"],
        "judge_model": options.get("judge_model"),
        **{name: ", ".join(options[name]) for name in ("scenarios", "tags")},
        **{name: f"{100 * share:g}%" for name, share in shares.items() if share is not None},
        "max_score_drop": ", ".join(drops),
        **{name: options[name] for name in ("max_trials", "max_cost")},
    }
    return "/comparisons?" + urlencode({name: value for name, value in (values | changes).items() if value})


def _as_typed(study: Study, name: str) -> str:
    side = study.sides[name]
    label: str = side["label"]
    if label == PINNED or (side["is_live"] and is_side(label) and label != "last"):
        return label
    if side.get("source_run_ids"):
        return str(side["source_run_ids"][0])
    if not side["is_live"]:
        return str(getattr(study, f"{name}_run_id"))
    return _setup(study, name)
