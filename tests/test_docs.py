"""The README and docs/, followed as a reader would follow them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt

from harnesses_app.runtime.providers.table import PROVIDERS
from tests.support import capability_reference
from tests.support.api import zipped
from tests.support.model_server import plans
from tests.support.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# By how the line starts.
NOT_RUN = {
    "docker ": "needs a Docker engine",
    "tackroom run --harness-backend kubernetes": "needs a cluster: see tests/evals_app/trials/backends",
    "tackroom worker": "needs PostgreSQL and Redis: see tests/services",
    "TACKROOM_ALLOWED_HOSTS=tackroom.example.com tackroom serve": "listens on every address, and needs Redis",
}
OUR_COMMAND = re.compile(r"(?<![\w./-])(tackroom|curl) ")
ADDRESS = re.compile(r"https?://[^/\s'\"]+")
ASSIGNMENT = re.compile(r"[A-Z_]+=")
SHELL_SYNTAX = re.compile(r"[|>$;&(]")


def tokens_of(text):
    return MarkdownIt().enable("table").parse(text)


def blocks(page, *languages):
    return [
        token.content
        for token in tokens_of(page.read_text())
        if token.type == "fence" and token.info in languages
    ]


def is_workflow(content):
    return isinstance(content, list) and all({"run", "uses"} & step.keys() for step in content)


def shown_commands(page):
    scripts = blocks(page, "sh", "bash", "shell", "console", "")
    for content in filter(is_workflow, map(yaml.safe_load, blocks(page, "yaml"))):
        scripts += [step["run"] for step in content if "run" in step]
    lines = [line for script in scripts for line in script.replace("\\\n", " ").splitlines()]
    return [
        line for line in (re.sub(r"\s+# .*", "", line).strip() for line in lines) if OUR_COMMAND.search(line)
    ]


def commands_to_run(page):
    if page.name == "tutorial.md":
        # Its commands build on each other, so test_tutorial.py runs them.
        return []
    return [line for line in shown_commands(page) if not line.startswith(tuple(NOT_RUN))]


def test_the_capability_reference_is_up_to_date():
    assert capability_reference.PAGE.read_text() == capability_reference.generated()


# Links


def anchors(page):
    tokens = tokens_of(page.read_text())
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def targets(page):
    inline = [child for token in tokens_of(page.read_text()) for child in token.children or ()]
    found = [urlsplit(unquote(target)) for t in inline if (target := t.attrGet("href") or t.attrGet("src"))]
    return [
        ((page.parent / target.path).resolve() if target.path else page, target.fragment)
        for target in found
        if not target.scheme
    ]


def broken_links(page):
    return [
        f"{path.name}#{anchor}"
        for path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.lengthy
def test_every_link_anchor_and_image_resolves():
    assert {page.name: broken for page in PAGES if (broken := broken_links(page))} == {}


@pytest.mark.lengthy
def test_the_readme_leads_to_every_page_and_every_image_is_shown():
    assert set(PAGES[1:]) <= {path for path, _ in targets(PAGES[0])}
    assert set((ROOT / "docs/images").iterdir()) <= {path for page in PAGES for path, _ in targets(page)}


def test_a_broken_link_is_found(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# A `b`, c\n\n[fine](#a-b-c) [no](#d) ![no](e.png)\n\n| x |\n|---|\n| [no](f.md) |\n"
    )
    assert broken_links(page) == ["page.md#d", "e.png#", "f.md#"]


# YAML


def load(project, text):
    """Puts the block where a file of its kind belongs, and has the command that reads that kind read it."""
    content = yaml.safe_load(text)
    project.scenario()
    project.write("harnesses/clerk/fixtures/policy.txt", "Returns are taken for 30 days.")
    project.write("harnesses/clerk/fixtures/questions.csv", "question,answer\nWhich agent?,007\n")
    project.write(
        "harnesses/clerk/tables/faq.jsonl", '{"label": "a", "question": "When?", "answer": "Today"}'
    )
    project.write("harnesses/clerk/checks.py", blocks(ROOT / "docs/code-checks.md", "python")[0])
    project.write("harnesses/clerk/shop.py", blocks(ROOT / "docs/tool-state.md", "python")[0])
    project.agent(harness_name="generic")
    if "smoke" in content:
        project.write("agent_harnesses/shown.yaml", text)
        return project.tackroom("health", "--strict", "--harness-profile", content["id"])
    if "harness" in content:
        project.write("agent_providers/clerk.yaml", Path("agent_providers/clerk.yaml").read_text() + text)
        return project.tackroom("health", "--strict")
    if "system_prompt" in content:
        return project.tackroom("harnesses", "apply", project.write("shown.yaml", text))
    if "role" in content or "type" in content:
        project.write("agent_providers/shown.yaml", text)
        project.scenario(agent=content["id"])
        Path(f"agent_providers/{content['id']}.yaml").unlink()
    elif "stdio" in content:
        project.write("mcp_providers/shown.yaml", text)
        project.scenario(mcp_providers=[content["id"]])
        os.environ.update(dict.fromkeys(content["required_env"], "set"))
    elif "description" in content:
        project.scenario(text=text)
    else:
        pytest.fail(f"Teach load() what kind of file this is:\n{text}")
    return project.tackroom("validate", "--strict")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(blocks(page, "yaml", "yml"), 1)
        # A workflow is GitHub's to read. Its commands are run below.
        if not is_workflow(yaml.safe_load(text))
        # This scenario needs its page's own agent, with which test_reported_work.py runs it.
        and not (page.stem == "own-agents" and text.startswith("description:"))
    ],
)
def test_every_yaml_block_loads(files, text):
    loaded = load(files, text)
    if "type: todo" in text:
        assert "0 errors and 1 warning" in loaded.err and "has not been written yet" in loaded.err
    else:
        assert loaded.code == 0 and "warning" not in loaded.err, loaded.err + loaded.out


@pytest.mark.parametrize(
    "text",
    [
        "{description: Hello, asertions: []}",
        "{id: a, role: b, goal: c, backstory: d, type: opnai}",
        "{id: a, required_env: [A], stdio: {comand: b}}",
        "{id: a, smoke: {descripton: b}}",
        "{name: Not A Slug, system_prompt: a}",
        "harness: {smoke_override: {topc: a}}",
    ],
)
def test_a_wrong_block_of_each_kind_is_found(files, text):
    assert load(files, text).code != 0


# Commands


class Reader:
    """Types the lines of a page. Every address in them is turned into one of the test's own servers."""

    def __init__(self, project, model, server):
        self.project, self.model, self.server = project, model, server

    def follow(self, line):
        line = ADDRESS.sub(self._ours, line).replace("TACKROOM_TOKEN=…", "TACKROOM_TOKEN=any")
        self.model.script = [plans("support_desk")] if re.search(r"tackroom plan |/plans ", line) else []
        if "curl " in line:
            return self._in_shell(line.replace("curl ", "curl --silent --show-error --fail-with-body "))
        if SHELL_SYNTAX.search(re.sub(r"'[^']*'", "", line)):
            return self._in_shell(line)
        # A process for each line would take most of a minute.
        words, before = shlex.split(line), dict(os.environ)
        while ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            os.environ[name] = value
        assert words[0] == "tackroom", f"Run this, or give the reason in NOT_RUN: {line}"
        outcome = self.project.tackroom(*words[1:])
        os.environ.clear()
        os.environ.update(before)
        return outcome.code, outcome.out + outcome.err

    def _ours(self, address):
        return self.server.url if re.search(r":9300$|//tackroom\.", address[0]) else self.model.url

    def _in_shell(self, line):
        define = f'tackroom() {{ {shlex.join([sys.executable, str(ROOT / "manage.py")])} "$@"; }}'
        ended = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", f"{define}\n{line}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return ended.returncode, ended.stdout + ended.stderr


