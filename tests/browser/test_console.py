import re
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import showcase
from tests.support.model_server import Says, calls, hangs
from tests.support.waiting import wait_for
from tests.support.wording import FLAG

# Filtered in the browser, because passing axe's whole result out of it takes longer than the check.
SERIOUS_VIOLATIONS = """async () => {
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => [id, nodes[0].html.slice(0, 200), nodes[0].failureSummary]);
}"""


@pytest.fixture
def full(serve, processes, model):
    showcase.write_packs(processes)
    server = serve()
    server.pages = showcase.fill(server, model)
    return server


def test_editing_a_harness_changes_its_preview_and_never_loses_typing(page, serve):
    server = serve()
    server.create("/agents", name="helper", system_prompt="I am the agent.")
    page.goto(f"{server.url}/harnesses/_new")
    page.get_by_label("Name", exact=True).fill("generic")
    expect(page.locator("#name-check")).to_contain_text("is taken")
    page.get_by_label("System prompt").fill("Speak like a farrier.\nAlways.")
    page.get_by_label("Parent").select_option(label="base")
    page.get_by_role("checkbox", name=re.compile("^Context Compaction")).check()
    page.get_by_label("Budget percent").fill("0.5")
    page.get_by_role("checkbox", name=re.compile("^Current time", re.IGNORECASE)).check()
    page.get_by_label("Agent on top").select_option(label="helper")
    for text in ("Speak like a farrier.", "get_current_time", "I am the agent."):
        expect(page.locator("#preview")).to_contain_text(text)
    shown = page.locator("#exact-prompt").text_content()
    page.get_by_role("button", name="Create harness").click()
    expect(page.get_by_role("alert")).to_contain_text("is taken")
    expect(page.get_by_label("Budget percent")).to_have_value("0.5")
    page.get_by_label("Name", exact=True).fill("farrier")
    page.get_by_role("button", name="Create harness").click()
    expect(page.get_by_role("status")).to_contain_text("Saved as revision 1")
    sent = server.expect(200, "POST", "/harnesses/preview", {"harness_id": "farrier", "agent_id": "helper"})
    assert sent["system_prompt"] == shown.replace('name="generic"', 'name="farrier"')
    assert server.get("/harnesses/farrier")["capabilities"][0] == {
        "ref": "compaction",
        "config": {"strategy": "auto", "proactive": True, "budget_percent": 0.5},
    }


def test_a_concurrent_edit_is_shown_and_kept(page, serve):
    server = serve()
    server.create("/harnesses", name="shared", system_prompt="First.")
    page.goto(f"{server.url}/harnesses/shared")
    server.patch("/harnesses/shared", display_name="Theirs")
    page.get_by_label("System prompt").fill("Mine.")
    expect(page.locator("#preview")).to_contain_text("has saved revision 2")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("+display_name: Theirs")
    assert server.get("/harnesses/shared")["system_prompt"] == "First."
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("revision 3")
    assert [server.get("/harnesses/shared")[name] for name in ("display_name", "system_prompt")] == [
        "Theirs",
        "Mine.",
    ]
    page.goto(f"{server.url}/harnesses/shared/revisions?number=1")
    page.get_by_role("button", name="Restore this revision").click()
    expect(page.get_by_label("System prompt")).to_have_value("First.")


def test_starting_a_run_and_watching_it_finish(page, serve, processes, model):
    processes.matrix(3)
    model.script, model.agent = ["no"], Says("yes", gate=threading.Event())
    page.goto(serve().url)
    page.get_by_role("link", name="Run it").click()
    page.get_by_label("Repeats").fill("2")
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_role("navigation", name="Outcomes")).to_contain_text("pending 5")
    model.agent.gate.set()
    expect(page.get_by_role("heading", level=1)).to_contain_text("failed")
    expect(page.locator("tbody tr").first).to_contain_text('wanted any of "yes"')
    with page.expect_download() as download:
        page.get_by_role("link", name="JUnit").click()
    assert 'failures="1"' in download.value.path().read_text()


