import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def sessions():
    """Cookies by console, since the command that prints a link takes a second or two."""
    return {}


@pytest.fixture
def page(browser, console, sessions):
    """Signed in as the administrator. A script error or a breach of the content security policy fails the test."""
    faults = []
    with browser.new_context(base_url=console.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.add_cookies(sessions.get(console, []))
        if console not in sessions or "/sign-in/" in page.goto(f"{console.url}/").url:
            page.goto(console.run("login-link"))
            sessions[console] = context.cookies()
        yield page
    assert faults == []
