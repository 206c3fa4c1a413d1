"""The overview puts a real break first, gives errors one row, and clears what is gone."""

from playwright.sync_api import expect

from tests.support.model_server import fails


def test_the_overview_says_what_broke_and_clears_what_is_gone(page, serve, processes, model):
    processes.matrix(3)
    removed = processes.scenario("removed")
    server = serve()

    def run(agent, **options):
        model.agent = agent
        server.ended(path := server.run(**options))
        return path

    def breaking(request):
        return "no" if "Task 1" in request.last or "removed" in request.last else "yes"

    run("yes", repeat=4)
    outage = run(fails(400))
    run(breaking, repeat=3)
    model.agent = "yes"
    server.call("POST", f"{outage}/retry")
    server.ended(outage)
    typo = run(fails(404, message="There is no such model"), model="openai/typo")
    removed.unlink()

    page.goto(server.url)
    expect(page.locator("#gone")).to_contain_text("case removed")
    expect(page.locator("#attention tbody tr")).to_have_count(1)
    for words in ("newly failing", "ask[v1]", "0 of 3 after 5 of 5"):
        expect(page.locator("#attention tbody tr")).to_contain_text(words)
    expect(page.locator("#errors li")).to_have_count(1)
    expect(page.get_by_role("link", name="Open the run")).to_have_attribute("href", typo)

    clear = page.get_by_role("button", name="Clear openai/typo")
    page.once("dialog", lambda dialog: dialog.dismiss())
    clear.click()
    page.once("dialog", lambda dialog: dialog.accept())
    clear.click()
    expect(page.get_by_role("status")).to_contain_text("Cleared 3 rows")
    expect(page.locator("#errors")).to_have_count(0)

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/stats?state=cleared")
    expect(page.get_by_text("clerk · openai/typo").first).to_be_visible()
