"""What a planner is told about failing agents. Outside planners parse these headings and lines."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from django.db.models import F, Q

from evals_app.grading.outcomes import Outcome
from evals_app.health.totals import by_agent, standing
from evals_app.models import CaseStats, PackRun, StoredPack
from evals_app.models.runs import STATS_PURPOSES
from evals_app.preflight.roster import Roster, own_layers
from evals_app.trends.removals import case_names
from evals_app.trials.snapshot import Snapshot
from harnesses_app.lib.environment import switch, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import counted
from harnesses_app.models import Agent, Status
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import inherited_model

MOST_CASES, MOST_AGENTS = 8, 12
# Fewer graded trials than this say too little to call a rate low.
ENOUGH_RUNS = 3
ALL_HINTS = "AGENTIC_LEARNING"
PACK_HINTS = "AGENTIC_USER_HARNESS_FEED_PLANNER"
HEALTH_HINTS = "AGENTIC_HARNESS_FEED_PLANNER"


class _Line(NamedTuple):
    agent_id: str
    case: str
    text: str


def switched_off() -> list[str]:
    return [name for name in (ALL_HINTS, PACK_HINTS, HEALTH_HINTS) if not switch(name, default=True)]


def planner_hints(registry: Registry, roster: Roster) -> str:
    """Empty, or text to append to a prompt as it is."""
    if ALL_HINTS in (off := switched_off()):
        return ""
    gone = _retired_agents(registry.org_id, roster)
    health = "" if HEALTH_HINTS in off else _health_hint(registry.org_id, roster, gone)
    return health + ("" if PACK_HINTS in off else _pack_hint(registry, roster, gone))


def failing_agents(registry: Registry, roster: Roster) -> dict[str, str]:
    """What is wrong with each agent that would be hinted at, if hints had no limit and no switch."""
    gone = _retired_agents(registry.org_id, roster)
    faults: dict[str, list[str]] = defaultdict(list)
    for name, tiers in by_agent(registry.org_id).items():
        if standing(tiers).is_failing:
            faults[name].append("a health check")
    troubled = list(_troubled(registry, roster, gone))
    errors = Counter(row.pack.agent_id for row in troubled if row.window[-1][2] == Outcome.ERROR)
    for name, cases in Counter(row.pack.agent_id for row in troubled).items():
        aside = f" ({errors[name]:,} with an error)" if errors[name] else ""
        faults[name].append(f"{counted(cases, 'case')} of its pack{aside}")
    return {name: " and ".join(found) for name, found in faults.items() if name not in gone}


def _retired_agents(org_id: str, roster: Roster) -> set[str]:
    retired = Agent.objects.filter(org=org_id).exclude(status=Status.ACTIVE)
    return set(retired.values_list("name", flat=True)) - roster.keys()


def _health_hint(org_id: str, roster: Roster, gone: set[str]) -> str:
    rows = [standing(tiers) for name, tiers in by_agent(org_id).items() if name not in gone]
    lines = [
        _Line(row.agent_id, "", f"- {row.agent_id} (tier={row.tier}, profile={row.last_profile})")
        for row in rows
        if row.is_failing
    ]
    advice = "These agents failed a health check, and have not passed one as demanding since. Avoid them."
    return _section("Harness health (local)", advice, _first(lines, MOST_AGENTS, roster))


def _pack_hint(registry: Registry, roster: Roster, gone: set[str]) -> str:
    failures, weak = [], []
    for row in _troubled(registry, roster, gone):
        agent_id, tally = row.pack.agent_id, f"{row.rolling_passes}/{row.rolling_runs}"
        # The window holds errors and no skips, so neither lets a broken agent look sound.
        if row.window[-1][2] != Outcome.PASS:
            failures.append(_Line(agent_id, row.case, f"- {agent_id}/{row.case} (last fail; {tally} pass)"))
        else:
            weak.append(_Line(agent_id, row.case, f"- {agent_id}/{row.case} ({tally} pass rate)"))
    body = []
    for title, lines in (("Recent failures:", failures), ("Low pass rate:", weak)):
        body += [title, *_first(lines, MOST_CASES, roster)] if lines else []
    advice = "For work like these scenarios, choose another agent, or have this one tested again first."
    return _section("User harness scenarios (local)", advice, body)


def _section(heading: str, advice: str, body: list[str]) -> str:
    return "\n".join(["", "", f"## {heading}", advice, *body, ""]) if body else ""


def _first(lines: list[_Line], most: int, roster: Roster) -> list[str]:
    """In order of key. Agents take turns, so one with many lines hides no other.

    Agents from some other catalog never crowd out those that can be given work.
    """
    ordered = sorted(lines, key=lambda line: f"{line.agent_id}::{line.case}")
    turns: Counter[str] = Counter()
    priorities = {}
    for line in ordered:
        priorities[line] = (line.agent_id not in roster, turns[line.agent_id])
        turns[line.agent_id] += 1
    kept = set(sorted(ordered, key=priorities.__getitem__)[:most])
    return [line.text for line in ordered if line in kept]


def _troubled(registry: Registry, roster: Roster, gone: set[str]) -> Iterator[CaseStats]:
    """Only on each agent's own model, and only cases that its pack still has."""
    is_weak = Q(rolling_runs__gte=ENOUGH_RUNS, rolling_runs__gt=2 * F("rolling_passes"))
    rows = CaseStats.objects.filter(is_weak | ~Q(last_outcome=Outcome.PASS), pack__org=registry.org_id)
    rows = rows.filter(removed="", is_cleared=False)
    by_pack: dict[StoredPack, list[CaseStats]] = defaultdict(list)
    for row in rows.select_related("pack").defer("pack__problems", "pack__domain_context"):
        is_low = row.rolling_runs >= ENOUGH_RUNS and row.rolling_runs > 2 * row.rolling_passes
        if row.window and (is_low or row.window[-1][2] != Outcome.PASS) and row.pack.agent_id not in gone:
            by_pack[row.pack].append(row)
    for pack, found in by_pack.items():
        pack_runs = pack.pack_runs.filter(run__purpose__in=STATS_PURPOSES)
        if latest := pack_runs.order_by("-created_at").first():
            model, cases = _own_model(registry, roster, latest), _cases(pack, latest)
            yield from (row for row in found if row.model == model and row.case in cases)


def _own_model(registry: Registry, roster: Roster, latest: PackRun) -> str:
    """For an agent that is not at hand, its latest run says. One that names no model has the default, or its last."""
    member = roster.get(latest.pack.agent_id)
    agent, layers = member and member.agent, Snapshot.model_validate(latest.snapshot).layers
    with suppress(UserError):
        if own := inherited_model(own_layers(registry.org_id, agent) if agent else layers):
            return own.label
        if default := variable("TACKROOM_MODEL"):
            return registry.parse(default, (agent and agent.provider) or "openai").label
    return latest.model


def _cases(pack: StoredPack, latest: PackRun) -> set[str]:
    current = pack.current
    if current and (current.pk == latest.version_id or current.created_at > latest.created_at):
        return case_names(current)
    return case_names(latest.version)
