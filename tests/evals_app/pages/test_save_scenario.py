import pytest

from tests.support.model_server import calls

TOOL = {"name": "stock", "description": "Count.", "parameters": {"type": "object", "properties": {"sku": {}}}}


@pytest.mark.lengthy
def test_a_saved_conversation_runs_as_a_scenario(api, project, model):
    api.create("/agents", name="counter", system_prompt="Count.", tools=[TOOL])
    session = api.session(agent_name="counter", harness_name="base")
    page = session.replace("sessions", "playground") + "/scenario"
    assert b"no answer to save yet" in api.client.get(page).content
    conversation = [calls("stock", sku="007"), "no: none <left>", "Next week."]
    model.script = list(conversation)
    api.send(session, 'How many "007"?\nkey: value # not a comment')
    api.work(session)
    result = {"tool_call_id": conversation[0].calls[0][0], "result": {"count": 0, "code": "10"}}
    api.call("POST", f"{session}/tool-results", {"tool_results": [result]})
    api.work(session)
    api.send(session, "no")
    api.work(session)
    heard = [request.last for request in model.asked]

    assert b"Download how_many" in api.client.get(page).content
    project.write("harnesses/counter/harness.yaml", "")
    project.write("harnesses/counter/scenarios/saved.yaml", api.client.get(page + "?download").content)
    assert project.tackroom("validate", "--strict").code == 0
    model.reset()
    model.script = list(conversation)
    assert project.run().code == 0
    again = [request.last for request in model.asked]
    assert again[0].startswith(heard[0]) and again[1:] == heard[1:]
    assert "Next week." not in again[0] and model.judged[0].last.count("Next week.") == 2
    assert "tool_called" in project.run().result["error"]
