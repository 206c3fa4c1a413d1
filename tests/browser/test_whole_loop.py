"""From an empty console round the loop, with only a browser. The labels are model-labelled: a script gives them."""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.model_server import fails

ITEMS = ["helmet", "saddle", "bridle", "girth", "rug", "halter"]
REASONS = ["is too small", "came late", "has a torn strap", "is the wrong colour", "was a gift"]
QUESTIONS = [f"My {item} {reason}. Can I return it?" for item in ITEMS for reason in REASONS]
POLITE = "Of course. Send it back within 30 days, and we will refund you in full."
RUDE = "Read the policy yourself. It says 30 days."
LENIENT = "The answer says whether the item can be returned."


def agent(request):
    return RUDE if "helmet" in request.last or "girth" in request.last else POLITE


def judge(request):
    if "rude" in request.last and RUDE in request.last:
        return json.dumps({"score": 0.2, "verdict": "It gives the time limit, but it is rude."})
    return json.dumps({"score": 0.9, "verdict": "It says that the item can be returned."})


class Visitor:
    def __init__(self, page):
        self.page, self.screens = page, 0

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, text):
        """With SCREENSHOTS set to a folder, each screen is kept there."""
        expect(self.page.locator("main")).to_contain_text(text)
        # Keys and uploads need the page's scripts.
        self.page.wait_for_load_state()
        if folder := os.environ.get("SCREENSHOTS"):
            self.screens += 1
            self.page.screenshot(path=f"{folder}/{self.screens:02}.png", caret="initial")

    def takes_step(self, number, name):
        self.follow("Overview")
        self.sees(f"{number - 1} of 6 done")
        self.page.locator("[aria-current=step]").get_by_role("link", name=name, exact=True).click()

    def label_the_answer(self):
        # The page's script disables the buttons for a moment once it has loaded.
        self.page.wait_for_load_state()
        expect(self.page.get_by_role("button", name="Pass", exact=True)).to_be_enabled()
        is_rude = RUDE in self.page.locator("#reviewed-answer").text_content()
        with self.page.expect_navigation():
            self.page.keyboard.press("f" if is_rude else "p")


@pytest.fixture
def spreadsheet(tmp_path):
    (tmp_path / "returns.csv").write_text("\n".join(["Question", *QUESTIONS]))
    return tmp_path / "returns.csv"


def test_a_lenient_judge_is_found_and_fixed(page, serve, model, spreadsheet):
    model.agent, model.judge, model.script = agent, judge, [fails(404), "OK."]
    server, visitor = serve(TACKROOM_MODEL=""), Visitor(page)
    page.goto(server.url)
    visitor.sees("0 of 6 done")
    visitor.follow("Choose a model")
    for name, result in (("openai/testd", 'Did you mean "openai/tested"?'), ("openai/tested", "It works.")):
        page.get_by_label("Model", exact=True).fill(name)
        visitor.press("Check and use this model")
        visitor.sees(result)
    model.requests.clear()

    visitor.follow("Next: Make a pack")
    page.get_by_role("textbox", name="Name of the agent").fill("shop")
    page.get_by_label("Instructions").fill("Answer our customers. Goods can be returned for 30 days.")
    visitor.sees("A pack holds the cases")
    visitor.press("Create the pack")

    visitor.sees("Task")
    page.get_by_role("link", name=re.compile("spreadsheet")).click()
    visitor.sees("Each row becomes a case")
    page.set_input_files("[type=file]", spreadsheet)
    page.get_by_label("An answer passes if").select_option("rubric")
    page.get_by_label("Rubric", exact=True).fill(LENIENT)
    visitor.sees("The judge is a model")
    visitor.press("Save 30 cases")
    visitor.sees("Start a run")
    visitor.takes_step(3, "Run the pack")
    visitor.sees("Start the run")
    visitor.press("Start the run")
    expect(page.locator("#regrade")).to_be_visible()
    visitor.sees("30 of 30")
    visitor.sees("not checked yet")
    agent_calls = len(model.requests) - len(model.judged)

    visitor.takes_step(4, "Review answers")
    visitor.sees("Is this a good answer?")
    for _ in range(20):
        visitor.label_the_answer()
    visitor.sees("That is enough to check the judge")
    for _ in range(10):
        visitor.label_the_answer()
    visitor.sees("Every answer has a label")
    visitor.follow("Overview")
    visitor.sees("The judge agreed with people on 20 of 30")
    visitor.follow("Is the judge right?")
    visitor.sees("too lenient")
    expect(page.locator("#rates b")).to_have_text(["100%", "67%"])

    visitor.follow("Fix the rubric")
    page.get_by_label("What the judge should look for").fill(f"{LENIENT} Score a rude answer low.")
    visitor.sees(RUDE)
    visitor.press("Try on labelled answers")
    visitor.sees("The draft fixed 10 and broke 0")
    visitor.press("Save to the pack")
    visitor.sees("The pack has this draft")
    visitor.press("Regrade")
    expect(page.locator("#regrade")).to_be_visible()
    visitor.sees("20 of 30")
    page.keyboard.press("j")
    expect(page.locator("#pane")).to_contain_text("but it is rude")
    visitor.sees(RUDE)

    regraded, first = [run for run in server.get("/runs")["data"] if run["purpose"] != "rubric"]
    assert (first["passed"], regraded["passed"]) == (30, 20)
    assert len(model.requests) - len(model.judged) == agent_calls == 30
    assert {request.body["model"] for request in model.requests} == {"tested"}

    visitor.takes_step(6, "Start an experiment")
    expect(page.get_by_label("Models", exact=True)).to_have_value("openai/tested")
    page.get_by_label("Models", exact=True).fill("openai/tested\nopenai/other")
    page.get_by_label("Repeats").fill("1")
    visitor.press("Start")
    page.wait_for_url("**/experiments/*")
    server.ended(page.url.removeprefix(server.url))
    visitor.follow("Overview")
    visitor.sees("Needs attention")
    expect(page.locator("#first-steps")).to_have_count(0)
