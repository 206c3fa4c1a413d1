"""Follows docs/tutorial.md in the working directory, and holds the output that the page shows to what is printed."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support import library_model
from tests.support.project import ROOT

PAGE = ROOT / "docs/tutorial.md"
# The page says that these exit 1. Every other command must exit 0.
FAILING = {"tackroom runs regrade last", "tackroom compare --baseline pinned"}
# The reader's choices in step 1, as the test makes them.
MODELS = {"TACKROOM_MODEL": "openai/stand-in", "AGENTIC_EVAL_MODEL": "openai/stand-in-judge"}
LEFT_OUT = "…"
VARYING = {
    r"\b([a-z]+)_[0-9a-f]{32}\b": r"\1_ID",
    r"\d{8}T\d{6}Z(_\d+)?": "TIME",
    # On a busy machine, one side of a comparison may be slow enough for the headline to say so.
    r" ?(Also, the|The) latency (rose|fell) .*?%\)\. ?": "",
    r"\d[\d,.]* ?m?s\b": "DURATION",
    r"(?<=\S) +": " ",
}


def follow(tackroom, model, serve=lambda: None):
    """Any installation can be put to the test.

    `tackroom` takes a command's arguments and gives its Outcome. `serve` is called where the reader starts the console.
    """
    model.agent, model.judge = library_model.answer, library_model.judge
    for name in MODELS.values():
        assert tackroom("models", "add", name, "--input-price", "0.1", "--output-price", "0.4").code == 0

    printed = ""
    for block in MarkdownIt().parse(PAGE.read_text()):
        if block.type != "fence":
            continue
        if block.info == "text":
            missing = lines_not_printed(block.content, printed)
            assert not missing, (
                f"Line {block.map[0]} of the tutorial shows {missing}, but this is printed:\n{printed}"
            )
        elif "pip install" in block.content:
            continue
        elif block.content.startswith("export "):
            assert set(re.findall(r"export (\w+)=", block.content)) == {"OPENAI_API_KEY", *MODELS}
            os.environ.update(MODELS)
        elif block.content == "tackroom serve\n":
            serve()
        elif block.content.startswith("tackroom "):
            printed = "".join(_type(tackroom, line) for line in block.content.splitlines())
        else:
            assert block.info == "sh"
            subprocess.run(["bash", "-e", "-c", block.content], check=True)


def _type(tackroom, line):
    """What a terminal would show."""
    command, _, redirected_to = line.partition(" > ")
    program, *arguments = shlex.split(command)
    assert program == "tackroom", f"Give this line a block of its own: {line}"
    outcome = tackroom(*arguments)
    said = outcome.err + outcome.out
    assert outcome.code == (1 if line in FAILING else 0), f"{line}\n{said}"
    assert "warning" not in outcome.err.lower(), f"{line}\n{said}"
    if redirected_to:
        Path(redirected_to).write_text(outcome.out)
        return outcome.err
    return said


def lines_not_printed(shown, printed):
    """Order is not compared, since trials finish in any order, and a terminal mixes two streams."""
    shown_lines, printed_lines = _steady_lines(shown), _steady_lines(printed)
    missing = [line for line in shown_lines if line != LEFT_OUT and line not in printed_lines]
    if LEFT_OUT not in shown_lines and len(printed_lines) > len(shown_lines):
        missing.append(f"no {LEFT_OUT} for the lines that it leaves out")
    return missing


def _steady_lines(text):
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text)
    return [line for line in text.splitlines() if line]
