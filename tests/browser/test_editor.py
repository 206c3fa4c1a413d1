"""The editors keep what was typed through changes in another tab, and say only what is true of a draft."""

import pytest
from playwright.sync_api import expect


@pytest.mark.slow
def test_an_editor_outlives_changes_in_another_tab(page, serve, processes, model):
    processes.matrix(1)
    model.agent = "yes"
    server = serve()
    page.on("dialog", lambda dialog: dialog.accept())
    prompt, alert = page.get_by_label("System prompt"), page.get_by_role("alert")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    server.create("/harnesses", name="shop", system_prompt="1\n\n2\n\n3", capabilities=["current_time"])
    page.goto(f"{server.url}/harnesses/shop")

    # What is inherited follows the parent, with its settings.
    fetch = page.locator("[data-ref=web_fetch]")
    expect(fetch.locator(".tag")).to_be_hidden()
    page.get_by_label("Parent").select_option(label="generic")
    expect(fetch.locator(".tag")).to_be_visible()
    fetch.get_by_role("checkbox").check()
    expect(fetch.get_by_label("Enable file download")).to_have_value("true")

    # Enter runs the test, and an edit outdates its verdict.
    prompt.fill("One\n\n2\n\n3")
    page.get_by_label("Repeats").fill("1")
    page.get_by_label("Repeats").press("Enter")
    expect(page.locator("#draft-test")).to_contain_text("No difference was found")
    expect(page.locator("#draft-edited")).to_be_hidden()
    assert server.get("/harnesses/shop")["revision"] == 1
    prompt.fill("Mine\n\n2\n\n3")
    expect(page.locator("#draft-edited")).to_be_visible()

    # Back, after it was edited and renamed, and another took its name.
    page.get_by_role("link", name="Runs").click()
    server.patch("/harnesses/shop", name="store", system_prompt="1\n\n2\n\nTheirs", capabilities=[])
    server.create("/harnesses", name="shop", system_prompt="Another.")
    page.go_back()
    expect(prompt).to_have_value("Mine\n\n2\n\n3")
    press("Save")
    expect(alert).to_contain_text("their changes and yours")
    expect(prompt).to_have_value("Mine\n\n2\n\nTheirs")

    # It is archived before the merged form is saved.
    server.patch("/harnesses/store", status="archived")
    press("Save")
    expect(alert).to_contain_text("store is archived")
    press("Make active and save")
    expect(page.get_by_role("status")).to_contain_text("active again")
    saved = server.get("/harnesses/store")
    assert saved["system_prompt"] == "Mine\n\n2\n\nTheirs"
    assert saved["capabilities"] == [{"ref": "web_fetch", "config": {"enable_file_download": True}}]
    assert server.get("/harnesses/shop")["system_prompt"] == "Another."

    # A file needs a path, and a rename that would break a schedule asks first.
    server.create("/schedules", pack="clerk", cron="@monthly", harness="store")
    page.get_by_label("Name", exact=True).fill("market")
    page.get_by_text("and initial files").click()
    page.get_by_label("Its content").fill("Kept.")
    press("Save")
    expect(alert).to_contain_text("no path")
    page.get_by_label("Initial file", exact=True).fill("/notes.md")
    press("Save")
    expect(alert).to_contain_text("would break")
    press("Rename and save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert server.get("/harnesses/market")["initial_files"][0]["content"] == "Kept."

    # The network is cut at Save, and it is renamed before the page is opened again.
    page.goto(f"{server.url}/harnesses/shop")
    prompt.fill("Cut off.")
    address = f"{server.url}/harnesses/{server.get('/harnesses/shop')['id']}"
    expect(page).to_have_url(address)
    page.route(address, lambda route: route.abort(), times=1)
    press("Save")
    page.wait_for_url("chrome-error://**")
    server.patch("/harnesses/shop", name="stall")
    page.goto(address)
    expect(prompt).to_have_value("Cut off.")

    # A custom capability is edited, and then deleted, under an open form.
    text = page.get_by_label("Prompt text")
    server.create("/capabilities", id="tone", system_prompt="a\nb")
    page.goto(f"{server.url}/capabilities/tone")
    text.fill("Mine\nb")
    server.patch("/capabilities/tone", system_prompt="Theirs\nb\nc")
    press("Save")
    expect(alert.locator(".clash")).to_contain_text("Theirs")
    expect(text).to_have_value("Mine\nb\nc")
    # The merged text becomes the draft only once the page's scripts have run.
    page.wait_for_load_state()
    server.expect(204, "DELETE", "/capabilities/tone")
    page.goto(page.url)
    expect(text).to_have_value("Mine\nb\nc")
    press("Save as a new capability")
    expect(page.get_by_role("status")).to_have_text("Saved as revision 1.")
    assert server.get("/capabilities/tone")["system_prompt"] == "Mine\nb\nc"


def test_typing_during_a_slow_preview_logs_no_error_and_shows_the_newest_text(page, serve):
    page.goto(f"{serve().url}/harnesses/_new")
    held = []
    page.route("**/preview", lambda route: held.append(route), times=1)
    with page.expect_request("**/preview"):
        page.get_by_label("System prompt").fill("Older text.")
    page.get_by_label("System prompt").fill("Newer text.")
    # Longer than the pause in typing that asks for a preview.
    page.wait_for_timeout(600)
    held[0].continue_()
    expect(page.locator("#preview")).to_contain_text("Newer text.")