def test_every_command_works(project, serve, model, monkeypatch):
    for provider in PROVIDERS.values():
        os.environ.update(dict.fromkeys(provider.url_variables, model.url))
    os.environ["GITHUB_STEP_SUMMARY"] = "summary.md"
    monkeypatch.setattr("sys.stdin", Typing("a long enough password"))
    # It has what the pack below, the starter pack and the general health profile look for.
    model.agent = "Yes, for 21 days. The scanner will be repaired on Thursday, as the notice says."
    for agent in ("support_desk", "gpt_helper"):
        project.scenario(agent=agent)
    for agent in ("clerk", "support_terse", "support_formal"):
        project.agent(agent)
    pack = project.folder / "harnesses/support_desk"
    project.write(
        "support_desk.zip", zipped({str(p.relative_to(pack)): p.read_text() for p in pack.rglob("*.yaml")})
    )
    project.write("bad-chat.json", json.dumps([{"role": "user", "content": "Where is B2?"}]))
    server = serve()
    # What the pages take as done: a pinned run on the server, and a report kept from the main branch.
    pinned = project.run("--server", server.url, "--repeat", 3).json
    server.expect(200, "POST", f"/runs/{pinned['run_id']}/pin")
    project.write("baseline.json", json.dumps(pinned))

    reader, failures = Reader(project, model, server), []
    for page in PAGES:
        monkeypatch.chdir(shutil.copytree(project.folder, project.folder.with_name(page.stem)))
        for line in commands_to_run(page):
            code, said = reader.follow(line)
            failures += [f"{page.name}: {line}\nexit {code}: {said}"] if code else []
    assert not failures, "\n\n".join(failures)
    assert model.judged, "the line that runs L3 should have reached the judge"
    for wrong in ("tackroom run --modle x", "curl http://localhost:9300/api/v1/harnesses/none"):
        assert reader.follow(wrong)[0] != 0


class Typing:
    """A stdin that gives the same line to every command that asks."""

    def __init__(self, line):
        self.read = self.readline = lambda *size: f"{line}\n"

    def isatty(self):
        return False


@pytest.mark.lengthy
def test_every_excuse_is_still_needed():
    shown = [line for page in PAGES for line in shown_commands(page)]
    assert [start for start in NOT_RUN if not any(line.startswith(start) for line in shown)] == []
