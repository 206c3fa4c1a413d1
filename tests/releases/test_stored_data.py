"""What a release stored reads back whole."""

import re
import urllib.parse
import urllib.request
from html import unescape

import pytest

from tests.releases.recorded_calls import losses


@pytest.fixture(scope="module")
def url(stored):
    with stored.serving() as url:
        yield url


def listed(stored, kind):
    return stored.recorded[f"/api/v1/{kind}?limit=100"]["json"]["data"]


@pytest.mark.parametrize("through_rest", [True, False], ids=["rest", "commands"])
def test_every_recorded_key_and_value_is_still_given(stored, url, through_rest):
    calls = [call for call in stored.recorded if call.startswith("/") == through_rest]
    lost = []
    for call in calls:
        then, now = stored.recorded[call], stored.read(call)
        lost += (
            losses(then["json"], now.json, f"{call}: ") if now.code == then["code"] else [f"{call}: {now}"]
        )
    assert calls and not lost, "\n".join(lost[:50])


def test_a_stored_score_of_the_judge_has_its_name(stored, url):
    judged = [run for run in listed(stored, "runs") if any(pack["mean_score"] for pack in run["packs"])]
    assert judged
    for run in judged:
        trials = stored.read(f"/api/v1/runs/{run['id']}/trials?limit=200").json["data"]
        scored = [trial for trial in trials if trial["score"] is not None]
        assert scored and all(trial["scores"] == {"judge": trial["score"]} for trial in scored)
        reported = stored.read(f"/api/v1/runs/{run['id']}/report").json["packs"]
        packs = stored.read(f"/api/v1/runs/{run['id']}").json["packs"]
        for pack, expected in zip(packs, reported, strict=True):
            assert (pack["scores"], pack["score_trials"]) == (expected["scores"], expected["score_trials"])


def test_old_trials_are_found_by_the_checks_that_they_failed_and_can_be_labelled(stored, url):
    failures_seen = 0
    for run in listed(stored, "runs"):
        path = f"/api/v1/runs/{run['id']}/trials?limit=200"
        page = stored.request("GET", f"/runs/{run['id']}").text
        by_check = set()
        for check in set(re.findall(r'[?;]check=([^&"]+)', page)):
            by_check |= {trial["id"] for trial in stored.read(f"{path}&check={check}").json["data"]}
        trials = stored.read(path).json["data"]
        assert by_check == {trial["id"] for trial in trials if trial["outcome"] == "fail"}
        unlabelled = {trial["id"] for trial in stored.read(f"{path}&label=unlabelled").json["data"]}
        assert unlabelled >= {trial["id"] for trial in trials if trial["outcome"] == "pass"}
        failures_seen += len(by_check)
    assert failures_seen


def test_the_pages_show_what_was_stored(stored, url):
    facts = stored.facts
    wanted = {
        "/": "clerk",
        "/harnesses/desk": "Où l'on répond ✓",
        "/harnesses/desk/revisions": "operator (command line)",
        "/agents/assistant": "You take careful notes.",
        "/capabilities/house_style": "Use short words.",
        f"/playground/{facts['session']}": "I have noted order 7.",
        "/packs/clerk": "openai/tested",
        "/packs/clerk?tab=schedules": "Europe/Paris",
        "/runs": facts["runs"]["by_workers"],
        "/comparisons": facts["unfinished_comparison"],
        "/stats": "returns[boots]",
        "/health": "translator",
        "/settings/members": "editor",
        "/settings/webhooks": "Team chat",
    }
    wanted |= {f"/runs/{run['id']}": run["packs"][0]["pack"] for run in listed(stored, "runs")}
    wanted |= {f"/plans/{plan['id']}": plan["steps"][0]["description"] for plan in listed(stored, "plans")}
    for kind in ("comparisons", "explanations"):
        wanted |= {f"/{kind}/{study['id']}": "clerk" for study in listed(stored, kind)}
    trials = [reply["json"] for call, reply in stored.recorded.items() if call.startswith("/api/v1/trials/")]
    for trial in {(t["case"], t["outcome"], t["error_code"]): t for t in trials}.values():
        wanted[f"/trials/{trial['id']}"] = (trial["answer"] or trial["case"]).removeprefix("- ")
    pages = {path: stored.request("GET", path) for path in wanted}
    assert {
        path: (page.code, wanted[path])
        for path, page in pages.items()
        if page.code != 200 or wanted[path] not in unescape(page.text)
    } == {}


def test_the_token_works_and_the_revoked_one_does_not(stored, url, monkeypatch):
    assert stored.get("/me")["role"] == "admin"
    monkeypatch.setattr(stored, "token", stored.facts["revoked_token"])
    assert stored.request("GET", "/api/v1/me").code == 401


def test_a_member_logs_in_with_the_old_password(stored, url):
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with browser.open(f"{url}/login?next=/api/v1/me") as page:
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.read().decode())[1]
    form = {"username": "editor", "password": stored.facts["password"], "csrfmiddlewaretoken": csrf}
    with browser.open(f"{url}/login?next=/api/v1/me", urllib.parse.urlencode(form).encode()) as page:
        assert page.url == f"{url}/api/v1/me" and b'"editor"' in page.read()


def test_the_stored_key_opens_every_secret_and_another_key_does_not(stored):
    assert stored.command("reencrypt --dry-run").code == 0
    assert stored.process("reencrypt --dry-run", TACKROOM_SECRET_KEY="another key").code == 3


def test_the_releases_files_load_with_no_unknown_key(stored):
    for line in ("validate", "health"):
        loaded = stored.command(line)
        assert loaded.code == 0 and "unknown" not in loaded.err, loaded
