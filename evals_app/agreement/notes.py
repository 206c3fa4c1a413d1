"""What a run's agreement comes to, and what to keep in mind about it, in sentences."""

from evals_app.agreement.samples import Basis
from evals_app.models import Run
from harnesses_app.lib.text import Json, counted, in_a_list, percent_in_words

# The judge is called lenient or strict if its pass rate lies further than this outside the interval.
NOTABLE_GAP = 0.02
LOW_AGREEMENT = 0.8


def summary_of(document: Json, run: Run) -> str:
    if run.is_active:
        return "This run is still going. Its judge can be checked once it has ended."
    if not document["judged"]:
        return "No trial of this run has a judge's verdict, so there is no judge to check."
    if needed := document["labels_needed"]:
        if document["labelled"]:
            return (
                f"Too few labels to tell. This run has {document['labelled']:,}, and needs {needed:,} more."
            )
        if document["chosen"]:
            return (
                "Too few labels to tell. Those so far were not drawn at random from this run, "
                f"so it needs {needed:,} more from review."
            )
        return (
            f"Too few labels to tell. This run needs {counted(needed, 'label')} on answers drawn at random."
        )
    if document["corrected_pass_rate"] is None:
        return "Every judged trial ended in an error, so there is no pass rate to correct."
    judged = f"With the judge, {percent_in_words(document['judge_pass_rate'])} of the trials pass."
    corrected = percent_in_words(document["corrected_pass_rate"])
    by_people = f"{corrected} do" if document["basis"] == Basis.ALL else f"about {corrected} would"
    return " ".join(filter(None, [fault_of(document), judged, f"With people's labels, {by_people}."]))


def fault_of(document: Json) -> str:
    """What the figures show to be wrong with the judge, if anything."""
    if document["interval"] is None:
        return ""
    low, high = document["interval"]
    if document["judge_pass_rate"] > high + NOTABLE_GAP:
        return "The judge is too lenient."
    if document["judge_pass_rate"] < low - NOTABLE_GAP:
        return "The judge is too strict."
    # Its two kinds of mistake can cancel out in the pass rate.
    return "The judge often disagrees with people." if document["agreement"] < LOW_AGREEMENT else ""


def warnings_on(document: Json) -> list[str]:
    """Reasons to trust the figures less than they suggest."""
    warnings = []
    if earlier := document["earlier_labels"]:
        which = "The labels" if earlier == document["labelled"] else f"{earlier:,} of the labels"
        warnings.append(
            f"{which} came from before this rubric or judge. Agreement on labels that a rubric was tuned on "
            "flatters it, so only fresh labels count for its standing."
        )
    never_failing = sum(not rubric["can_fail"] for rubric in document["rubrics"])
    if never_failing and not document["can_fail"]:
        warnings.append("This judge cannot fail an answer, because no score has a minimum. Set `min_score`.")
    elif never_failing:
        warnings.append(
            f"{counted(never_failing, 'rubric')} cannot fail an answer, for lack of a `min_score`."
        )
    return warnings


def notes_on(document: Json) -> list[str]:
    """What the figures count, and what they leave out."""
    notes, chosen = [], document["chosen"]
    if document["basis"] == Basis.SOURCE:
        notes.append(
            "The labels were drawn in a run that this one regrades, and have the weights of that draw. "
            "Once review has drawn enough in this run, those take their place."
        )
        if chosen:
            notes.append(f"The figures leave out {counted(chosen, 'label')} from outside that draw.")
    elif chosen:
        notes.append(
            f"The figures leave out {counted(chosen, 'label')} that review did not draw in this run. "
            "Such labels count once every judged trial has one."
        )
    if failed := document["failed_anyway"]:
        notes.append(
            f"{counted(failed, 'trial')} failed a check or gave no usable answer. "
            "Such a trial is a fail in both pass rates, whatever the judge or a label says."
        )
    if left_out := _left_out_in_words(document["left_out"]):
        notes.append(f"Left out of the pass rates: {left_out}.")
    return notes


def _left_out_in_words(counts: Json) -> str:
    nouns = {
        "errors": "error",
        "skipped": "skipped trial",
        "unfinished": "unfinished trial",
        "unjudged": "unjudged trial",
    }
    return in_a_list([counted(counts[name], noun) for name, noun in nouns.items() if counts[name]])
