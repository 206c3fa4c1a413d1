"""Reading a run with the keyboard, while it is still running and after."""

import re
import threading

from playwright.sync_api import expect

from tests.support.model_server import Says


def test_a_trial_opens_beside_the_list_and_keys_move_through_it(page, serve, processes, model):
    processes.matrix(52)
    late = Says("yes, at last", gate=threading.Event())
    model.agent = lambda request: late if "Task 51." in request.last else "yes"
    server = serve()
    page.goto(server.url + server.run())
    heading, note = page.locator("#pane h2").first, page.get_by_label("Note on your label")
    expect(page.locator("#only-pass")).to_contain_text("51")
    page.get_by_text("Task 48.").click()
    expect(heading).to_contain_text("ask[v48]")

    # A refresh leaves what is typed alone, and the keys are letters there.
    note.press_sequentially("jk")
    for _ in range(2):
        with page.expect_response(re.compile("trial=")):
            pass
    expect(note).to_have_value("jk")
    expect(heading).to_contain_text("ask[v48]")
    page.get_by_role("button", name="Label fail").click()
    expect(page.locator("tr[aria-current]")).to_contain_text("labelled fail")

    for key in "jjj":
        page.keyboard.press(key)
    expect(page.locator("tr[aria-current]")).to_contain_text("ask[v51]")
    expect(page.locator("#rows .pager")).to_contain_text("51 to 52 of 52")
    late.gate.set()
    expect(page.locator("#answer")).to_contain_text("at last")
    page.keyboard.press("k")
    expect(heading).to_contain_text("ask[v50]")
    page.go_back()
    expect(heading).to_contain_text("ask[v51]")

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(heading).to_be_in_viewport()
    expect(page.locator("#rows")).to_be_hidden()
    page.get_by_role("link", name="Close").click()
    expect(page.get_by_role("link", name="ask[v51]")).to_be_focused()
    assert "trial=" not in page.url and page.evaluate("document.documentElement.scrollWidth") <= 390
