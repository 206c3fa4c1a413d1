"""What `tackroom serve` says in a terminal, with the demo and without it."""

import os
import re
import sys

import pytest
from django.conf import settings

from console.management.commands.serve import _is_for_a_person
from console.narration import Narrator
from tests.support.model_server import fails


def demo(serve, until):
    server = serve("--demo", "--model", "openai/tested", TACKROOM_LOG_LEVEL="")
    said = server.said
    while until not in said:
        line = server.process.stderr.readline()
        assert line, said
        said += line
    return server, said


def test_the_demo_runs_judges_and_compares_and_invents_nothing(serve, model):
    model.agent = lambda request: "Tuesday." if "open from Tuesday" in request.system else "30 days. Monday."
    server, said = demo(serve, until="The demo is over")
    lines = said.splitlines()
    assert "INFO" not in said and len(lines) <= 15
    assert server.get(re.search(r"/runs/run_\w+", lines[1])[0])["trial_count"] == 6
    assert "2 of 6 passed, 4 failed." in said

    judged = re.search(r"(/runs/\w+)/review", said)[1]
    assert {tuple(each["scores"]) for each in server.get(f"{judged}/trials")["data"]} == {("polite",)}
    assert b"Is this a good answer?" in server.open("GET", f"{judged}/review").read()
    assert server.get(f"{judged}/agreement")["labelled"] == 0

    comparison = server.get(re.search(r"/comparisons/\w+", said)[0])
    assert comparison["regressed"] == ["closing_day"] and comparison["summary"][:40] in said
    assert sum(each["trial_count"] for each in server.get("/runs")["data"]) == len(model.asked)
    assert all(pack["can_run"] for pack in server.get("/packs")["data"])

    # The second time, only the first run is made again.
    server.process.terminate()
    server.process.wait()
    calls = len(model.requests)
    again = demo(serve, until="The demo is over")[1]
    assert judged in again and comparison["id"] in again and len(model.requests) == calls + 6


def test_the_demo_stops_and_says_why_if_the_model_does_not_answer(serve, model):
    model.agent = fails(401)
    server, said = demo(serve, until="cannot go on")
    assert "refused the key" in said and f"{server.url}/models" in said and "WARNING" in said
    assert len(server.get("/runs")["data"]) == 1


@pytest.mark.parametrize(
    ("is_solo", "level", "is_terminal", "is_demo", "expected"),
    [
        (True, "", True, False, True),
        (True, "", False, True, True),
        (True, "", False, False, False),
        (True, "info", True, True, False),
        (False, "", True, True, False),
    ],
)
def test_an_operator_always_gets_the_log(
    settings, monkeypatch, is_solo, level, is_terminal, is_demo, expected
):
    settings.TACKROOM_SOLO, os.environ["TACKROOM_LOG_LEVEL"] = is_solo, level
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert _is_for_a_person(is_demo=is_demo) == expected


@pytest.mark.lengthy
def test_each_start_and_end_is_told_once(api, files, model, capsys):
    files.scenario()
    api.sync()
    api.finish(api.run())
    narrator = Narrator(settings.DEFAULT_ORGANISATION_ID, "http://here", silent_about="the demo")

    def news():
        capsys.readouterr()
        narrator.tell_news()
        return capsys.readouterr().err.splitlines()

    assert news() == []
    run = api.run()
    address = f"http://here/runs/{run[-7:]}"
    assert news() == [f"The run of clerk is under way: {address}"] and news() == []
    model.agent = fails(400, message="No.\n\x1b[2J")
    api.finish(run)
    (line,) = news()
    assert "0 of 1 passed, 1 error. The first error: openai refused" in line and "\x1b" not in line

    api.expect(200, "POST", f"{run}/retry")
    assert news() == [f"The run of clerk is under way: {address}"]
    model.agent = "yes"
    api.finish(run)
    assert news() == [f"The run of clerk has ended. 1 of 1 passed. See {address}"]
    # One that starts and ends between two looks.
    api.finish(api.run())
    assert len(news()) == 1 and news() == []
