"""The `similar` check, on a scripted provider and on the real default model."""

import os
import subprocess
import sys

import pytest
import yaml

from evals_app.grading.similar import DEFAULT_MODEL
from harnesses_app.runtime.providers import local_embeddings, retries
from tests.support.api import zipped
from tests.support.local_models import require_embedding_model
from tests.support.model_server import Raw, embeds, fails, hangs
from tests.support.project import ROOT, SAYS_YES

VECTORS = {"north": [0, 2], "yes": [3, 4], "east": [5, 0], "south": [0, -1]}
LONG_ANSWER = "yes " * 300


def similar(**fields):
    check = {"type": "similar", "value": "north", "min": 0.8, "model": "openai/embedder"} | fields
    return {key: value for key, value in check.items() if value is not None}


@pytest.fixture(autouse=True)
def compass(model, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_S", 0.001)
    model.embedder = lambda text: embeds(VECTORS[text])


@pytest.mark.parametrize(
    ("answer", "fields", "outcome", "score"),
    [
        ("yes", {}, "pass", 0.8),
        ("yes", {"min": 0.8001}, "fail", 0.8),
        ("north", {"min": 1}, "pass", 1),
        ("south", {"min": 0}, "fail", 0),
        ("yes", {"not": True}, "fail", 0.2),
        ("east", {"not": True}, "pass", 1),
        ("", {}, "fail", 0),
    ],
)
def test_the_cosine_decides_and_is_the_score(project, model, answer, fields, outcome, score):
    project.scenario(assertions=[similar(name="meaning", **fields)])
    model.agent = answer
    result = project.run().result
    assert (result["outcome"], result["scores"]) == (outcome, {"meaning": score})


def test_a_value_is_embedded_once_a_run_and_an_answer_once_a_trial(project, model):
    either = {"type": "any_of", "assertions": [similar(value="east"), similar(value="{heading}")]}
    project.scenario(inputs={"heading": "north"}, assertions=[either])
    model.embedder = lambda text: embeds(VECTORS[text], delay_s=0.02)
    assert project.run("--repeat", 4).code == 0
    assert sorted(model.embedded) == ["east", "north", "yes", "yes", "yes", "yes"]


def test_calls_are_retried_and_priced_from_the_price_list(project, model):
    project.scenario(assertions=[similar(model="openai/text-embedding-3-small")])
    replies = [fails(500), embeds([1], tokens=50), embeds([1], tokens=50)]
    model.embedder = lambda text: replies.pop(0)
    outcome = project.run()
    usage = outcome.result["judge_usage"]
    assert (outcome.code, usage["input_tokens"], usage["cost_usd"]) == (0, 100, 0.000002)


def test_a_limit_on_cost_needs_the_price(project, model):
    project.agent(price={"input": 1, "output": 1})
    project.scenario(assertions=[similar()])
    outcome = project.run("--max-cost", 1)
    assert outcome.code == 2 and "openai/embedder has no known price" in outcome.err and not model.requests


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (embeds([0, 0]), "bad_vector"),
        (embeds([]), "bad_vector"),
        (embeds([1, 2, 3]), "bad_vector"),
        (embeds([float("nan"), 1]), "bad_reply"),
        (embeds([None, 1]), "bad_reply"),
        (embeds("AACAPw=="), "bad_reply"),
        (Raw({"data": []}), "bad_reply"),
        (fails(401), "auth_refused"),
        (fails(400, message="This model's maximum context length is 8192 tokens"), "context_too_large"),
    ],
)
def test_a_failure_is_an_error_even_under_not(project, model, reply, code):
    project.scenario(assertions=[similar(**{"not": True})])
    model.embedder = lambda text: reply if text == "yes" else embeds(VECTORS[text])
    outcome = project.run("--retries", 0)
    assert (outcome.code, outcome.endings, outcome.result["scores"]) == (
        3,
        [("error", f"embedding_{code}")],
        {},
    )


@pytest.mark.lengthy
def test_a_provider_that_hangs_is_stopped_by_the_time_limit(project, model):
    project.scenario(assertions=[similar()])
    model.embedder = lambda text: fails(400)
    project.run()
    model.embedder = lambda text: hangs()
    # A retry does not ask the agent again, so only the check can run out of time.
    outcome = project.tackroom("runs", "retry", "last", "--json", "--timeout", 0.1)
    assert outcome.endings == [("error", "embedding_timeout")]


def test_a_missing_key_is_an_error_and_a_retry_grades_the_stored_answer(project, model):
    os.environ["GEMINI_API_BASE"] = model.url
    project.scenario(assertions=[similar(model="gemini/embedder")])
    assert project.run("--allow-skips").endings == [("error", "embedding_no_credentials")]
    os.environ["GEMINI_API_KEY"] = model.key
    assert (project.tackroom("runs", "retry", "last").code, len(model.asked)) == (0, 1)


