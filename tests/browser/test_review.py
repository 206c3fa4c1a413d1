from playwright.sync_api import expect

from tests.support.labels import RUBRIC, script


def test_answers_are_labelled_with_one_key_each(page, serve, processes, model):
    script(model)
    processes.matrix(3, optional_eval=RUBRIC)
    server = serve()
    run = server.run()
    server.ended(run)

    def press(key):
        page.wait_for_load_state()
        expect(page.get_by_role("button", name="Pass", exact=True)).to_be_enabled()
        with page.expect_navigation():
            page.keyboard.press(key)

    page.goto(f"{server.url}{run}/review")
    first = page.locator("#reviewed-answer").text_content()
    page.keyboard.press("n")
    page.keyboard.type("p, f and s are only text here")
    page.reload()
    expect(page.locator("#note")).to_have_value("p, f and s are only text here")
    press("f")
    expect(page.locator("#last")).to_contain_text("The judge said pass.")
    expect(page.locator("#note")).to_be_empty()
    press("s")
    expect(page.locator("#last")).to_contain_text("You skipped")
    press("u")
    press("u")
    assert page.locator("#reviewed-answer").text_content() == first
    for _ in range(3):
        press("p")
    expect(page.locator("#ending")).to_contain_text("Every answer has a label")
