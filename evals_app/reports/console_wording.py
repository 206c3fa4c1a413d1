"""Results and warnings are stored once, in the terminal's words. Pages show them without flags and commands."""

import re

_REWORDINGS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"--allow-skips forgave (.*?) that had no credentials", r"\1 that had no credentials were left out"),
        (r"with --repeat (\d+) or more", r"with \1 or more repeats"),
        (r"Set (one|a model's) with `tackroom models add`, or limit", "Have the operator set one, or limit"),
        (r"Set a model's with `tackroom models add`", "The operator can set a model's price"),
        (r" \(--judge-model\)", ""),
        (r", with --judge-model or optional_eval\.model", " here, or in the rubric"),
        (r"Get new answers with `tackroom run`", "Start a new run to get new answers"),
        (r"Start one with `tackroom run`", "Start one first"),
        (r"`tackroom runs list` shows their ids", "Each run's page has its id in the heading"),
        (r"Pin one with `tackroom runs pin RUN`, or on its page", "Pin one on its page"),
        (r"`tackroom health` makes a new one", "Start a new one from the Health page"),
        (r"that was made without --reuse", "that reused nothing"),
        (r"as in --baseline model=", "with a baseline such as model="),
        (r"or use `tackroom compare`", "or start a comparison"),
        (r"go on with `tackroom compare --resume \w+`", "go on from the comparison's page"),
        # Not an id that was typed, nor one of the choices for a short id that two runs share.
        (r'(?<!")\brun_[0-9a-f]{25}([0-9a-f]{7})\b(?! \(started)', r"run \1"),
    )
]


def for_console(text: str) -> str:
    for pattern, words in _REWORDINGS:
        text = pattern.sub(words, text)
    return text
