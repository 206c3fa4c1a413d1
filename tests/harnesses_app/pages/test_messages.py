"""Pages speak to people who have only a browser, and no error is a dead end."""

import ast
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from django.db import OperationalError, connection
from django.test import Client

from harnesses_app.pages.console_words import PHRASES, in_console_words
from harnesses_app.pages.tags import sentence
from tests.support.forms import read_form
from tests.support.wording import FLAG, VALIDATOR_WORDS, text_of

ROOT = Path(__file__).parents[3]
# No page shows the text of these: it is for a terminal, a report, the API's docs or a child process.
NOT_ON_PAGES = (
    "management/",
    "/api/",
    "runtime/remedies.py",
    "pages/console_words.py",
    "health/targets.py",
    "packs/discovery.py",
    "packs/problems.py",
    "packs/promptfoo/",
    "packs/schema.py",
    "packs/starter.py",
    "packs/recordings/trace_files.py",
    "preflight/case_lists.py",
    "reports/agreement.py",
    "reports/terminal.py",
    "runs/provenance.py",
    "runs/requests.py",
    "trials/backends/",
    "webhooks/outbox.py",
)


def source_texts():
    for path in (
        *ROOT.glob("evals_app/**/*.py"),
        *ROOT.glob("harnesses_app/**/*.py"),
        *ROOT.glob("console/a*/*.py"),
        ROOT / "console/admin_site.py",
    ):
        if not re.search("--[a-z]|`tackroom ", source := path.read_text()):
            continue
        nodes = list(ast.walk(ast.parse(source)))
        skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                skipped |= set(map(id, node.values))
                yield (
                    path,
                    "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values),
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
                yield path, node.value


@pytest.mark.lengthy
def test_every_message_that_cites_a_flag_has_words_for_the_console():
    texts = [(path.relative_to(ROOT).as_posix(), text) for path, text in source_texts()]
    shown = [
        (path, text) for path, text in texts if " " in text and not any(part in path for part in NOT_ON_PAGES)
    ]
    assert len(shown) > len(PHRASES)
    assert [(path, text) for path, text in shown if FLAG.search(in_console_words(text))] == []


def test_no_template_cites_a_flag():
    assert [path.name for path in ROOT.glob("templates/**/*.html") if FLAG.search(path.read_text())] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("openai refused the key.", "openai refused the key."),
        ("support is archived.", "support is archived."),
        ("there is no `<b>`.", "There is no <code>&lt;b&gt;</code>."),
        ("--reuse took the answer", "Reuse took the answer"),
        ("There is no scenario --odd.", "There is no scenario --odd."),
    ],
)
def test_a_sentence_keeps_the_case_of_names(message, shown):
    assert sentence(message) == shown


@pytest.mark.parametrize(
    ("path", "action", "typed", "said"),
    [
        ("/capabilities/_new", "save", {"id": "A b"}, "A ref is at most 64 lower-case letters"),
        ("/capabilities/_new", "save", {"id": "ok"}, "The prompt text is empty."),
        ("/settings/members", "add", {"username": "a b"}, "A name has 1 to 150 letters"),
        ("/settings/webhooks", "create", {"url": "http://127.0.0.1:1", "events": []}, "Tick at least one"),
        (
            "/agents/_new",
            "save",
            {"name": "a", "max_iterations": "x"},
            "Model calls in one turn: must be a whole number.",
        ),
        (
            "/agents/_new",
            "save",
            {"name": "a", "tools": '[{"name": "a b"}]'},
            "Client-side tools, name of entry 1: must be 1 to 64",
        ),
    ],
)
def test_a_refused_form_names_the_label_and_the_cause(api, path, action, typed, said):
    address, fields = read_form(api.client, path, action)
    page = text_of(api.client.post(address, fields | typed))
    assert said in page and not VALIDATOR_WORDS.search(page)


def test_rest_keeps_the_validators_words(api):
    error = api.expect(400, "POST", "/capabilities", {"id": "A b", "system_prompt": "x"})["error"]
    assert error["field"] == "id" and error["message"].startswith("id: should match pattern")


def steps_of(response):
    links = BeautifulSoup(response.content, "html.parser").select(".next-steps a")
    return [(link.text, link["href"]) for link in links]


@pytest.mark.parametrize(
    ("path", "status", "step"),
    [
        ("/runs/run_" + "0" * 32, 404, ("See all runs", "/runs")),
        ("/harnesses/gone/revisions", 404, ("See all harnesses", "/harnesses")),
        ("/playground/nonsense", 404, ("See all sessions", "/playground")),
        ("/nowhere", 404, ("Go to the overview", "/")),
        ("/packs?offset=x", 400, ("See all packs", "/packs")),
        ("/packs?search=%00", 400, ("See all packs", "/packs")),
        ("/harnesses/base/test", 405, ("See all harnesses", "/harnesses")),
        ("/logout", 405, ("Go to the overview", "/")),
    ],
)
def test_an_error_page_offers_the_next_step(api, path, status, step):
    response = api.client.get(path, headers={"Referer": "http://127.0.0.2/elsewhere"})
    assert (response.status_code, steps_of(response)[0]) == (status, step)
    assert not re.search("tackroom [a-z]|elsewhere", response.text) and not VALIDATOR_WORDS.search(
        text_of(response)
    )


def test_an_expired_form_leads_back_to_itself(api):
    client = Client(enforce_csrf_checks=True, headers={"Host": "localhost"})
    response = client.post("/agents/_new", headers={"Referer": "http://localhost/agents/_new?agent=a"})
    assert (response.status_code, steps_of(response)[0]) == (
        403,
        ("Back to the form", "/agents/_new?agent=a"),
    )
    response = client.post("/agents/_new", headers={"Referer": "http://localhost//127.0.0.2/"})
    assert "127.0.0.2" not in response.text


def test_text_whose_form_is_gone_is_given_back(api):
    fields = {"action": "send", "text": "Long <b>thought</b>", "password": "correct horse"}
    response = api.client.post("/playground/session_" + "0" * 32, fields)
    assert response.status_code == 404 and "Long <b>thought</b>" in text_of(response)
    assert "correct horse" not in response.text


def test_an_outage_offers_to_try_again(api):
    def fail(*arguments):
        raise OperationalError("gone")

    with connection.execute_wrapper(fail):
        response = api.client.get("/runs?status=finished")
    assert (response.status_code, steps_of(response)[0]) == (503, ("Try again", "/runs?status=finished"))


def test_the_api_docs_ask_a_browser_to_log_in(api, settings):
    settings.TACKROOM_SOLO = False
    response = api.client.get("/api/v1/docs", headers={"Accept": "text/html"})
    assert steps_of(response) == [("Log in", "/login?next=%2Fapi%2Fv1%2Fdocs")]
    assert (
        api.client.get("/api/v1/runs", headers={"Accept": "text/html"}).json()["error"]["code"]
        == "unauthorized"
    )