def test_from_the_overview_to_a_failing_check_and_its_cause(page, serve, processes, model):
    showcase.write_packs(processes)
    server = serve()
    run = showcase.run_history(server, model)
    page.goto(server.url)
    expect(page.locator("tbody tr").first).to_contain_text("newly failing")
    page.get_by_role("link", name="returns[helmet]").click()
    expect(page.locator("#checks tbody tr").first).to_contain_text("forbids_regex")
    expect(page.locator("#answer mark")).to_have_text("REF-4405")
    page.get_by_role("link", name="Rendered").click()
    expect(page.locator("#answer")).to_contain_text("<script>alert(1)</script> [image: x]")
    page.get_by_role("link", name="History of this case").click()
    expect(page.locator(".notice.bad")).to_contain_text("the harness went from shop@1 to shop@2")
    page.wait_for_load_state()
    for box in (page.get_by_role("checkbox").first, page.get_by_role("checkbox").last):
        box.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("pre").last.locator("ins").first).to_be_visible()
    page.goto(server.url + run)
    assert page.locator("tbody tr").nth(7).bounding_box()["y"] + 30 <= 900


def test_chatting(page, serve, model):
    model.script = [calls("write_file", path="/note.txt", content="Remember."), "It is **written**.", hangs()]
    page.goto(f"{serve().url}/playground")
    page.get_by_label("Message").fill("Write a note.")
    page.get_by_role("button", name="Start a session").click()
    expect(page.locator("#conversation strong")).to_have_text("written")
    expect(page.locator("#conversation .tool")).to_have_count(1)
    expect(page.locator("#side pre")).to_have_text(model.requests[0].system)
    page.get_by_role("link", name="/note.txt").click()
    expect(page.locator("#side")).to_contain_text("Remember.")
    page.wait_for_load_state()
    page.get_by_label("Message").fill("Again.")
    page.keyboard.press("Enter")
    # The request is held until Playwright runs again, which it does not do in `wait_for`.
    expect(page.locator("#conversation")).to_contain_text("Again.")
    wait_for(lambda: model.in_flight)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#conversation")).to_contain_text("This turn was stopped.")


@pytest.mark.slow
def test_the_first_admin_adds_a_viewer_who_can_only_look(page, serve, processes):
    processes.scenario()
    server = serve(TACKROOM_AUTH="on")
    link = re.search(r"http://\S+", server.process.stderr.readline())[0]

    def submit(button, **fields):
        for label, text in fields.items():
            page.get_by_label(label).fill(text)
        page.get_by_role("button", name=button).click()

    page.goto(link)
    submit("Create the account", Name="owner", Password="correct horse")
    page.goto(f"{server.url}/settings/members")
    submit("Add the member", Name="guest", password="battery staple")
    page.goto(f"{server.url}/harnesses/_new")
    page.get_by_label("Name", exact=True).fill("mine")
    submit("Create harness")
    page.goto(f"{server.url}/settings/account")
    submit("Log out")
    assert page.request.get(link).status == 403
    submit("Log in", Name="guest", Password="battery staple")
    expect(page.get_by_role("link", name="clerk")).to_be_visible()
    expect(page.get_by_role("link", name="Start a run")).to_have_count(0)
    page.goto(f"{server.url}/harnesses/mine")
    expect(page.get_by_label("System prompt")).to_be_disabled()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    page.get_by_label("Agent on top").select_option(label="clerk")
    expect(page.locator("#preview")).to_contain_text("Your role: Clerk")
    assert [page.request.get(server.url + path).status for path in ("/settings/tokens", "/admin/")] == [
        403,
        403,
    ]


def faults_of_every_page(page, console, scheme, width):
    found = []
    page.emulate_media(color_scheme=scheme)
    for name, path in console.pages.items():
        page.set_viewport_size({"width": width, "height": 900})
        assert page.goto(console.url + path).ok
        page.evaluate(Axe().axe_script)
        found += [(name, flag) for flag in FLAG.findall(page.locator("body").text_content())]
        found += [(name, *violation) for violation in page.evaluate(SERIOUS_VIOLATIONS)]
        for fitted in (1440, 390):
            page.set_viewport_size({"width": fitted, "height": 900})
            if page.evaluate("document.documentElement.scrollWidth") > fitted:
                found.append((name, fitted, "is too wide"))
    return found


