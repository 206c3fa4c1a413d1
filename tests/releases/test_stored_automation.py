"""A worker takes up what a release's workers left."""

import base64
import hmac

import pytest

from tests.releases.fixtures import working
from tests.releases.surface import failed_schedule_lines
from tests.support.waiting import wait_for


@pytest.fixture(scope="module", autouse=True)
def worker(stored):
    with working(stored):
        yield


def ended(stored, path):
    return wait_for(
        lambda: (row := stored.get(path))["status"] not in ("queued", "running") and row, every_s=0.1
    )


def test_a_comparison_left_in_its_recheck_reaches_its_verdict(stored):
    path = f"/comparisons/{stored.facts['unfinished_comparison']}"
    then, now = stored.recorded[f"/api/v1{path}"]["json"], ended(stored, path)
    assert (then["status"], then["trials_done"], then["trial_count"]) == ("running", 10, 26)
    assert (now["status"], now["trials_done"], now["trial_count"]) == ("finished", 26, 26)
    assert (now["verdict"], now["regressed"]) == ("worse", ["returns[boots]"])


def test_the_schedule_fires_and_its_run_is_compared_with_the_pin(stored):
    data = stored.receiver.wait_for("run.finished").json["data"]
    assert stored.get(f"/runs/{data['run_id']}")["schedule_id"] == stored.facts["schedule"]
    assert (data["result"], data["verdict"]) == ("passed", "no_difference_found")
    assert data["baseline_run_id"] == stored.facts["runs"]["finished"]


def test_the_webhook_signs_with_its_old_secret(stored):
    headers, body = stored.receiver.wait_for("comparison.finished")
    key = base64.b64decode(stored.facts["webhook_secret"].removeprefix("whsec_"))
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    )


def test_the_notice_of_a_failed_schedule_keeps_its_keys(stored, release):
    released = {line for line in release.surface.read_text().splitlines() if line.startswith("schedule ")}
    assert released and released - failed_schedule_lines(stored) == set()


def test_the_uploaded_pack_still_runs(stored):
    # The other tests expect the schedule's notice to be the first of its kind.
    stored.receiver.wait_for("run.finished")
    run = stored.request("POST", "/api/v1/runs", {"pack": "assistant"}).json
    assert ended(stored, f"/runs/{run['id']}")["result"] == "passed"


@pytest.mark.parametrize("agent", ["assistant", "clerk"])
def test_an_uploaded_pack_and_a_folders_pack_can_be_edited(stored, agent):
    pack = f"/packs/{agent}"
    before = stored.get(pack)
    path = next(file["path"] for file in stored.get(f"{pack}/files")["data"] if "scenarios/" in file["path"])
    content = stored.get(f"{pack}/files/{path}")["content"] + "# A comment changes no case.\n"
    saved = stored.request("PUT", f"/api/v1{pack}/files/{path}", {"content": content})
    assert (saved.code, saved.json.get("revision")) == (200, 2), saved
    after = stored.get(pack)
    assert after["can_run"] and (after["version"], after["cases"]) == (before["version"], before["cases"])
