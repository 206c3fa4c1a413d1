"""Typed text outlives Back, a network cut and a login, and is saved with the revision that it was typed on."""

import re

from playwright.sync_api import expect


def test_typed_text_survives_and_overwrites_nobody(page, serve):
    server = serve(TACKROOM_AUTH="on")
    page.on("dialog", lambda dialog: dialog.accept())
    prompt, save = page.get_by_label("System prompt"), page.get_by_role("button", name="Save", exact=True)

    def enter(button):
        page.get_by_label("Name").fill("owner")
        page.get_by_label("Password").fill("correct horse")
        page.get_by_role("button", name=button).click()

    page.goto(re.search(r"http://\S+", server.process.stderr.readline())[0])
    enter("Create the account")
    page.goto(f"{server.url}/settings/tokens")
    page.get_by_label("Name").fill("tab-b")
    page.get_by_label("Role").select_option("editor")
    page.locator("[value=create]").dblclick()
    server.token = page.locator("main pre, main .secret").inner_text().strip()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("already made")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    server.create("/harnesses", name="shop", system_prompt="First.")

    # Back, after someone else has saved.
    page.goto(f"{server.url}/harnesses/shop")
    prompt.fill("Mine.")
    page.get_by_role("link", name="Runs").click()
    server.patch("/harnesses/shop", system_prompt="Theirs.")
    page.go_back()
    expect(prompt).to_have_value("Mine.")
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("Theirs.")
    assert server.get("/harnesses/shop")["system_prompt"] == "Theirs."

    # The network is cut at Save.
    prompt.fill("Cut off.")
    page.route(re.compile(r"/harnesses/\w+$"), lambda route: route.abort(), times=1)
    save.click()
    page.wait_for_url("chrome-error://**")
    page.goto(f"{server.url}/harnesses/shop")
    expect(prompt).to_have_value("Cut off.")

    # The login has expired.
    prompt.fill("Logged out.")
    expect(page.locator("#preview")).to_contain_text("Logged out.")
    page.context.clear_cookies(name="tackroom_session")
    save.click()
    enter("Log in")
    expect(prompt).to_have_value("Logged out.")
    save.click()
    expect(page.get_by_role("status")).to_have_text("Saved as revision 3.")

    # What was saved is not offered again, and what was not can be discarded.
    server.patch("/harnesses/shop", system_prompt="Newer.")
    page.reload()
    expect(prompt).to_have_value("Newer.")
    prompt.fill("A slip.")
    page.reload()
    page.get_by_role("button", name="Discard it").click()
    expect(prompt).to_have_value("Newer.")
