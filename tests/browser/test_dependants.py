"""Nothing is archived or deleted without showing what would break, and health follows its agent."""

import pytest
from playwright.sync_api import expect


@pytest.mark.slow
def test_dependants_are_shown_first_and_health_is_checked_from_the_page(page, serve, processes, model):
    processes.agent(harness_name="generic")
    processes.scenario()
    server = serve()
    page.on("dialog", lambda dialog: dialog.accept())
    main = page.get_by_role("main")
    server.create("/harnesses", name="shop", parent_harness_id=server.get("/harnesses/generic")["id"])
    server.create("/agents", name="teller", harness_name="shop", system_prompt="Help.")

    def press(name):
        main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name, exact=True)).click()

    # A worker makes the check, and its failure follows a rename.
    model.agent = lambda request: "No."
    page.goto(f"{server.url}/health")
    page.get_by_label("Agents to check").select_option(label="teller")
    press("Review the check")
    expect(main).to_contain_text("1 on openai/tested")
    assert not model.requests
    press("Start the check")
    expect(page.get_by_role("row", name="teller")).to_contain_text("L2 fail")
    server.patch("/agents/teller", name="cashier")
    page.reload()
    expect(page.get_by_role("row", name="cashier")).to_contain_text("L2 fail")

    page.goto(f"{server.url}/harnesses/generic/usage")
    expect(main.get_by_role("listitem").filter(has_text="cashier")).to_contain_text(
        "through the harness shop"
    )

    # A schedule is added while the question is open.
    page.goto(f"{server.url}/harnesses/shop")
    press("Archive")
    expect(main.get_by_role("listitem")).to_have_count(1)
    server.create("/schedules", pack="clerk", cron="@monthly", harness="shop")
    press("Archive anyway")
    expect(main.get_by_role("listitem")).to_have_count(2)
    press("Archive anyway")
    expect(main).to_contain_text("shop is archived.")

    page.goto(f"{server.url}/agents/cashier")
    expect(main).to_contain_text("Its harness, shop, is archived")
    for name in ("Archive", "Archive", "Delete", "Delete"):
        with page.expect_navigation():
            press(name)
    expect(main).to_contain_text("cashier is deleted.")
    page.goto(f"{server.url}/health")
    press("Clear the results of cashier")
    expect(page.get_by_role("row", name="cashier")).to_have_count(0)
