"""Recording where a run's calls go, which its snapshot does not hold.

An address often comes from the environment of whoever works the run, and the texts that Tackroom adds come from
its release. Each pack run keeps a digest of both for each of its models, so that `--reuse` can tell a change.
"""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q

from evals_app.grading import judge
from evals_app.grading.outcomes import GRADED
from evals_app.models import PackRun, Run
from evals_app.runs.lifecycle import ONLY_GRADING_FAILED
from evals_app.runs.store import lock_run
from evals_app.trials import simulated_user
from evals_app.trials.digests import json_digest
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.snapshot import Snapshot
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.table import Provider

AGENT = "agent"
# Stands for a digest if calls went to more than one address, or to one that was not recorded. It matches nothing.
UNKNOWN = ""


def judge_key(choice: ModelChoice) -> str:
    return f"judge {choice.label}"


def user_key(choice: ModelChoice) -> str:
    return f"user {choice.label}"


def endpoint_digests(snapshot: Snapshot, providers: Mapping[str, Provider]) -> dict[str, str]:
    """As they are in this process, for the agent and for each judge and simulated user."""
    digests = _judge_digests(snapshot, providers)
    for choice in snapshot.user_models.values():
        digests[user_key(choice)] = _digest(choice, providers, simulated_user.ROLE)
    setup = merge(snapshot.layers)
    guidance = [capability.guidance for capability in setup.capabilities]
    tools = [tool.as_json() for tool in setup.builtin_tools.values()]
    return digests | {AGENT: _digest(snapshot.model, providers, [guidance, tools])}


def _judge_digests(snapshot: Snapshot, providers: Mapping[str, Provider]) -> dict[str, str]:
    texts = [judge.INSTRUCTIONS, judge.ABOUT_TOOL_CALLS, judge.UNKNOWN_CALLS, judge.REPLY_FORMAT]
    return {judge_key(choice): _digest(choice, providers, texts) for choice in snapshot.judges.values()}


def _digest(choice: ModelChoice, providers: Mapping[str, Provider], texts: object) -> str:
    try:
        endpoint = choice.endpoint(providers)
    except UserError:
        return UNKNOWN
    return json_digest([endpoint.url, endpoint.protocol, texts])


def record_endpoints(run: Run, packs: Mapping[int, FrozenPack], providers: Mapping[str, Provider]) -> None:
    """Call this before working the run. `packs` is keyed by the ids of its pack runs."""
    digests_of = _judge_digests if run.only_grades else endpoint_digests
    present = {pk: digests_of(frozen.snapshot, providers) for pk, frozen in packs.items()}
    stored = run.pack_runs.values_list("pk", "endpoints")
    if all(present[pk].items() <= (endpoints or {}).items() for pk, endpoints in stored):
        return
    with transaction.atomic():
        run = lock_run(run.pk)
        for pack_run in run.pack_runs.only("run", "endpoints"):
            pack_run.endpoints = _merged(run, pack_run, present[pack_run.pk])
            pack_run.save(update_fields=["endpoints"])


def _merged(run: Run, pack_run: PackRun, present: dict[str, str]) -> dict[str, str] | None:
    stored: dict[str, str] | None = pack_run.endpoints
    kept = Q(outcome__in=GRADED) | Q(is_answered=True) | ONLY_GRADING_FAILED
    has_answers = run.may_reuse or pack_run.trials.filter(kept).exists()
    if stored is None:
        # Answers without a record come from an earlier release.
        return None if has_answers else present
    if not has_answers and run.worked_by == Run.WorkedBy.CLI:
        # As when a run is retried at the right address. Workers differ: another may have calls in flight.
        return present
    return stored | {key: new if stored.get(key, new) == new else UNKNOWN for key, new in present.items()}
