"""Retakes the images of the manual: `pytest tests/support/screenshots.py`. Install the font Inter first.

The pages are those of a real server. The answers and the judge's scores come from the scripted model. The labels are
model-labelled: a rule in this file gives them.
"""

import json

from playwright.sync_api import expect

from tests.browser.conftest import page  # noqa: F401 (a fixture)
from tests.support.model_server import Says
from tests.support.project import ROOT

RUNS = 8
ITEMS = ["glove", "helmet", "saddle", "bridle", "girth", "rug", "halter", "crop", "jacket", "blanket"]
FAULTS = {"size": "is too small", "late": "came a week late", "torn": "arrived torn"}
POLICY = "Unused goods can be returned for 30 days.\nShipping is free on orders over $80.\n"
RUBRIC = "The answer is polite, and tells the customer what to do next."
POLITE = "I am sorry about that. Send it back within 30 days, and we will refund you in full."
RUDE = "Read the policy yourself. It says 30 days."
VAGUE = "That may be possible. Please ask in the shop."


def write_packs(project):
    model = "scripted"
    project.agent("returns_desk", role="Support agent", goal="Answer from the policy.", model=model)
    project.write("harnesses/returns_desk/fixtures/policy.txt", POLICY)
    variants = [{"label": item, "item": item} for item in ITEMS]
    for name, fault in FAULTS.items():
        project.scenario(
            name,
            agent="returns_desk",
            description=f"My {{item}} {fault}. Can I return it?",
            inputs={"matrix": variants},
            fixtures=["../fixtures/policy.txt"],
            assertions=[{"type": "contains_any", "values": ["30 days"]}],
            optional_eval={"rubric": RUBRIC, "min_score": 0.7},
        )
    project.scenario(
        "opened_box",
        agent="returns_desk",
        description="I opened the box, but never wore the boots. Can I still return them?",
        assertions=[{"type": "contains_any", "values": ["30 days"]}, {"type": "max_chars", "value": 300}],
        optional_eval={"rubric": RUBRIC, "min_score": 0.7},
    )
    project.agent("shipping_desk", model=model)
    project.scenario(
        "free_shipping",
        agent="shipping_desk",
        description="Is shipping free for one {item}?",
        inputs={"matrix": variants[:6]},
        assertions=[{"type": "contains_any", "values": ["$80"]}],
    )


def agent_in(run_number):
    def reply(request):
        question, text = request.last.partition("\n")[0], POLITE
        if "shipping" in question:
            is_flaky = "rug" in question and run_number % 3 == 1
            text = "Shipping is always free." if is_flaky else "Shipping is free on orders over $80."
        elif "helmet" in question and "late" not in question and run_number >= RUNS - 2:
            text = VAGUE
        elif "girth" in question or "crop" in question:
            text = RUDE
        return Says(text)

    return reply


def judge(request):
    """It overlooks most of the rude answers, so that the page on agreement has something to show."""
    score, verdict = 0.9, "It says how to return the item, and by when."
    if VAGUE in request.last:
        score, verdict = 0.4, "It is polite, but does not say whether the item can be returned."
    elif RUDE in request.last and "torn" in request.last:
        score, verdict = 0.3, "It gives the time limit, but it is rude."
    return json.dumps({"score": score, "verdict": verdict})


def test_retake_the_images(page, serve, processes, model):  # noqa: F811
    write_packs(processes)
    server, model.judge = serve(), judge

    def take(name, path, height, ready):
        page.set_viewport_size({"width": 1280, "height": height})
        page.goto(server.url + path)
        expect(page.locator("main")).to_contain_text(ready)
        page.screenshot(path=ROOT / f"docs/images/{name}.png", caret="initial")

    for number in range(RUNS):
        model.agent = agent_in(number)
        runs = [
            server.run(pack=pack, judge_model="openai/scripted-judge")
            for pack in ("shipping_desk", "returns_desk")
        ]
        for run in runs:
            server.ended(run)
    page.goto(server.url)
    page.get_by_role("button", name="Hide these steps").click()
    expect(page.locator("#first-steps")).to_have_count(0)
    take("overview", "/", 680, "Needs attention")
    take("review", f"{run}/review", 680, "Is this a good answer?")

    trials = server.get(f"{run}/trials?order=worst&limit=100")["data"]
    rows = [f"{each['id']},{'pass' if is_good(server, each) else 'fail'}" for each in trials]
    labels = processes.write("labels.csv", "\n".join(["trial_id,verdict", *rows]))
    assert processes.process("labels", "import", labels, LOGNAME="model-labelled").code == 0
    take("agreement", f"{run}/agreement", 760, "31")
    take("run", f"{run}?trial={trials[0]['id']}", 800, VAGUE)
    take("editor", "/scenario?pack=returns_desk&file=scenarios/opened_box.yaml", 800, "Task")


def is_good(server, trial):
    return POLITE in json.dumps(server.get(f"/trials/{trial['id']}"))
