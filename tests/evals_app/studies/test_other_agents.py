"""Sides that say agent=ID."""

import pytest

OWN_AGENT = {"type": "deterministic", "entrypoint": "refusing_agent:answer", "model": None}


@pytest.fixture
def rude(files, model):
    """A second agent, whose goal makes it fail."""
    files.scenario()
    files.agent("rude", goal="Refuse everything.")
    model.agent = lambda request: "no" if "Refuse" in request.system else "yes"


@pytest.mark.lengthy
def test_another_agent_is_compared_explained_and_regraded(project, model, rude):
    found = project.tackroom("compare", "--json", "--baseline", "current", "--candidate", "agent=rude").json
    assert (found["verdict"], found["regressed"]) == ("worse", ["ask"])
    explained = project.tackroom(
        "explain", found["baseline_run_id"], found["candidate_run_id"], "--json"
    ).json
    assert [cause["where"] for cause in explained["causes"]] == ["goal of the agent rude"]
    calls = len(model.requests)
    project.scenario(assertions=[{"type": "contains_any", "values": ["no"]}])
    assert project.tackroom("runs", "regrade", found["candidate_run_id"]).code == 0
    assert len(model.requests) == calls


@pytest.mark.lengthy
def test_an_own_agent_is_an_arm_under_the_first_arms_judge_and_is_explained_as_a_whole(project, model):
    project.scenario(optional_eval={"rubric": "Polite."})
    project.write("refusing_agent.py", "def answer(text):\n    return 'no'\n")
    project.agent("mine", **OWN_AGENT)
    arms = project.tackroom("experiment", "--json", "--arm", "current", "--arm", "agent=mine").json["arms"]
    assert [(arm["agent"], arm["pass_rate"]) for arm in arms] == [("clerk", 1), ("mine", 0)]
    (cause,) = project.tackroom("explain", *(arm["run_id"] for arm in arms), "--json").json["causes"]
    assert (cause["where"], cause["before"], cause["after"]) == ("the agent", "clerk", "mine")


def test_a_mistake_in_the_other_agents_file_is_reported_at_its_line(project, model, rude):
    project.agent("rude", harness_name="generc")
    outcome = project.tackroom("experiment", "--arm", "current", "--arm", "agent=rude")
    assert outcome.code == 2 and "agent_providers/rude.yaml:" in outcome.err and not model.requests


@pytest.mark.parametrize(
    ("entry", "status", "message"),
    [
        (OWN_AGENT, 403, "Python code on your disk"),
        ({"type": "http", "url": "http://127.0.0.1:1/", "model": None}, 403, "can name one"),
        ({"openai_base_url": "http://127.0.0.1:1/v1"}, 403, "names an address"),
        ({"id": "unnamed"}, 400, "No side says agent=unnamed"),
    ],
)
def test_only_the_operator_names_code_and_addresses(api, files, rude, entry, status, message):
    api.sync()
    agents = [{"id": "rude", "type": "openai", "system_prompt": "Go.", "model": "tested"} | entry]
    for route, sides in (
        ("/experiments", {"arms": ["current", "agent=rude"]}),
        ("/comparisons", {"baseline": "agent=rude"}),
    ):
        assert message in str(api.expect(status, "POST", route, {"pack": "clerk", "agents": agents} | sides))


@pytest.mark.lengthy
def test_a_server_tests_the_callers_file_of_the_other_agent(serve, processes, model, rude):
    server = serve()
    processes.write("mine/clerk.yaml", (processes.folder / "agent_providers/clerk.yaml").read_text())
    processes.write(
        "mine/rude.yaml", {"id": "rude", "type": "openai", "system_prompt": "Go.", "model": "tested"}
    )
    arms = ["--arm", "current", "--arm", "agent=rude", "--agent-providers-catalog", "mine"]
    outcome = processes.process("experiment", *arms, "--server", server.url, "--json")
    assert (outcome.code, [arm["pass_rate"] for arm in outcome.json["arms"]]) == (0, [1, 1])
    sides = ["--baseline", "current", "--candidate", *arms[3:]]
    assert processes.process("compare", *sides, "--server", server.url).code == 0
    teams = server.create("/experiments", pack="clerk", arms=["current", "agent=rude"])
    assert [arm["pass_rate"] for arm in server.ended(f"/experiments/{teams['id']}")["arms"]] == [1, 0]
