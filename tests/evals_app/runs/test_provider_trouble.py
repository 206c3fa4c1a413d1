"""Rate limits, outages and refused keys, through the real commands and pages."""

import os
import re
import threading
from html import unescape
from itertools import count

import pytest

from evals_app.models import ProviderNotice, Run
from harnesses_app.runtime.providers import retries
from harnesses_app.runtime.remedies import REMEDIES, Place, remedy_for
from tests.support.model_server import Says, fails, hangs
from tests.support.project import SAYS_YES
from tests.support.waiting import free_port, wait_for


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_S", 0.02)


def refusing(numbers, refusal):
    """Refuses the requests with these numbers, counted from 0."""
    counter = count()
    return lambda request: refusal if next(counter) in numbers else "yes"


@pytest.mark.lengthy
def test_refusals_use_up_no_retries_and_are_not_the_agents_time(project, model):
    project.matrix(3, assertions=[*SAYS_YES, {"type": "max_duration_s", "value": 1.5}], turns=["And then?"])
    model.agent = refusing({2, 3, 4}, fails(429, {"Retry-After": "0.6"}))
    outcome = project.run("--retries", 1, "--concurrency", 1, "--timeout", 1.7)
    assert (outcome.code, len(model.requests)) == (0, 6 + 3)
    assert outcome.err.count("Waiting: openai is limiting the rate of calls") == 1
    assert not ProviderNotice.objects.exists()


def test_no_retries_means_none(project, model):
    project.matrix(3)
    model.agent = refusing({1}, fails(429, {"Retry-After": "0"}))
    outcome = project.run("--retries", 0, "--concurrency", 1)
    assert outcome.endings == [("pass", None), ("error", "rate_limited"), ("pass", None)]


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
@pytest.mark.lengthy
def test_a_run_goes_on_after_an_outage(project, model, short_waits, backend):
    project.matrix(3)
    model.agent = refusing(range(1, 7), fails(503))
    outcome = project.run("--retries", 1, "--concurrency", 1, "--harness-backend", backend)
    assert (outcome.code, len(model.requests)) == (0, 3 + 6)
    assert "Waiting: openai is down: openai failed (HTTP 503)" in outcome.err


def test_a_judge_that_never_answers_is_no_outage(project, model, short_waits):
    project.matrix(6, optional_eval={"rubric": "Polite."})
    model.judge = fails(503)
    assert project.run().endings == [("error", "judge_provider_error")] * 6 and len(model.judged) == 6 * 4


def test_the_page_says_why_a_run_waits_and_a_second_run_keeps_to_the_same_pause(serve, processes, model):
    processes.matrix(4)
    model.agent = refusing({1}, fails(429, {"Retry-After": "100"}))
    server = serve()
    first = server.run(concurrency=1)
    reason = wait_for(lambda: server.get(first)["waiting_reason"])
    with server.open("GET", first) as page:
        assert "limiting the rate" in reason and reason in page.read().decode()
    held = threading.Event()
    model.agent = Says("yes", gate=held)
    second = server.run(concurrency=1)
    # Its first call may go out before it has heard.
    wait_for(lambda: len(model.requests) == 3 or server.get(second)["waiting_reason"])
    threading.Timer(1, held.set).start()
    wait_for(lambda: server.get(second)["waiting_reason"])
    assert len(model.requests) <= 3
    for run in (first, second):
        server.expect(200, "POST", f"{run}/cancel")
        assert server.ended(run)["waiting_reason"] is None


@pytest.mark.parametrize(
    ("in_shell", "said"),
    [
        ("sk-old", "The shell's value of OPENAI_API_KEY hides the one in .env"),
        ("", "The shell's empty OPENAI_API_KEY hides"),
    ],
)
def test_a_refused_key_says_that_the_shell_hides_the_good_one(project, model, in_shell, said):
    project.scenario()
    project.write(".env", f"OPENAI_API_KEY={model.key}\n")
    os.environ["OPENAI_API_KEY"] = in_shell
    model.agent = fails(401)
    result = project.run().result
    assert (
        result["error_code"] == "auth_refused"
        and said in result["error"]
        and model.key not in result["error"]
    )
    os.environ["OPENAI_API_KEY"] = model.key
    assert "hides" not in project.run().result["error"]


def test_a_missing_key_says_so_too(project):
    project.agent(type="gemini")
    project.scenario()
    project.write(".env", "GEMINI_API_KEY=good\n")
    os.environ["GEMINI_API_KEY"] = ""
    assert "The shell's empty GEMINI_API_KEY hides the one in .env" in project.run().result["error"]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (fails(401), "auth_refused"),
        (fails(402), "quota_exhausted"),
        (fails(429), "rate_limited"),
        (fails(500), "provider_error"),
        (fails(400, code="context_length_exceeded"), "context_too_large"),
        (fails(404), "bad_request"),
        (None, "unreachable"),
        (hangs(), "timeout"),
    ],
)
def test_each_error_has_a_remedy_that_fits_where_it_is_shown(project, api, model, reply, code):
    project.scenario()
    model.agent = reply
    if reply is None:
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}"
    limit = 0.1 if code == "timeout" else 60
    outcome = project.run("--retries", 0, "--timeout", limit, "--markdown", "m.md", "--junit", "j.xml")
    for text in (outcome.err, *((project.folder / name).read_text() for name in ("m.md", "j.xml"))):
        assert remedy_for(code, Place.TERMINAL) in text
    (trial,) = api.get(f"/runs/{Run.objects.get().pk}/trials")["data"]
    assert (trial["error_code"], trial["remedy"]) == (code, remedy_for(code, Place.CONSOLE))
    for path in (f"/runs/{trial['run_id']}", f"/trials/{trial['id']}"):
        page = api.client.get(path).content.decode().replace("&#x27;", "'")
        assert trial["remedy"] in page and not re.search(r" --[a-z]", page)


def test_beside_failures_a_runs_page_gives_remedies_under_the_error_filter(project, api, model):
    project.scenario()
    model.script = ["no", fails(400)]
    project.run("--repeat", 2, "--concurrency", 1)
    path, remedy = f"/runs/{Run.objects.get().pk}", remedy_for("bad_request", Place.CONSOLE)
    pages = [unescape(api.client.get(path + query).content.decode()) for query in ("", "?outcome=error")]
    assert [remedy in page for page in pages] == [False, True]


def test_the_consoles_remedies_name_no_flag():
    assert not [
        code for code in REMEDIES for place in (Place.CONSOLE, Place.CHAT) if "--" in remedy_for(code, place)
    ]
