import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.messages import get_messages

from evals_app.history.prune import prune_run
from evals_app.models import Label, Run, StoredPack, Trial, TrialDetail
from evals_app.packs.pack import Pack
from evals_app.stored_packs.files import read_files
from tests.support.model_server import calls
from tests.support.wording import text_of

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
IMAGE_URL = "data:image/png;base64," + base64.b64encode(PNG).decode()
CHAT = (
    "User: I ordered {a} lamp.\nAssistant: Which order?\nUser: It is {topic} B2\nAssistant: It has shipped."
)


def save(api, query, **fields):
    """The case that was saved, and what the person is told."""
    response = api.client.post(f"/new-case?{query}", {"action": "save"} | fields)
    assert response.status_code == 303, text_of(response)
    address = urlsplit(response.url)
    assert address.path == "/scenario"
    (agent_id,), (path,) = parse_qs(address.query).values()
    pack = Pack.model_validate(StoredPack.objects.get(agent_id=agent_id).current.content)
    (case,) = [case for case in pack.cases() if f"scenarios/{case.scenario.file}" == path]
    api.client.cookies.pop("messages", None)
    return case, " ".join(map(str, get_messages(response.wsgi_request)))


def run_trial(api):
    api.sync()
    api.finish(api.run())
    trial = Trial.objects.latest("pk")
    return trial, Pack.model_validate(trial.pack_run.version.content).cases()[trial.position]


def label(trial, verdict, criterion=""):
    fields = {"answer_key": trial.answer_key, "verdict": verdict, "criterion": criterion}
    Label.objects.create(org=trial.run.org, created_by="model-labelled", **fields)


@pytest.mark.lengthy
def test_a_chat_makes_its_agents_pack_and_never_overwrites(api, model):
    api.create("/agents", name="clerk", system_prompt="Help.")
    session = api.session(agent_name="clerk", initial_files=[{"path": "/notes/a.txt", "content": "Hello"}])
    model.script = ["A lamp."]
    image = {"type": "image", "base64": base64.b64encode(PNG).decode(), "media_type": "image/png"}
    content = [{"type": "text", "text": "What is {topic}?"}, image]
    api.create(f"{session}/messages", message={"role": "user", "content": content})
    api.work(session)
    query = f"session={session.rpartition('/')[2]}"
    first, _ = save(api, query)
    assert first.task().message == "What is {topic}?" and first.scenario.rubric.text.endswith("A lamp.")
    assert [first.pack.texts[key] for key in first.image_keys] == [IMAGE_URL] and first.documents == ["Hello"]
    second, _ = save(api, query, last_answer="wrong")
    assert (
        second.name == f"{first.name}_2"
        and second.assertions == [{"type": "todo"}]
        and second.scenario.rubric is None
    )
    assert len(read_files(StoredPack.objects.get())) == 5


def test_a_chat_without_an_agent_asks_for_a_pack(api):
    session = api.session()
    api.say(session)
    page = api.client.post(f"/new-case?session={session.rpartition('/')[2]}", {"action": "save"})
    assert "Choose the pack" in text_of(page) and not StoredPack.objects.exists()


@pytest.mark.lengthy
def test_a_paste_is_kept_when_refused_and_its_answer_counts_only_on_request(api):
    api.create("/agents", name="clerk", system_prompt="Help.")
    refused = api.client.post("/new-case?pack=clerk", {"action": "save", "text": "Just <b>words"})
    assert (
        '"User:"' in text_of(refused)
        and "Just <b>words" in text_of(refused)
        and not StoredPack.objects.exists()
    )
    case, _ = save(api, "pack=clerk", text=CHAT)
    assert case.task().message == "It is {topic} B2" and case.assertions == [{"type": "todo"}]
    assert [each["content"] for each in case.task().history] == ["I ordered {a} lamp.", "Which order?"]
    case, _ = save(api, "pack=clerk", text=CHAT, last_answer="right", name="../Shipped!")
    assert case.name == "shipped" and case.can_fail and case.scenario.rubric.text.endswith("It has shipped.")
    assert "has shipped" not in case.task().whole
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": IMAGE_URL}}]
    case, told = save(
        api, "pack=clerk", text=json.dumps([{"role": "user", "content": parts}]), last_answer="right"
    )
    assert len(case.image_keys) == 1 and "does not end with an answer" in told


def test_a_trial_from_an_imported_report_has_no_task_to_save(api, project):
    project.scenario()
    report = project.run().json["report_path"]
    Run.objects.all().delete()
    assert project.tackroom("runs", "import", report).code == 0
    page = api.client.post(f"/new-case?trial={Trial.objects.get().public_id}", {"action": "save"})
    assert "does not hold the task" in text_of(page)


def test_a_trial_leaves_to_the_manifest_the_settings_that_came_from_it(api, project):
    project.write("harnesses/clerk/harness.yaml", {"defaults": {"timeout_s": 120, "allow_truncated": True}})
    project.scenario(inputs={"allow_truncated": False})
    project.run()
    api.sync()
    case, _ = save(api, f"trial={Trial.objects.get().public_id}")
    assert case.scenario.settings == {"allow_truncated": False} and case.settings["timeout_s"] == 120


def test_a_paste_of_several_traces_asks_for_one(api):
    api.create("/agents", name="clerk", system_prompt="Help.")

    def span(number):
        said = [{"role": "user", "parts": [{"type": "text", "content": f"Ask {number}"}]}]
        reply = [{"role": "assistant", "parts": [{"type": "text", "content": f"Reply {number}"}]}]
        fields = {
            "operation.name": "chat",
            "input.messages": json.dumps(said),
            "output.messages": json.dumps(reply),
        }
        attributes = [
            {"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in fields.items()
        ]
        return {"traceId": number * 32, "spanId": number * 16, "name": "chat", "attributes": attributes}

    text = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span("1"), span("2")]}]}]})
    page = text_of(api.client.post("/new-case?pack=clerk", {"action": "save", "text": text}))
    assert "Choose one." in page and '22222222 "Ask 2"' in page and "--trace" not in page
    case, _ = save(api, "pack=clerk", text=text, trace="2" * 32, last_answer="right")
    assert case.task().message == "Ask 2" and case.scenario.rubric.text.endswith("Reply 2")