@pytest.mark.parametrize(
    ("scheme", "width"), [("light", 1440), pytest.param("dark", 390, marks=pytest.mark.slow)]
)
def test_every_page_is_accessible_and_fits(page, full, scheme, width):
    assert faults_of_every_page(page, full, scheme, width) == []


@pytest.mark.slow
def test_long_names_and_answers_keep_what_matters_in_view(page, serve, processes, model):
    processes.scenario(
        agent=(pack := "p" * 150),
        id="s" * 150,
        inputs={"matrix": [{"label": "city"}]},
        assertions=[{"type": "forbids_regex", "pattern": "REF-1"}],
    )
    processes.scenario("a", agent=pack, inputs={"matrix": [{"label": "town"}]})
    model.agent = Says("word " * 3000 + "REF-1", gate=threading.Event())
    server = serve()
    run = server.run(pack=pack, model="openai/" + "m" * 100, repeat=2)
    first, second = (trial["id"] for trial in server.get(f"{run}/trials?search=city")["data"])
    page.goto(f"{server.url}/trials/{first}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("pending")
    model.agent.gate.set()
    expect(page.locator("#answer mark")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#answer mark")).to_be_in_viewport()
    server.ended(run)
    for width in (1440, 390):
        page.set_viewport_size({"width": width, "height": 900})
        for path in ("/", "/stats"):
            page.goto(server.url + path)
            for label in (page.locator(".case-cell", has_text=text) for text in ("[city]", "[town]")):
                label.scroll_into_view_if_needed()
                expect(label).to_be_in_viewport(ratio=0.99)
                assert label.evaluate("box => box.scrollWidth <= box.clientWidth")
            assert page.locator(".scroll").first.evaluate("box => box.scrollWidth - box.clientWidth") == 0
        for path in (f"/packs/{pack}?tab=cases", f"/answers?trial={first}&trial={second}"):
            page.goto(server.url + path)
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_an_update_leaves_a_table_where_it_was_scrolled_to(page, serve, processes, model):
    processes.scenario()
    model.agent, server = hangs(), serve()
    run = server.run()
    page.set_viewport_size({"width": 240, "height": 600})
    page.goto(f"{server.url}/runs")
    page.evaluate("document.querySelector('.scroll').scrollLeft = 20")
    server.expect(200, "POST", f"{run}/cancel")
    expect(page.locator("tbody")).to_contain_text("cancelled")
    assert page.evaluate("document.querySelector('.scroll').scrollLeft") == 20


@pytest.mark.slow
def test_tab_never_lands_under_the_save_bar(page, serve):
    page.set_viewport_size({"width": 1440, "height": 700})
    page.goto(f"{serve().url}/harnesses/_new")
    page.get_by_label("System prompt").focus()
    for _ in range(14):
        page.keyboard.press("Tab")
        focused = page.locator(":focus").bounding_box()
        assert focused["y"] + focused["height"] <= page.locator(".savebar").bounding_box()["y"]


@pytest.mark.slow
def test_a_draft_is_tested_before_saving_and_its_regression_explained(page, serve, processes, model):
    processes.matrix(2)
    model.agent = lambda request: "no" if "rhyme" in request.system and "Task 1" in request.last else "yes"
    server = serve()
    server.create("/harnesses", name="shop", system_prompt="Be kind.")
    page.goto(f"{server.url}/harnesses/shop")
    page.get_by_label("System prompt").fill("Be kind.\n\nAnswer in rhyme.\n\nSign off.")
    page.get_by_role("button", name="Test the draft").click()
    expect(page.locator("#draft-test")).to_contain_text("The candidate is worse: ask[v1] regressed.")
    expect(page.get_by_label("System prompt")).to_have_value(re.compile("rhyme"))
    assert server.get("/harnesses/shop")["revision"] == 1
    with page.expect_popup() as opened:
        page.get_by_role("link", name="See the cases").click()
    expect(opened.value.locator(".case pre")).to_have_text(["yes", "no"])
    opened.value.get_by_role("link", name="Explain").click()
    opened.value.get_by_role("button", name="Start looking").click()
    expect(opened.value.locator("#verdict")).to_contain_text('The cause is the paragraph "Answer in rhyme."')
