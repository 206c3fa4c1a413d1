"""A code check gets the arguments that it names, and says whether the answer passes."""

MOST_WORDS = 60


def is_brief(answer: str) -> dict[str, object]:
    words = len(answer.split())
    return {
        "pass": words <= MOST_WORDS,
        "score": min(MOST_WORDS / max(words, 1), 1),
        "reason": f"{words} words, where {MOST_WORDS} are allowed",
    }
