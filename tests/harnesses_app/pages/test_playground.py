"""The playground shows as the agent's words only what the agent said."""

import pytest
import yaml

from harnesses_app.models import Session
from harnesses_app.sessions.event_log import NewEvent, append
from harnesses_app.sessions.turns import end_turn
from tests.support.model_server import fails
from tests.support.wording import text_of


def page_of(session):
    return session.replace("sessions", "playground")


def stream(text):
    session = Session.objects.get()
    delta = NewEvent("output.message.delta", {"delta": text, "accumulated": text})
    append(session, session.turns.earliest("sequence"), [delta])
    return session


def shown(api, session):
    return [(item["kind"], item["text"]) for item in api.client.get(page_of(session)).context["items"]]


def test_stop_keeps_the_streamed_words_and_rest_keeps_its_message(api, model):
    model.agent = "This turn was cancelled."
    api.say(session := api.session(), "Say so.")
    api.send(session, "Long one.")
    api.send(session, "Queued.")
    stream("Half of")
    api.client.post(page_of(session), {"action": "cancel"})
    assert shown(api, session) == [
        ("user", "Say so."),
        ("agent", "This turn was cancelled."),
        ("user", "Long one."),
        ("user", "Queued."),
        ("unfinished", "Half of"),
        ("note", "This turn was stopped."),
    ]
    assert api.get(f"{session}/messages")["data"][-1]["content"][0]["text"] == "This turn was cancelled."
    assert "Half of" not in str(api.events(session, "turn.cancelled"))


def test_a_turn_that_fails_half_way_keeps_its_words(api):
    api.send(session := api.session())
    row = stream("Half of")
    end_turn(row, row.turns.get(), "turn.failed", {"error": "openai went away.", "error_code": "unreachable"})
    page = text_of(api.client.get(page_of(session)))
    assert (
        "Half of" in page and "failed before the reply was finished" in page and "openai went away." in page
    )


def test_an_empty_reply_says_so(api, model):
    model.agent = ""
    api.say(session := api.session())
    assert "The reply was empty." in text_of(api.client.get(page_of(session)))


@pytest.mark.lengthy
def test_a_scenario_has_only_the_turns_that_were_completed(api, model):
    session = api.session()

    def stop(text):
        api.send(session, text)
        api.client.post(page_of(session), {"action": "cancel"})

    stop("Stopped first.")
    assert "no answer to save yet" in text_of(api.client.get(f"{page_of(session)}/scenario"))
    model.script = ["One.", fails(400), "Two."]
    for text in ("First.", "Failed.", "Second."):
        api.say(session, text)
    stop("Stopped last.")
    page = api.client.get(f"{page_of(session)}/scenario")
    scenario = yaml.safe_load(page.context["text"])
    assert (scenario["description"], scenario["turns"]) == ("First.", ["Second."])
    assert scenario["optional_eval"]["rubric"].endswith("Two.") and "leaves out 3 messages" in text_of(page)


def test_a_session_follows_a_rename_and_outlives_a_delete(api):
    api.create("/harnesses", name="shop", system_prompt="Sell.")
    api.create("/agents", name="helper", system_prompt="Help.")
    session = api.session(agent_name="helper", harness_name="shop")
    api.patch("/agents/helper", name="aide")
    assert 'href="/agents/aide"' in api.client.get(page_of(session)).text
    for path in ("/agents/aide", "/harnesses/shop"):
        api.call("DELETE", path)
        api.call("POST", f"{path}/delete")
    page = api.client.get(page_of(session))
    assert "aide (deleted) on shop (deleted)" in text_of(page) and "/agents/aide" not in page.text
    assert "aide (deleted)" in text_of(api.client.get("/playground"))
    assert api.say(session)["type"] == "turn.completed"
