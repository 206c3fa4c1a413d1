import json
import re

import pytest
from bs4 import BeautifulSoup

from evals_app.models import Trial
from evals_app.models.rubric_drafts import RubricDraft
from tests.support.forms import read_form

LENIENT, STRICT = "Is it helpful?", "Is it helpful? Fail a rude answer."


def judge(request):
    """It passes everything, unless its rubric or its name tells it to fail rude answers."""
    is_strict = "Fail a rude" in request.last or request.body["model"] == "strict"
    if is_strict and "Go away" in request.last:
        return json.dumps({"score": 0.1, "verdict": "It is rude."})
    if "Fail a short" in request.last and "Yes, 1" in request.last:
        return json.dumps({"score": 0.2, "verdict": "It is short."})
    return json.dumps({"score": 0.8, "verdict": "It helps."})


def agent(request):
    number = int(re.search(r"Task (\d+)", request.last)[1])
    return f"Yes, {number}." if number % 2 else f"Go away, {number}."


class Bench:
    """A run whose even cases get rude answers, with model-labelled verdicts that say so."""

    def __init__(self, api, files, model):
        self.api, self.files, self.model = api, files, model
        model.agent, model.judge = agent, judge

    def pack(self, size=4, **optional_eval):
        self.files.matrix(
            size, assertions=[], optional_eval={"rubric": LENIENT, "min_score": 0.5} | optional_eval
        )

    def start(self, label=True, **options):
        self.api.sync()
        self.run = self.api.run(**{"judge_model": "openai/judge", "retries": 0} | options)
        self.api.finish(self.run)
        self.page = f"{self.run}/rubric"
        if label:
            self.label(self.trials())
        self.model.requests.clear()

    def trials(self):
        return list(
            Trial.objects.filter(run=self.run.rpartition("/")[2]).select_related("detail").order_by("pk")
        )

    def label(self, trials, **fields):
        for trial in trials:
            verdict = "fail" if "Go away" in trial.detail.answer else "pass"
            self.api.create(f"/trials/{trial.public_id}/labels", verdict=verdict, **fields)

    def begin(self, **fields):
        return "/rubric-drafts/" + self.api.create(f"{self.run}/rubric-drafts", **fields)["id"]

    def work(self, draft):
        from evals_app.runs.executor import work_runs

        work_runs([RubricDraft.objects.get(pk=draft[-38:]).run])

    def tried(self, **fields):
        draft = self.begin(**fields)
        self.work(draft)
        return self.api.get(draft)

    def send(self, path, action, **typed):
        address, fields = read_form(self.api.client, path, action)
        return self.api.client.post(address, fields | typed)

    def text(self, page):
        response = self.api.client.get(page) if isinstance(page, str) else page
        assert response.status_code == 200
        return " ".join(BeautifulSoup(response.content, "html.parser").main.get_text(" ").split())

    def file(self, path):
        from django.conf import settings

        from evals_app.stored_packs.files import read_files
        from evals_app.stored_packs.versions import find_pack

        return read_files(find_pack(settings.DEFAULT_ORGANISATION_ID, "clerk"))[path].decode()


@pytest.fixture
def bench(api, files, model):
    return Bench(api, files, model)
