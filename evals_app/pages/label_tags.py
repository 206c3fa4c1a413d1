"""The label form and history that any page can show beside a trial."""

from django import template

from evals_app.labels.criteria import criteria_of_trial
from evals_app.labels.giving import MAX_NOTE, may_undo
from evals_app.labels.lookup import label_history
from evals_app.models import Trial
from harnesses_app.lib.text import Json

register = template.Library()


@register.inclusion_tag("labels/controls.html", takes_context=True)
def label_controls(context: template.Context, trial: Trial) -> Json:
    """It has forms of its own, so do not put it inside one."""
    actor = context["actor"]
    rows = [
        {"label": label, "state": state, "can_undo": state == "in_force" and may_undo(actor, label)}
        for label, state in label_history(trial)
    ]
    can_label = actor.can("editor") and bool(trial.answer_key)
    return {
        "trial": trial,
        "actor": actor,
        "current": [row for row in rows if row["state"] == "in_force"],
        "earlier": [row for row in rows if row["state"] != "in_force"],
        "can_label": can_label,
        "criteria": criteria_of_trial(trial) if can_label else [],
        "max_note": MAX_NOTE,
        "refusal": context.get("label_refusal"),
        "typed": context.get("label_typed", {}),
    }
