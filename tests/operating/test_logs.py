"""What `serve` and `worker` log, and what they never do."""

import logging
import os
import re
import signal
import urllib.parse
import urllib.request

import pytest

from console.logs import Formatter
from tests.support.api import drain
from tests.support.model_server import calls, fails
from tests.support.waiting import wait_for

SECRET_KEY = "a-long-random-key-" + "".join(map(chr, range(ord("a"), ord("z")))) * 2


def test_team_mode_behind_tls_passes_the_deployment_check(processes):
    check = ("check", "--deploy", "--fail-level", "WARNING")
    outcome = processes.process(*check, TACKROOM_HTTPS="on", TACKROOM_AUTH="on")
    assert (outcome.code, outcome.err) == (0, "") and "no issues" in outcome.out
    assert "security.W008" in processes.process(*check, TACKROOM_AUTH="on").err


def submit_form(server, path, **fields):
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    with browser.open(server.url + path) as page:
        fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page.read().decode())[
            1
        ]
    browser.open(server.url + path, urllib.parse.urlencode(fields).encode()).close()


@pytest.mark.slow
def test_the_logs_say_who_did_what_and_hold_no_secret(team, processes, model):
    processes.scenario()
    team.variables["TACKROOM_DATABASE_URL"] = team.variables["TACKROOM_DATABASE_URL"].replace(
        "@", ":db-hush-1@"
    )
    team.variables |= {"TACKROOM_SECRET_KEY": SECRET_KEY, "TACKROOM_FETCH_ALLOW": "127.0.0.1"}
    server = team.serve(TACKROOM_AUTH="on", TACKROOM_LOG_LEVEL="debug")
    link = re.search(r"/setup\?key=(\w+)", server.process.stderr.readline())
    served, worker = drain(server.process.stderr), team.worker(TACKROOM_LOG_LEVEL="debug")
    submit_form(server, link[0], username="ann", password="ann-hush-2-and-more")
    submit_form(server, "/login", username="typed-hush-3", password="wrong-hush-4")
    server.token = processes.process(
        "tokens", "create", "ci", "--role", "admin", **team.variables
    ).out.strip()
    assert server.call("GET", "/runs", Authorization="tkr_wrong-hush-5")[0] == 401
    webhook = server.create("/webhooks", url=f"{model.url}/hook-hush-6")
    server.expect(
        200, "PUT", f"{(session := server.session())}/storage/secrets", {"secrets": {"a": "mine-hush-7"}}
    )
    echo = fails(400, message=f"not mine-hush-7 or {model.key}")
    # The last is for the webhook.
    model.script = [calls("secret_store", operation="get", name="a"), echo, echo, echo]
    server.send(session)
    server.turn_ends(session)
    run = server.ended(server.run())["id"]
    wait_for(lambda: "was not delivered" in "".join(worker.log))
    team.postgres.stop()
    assert {server.open("GET", path).status for path in ("/healthz", "/runs", "/api/v1/runs", link[0])} == {
        503
    }
    wait_for(lambda: "the database failed" in "".join(worker.log))
    team.postgres.start()
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    served, worked = "".join(served), "".join(worker.log)
    for line in (
        "ann logged in from 127.0.0.1",
        "A login from 127.0.0.1 failed",
        r"GET /api/v1/runs 401 in \d+ ms, by nobody known",
        r"POST /api/v1/webhooks 201 in \d+ ms, by ci \(token\) in org_\w+ from 127.0.0.1",
        rf"{run} was started by ci \(token\): 1 trials of clerk on openai/tested",
        "ERROR .* the database failed: .* TACKROOM_DATABASE_URL",
    ):
        assert re.search(line, served), served
    for line in (
        r"INFO tackroom: turn_\w+ of session_\w+ started",
        r"WARNING tackroom: turn_\w+ of session_\w+ failed with bad_request",
        f"{run} is being worked here",
        rf"WARNING tackroom: {run} is finished: .* 1 errors \(bad_request\)",
    ):
        assert re.search(line, worked), worked
    for secret in ("hush", link[1], server.token, webhook["secret"], model.key, SECRET_KEY, "Traceback"):
        assert secret not in served + worked


def formatted(message, error=None):
    return Formatter().format(
        logging.LogRecord("any", logging.ERROR, "", 0, message, None, error and (type(error), error, None))
    )


@pytest.mark.parametrize(
    "text",
    [
        "sk-from-a-variable",
        "earlier-key-two",
        "redis://:unheard-of@host",
        "pass word!",
        "/enter?key=0123abcd",
        "tkr_" + "0" * 64,
        "whsec_" + "A+/" * 10,
    ],
)
def test_a_secret_in_any_librarys_line_is_masked(text):
    os.environ["BOX_API_KEY"], os.environ["TACKROOM_OLD_SECRET_KEYS"] = (
        "sk-from-a-variable",
        "first,earlier-key-two",
    )
    os.environ["TACKROOM_DATABASE_URL"] = "postgres://me:pass%20word!@host/name"
    assert re.search(r"before \S*\[secret\]\S* after$", formatted(f"before {text} after"))


def test_a_traceback_has_no_exception_text_and_a_line_cannot_forge_another():
    secret = "".join(reversed("hsuh"))
    with pytest.raises(ValueError) as caught:
        try:
            {}[secret]
        except KeyError:
            int(secret)
    first, *rest = formatted("GET /a\n2030-01-01 INFO \x1b[2J", caught.value).splitlines()
    assert first.endswith(r"GET /a\n2030-01-01 INFO \x1b[2J") and all(line.startswith("  ") for line in rest)
    assert {"  KeyError", "  ValueError", "      int(secret)"} <= set(rest) and secret not in "".join(rest)


def test_reads_are_logged_only_at_debug_and_a_wrong_level_is_refused(serve, processes):
    server = serve(TACKROOM_LOG_LEVEL="")
    log = drain(server.process.stderr)
    server.get("/runs")
    server.session()
    wait_for(lambda: "POST /api/v1/sessions 201" in "".join(log))
    assert "GET" not in "".join(log)
    refused = processes.process("serve", "--port", 0, TACKROOM_LOG_LEVEL="loud")
    assert refused.code == 2 and "one of: debug, info" in refused.err
