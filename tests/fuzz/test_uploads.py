"""What a page, a route or a command is sent to store gives a refusal or is stored, and never a crash."""

import base64
import csv
import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from evals_app.management.pack_transfer.base_file import BASE_FILE
from evals_app.models import Label
from tests.evals_app.authoring.test_spreadsheets import send
from tests.evals_app.pack_transfer.test_commands import LINES, NOTES, SCENARIO, desk  # noqa: F401
from tests.fuzz.mutations import as_file, as_json, as_typed, mutated
from tests.fuzz.samples import table_file
from tests.fuzz.test_editing import scenario_text
from tests.support.labels import CRITERIA, judged_run, label

pytestmark = pytest.mark.slow
CASES = [
    {"Case": "returns", "Question": "How long, {topic}?", "Expected Output": "30", "Notes": "=1+1"},
    {"Case": "code", "Question": 'Say "a"\nor b', "Expected Output": "007", "Notes": ""},
]


def undone(attempt):
    """Each input meets the same database, so that its seed alone repeats a finding."""

    def in_transaction(chance):
        with transaction.atomic():
            is_accepted = attempt(chance)
            transaction.set_rollback(True)
        return is_accepted

    return in_transaction


def is_accepted(response):
    assert response.status_code < 500, response.content[:300]
    return response.status_code < 400


def is_saved(response):
    return is_accepted(response) and response.status_code == 303


def any_table(chance, rows):
    kind = chance.choice(["csv", "csv", "tsv", "jsonl"])
    return SimpleUploadedFile(f"rows.{kind}", table_file(chance, kind, rows))


@pytest.fixture
def client(api, files):
    files.write("harnesses/clerk/rows.csv", "label,question\nreturns,How long?\n")
    files.scenario(description="{question}", inputs={"matrix_file": "../rows.csv"})
    api.sync()
    return api.client


def test_spreadsheets(fuzz, client):
    def attempt(chance):
        address = "/spreadsheet?pack=clerk" + chance.choice(["", "", "&file=rows.csv"])
        page = client.post(address, {"action": "upload", "file": any_table(chance, CASES)})
        if not is_accepted(page) or b'name="upload"' not in page.content:
            return False
        check = chance.choice(["contains", "equals", "number", "none"])
        return is_saved(send(client, page, check=check))

    fuzz(undone(attempt))


def test_the_page_of_the_scenario_editor(fuzz, client):
    def attempt(chance):
        fields = {"source": scenario_text(chance), "view": "yaml"}
        is_accepted(client.post("/scenario?pack=clerk", fields | {"edit": "view form"}))
        return is_saved(client.post("/scenario?pack=clerk", fields | {"action": "save"}))

    fuzz(undone(attempt))


def test_files_of_labels(fuzz, api, project, model):
    run = judged_run(project, model, 3, rubric=CRITERIA)
    label(run.trials.first(), "fail", criterion="kind", note="=1")
    exported = list(csv.DictReader(io.StringIO(project.tackroom("labels", "export", run.pk).out)))
    by_id = [row | {"verdict": row["verdict"] or "pass"} for row in exported]
    by_input = [{"n": "1", "verdict": "no", "note": "Curt.", "repeat": "1", "criterion": "right"}]

    def attempt(chance):
        table = any_table(chance, chance.choice([by_id, by_input]))
        if is_accepted(api.client.post(f"/api/v1/runs/{run.pk}/labels", {"file": table})):
            return is_accepted(api.client.get(f"/api/v1/runs/{run.pk}/labels"))
        assert Label.objects.count() == 1
        return False

    fuzz(undone(attempt))


def test_pushes(fuzz, api, client):
    files = [
        {"path": "scenarios/new.yaml", "content": SCENARIO},
        {"path": "fixtures/a.bin", "content": base64.b64encode(b"\xff").decode(), "encoding": "base64"},
        {"path": "scenarios/ask.yaml", "is_deleted": True},
    ]
    push = {"packs": [{"id": "clerk", "based_on": 1, "files": files}], "note": "More."}
    words = ("harness.yaml", "scenarios", "rows.csv/a", ".git/", "name", "dry_run")

    def attempt(chance):
        body = as_typed(as_json(mutated(chance, push, words)))
        return is_accepted(api.client.post("/api/v1/pack-pushes", body, "application/json"))

    fuzz(undone(attempt))


def test_base_files(fuzz, desk):  # noqa: F811
    desk.edit(NOTES, LINES.replace("one", "ONE"))
    desk.write(NOTES, LINES.replace("five", "FIVE"))
    desk.packs("push")
    desk.edit(NOTES, desk.there().replace("FIVE", "5"))
    base = json.loads(desk.here(BASE_FILE))

    def attempt(chance):
        desk.write(NOTES, LINES.replace("five", "FIVE").replace("three", "THREE"))
        desk.write(BASE_FILE, as_file(chance, as_json(mutated(chance, base))))
        outcome = desk.project.tackroom("packs", chance.choice(["pull", "push"]))
        assert outcome.code in (0, 1, 2) and "THREE" in desk.here(), outcome
        return outcome.code == 0

    fuzz(undone(attempt))
