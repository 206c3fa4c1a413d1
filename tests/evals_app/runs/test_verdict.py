"""The exit code, REST, the run's page and webhooks give one verdict."""

import pytest

from evals_app.models import Delivery, Run
from evals_app.runs.leases import RunLease
from evals_app.runs.store import recount
from evals_app.trials.results import Result
from tests.support.model_server import fails

EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 3}


@pytest.fixture
def two_packs(api, project, receiver):
    """One of the agents has no key."""
    project.scenario()
    project.agent("keyless", type="gemini")
    project.scenario(agent="keyless")
    api.create("/webhooks", url=receiver.url)
    return project


@pytest.mark.parametrize(
    ("reply", "flags", "verdict"),
    [
        ("yes", ["--allow-skips"], "passed"),
        ("yes", [], "incomplete"),
        ("no", ["--allow-skips"], "failed"),
        (fails(400), ["--allow-skips"], "incomplete"),
        ("yes", ["--allow-skips", "--harness-agent", "keyless"], "incomplete"),
    ],
)
def test_every_way_of_asking_gives_the_same_verdict(two_packs, api, model, reply, flags, verdict):
    model.agent = reply
    outcome = two_packs.run(*flags)
    run_id = outcome.json["run_id"]
    notice = Delivery.objects.get(event="run.finished").body
    page = api.client.get(f"/runs/{run_id}").content.decode()
    badge = page.partition('role="status">')[2].partition("</h1>")[0]
    assert (outcome.code, api.get(f"/runs/{run_id}")["result"]) == (EXIT_CODES[verdict], verdict)
    assert notice["data"]["result"] == verdict and verdict in badge.lower()
    assert ("Relaxed:" in page, "--allow-skips" in notice["text"]) == (verdict == "passed",) * 2


def test_an_imported_report_keeps_its_verdict(two_packs, api):
    report = two_packs.run("--allow-skips").json
    Run.objects.all().delete()
    two_packs.tackroom("runs", "import", report["report_path"])
    assert api.get(f"/runs/{report['run_id']}")["result"] == "passed"


def test_an_unfinished_case_can_still_reach_its_min_pass_rate(api, files):
    files.scenario(min_pass_rate=0.7)
    api.sync()
    path = api.run(repeat=10)
    lease = RunLease(Run.objects.get().pk)
    lease.open()
    (claim,) = lease.exchange([], 1).claims
    lease.exchange([Result(claim, Run.objects.get().created_at).end("fail")], 0)
    lease.close()
    recount(run := Run.objects.get())
    assert (run.result, api.get(f"{path}/report")["exit_code"]) == ("incomplete", 3)
