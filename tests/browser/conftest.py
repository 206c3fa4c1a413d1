import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

# The headless shell is Chromium without its windows, which takes a third less CPU.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
# Chromium would otherwise call its maker's servers.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page(processes):
    """A page that fails its test on a console error or a request to another host.

    It comes after the database's set-up and is closed before its end, because Playwright runs an event loop.
    """
    if not (chromium := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("Chromium is not installed")
    faults = []

    def guard(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), guard)
        page.on(
            "console",
            lambda message: message.type == "error" and faults.append(f"{page.url}: {message.text}"),
        )
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        yield page
        browser.close()
    assert faults == []
