"""Two tabs and two organisations, and a member who leaves and returns."""

import re

from playwright.sync_api import expect

from tests.support.webhooks import receiver

__all__ = ["receiver"]


def submit(tab, button, **fields):
    for label, text in fields.items():
        tab.get_by_label(label).fill(text)
    tab.get_by_role("button", name=button).click()


def new_tab(page, cookies=()):
    tab = page.context.browser.new_page()
    tab.context.add_cookies(cookies)
    return tab


def test_access_is_what_the_pages_say(receiver, page, serve, processes):
    server = serve(TACKROOM_AUTH="on")
    status = page.get_by_role("status")
    page.goto(re.search(r"http://\S+", server.process.stderr.readline())[0])
    submit(page, "Create the account", Name="owner", Password="correct horse")
    processes.process("users", "add", "owner", "--org", "other")

    def switch_in_another_tab():
        tab = new_tab(page, page.context.cookies())
        tab.goto(f"{server.url}/settings/account")
        tab.get_by_label("Organisation").select_option(label="other")
        submit(tab, "Switch")
        expect(tab.get_by_role("status")).to_have_text("You are now in other.")
        tab.close()

    # A form and a link both stay in the organisation that they were shown for.
    page.goto(f"{server.url}/settings/members")
    expect(page.get_by_role("row", name="owner")).to_contain_text("operator")
    switch_in_another_tab()
    page.get_by_label("Role", exact=True).select_option("admin")
    submit(page, "Add the member", Name="guest", password="battery staple")
    expect(page.get_by_role("row", name="guest")).to_be_visible()
    switch_in_another_tab()
    page.get_by_role("link", name="Webhooks").click()
    expect(page.locator(".who")).to_contain_text("admin of default")

    # Pause on an older page leaves a webhook paused.
    submit(page, "Add the webhook", Address=receiver.url)
    expect(page.locator(".secret")).to_be_visible()
    guest = new_tab(page)
    guest.goto(f"{server.url}/settings/webhooks")
    expect(guest.get_by_text("Forgot your password?")).to_be_visible()
    submit(guest, "Log in", Name="guest", Password="battery staple")
    for tab in (guest, page):
        submit(tab, "Pause")
        expect(tab.get_by_role("button", name="Resume")).to_be_visible()

    # A reload makes no second token.
    guest.goto(f"{server.url}/settings/tokens")
    submit(guest, "Make the token", Name="laptop")
    server.token = guest.locator(".secret").inner_text().strip()
    guest.reload()
    expect(guest.get_by_role("button", name="Revoke")).to_have_count(1)

    # Removing its maker asks about it, and they can be added again.
    page.get_by_role("link", name="Members").click()
    page.get_by_role("row", name="guest").get_by_role("button", name="Remove").click()
    expect(page.get_by_label("Revoke laptop")).to_be_checked()
    submit(page, "Remove the member")
    expect(status).to_have_text("guest is no longer a member. You revoked 1 token.")
    server.expect(401, "GET", "/me")
    guest.reload()
    submit(guest, "Log out")
    submit(page, "Add again")
    expect(status).to_contain_text("guest is a member again")
    submit(guest, "Log in", Name="guest", Password="battery staple")
    expect(guest.locator(".who")).to_contain_text("viewer of default")

    # The only admin is an operator, and removing an operator says what they keep.
    page.get_by_label("The role of guest").select_option("admin")
    page.get_by_role("row", name="guest").get_by_role("button", name="Change").click()
    expect(status).to_have_text("guest has the admin role.")
    page.get_by_role("row", name="owner").get_by_role("button", name="Remove").click()
    submit(page, "Remove the member")
    expect(status).to_contain_text("owner is an operator, and so keeps full access")
