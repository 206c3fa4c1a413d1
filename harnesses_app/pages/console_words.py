"""Rewording, for someone who has only a browser, the messages that a terminal and REST also show.

Warnings and notes are stored with their runs, and are part of released reports. So they are reworded as they are
shown, which also covers those that an earlier version stored.
"""

import re

from harnesses_app.lib.text import upper_first

# Each phrase that cites a flag, a command or a JSON key, and what a page says in its place.
PHRASES = {
    "--allow-skips forgave": "the option to allow skips forgave",
    "--harness-max-agents left out": "the limit on agents left out",
    "add --harness-tier connectivity": "check at another tier: connectivity",
    "--reuse took": "reuse took",
    "--reuse takes no answer": "No answer is reused",
    "was made without --reuse": "reused nothing",
    "Raise the limit with --timeout": "Check again, or choose a faster model",
    "Name a judge, with --judge-model or optional_eval.model": (
        "Choose a judge, or name one in the scenario's optional_eval.model"
    ),
    " (--judge-model)": "",
    " (--model)": "",
    "or name one with --model": "or choose a model here",
    "where --agent-providers-catalog points": "in the server's agent catalog",
    "where --mcp-providers-catalog points": "in the server's MCP catalog",
    "Put their files in agent_providers/, name a catalog with --agent-providers-catalog, or make one in the "
    "console. `tackroom init` writes one to start from.": "Make one on the Agents page.",
    "Add --harness-dir": "Move it up, or have the operator add this folder of packs:",
    "start the server with --harness-dir": "have the operator give the server its folder",
    "Store runs with --repeat": "Start runs with Repeats set to",
    "as in --baseline model=NAME": "with a baseline such as model=NAME",
    "Give `pack`, an agent's id, or a list of them as `packs`": "Choose a pack",
    "See `tackroom users add --superuser`.": "Ask the operator if you need it.",
    "`tackroom runs list` shows their ids.": "Each run's page has its id in the heading.",
    "Start one with `tackroom run`.": "Start one on the Runs page.",
    "Get new answers with `tackroom run`.": "Start a new run to get new answers.",
    "Pin one with `tackroom runs pin RUN`, or on its page.": "Pin one on its page.",
    "or use `tackroom compare`": "or start a comparison",
    "`tackroom health` says why": "The Health page says why",
    "`tackroom health` makes a new one.": "Start a new one on the Health page.",
    "Set one with `tackroom models add`": "Have the operator set one",
    "Set a model's with `tackroom models add`": "The operator can set a model's price",
    "Start one with `tackroom worker`": "Have the operator start one",
}
_PHRASE = re.compile("|".join(map(re.escape, PHRASES)))
_RESUME = re.compile(r"go on with `tackroom compare --resume [^`]*`")
# Pages show the end of a run's id. An id that was typed, or that is one of several with the same end, stays whole.
_RUN_ID = re.compile(r'(?<!["/])\brun_[0-9a-f]{25}([0-9a-f]{7})\b(?! \(started)')

# A message may start with a name, such as openai or support, which must keep its case. These words are not names.
_OPENING_WORDS = re.compile(
    "(a|add|all|an|another|are|at|can|cannot|catalogs|choose|correct|could|does|each|every|expected|give|has|have|holds|in|is|it|its"
    "|may|more|must|needs|no|none|not|nothing|one|only|put|remove|reuse|run|should|that|the|there|these|this|to|unknown|use"
    "|two|was|with|write|you) "
)


def in_console_words(message: str) -> str:
    message = _RESUME.sub("go on from the comparison's page", message)
    message = _RUN_ID.sub(r"run \1", message)
    return _PHRASE.sub(lambda found: PHRASES[found[0]], message)


def capitalised(message: str) -> str:
    return upper_first(message) if _OPENING_WORDS.match(message) else message
