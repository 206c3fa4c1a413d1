"""From a failing case to the change that came before it."""

from playwright.sync_api import expect

from tests.support.model_server import fails


def test_pages_name_the_users_own_changes(page, serve, project, model):
    project.scenario(optional_eval={"rubric": "Kind.", "min_score": 0.5})
    project.scenario("other")
    server = serve()
    server.create("/harnesses", name="shop", system_prompt="Be brief.")
    history = f"{server.url}/history?pack=clerk&case=ask"

    def run(name, **options):
        server.ended(server.run(model=f"openai/{name}", harness="shop", **options))

    model.agent, model.judge = "yes", '{"score": 1, "verdict": "Kind."}'
    run("a", judge_model="openai/mild")
    model.judge = '{"score": 0, "verdict": "Curt."}'
    run("a", judge_model="openai/strict")
    page.goto(history)
    expect(page.locator(".notice.bad")).to_contain_text("the judge went from openai/mild to openai/strict")

    # Comparing with one trial ticked.
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.get_by_role("alert")).to_contain_text("Tick two trials")
    page.get_by_role("checkbox").last.check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator(".changes")).to_contain_text("The judge went from")

    # A harness edit while another model is in use, and then a run with an error.
    server.patch("/harnesses/shop", system_prompt="Be rude.")
    run("b", judge_model="openai/strict")
    model.agent = lambda request: fails(400) if "other" in request.last else "yes"
    run("a", judge_model="openai/strict")
    page.goto(f"{server.url}/packs/clerk")
    expect(page.locator(".chart .ungraded")).to_have_count(1)
    page.get_by_role("link", name="See the differences").first.click()
    expect(page.locator(".changes b").first).to_have_text("The harness went from shop@1 to shop@2.")
    expect(page.locator(".changes ins")).to_have_text("rude")
