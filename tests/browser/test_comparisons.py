"""From a run with errors to the cause of a regression, with no dead end on the way."""

import pytest
from playwright.sync_api import expect

from tests.support.model_server import fails


@pytest.mark.slow
def test_an_incomplete_comparison_is_finished_and_explained(page, serve, processes, model):
    processes.matrix(3)
    server = serve()

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    def only_new_gets(reply):
        return lambda request: reply if request.body["model"] == "new" and "Task 0" in request.last else "yes"

    # A run of one case is pinned only after a warning.
    part = server.ended(server.run(scenarios=["ask[v0]"]))["id"]
    page.goto(f"{server.url}/runs/{part}")
    press("Pin as baseline")
    expect(page.get_by_role("alert")).to_contain_text("only 1 of the 3 cases")
    press("Pin it anyway")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()

    # The baseline is named as its page shows it, and the candidate's errors are marked.
    model.agent = only_new_gets(fails(400))
    page.goto(f"{server.url}/comparisons")
    page.get_by_label("Baseline").fill(server.ended(server.run(repeat=3))["id"][-7:])
    page.get_by_label("Candidate").fill("model=openai/new")
    press("Compare")
    expect(page.locator("#finish")).to_contain_text("runs the 3 trials")
    press("model=openai/new", "link")
    expect(page.locator(".facts")).to_contain_text("only 6 of 9 graded")
    press("Go to the comparison", "link")

    model.agent = only_new_gets("no")
    press("Finish")
    expect(page.locator("#verdict")).to_contain_text("ask[v0] regressed")

    calls = len(model.requests)
    press("Explain…", "link")
    expect(page.locator("#explain")).to_contain_text("first round takes 20 trials")
    assert len(model.requests) == calls
    press("Start looking")
    expect(page.locator("#verdict")).to_contain_text("The cause is the model")
    page.go_back()
    page.reload()
    expect(page.get_by_role("link", name="See the cause")).to_be_visible()
