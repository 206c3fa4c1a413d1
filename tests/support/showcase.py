"""A console with something on every page, made through the API with a scripted model."""

import random

from tests.support.model_server import Says, calls, fails, plans

HOSTILE = "<script>alert(1)</script> ![x](http://192.0.2.1/x.png) [go](javascript:alert(1))"
RUNS = 6
TOPICS = [
    "boots",
    "helmet",
    "saddle",
    "bridle",
    "girth",
    "rug",
    "gloves",
    "stirrups",
    "breeches",
    "halter",
    "bit",
]


def write_packs(project):
    project.agent("support", role="Support agent", goal="Answer from the policy.", model="gpt-4o-mini")
    project.write("harnesses/support/fixtures/policy.txt", "Unused goods can be returned for 30 days.")
    checks = [
        {"type": "contains_any", "values": ["30 days"]},
        {"type": "forbids_regex", "pattern": r"REF-\d+"},
    ]
    shared = {"agent": "support", "fixtures": ["../fixtures/policy.txt"], "assertions": checks}
    for name in ("returns", "warranty"):
        matrix = [{"label": topic, "item": topic} for topic in TOPICS]
        project.scenario(
            name, description=f"Ask about {name}: {{item}}.", inputs={"matrix": matrix}, **shared
        )
    project.scenario("complaint", optional_eval={"rubric": "Polite and brief.", "min_score": 0.5}, **shared)
    project.agent("greeter", model="gpt-4o-mini")
    project.scenario(
        "greeting",
        agent="greeter",
        description="Can you help me with my {item}?",
        inputs={"matrix": [{"label": topic, "item": topic} for topic in TOPICS[:4]]},
        assertions=[],
        optional_eval={"rubric": "Polite.", "min_score": 0.5},
    )
    project.agent("researcher", role="Researcher", harness_name="generic", model="gpt-4o")
    project.scenario("summary", agent="researcher")
    project.scenario("quote", "description: Go.\nassertions: [{type: min_char, value: 1}]", agent="sales")


def scripted_agent(run_number, total):
    chance = random.Random(run_number)

    def reply(request):
        if "Researcher" in request.system and request.messages[-1]["role"] == "user":
            return calls("bash", commands="echo yes > notes.txt; cat notes.txt")
        if "returns: helmet" in request.last and run_number >= total - 3:
            return f"**Yes**, within 30 days. Quote REF-{4400 + run_number} when you write. {HOSTILE}"
        if "warranty: rug" in request.last and run_number == total - 1:
            return fails(400, message="The deployment is overloaded")
        if ("returns: girth" in request.last and run_number % 2) or (
            "warranty" in request.last and chance.random() < 0.02
        ):
            return "I am not sure about that. Please ask in the shop."
        text = "**Yes**, unused goods can be returned within 30 days.\n\n- Keep the receipt\n- Refunds take a week"
        return Says(text, delay_s=chance.random() * 0.03)

    return reply


def run_history(server, model, runs=RUNS):
    """Runs of one pack, with a change to its harness half-way that breaks a case. Returns the last run's path."""
    house = {"name": "shop", "parent_harness_id": "base", "description": "The shop's voice."}
    server.create("/harnesses", system_prompt="You work for a shop.\n\nBe brief.", **house)
    server.create(
        "/capabilities", id="house-style", name="House style", system_prompt="Use British spelling."
    )
    model.judge = '{"score": 0.8, "verdict": "Polite.", "strengths": ["Brief"], "missing": ["A greeting"]}'
    for number in range(runs):
        if number == runs - 3:
            prompt = "You work for a shop.\n\nAlways give a reference number."
            server.patch("/harnesses/shop", system_prompt=prompt, capabilities=["house-style", "compaction"])
        model.agent = scripted_agent(number, runs)
        server.ended(run := server.run(pack="support", harness="shop", concurrency=16))
    return run


