"""The keys at the top of a config, other than its prompts, providers and tests."""

from dataclasses import dataclass, field

from evals_app.packs.promptfoo.providers import read_environment
from evals_app.packs.promptfoo.source import Lost, Node
from harnesses_app.lib.text import Json

_READ_ELSEWHERE = ("description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest")
# These say only how promptfoo shows, stores or paces a run.
_WITHOUT_EFFECT = (
    *(
        "$schema",
        "tags",
        "metadata",
        "outputPath",
        "sharing",
        "writeLatestResults",
        "maxConcurrency",
        "delay",
        "cache",
    ),
    *(
        "showProgressBar",
        "progressBar",
        "verbose",
        "table",
        "share",
        "write",
        "output",
        "watch",
        "tableCellMaxLength",
    ),
)
_LEFT_OUT = {"derivedMetrics": "It fails no test.", "tracing": "Tackroom keeps each trial's transcript."}
_LOST = {
    "extensions": "Its code can change any test or result. Write what it does into the scenarios.",
    "nunjucksFilters": "Its code can change any prompt. Check that the agents' templates do not need it.",
    "redteam": "Its tests are made while promptfoo runs. Write them to a file first, and import that.",
}


@dataclass
class RunSettings:
    # For the manifest's `defaults`. promptfoo grades an answer that was cut off like any other.
    defaults: Json = field(default_factory=lambda: {"allow_truncated": True})
    repeat: int = 1
    judge: Node | None = None
    lost: list[str] = field(default_factory=list)


def read_settings(entries: dict[str, Node]) -> RunSettings:
    settings = RunSettings()
    for key, node in entries.items():
        if key in _READ_ELSEWHERE or key in _WITHOUT_EFFECT:
            continue
        if key == "env":
            settings.lost += read_environment(node)
        elif key in ("evaluateOptions", "commandLineOptions"):
            for name, option in node.entries(f'"{key}"').items():
                try:
                    _read_option(name, option, settings)
                except Lost as loss:
                    settings.lost.append(str(loss))
        elif key in _LOST:
            settings.lost.append(f'{node.where}: "{key}" has no counterpart. {_LOST[key]}')
        else:
            reason = _LEFT_OUT.get(
                key, "It is no key of promptfoo's, so it counts only where the config refers to it."
            )
            node.source.note(f'{node.where}: "{key}" was left out. {reason}')
    return settings


def _read_option(name: str, node: Node, settings: RunSettings) -> None:
    if name == "repeat":
        settings.repeat = int(node.number(name))
        if settings.repeat > 1:
            node.source.note(
                f"{node.where}: a pack does not store its repeats. Run it with --repeat {settings.repeat}."
            )
    elif name == "timeoutMs":
        if node.number(name) > 0:
            settings.defaults["timeout_s"] = node.number(name) / 1000
    elif name == "grader":
        settings.judge = node
    elif name not in _WITHOUT_EFFECT:
        raise node.lost(
            f'the option "{name}" has no counterpart. Look for a flag in `tackroom run --help`, or do without it.'
        )
