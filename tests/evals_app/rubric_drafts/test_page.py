import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts.organisations import find_organisation
from console.accounts.tokens import create_token
from evals_app.models import StoredPack
from evals_app.models.rubric_drafts import RubricDraft
from harnesses_app.core.actor import Actor
from tests.evals_app.rubric_drafts.conftest import LENIENT, STRICT
from tests.support.api import Api
from tests.support.forms import read_form

pytestmark = pytest.mark.lengthy
ASK = "scenarios/ask.yaml"


def test_from_the_disagreements_to_a_regrade_that_agrees(bench):
    bench.pack()
    bench.start()
    page = bench.text(bench.page)
    assert "agrees with 2 of 4 labels" in page and "Go away, 2." in page and "It helps." in page
    tried = bench.send(bench.page, "try", rubric_text=STRICT.replace("? ", "?\r\n")).url
    bench.work(tried)
    assert "agrees with 4 of 4 labels ✓ better" in bench.text(tried)
    assert bench.send(tried, "save").url == tried and "The pack has this draft" in bench.text(tried)
    assert "Fail a rude answer." in bench.file(ASK) and "model" not in bench.file(ASK)
    regrade = bench.send(tried, "regrade").url
    assert bench.api.finish(regrade)["failed"] == 2 and len(bench.model.requests) == 4
    page = bench.text(f"{regrade}/rubric")
    assert "agrees with 4 of 4 labels" in page and "flatters this rubric" in page
    assert "Go to the regrade" in bench.text(tried)


@pytest.mark.parametrize("named", [{}, {"model": "openai/strict"}])
def test_the_judge_that_was_tried_is_the_one_that_regrades(bench, named):
    bench.pack(2, **named)
    bench.start()
    tried = bench.send(bench.page, "try", judge_model="openai/strict").url
    bench.work(tried)
    bench.send(tried, "save")
    assert "model: openai/strict" in bench.file(ASK)
    assert bench.api.finish(bench.send(tried, "regrade").url)["failed"] == 1


def test_a_second_tab_sees_the_other_rubric_before_it_replaces_it(bench):
    bench.pack(1)
    bench.start()
    address, stale = read_form(bench.api.client, bench.page, "save")
    older = bench.begin(rubric="An older draft.")
    bench.send(bench.page, "save", rubric_text="From the first tab.")
    assert "overwrite" in str(bench.api.expect(409, "POST", f"{older}/save", {}))
    refused = bench.api.client.post(address, stale | {"rubric_text": "From the second tab."})
    assert "From the first tab." in bench.text(refused) and "From the first tab." in bench.file(ASK)
    assert refused.context["values"]["rubric_text"] == "From the second tab."
    bench.api.client.post(address, refused.context["values"])
    assert "From the second tab." in bench.file(ASK)


def test_a_part_that_other_scenarios_share_changes_only_when_that_is_confirmed(bench):
    bench.files.write(
        "harnesses/clerk/harness.yaml", f"optional_eval:\n  rubric: {LENIENT}  # Ours\n  min_score: 0.5\n"
    )
    for number, name in enumerate(["one", "two", "gone"]):
        bench.files.scenario(name, description=f"Task {number}")
    bench.files.scenario("picky", description="Task 3", optional_eval={"min_score": 0.7})
    bench.start()
    (bench.files.folder / "harnesses/clerk/scenarios/gone.yaml").unlink()
    bench.api.sync()
    page = bench.text(bench.page)
    assert "gone and 2 more (2 disagreements)" in page and "Saving leaves out gone" in page
    assert "Name one" in str(bench.api.expect(400, "POST", f"{bench.run}/rubric-drafts", {"rubric": STRICT}))
    held = bench.send(bench.page, "save", rubric_text=STRICT)
    assert "1 other scenario: picky" in bench.text(held) and STRICT not in bench.file("harness.yaml")
    address, fields = read_form(bench.api.client, bench.page, "save")
    bench.api.client.post(address, fields | {"action": "save_for_all", "rubric_text": STRICT})
    assert f"rubric: {STRICT}  # Ours" in bench.file("harness.yaml")


def test_fresh_answers_are_offered_only_if_the_rubric_has_some_left(bench):
    bench.pack(2)
    bench.files.scenario("other", description="Task 9", optional_eval={"rubric": "Is it brief?"})
    bench.start(label=False)
    first, second = (trial for trial in bench.trials() if trial.case != "other")
    for trial, offer in ((first, "Label fresh answers"), (second, "Start a run for fresh answers")):
        bench.label([trial])
        draft = bench.tried(scenario="ask", rubric=STRICT)
        assert offer in bench.text(f"{bench.page}?draft={draft['id']}")


def test_a_pack_that_is_only_history_can_be_tried_but_not_saved_to(bench):
    bench.pack(2)
    bench.start()
    StoredPack.objects.update(current=None, source="")
    page = bench.text(bench.page)
    assert "only the history" in page and "Save to the pack" not in page
    draft = bench.tried(rubric=STRICT)
    assert "only the history" in str(bench.api.expect(409, "POST", f"/rubric-drafts/{draft['id']}/save", {}))


def test_the_queries_do_not_grow_with_labels_or_tries(bench):
    bench.pack(6)
    bench.start(label=False)
    counts = []
    for trials, least in ((bench.trials()[:2], 0.85), (bench.trials()[2:], 0.9)):
        bench.label(trials)
        page = f"{bench.page}?draft={bench.tried(min_score=least)['id']}"
        bench.text(page)
        with CaptureQueriesContext(connection) as queries:
            bench.text(page)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_viewers_only_read_and_other_organisations_see_nothing(bench, settings):
    bench.pack(1)
    bench.start()
    draft = bench.begin(rubric=STRICT)
    page = f"{bench.page}?draft={draft[-38:]}"
    settings.TACKROOM_SOLO = False
    writes = [f"{draft}/save", f"{draft}/cancel", f"{bench.run}/rubric-drafts", f"{bench.run}/regrade"]
    reads = [draft, f"{bench.run}/rubrics", f"{bench.run}/rubric-drafts"]
    other = find_organisation("other", create=True).pk
    for org_id, role, reading, writing in (
        (settings.DEFAULT_ORGANISATION_ID, "viewer", 200, 403),
        (other, "admin", 404, 404),
    ):
        caller = Api(Authorization=create_token(Actor.operator(org_id), role, role)[1])
        assert {caller.call("GET", path)[0] for path in reads} == {reading}
        assert {caller.call("POST", path, {})[0] for path in writes} == {writing}
        shown = caller.client.get(page)
        assert shown.status_code == reading and b'name="action"' not in shown.content
        for path, action in (
            (page, "save"),
            (page, "try"),
            (page, "cancel"),
            (f"{bench.run}/regrade", "start"),
        ):
            assert caller.client.post(path, {"action": action}).status_code == writing
    assert RubricDraft.objects.get().run.is_active
