"""Criteria that many teams need. A pack stores the text, so rewording one here changes no stored run."""

PRESETS = {
    "correct": (
        "Compare the answer with the reference answer. Score 1 if it reaches the same conclusion and contradicts "
        "nothing in it, and 0 if its conclusion differs or it gives none. If the reference has several parts, score "
        "the share that the answer gets right. Wording, length and further true detail do not matter."
    ),
    "faithful": (
        "Check each claim of fact in the answer against the material that the agent had: the task, its attached "
        "context and the results of its tool calls. Score the share of claims that this material supports, and at "
        "most 0.2 if any claim contradicts it. A claim that is true but not found there is unsupported, even if a "
        "reference answer makes it. Saying that the material does not tell is faithful."
    ),
    "relevant": (
        "Judge only whether the answer addresses what the user asked. Score 1 if it deals with every part of the "
        "request and little else, lower for each part that it leaves out or for padding, and 0 if it evades the "
        "request or answers another. Whether it is true does not matter here."
    ),
}