@pytest.mark.lengthy
def test_a_case_that_would_break_its_pack_opens_unsaved_in_the_editor(api, project):
    project.write(
        "harnesses/clerk/harness.yaml", {"optional_eval": {"reference": "{answer}", "rubric": "Same?"}}
    )
    project.scenario(inputs={"answer": "yes"})
    api.sync()
    page = api.client.post("/new-case?pack=clerk", {"action": "save", "text": CHAT})
    assert "not saved yet" in text_of(page) and "B2" in text_of(page)
    assert len(read_files(StoredPack.objects.get())) == 2


@pytest.mark.lengthy
@pytest.mark.parametrize("target", ["clerk", "other"])
def test_a_trial_keeps_its_task_and_its_checks(api, project, target):
    project.agent("other")
    shared = [{"type": "contains_none", "values": ["{banned}"]}]
    manifest = {"defaults": {"description_append": "Be brief.", "banned": "x"}, "assertions": shared}
    project.write(
        "harnesses/clerk/harness.yaml", manifest | {"optional_eval": {"rubric": "Kind?", "min_score": 0.5}}
    )
    project.write("harnesses/clerk/fixtures/policy.md", "About {topic}.\n")
    project.write("harnesses/clerk/fixtures/a.png", PNG)
    project.scenario(
        history=[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
        description="Where is {order}?",
        expected_output="A place.",
        fixtures=["../fixtures/policy.md", "../fixtures/a.png"],
        workspace={"in/a.png": "../fixtures/a.png"},
        tools=[{"name": "find", "cases": [{"when": {"id": "{order}"}, "returns": {"n": 1, "code": "007"}}]}],
        turns=[{"say": "And {order}?", "assertions": [{"type": "min_chars", "value": 1}]}],
        assertions=[
            {
                "type": "any_of",
                "assertions": [
                    {"type": "equals", "value": "{order}", "not": True},
                    {"type": "min_chars", "value": 1},
                ],
            }
        ],
        optional_eval={"reference": "{place}", "criteria": {"ok": {"preset": "correct", "min_score": 0.6}}},
        inputs={
            "matrix": [
                {
                    "label": "b2",
                    "order": "{B2}",
                    "place": "Oslo",
                    "topic": "lamps",
                    "banned": "no",
                    "timeout_s": 9,
                }
            ]
        },
    )
    trial, original = run_trial(api)
    assert "Where is" in text_of(api.client.get(f"/new-case?trial={trial.public_id}"))
    case, _ = save(api, f"trial={trial.public_id}", pack=target)
    assert case.name == "ask_b2" and case.task() == original.task()
    for name in ("assertions", "reference", "settings"):
        assert getattr(case, name) == getattr(original, name)
    assert case.scenario.rubric == original.scenario.rubric
    assert StoredPack.objects.get(agent_id=target).problems == []


@pytest.mark.lengthy
def test_a_simulated_users_words_become_turns_unless_they_are_gone(api, project, model):
    project.scenario(user={"instructions": "Want a refund.", "max_turns": 3})
    model.script = ["Which order?", "It is {B2}.", "yes", "[END]"]
    trial, _ = run_trial(api)
    query = f"trial={trial.public_id}"
    task = save(api, query)[0].task()
    assert task.turns == ("It is {B2}.",) and task.user is None
    TrialDetail.objects.update(events=[{"type": "input.message", "data": {"is_simulated": True}}, 7])
    assert save(api, query)[0].task().turns == ()
    prune_run(trial.run)
    case, told = save(api, query)
    assert case.task().user.instructions == "Want a refund." and "plays the user again" in told


@pytest.mark.lengthy
def test_only_an_answer_that_was_labelled_a_pass_becomes_the_reference(api, project):
    project.scenario(assertions=[])
    trial, _ = run_trial(api)
    query = f"trial={trial.public_id}"

    def has_reference():
        case, _ = save(api, query)
        assert case.can_fail
        return case.reference == trial.detail.answer

    assert not has_reference()
    label(trial, "pass")
    assert has_reference()
    Trial.objects.update(outcome="fail")
    assert not has_reference()
    Trial.objects.update(outcome="pass")
    label(trial, "fail", "tone")
    assert not has_reference()


@pytest.mark.lengthy
def test_code_is_replaced_by_what_an_editor_may_write(api, project, model):
    project.write(
        "harnesses/clerk/own.py",
        "def ok(answer):\n    return True\ndef stock(state, sku=None):\n    return {'n': 3}",
    )
    tool = {
        "name": "stock",
        "entrypoint": "own:stock",
        "parameters": {"type": "object", "properties": {"sku": {}}},
    }
    checks = [{"type": "python", "entrypoint": "own:ok"}, {"type": "min_chars", "value": 1}]
    project.scenario(tools=[tool], state={"a": 1}, assertions=checks)
    model.script = [calls("stock", sku="x"), "Three."]
    trial, _ = run_trial(api)
    case, told = save(api, f"trial={trial.public_id}")
    assert [each["type"] for each in case.assertions] == ["min_chars", "todo"] and "only the operator" in told
    assert [(each.when, each.returns) for each in case.task().tools[0].cases] == [({"sku": "x"}, {"n": 3})]
