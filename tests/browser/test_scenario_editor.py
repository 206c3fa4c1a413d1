"""The editor of a scenario, with its scripts: problems as you type, tries and kept drafts."""

from playwright.sync_api import expect


def test_a_case_is_written_tried_and_saved_with_only_a_browser(page, serve, model):
    model.agent = "Yes, within 30 days."
    server = serve()
    page.on("dialog", lambda dialog: dialog.accept())
    task = page.get_by_label("Task", exact=True)
    texts = page.get_by_role("textbox", name="Texts")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.goto(f"{server.url}/packs")
    page.get_by_role("link", name="New pack").click()
    page.get_by_role("textbox", name="Name of the agent").fill("shop")
    page.get_by_label("Instructions").fill("Answer our customers.")
    press("Create the pack")
    expect(task).to_be_visible()
    page.wait_for_load_state()

    # A problem shows beside its field as it is typed, and goes when it is fixed.
    task.fill("Can I return a helmet?")
    expect(page.locator("#problems")).to_contain_text("any answer passes")
    page.get_by_label("Add a check", exact=True).select_option("contains_all")
    expect(page.locator(".case-part .beside")).to_contain_text("must be filled in")
    expect(texts).to_be_focused()
    texts.fill("30 days\nreceipt")
    page.get_by_label("Rubric", exact=True).fill("It is friendly.")
    expect(page.locator("#problems")).to_contain_text("None found")

    press("Try it")
    expect(page.locator("#tried")).to_contain_text("Yes, within 30 days.")
    texts.fill("30 days")
    expect(page.locator("#tried-earlier")).to_be_visible()

    # The draft comes back with the check that was added, and in the view that it was left in.
    page.reload()
    expect(texts).to_have_value("30 days")
    press("YAML")
    source = page.get_by_label("The case as YAML")
    written = source.input_value()
    source.fill(f"{written}tags: [\n")
    expect(page.locator("#line-numbers .bad")).to_have_count(1)
    page.reload()
    expect(source).to_have_value(f"{written}tags: [\n")
    source.fill(written)
    press("Form")
    expect(task).to_have_value("Can I return a helmet?")

    press("Save")
    expect(page.get_by_role("heading", name="can_i_return_a_helmet")).to_be_visible()
    page.get_by_role("link", name="New case").click()
    expect(task).to_have_value("")
