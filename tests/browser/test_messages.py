"""Chatting, double clicks, a large upload and requests that fail, as a person meets them."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support import wire


@pytest.fixture
def stalling_model():
    """The address of a model that streams a few words of every reply, and then waits."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(wire.event_stream(wire.chat_stream([{"content": "Once upon a "}])[:1]).encode())
            finished.wait()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        finished.set()
        server.shutdown()


@pytest.mark.slow
def test_nothing_is_lost_or_done_twice(page, serve, processes, stalling_model, tmp_path):
    processes.scenario()
    server = serve(TACKROOM_AUTH="on", OPENAI_BASE_URL=stalling_model)
    # The fixture's own page would count each refused request as a fault.
    page = page.context.browser.new_page()
    script_errors = []
    page.on("pageerror", lambda error: script_errors.append(error))
    message, sent, notice = page.get_by_label("Message"), page.locator(".said.user"), page.locator("#offline")

    def enter(button):
        page.get_by_label("Name").fill("owner")
        page.get_by_label("Password").fill("correct horse")
        page.get_by_role("button", name=button).click()

    page.goto(re.search(r"http://\S+", server.process.stderr.readline())[0])
    enter("Create the account")

    # Two quick Enters send once, and the same words on purpose go again.
    page.goto(f"{server.url}/playground")
    page.get_by_role("button", name="Start a session").click()
    for count in (1, 2):
        page.wait_for_load_state()
        message.fill("Tell a story.")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(sent).to_have_count(count)
        expect(message).to_have_value("")

    # Stop keeps the words so far, and the message being typed.
    expect(page.locator("#tail")).to_contain_text("Once upon a")
    message.fill("A shorter one")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".unfinished")).to_contain_text(re.compile("Once upon a.*stopped"))
    page.reload()
    expect(page.locator(".unfinished")).to_contain_text("Once upon a")
    expect(message).to_have_value("A shorter one")
    expect(sent).to_have_count(2)

    # The server cannot be reached, the login expires, and then the session is deleted in another tab.
    message.press("Enter")
    expect(sent).to_have_count(3)
    page.wait_for_load_state()
    message.fill("Still typing")
    page.route(polls := re.compile(r"\?after="), lambda route: route.abort())
    expect(notice).to_contain_text("could not be reached. It keeps trying.")
    page.unroute(polls)
    expect(notice).to_be_hidden()
    page.context.clear_cookies(name="tackroom_session")
    notice.get_by_role("link", name="Log in").click()
    enter("Log in")
    expect(message).to_have_value("Still typing")
    token = next(each["value"] for each in page.context.cookies() if each["name"] == "tackroom_csrf")
    page.request.post(page.url, form={"action": "delete", "csrfmiddlewaretoken": token})
    expect(notice).to_contain_text("no longer updates. There is no such session.")
    message.press("Enter")
    expect(page.locator("pre")).to_have_text("Still typing")
    expect(page.get_by_role("link", name="See all sessions")).to_be_visible()

    page.goto(f"{server.url}/harnesses/generic")
    page.locator("[value=copy]").dblclick()
    page.wait_for_url(re.compile("copy"))
    assert page.request.get(f"{server.url}/api/v1/harnesses").text().count('"name":"generic-copy') == 1
    page.goto(f"{server.url}/packs/clerk?tab=schedules")
    page.get_by_label("Cron").fill("0 6 1 1 *")
    page.get_by_role("button", name="Add the schedule").dblclick()
    expect(page.locator("[value=unschedule]")).to_have_count(1)

    # A zip that is too large is refused by the form, and by the server if the form did not.
    with (large := tmp_path / "large.zip").open("wb") as file:
        file.truncate(40 * 2**20)
    page.goto(f"{server.url}/packs")
    page.get_by_label("The zip archive").set_input_files(large)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#file-fault")).to_contain_text("40.0 MiB, and the limit is 32 MiB")
    page.get_by_label("The zip archive").evaluate("input => input.setCustomValidity('')")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#refusal")).to_contain_text("limit of 32 MiB")
    page.get_by_role("link", name="Back to the form").click()
    expect(page.get_by_role("heading", name="Upload a pack")).to_be_visible()

    # Where several files can be chosen, each is measured.
    (small := tmp_path / "small.txt").write_text("Hello")
    page.goto(f"{server.url}/pack-files?pack=clerk")
    page.get_by_label("The files", exact=True).set_input_files([small, large])
    expect(page.locator("#file-fault")).to_contain_text("One of these files is 40.0 MiB")
    assert script_errors == []