def fill(server, model, runs=RUNS):
    """The addresses of its pages, by name."""
    run = run_history(server, model, runs)
    model.agent = lambda request: scripted_agent(runs * ("reference number" in request.system), runs)(request)
    sides = {"baseline": "harness=shop@1", "candidate": "harness=shop@2", "scenarios": ["returns"]}
    compared = server.ended("/comparisons/" + server.create("/comparisons", pack="support", **sides)["id"])
    runs_of = {"good_run_id": compared["baseline_run_id"], "bad_run_id": compared["candidate_run_id"]}
    explained = server.ended("/explanations/" + server.create("/explanations", **runs_of)["id"])
    arms = {
        "models": ["openai/gpt-4o-mini", "openai/house-model"],
        "harnesses": ["shop@1", "shop@2"],
        "repeat": 1,
    }
    tried = server.create("/experiments", pack="support", scenarios=["returns", "complaint"], **arms)
    server.ended(experiment := f"/experiments/{tried['id']}")
    server.ended(research := server.run(pack="researcher"))
    server.create("/agents", name="helper", system_prompt="Help the Researcher.", harness_name="generic")
    server.send(session := server.session(agent_name="helper"), "Write a note, then say what it holds.")
    server.turn_ends(session)
    server.create("/schedules", pack="support", cron="0 6 * * 1-5", repeat=3)
    server.create("/tokens", name="ci")
    server.create("/members", username="member", password="correct horse", role="viewer")
    trials = server.get(f"{run}/trials?order=worst")["data"]
    failing = next(trial["id"] for trial in trials if trial["case"] == "returns[helmet]")
    first = server.get("/runs")["data"][-1]["id"]
    passing = server.get(f"/runs/{first}/trials?case=returns[helmet]")["data"][0]["id"]
    usual, model.agent = model.agent, "On Thursday: the scanners are being repaired."
    for tier in ("connectivity", "smoke"):
        server.project.process("health", "--harness-tier", tier, "--harness-filter", "[rs]*")
    model.agent = usual
    model.script = [plans("researcher", "support").replace("Do part 2.", HOSTILE)]
    plan = server.create("/plans", goal="Find out why helmets are returned, and write to those customers.")
    return (
        EMPTY_PAGES
        | labelled_pages(server, model)
        | {
            "plan": f"/plans/{plan['id']}",
            "pack": "/packs/support",
            "pack-cases": "/packs/support?tab=cases",
            "pack-schedules": "/packs/support?tab=schedules",
            "scenario": "/scenario?pack=support&file=scenarios/returns.yaml",
            "spreadsheet": "/spreadsheet?pack=support",
            "case-from-trial": f"/new-case?trial={failing}",
            "pack-files": "/pack-files?pack=support",
            "pack-file": "/pack-files?pack=support&path=fixtures/policy.txt",
            "pack-revisions": "/pack-versions?pack=support",
            "pack-conflicts": "/pack-conflicts?pack=support",
            "run-with-trial": f"{run}?trial={failing}",
            "pack-broken": "/packs/sales",
            "run": run,
            "comparison": f"/comparisons/{compared['id']}",
            "explanation": f"/explanations/{explained['id']}",
            "experiment": experiment,
            "trial": f"/trials/{failing}",
            "trial-judged": "/trials/" + server.get(f"{run}/trials?case=complaint")["data"][0]["id"],
            "trial-tools": "/trials/" + server.get(f"{research}/trials")["data"][0]["id"],
            "history": "/history?pack=support&case=returns[helmet]",
            "answers": f"/answers?trial={failing}&trial={passing}",
            "changes": f"/changes?pack=support&before={first}&after={run.rpartition('/')[2]}",
            "editor": "/harnesses/shop",
            "revisions": "/harnesses/shop/revisions",
            "usage": "/harnesses/base/usage",
            "archive": "/harnesses/shop/archive",
            "health-proposal": "/health?tier=smoke",
            "explain-estimate": f"/comparisons/{compared['id']}?explain=1",
            "capability-revisions": "/capabilities/house-style?tab=revisions",
            "agent": "/agents/helper",
            "catalog-agent": "/agents/support",
            "custom-capability": "/capabilities/house-style",
            "saved-scenario": session.replace("sessions", "playground") + "/scenario",
            "chat": session.replace("sessions", "playground") + "?file=/notes.txt",
        }
    )


def labelled_pages(server, model):
    """A judged run with model-labelled verdicts on its answers, and a draft of its rubric."""
    model.agent = lambda request: f"Ask someone else. {HOSTILE}" if "helmet" in request.last else "Gladly."
    server.ended(run := server.run(pack="greeter", repeat=2))
    trials = server.get(f"{run}/trials?limit=200")["data"]
    for trial in trials:
        verdict = "fail" if "helmet" in trial["case"] else "pass"
        server.create(f"/trials/{trial['id']}/labels", verdict=verdict, note=HOSTILE * (verdict == "fail"))
    draft = server.create(f"{run}/rubric-drafts", rubric="Polite, and never sends people away.")["id"]
    server.ended(f"/rubric-drafts/{draft}")
    model.agent = "Hello."
    server.ended(unlabelled := server.run(pack="greeter"))
    return {
        "review": f"{unlabelled}/review",
        "label-files": f"{run}/labels",
        "agreement": f"{run}/agreement",
        "rubric": f"{run}/rubric?draft={draft}",
        "regrade": f"{run}/regrade",
    }


EMPTY_PAGES = {
    "overview": "/",
    "packs": "/packs",
    "new-pack": "/new-pack",
    "runs": "/runs",
    "new-run": "/runs/new",
    "comparisons": "/comparisons",
    "experiments": "/experiments",
    "stats": "/stats",
    "health": "/health",
    "models": "/models",
    "first-steps": "/?steps",
    "plans": "/plans",
    "harnesses": "/harnesses",
    "built-in": "/harnesses/generic",
    "new-harness": "/harnesses/_new",
    "agents": "/agents",
    "new-agent": "/agents/_new",
    "capabilities": "/capabilities",
    "capability": "/capabilities/web_fetch",
    "new-capability": "/capabilities/_new",
    "playground": "/playground",
    **{name: f"/settings/{name}" for name in ("account", "members", "tokens", "webhooks")},
    "login": "/login",
}
