"""Planning from the files at hand, for a command that will do the work itself."""

import argparse
from dataclasses import replace

from django.conf import settings

from evals_app.management import flags
from evals_app.packs.discovery import discover
from evals_app.packs.problems import listing
from evals_app.preflight.plan import RunPlan, check_runnable_here, plan_run
from evals_app.preflight.references import Resolver
from evals_app.preflight.roster import Roster, local_roster
from evals_app.preflight.selection import Subject, select_packs
from evals_app.trials.snapshot import RunOptions
from harnesses_app.management.terminal import note
from harnesses_app.registry.lookup import Registry


def roster_at_hand(options: argparse.Namespace) -> Roster:
    library = discover(flags.sources(options), may_be_empty=True, with_packs=False)
    return local_roster(library, Registry(settings.DEFAULT_ORGANISATION_ID))


class LocalPacks:
    def __init__(self, options: argparse.Namespace) -> None:
        self._registry = Registry(settings.DEFAULT_ORGANISATION_ID)
        self._library, self._is_strict = discover(flags.sources(options)), options.strict
        self.subjects, doubts = select_packs(
            self._library, flags.agent_ids(options), self._registry, strict=options.strict
        )
        self._doubts = listing(doubts)

    def plan(self, options: RunOptions) -> RunPlan:
        subjects = self._with_agent(options.agent) if options.agent else self.subjects
        plan = plan_run(self._registry, subjects, options)
        check_runnable_here(plan)
        plan.warnings[:0] = self._doubts
        return plan

    def _with_agent(self, name: str) -> list[Subject]:
        problems = self._library.problems
        known = set(problems.all)
        agent = Resolver(self._library, self._registry).other_agent(name)
        problems.check(strict=self._is_strict)
        self._doubts += listing([problem for problem in problems.all if problem not in known])
        return [replace(subject, agent=agent) for subject in self.subjects]

    def warn(self, *plans: RunPlan) -> None:
        for warning in dict.fromkeys(warning for plan in plans for warning in plan.warnings):
            note(warning if warning in self._doubts else f"warning: {warning}")
