"""An explanation, as lines of text."""

from evals_app.reports.comparisons import remarks
from evals_app.reports.score_wording import study_standing
from evals_app.studies.conclusion import p_in_words
from evals_app.studies.explain import in_words
from harnesses_app.lib.text import Json, clip, counted


def evidence_in_words(cause: Json) -> str:
    without, with_it, others = (
        "{passes} of {trials}".format(**cause["evidence"][name]) for name in ("without", "with", "all_others")
    )
    return (
        f"On fresh trials, {', '.join(cause['cases'])} passed {without} as in the good run, {with_it} with only this "
        f"({p_in_words(cause['evidence']['p_value'])}), and {others} with only the other changes."
    )


def cause_groups(result: Json) -> list[list[Json]]:
    groups: dict[tuple[str, int], list[Json]] = {}
    for cause in result["causes"]:
        groups.setdefault((cause["pack"], cause["group"]), []).append(cause)
    return list(groups.values())


def change_lines(changes: list[Json]) -> list[str]:
    if not changes:
        return []
    heading = f"{counted(len(changes), 'change')} between the runs:"
    return ["", heading, *(f"  - {in_words(change)}" for change in changes)]


def _other_change_lines(changes: list[Json]) -> list[str]:
    if not changes:
        return []
    return ["", "Also changed, but cannot be tried:", *(f"  - {change['text']}" for change in changes)]


def explanation_lines(result: Json) -> list[str]:
    lines = remarks(result)
    for group in cause_groups(result):
        lines += ["", "Cause:" if len(group) == 1 else "Cause, only together:"]
        for cause in group:
            lines.append(f"  {in_words(cause)}")
            for sign, text in (("-", cause["before"]), ("+", cause["after"])):
                lines += [f"    {sign} {line}" for line in clip(text or "", 2000).splitlines()]
        lines.append(f"  {evidence_in_words(group[0])}")
    return [
        *lines,
        *change_lines(result["changes"]),
        # Explanations that earlier releases stored do not have the key.
        *_other_change_lines(result.get("other_changes", [])),
        "",
        f"{counted(result['trials'], 'trial')} were run to find out.",
        *study_standing(result),
    ]