@pytest.mark.parametrize(
    ("embedder", "code"),
    [
        (lambda text: embeds([1, len(text[:500])], tokens=0), "embedding_context_too_large"),
        (lambda text: embeds([1, len(text)], tokens=min(len(text), 254)), "embedding_context_too_large"),
        (lambda text: embeds([1, len(text)], tokens=len(text) // 4), None),
        (lambda text: fails(413) if len(text) > len(LONG_ANSWER) else embeds([1, len(text)]), None),
    ],
    ids=["same vector", "same count", "reads it all", "refuses more"],
)
def test_a_server_that_silently_cuts_a_long_answer_is_noticed(project, model, embedder, code):
    project.scenario(assertions=[similar()])
    model.agent, model.embedder = LONG_ANSWER, embedder
    assert project.run().endings == [("error" if code else "pass", code)]


@pytest.mark.parametrize("provider", ["openai", "vllm"])
def test_providers_with_one_slot_neither_deadlock_nor_are_overrun(project, model, provider):
    os.environ.update(VLLM_BASE_URL=model.url, TACKROOM_OPENAI_CONCURRENCY="1", TACKROOM_VLLM_CONCURRENCY="1")
    rubric = {"rubric": "Be right.", "min_score": 0.5, "model": "openai/judge"}
    project.scenario(assertions=[similar(model=f"{provider}/embedder")], optional_eval=rubric)
    model.embedder = lambda text: embeds(VECTORS[text], delay_s=0.02)
    assert project.run("--repeat", 4).code == 0
    assert model.most_in_flight <= len({"openai", provider})


def test_a_regrade_uses_the_model_that_the_pack_names_now(project, model):
    project.scenario()
    project.run()
    project.scenario(assertions=[similar(value="east")])
    outcome = project.tackroom("runs", "regrade", "last", "--json")
    assert (outcome.endings, len(model.asked)) == ([("fail", None)], 1)


def test_the_model_is_in_the_digest_of_only_the_cases_that_use_it(project):
    def digests():
        return {result["scenario_id"]: result["checks_digest"] for result in project.run().results}

    project.scenario("plain")
    alone = digests()
    project.scenario("meaning", assertions=[similar()])
    before = digests()
    project.tackroom("models", "add", "openai/embedder", "--param", "dimensions=2")
    after = digests()
    assert alone["plain"] == before["plain"] == after["plain"] and before["meaning"] != after["meaning"]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"model": "opnai/embedder"}, 'Did you mean "openai"'),
        ({"model": "Xenova/all-MiniLM-L6-v2"}, 'write "local/Xenova/all-MiniLM-L6-v2"'),
        ({"model": "anthropic/claude"}, "has no embeddings"),
        ({"min": 80}, "min"),
        ({"min": None}, "min"),
    ],
)
def test_validate_finds_mistakes(project, fields, complaint):
    project.scenario(assertions=[{"type": "any_of", "assertions": [*SAYS_YES, similar(**fields)]}])
    outcome = project.tackroom("validate")
    assert outcome.code == 2 and complaint in outcome.err


def test_validate_calls_no_model(project, model):
    project.scenario(assertions=[similar(**{"not": True})])
    assert (project.tackroom("validate", "--strict").code, model.embedded) == (0, [])


def test_a_missing_extra_or_folder_stops_the_run_before_any_call(project, model, monkeypatch):
    project.scenario(assertions=[similar(model="local/./no/such/folder")])
    outcome = project.run()
    assert outcome.code == 2 and "neither a folder" in outcome.err
    monkeypatch.setattr(local_embeddings, "LIBRARIES", ("not_installed",))
    project.scenario(assertions=[similar(model=None)])
    outcome = project.run()
    assert outcome.code == 2 and 'pip install ".[local]"' in outcome.err and not model.requests


@pytest.mark.parametrize("name", [None, "local/some/model", "local//models/private"])
def test_an_upload_cannot_choose_a_local_model_until_the_operator_offers_it(api, files, name):
    api.create("/agents", name="clerk", system_prompt="Help.", harness_name="base")
    inside = {"type": "any_of", "assertions": [*SAYS_YES, similar(model=name)]}
    scenario = {"description": "Go.", "inputs": {"matrix": [{"label": "a", "assertions": [inside]}]}}
    archive = zipped({"clerk/harness.yaml": "", "clerk/scenarios/ask.yaml": yaml.safe_dump(scenario)})
    api.expect(201, "POST", "/packs", archive, **{"Content-Type": "application/zip"})
    refusal = api.expect(403, "POST", "/runs", {"pack": "clerk"})["error"]["message"]
    assert f"{name or DEFAULT_MODEL} is not registered" in refusal
    if name is None:
        files.tackroom("models", "add", DEFAULT_MODEL)
        api.expect(201, "POST", "/runs", {"pack": "clerk"})


def test_the_operators_own_pack_may_use_a_local_model(api, files):
    files.scenario(assertions=[similar(model=None)])
    api.sync()
    api.expect(201, "POST", "/runs", {"pack": "clerk"})


def test_a_worker_grades_an_answer_from_another_backend(serve, processes):
    processes.scenario(assertions=[similar()])
    server = serve()
    assert server.ended(server.run(backend="subprocess"))["passed"] == 1


@pytest.mark.system
def test_running_trials_imports_no_embedding_code():
    code = (
        "import sys, evals_app.trials.runner; print([name for name in sys.modules if 'embeddings' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"


@pytest.mark.system
def test_the_default_model_gives_the_documented_similarities(project, model):
    require_embedding_model()
    answers = {
        "paraphrase": "We accept returns for a month, and you get all your money back.",
        "contradiction": "You cannot return the item within 30 days for a full refund.",
        "unrelated": "The museum opens at nine on weekdays.",
        "long": "You can return the item. " * 100,
        "unknown": "ร้านปิดวันจันทร์",
    }
    value = "You can return the item within 30 days for a full refund."
    project.scenario(
        description="{kind}",
        inputs={"matrix": [{"label": kind, "kind": kind} for kind in answers]},
        assertions=[similar(model=None, value=value, min=0.5, name="meaning")],
    )
    model.agent = lambda request: answers[request.last.split()[0]]
    *measured, long, unknown = project.run().results
    assert [result["scores"]["meaning"] for result in measured] == pytest.approx([0.57, 0.94, 0.10], abs=0.01)
    assert (long["error_code"], unknown["error_code"]) == (
        "embedding_context_too_large",
        "embedding_unknown_text",
    )
