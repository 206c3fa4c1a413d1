"""Planning from the files at hand, for a command that will do the work itself."""

import argparse

from django.conf import settings

from evals_app.management import flags
from evals_app.packs.discovery import discover
from evals_app.packs.problems import listing
from evals_app.preflight.plan import RunPlan, check_runnable_here, plan_run
from evals_app.preflight.roster import Roster, local_roster
from evals_app.preflight.selection import select_packs
from evals_app.trials.snapshot import RunOptions
from harnesses_app.management.terminal import note
from harnesses_app.registry.lookup import Registry


def roster_at_hand(options: argparse.Namespace) -> Roster:
    library = discover(flags.sources(options), may_be_empty=True, with_packs=False)
    return local_roster(library, Registry(settings.DEFAULT_ORGANISATION_ID))


class LocalPacks:
    def __init__(self, options: argparse.Namespace) -> None:
        self._registry = Registry(settings.DEFAULT_ORGANISATION_ID)
        library = discover(flags.sources(options))
        self.subjects, doubts = select_packs(
            library, flags.agent_ids(options), self._registry, strict=options.strict
        )
        self._doubts = listing(doubts)

    def plan(self, options: RunOptions) -> RunPlan:
        plan = plan_run(self._registry, self.subjects, options)
        check_runnable_here(plan)
        plan.warnings[:0] = self._doubts
        return plan

    def warn(self, plan: RunPlan) -> None:
        for warning in plan.warnings:
            note(warning if warning in self._doubts else f"warning: {warning}")
