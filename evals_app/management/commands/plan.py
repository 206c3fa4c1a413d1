import argparse
from textwrap import indent

from django.conf import settings

from evals_app.management import flags
from evals_app.management.local import roster_at_hand
from evals_app.models import StoredPlan
from evals_app.planner import plans
from evals_app.planner.prompt import NoPlan
from evals_app.reports.wording import dollars
from evals_app.statistics.run_verdict import RunVerdict
from harnesses_app.core.actor import Actor
from harnesses_app.lib.repeated_flags import AppendPair, add_flag_warnings
from harnesses_app.lib.text import counted
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand, whole_number
from harnesses_app.management.terminal import note, say, say_json


class Command(ProductCommand):
    help = "Ask a model to split a goal into steps, each for one of your agents. The steps are not run."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.usage = '%(prog)s "GOAL" [options]'
        add = parser.add_argument
        add("goal", metavar="GOAL", help="what the agents should achieve")
        add(
            "--model",
            metavar="PROVIDER/NAME",
            help="the planner (default: AGENTIC_PLANNER_MODEL, else TACKROOM_MODEL)",
        )
        add(
            "--param",
            dest="parameters",
            action=AppendPair,
            default=[],
            type=flags.parameter,
            metavar="KEY=VALUE",
            help="a request parameter, such as temperature=0; repeatable",
        )
        add(
            "--harness-agent",
            dest="agents",
            action="append",
            metavar="ID",
            help="only this agent gets steps; repeatable",
        )
        add(
            "--max-steps",
            type=whole_number(1, plans.MAX_STEPS),
            metavar="N",
            help=f"default: {plans.DEFAULT_STEPS}",
        )
        add(
            "--timeout",
            dest="timeout_s",
            type=whole_number(1, plans.MAX_TIMEOUT_S),
            metavar="S",
            help=f"seconds to wait for the plan (default: {plans.DEFAULT_TIMEOUT_S})",
        )
        add("--json", "--harness-json", action="store_true", help="print the plan as JSON")
        flags.add_source_flags(parser)

    def run(self, options: argparse.Namespace) -> int:
        given = {name: getattr(options, name) for name in plans.PlanRequest.model_fields}
        request = parse(plans.PlanRequest, given | {"parameters": dict(options.parameters)})
        roster = roster_at_hand(options)
        for member in (member for member in roster.values() if member.errors):
            note(f"warning: {member.id} gets no step. {member.errors[0]}")
        try:
            plan = plans.make_plan(Actor.operator(settings.DEFAULT_ORGANISATION_ID), roster, request)
        except NoPlan as error:
            note(f"error: {error}")
            return RunVerdict.FAILED.exit_code if error.was_answered else RunVerdict.INCOMPLETE.exit_code
        if options.json:
            say_json(add_flag_warnings(plans.plan_json(plan), options))
        else:
            _show(plan)
        return 0


def _show(plan: StoredPlan) -> None:
    for number, step in enumerate(plan.steps, 1):
        say(f"{number}. {step['agent_provider_id']}")
        say(indent(step["description"], "   "))
        if step["expected_output"]:
            say(indent(f"Expected output: {step['expected_output']}", "   "))
    for warning in plan.warnings:
        note(f"warning: {warning}")
    hints = counted(plan.hints.count("\n- "), "hint")
    note(f"\nPlanned by {plan.model} with {hints}, {dollars(plan.usage['cost_usd'])}: {plan.pk}")
