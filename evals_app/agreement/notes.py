"""What a run's agreement comes to, and what to keep in mind about it, in sentences."""

from evals_app.agreement.samples import Basis
from evals_app.models import Run
from harnesses_app.lib.text import Json, counted, percent_in_words


def summary_of(document: Json, run: Run) -> str:
    if run.is_active:
        return "This run is still going. Its judge can be checked once it has ended."
    if not document["judged"]:
        return "No trial of this run has a judge's verdict, so there is no judge to check."
    if needed := document["labels_needed"]:
        if document["labelled"]:
            return f"Too few labels to tell. It has {document['labelled']:,}, and needs {needed:,} more."
        return f"Too few labels to tell. It needs {counted(needed, 'label')} on answers drawn at random."
    if document["corrected_pass_rate"] is None:
        return "Every judged trial ended in an error, so there is no pass rate to correct."
    judged, corrected = (
        percent_in_words(document[name]) for name in ("judge_pass_rate", "corrected_pass_rate")
    )
    low, high = document["interval"]
    if document["basis"] == Basis.ALL:
        return f"With the judge, {judged} of the trials pass. With people's labels, {corrected} do."
    estimate = f"With the judge, {judged} of the trials pass. With people's labels, about {corrected} would."
    if document["judge_pass_rate"] > high:
        return f"The judge is too lenient. {estimate}"
    if document["judge_pass_rate"] < low:
        return f"The judge is too strict. {estimate}"
    return estimate


def notes_on(document: Json) -> list[str]:
    if not document["judged"]:
        return []
    notes = []
    is_borrowed = document["basis"] == Basis.SOURCE
    if is_borrowed:
        notes.append(
            "These labels were drawn in the run that this one regrades, and have the weights of that draw."
        )
    if earlier := document["earlier_labels"]:
        which = "The labels" if earlier == document["labelled"] else f"{earlier:,} of the labels"
        notes.append(
            f"{which} came from before this rubric or judge. Agreement on labels that a rubric was tuned on "
            "flatters it, so only fresh labels count for its standing."
        )
    if not document["can_fail"]:
        notes.append("This judge cannot fail an answer, because no score has a minimum. Set `min_score`.")
    elif (never := sum(not rubric["can_fail"] for rubric in document["rubrics"])) > 0:
        notes.append(f"{counted(never, 'rubric')} cannot fail an answer, for lack of a `min_score`.")
    if chosen := document["chosen"]:
        notes.append(
            f"The figures leave out {counted(chosen, 'label')} that review did not draw. "
            "Such labels count once every judged trial has one."
        )
    if failed := document["failed_anyway"]:
        notes.append(
            f"{counted(failed, 'trial')} failed a check or gave no usable answer. "
            "Such a trial is a fail in both pass rates, whatever the judge or a label says."
        )
    if left_out := _left_out_in_words(document["left_out"]):
        notes.append(f"Neither pass rate counts {left_out}.")
    return notes


def _left_out_in_words(counts: Json) -> str:
    nouns = {
        "errors": "error",
        "skipped": "skipped trial",
        "unfinished": "unfinished trial",
        "unjudged": "unjudged trial",
    }
    parts = [counted(counts[name], noun) for name, noun in nouns.items() if counts[name]]
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} or {parts[-1]}"
