"""The page of `export_html`, in headless Chromium."""

import os
import re
import threading
import wave
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hemory import Line, MemoryVault, export_html, save_summary
from hemory.testing import sample_vault
from tests import browser
from tests.helpers import add

pytestmark = pytest.mark.long

PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def chromium():
    if not browser.program():
        missing = pytest.fail if os.environ.get("HEMORY_REQUIRE_CHROMIUM") else pytest.skip
        missing("Chromium or Playwright is not installed")
    with browser.chromium() as chromium:
        yield chromium


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a vault's page. No test may meet an error, or a request for anything but a file."""
    tab, faults = chromium.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message))
    tab.on("request", lambda it: it.url.startswith(("file:///", "data:")) or faults.append(it.url))

    def show(vault, anchor="", keywords=()):
        export_html(vault, tmp_path / "page.html", keywords)
        tab.goto((tmp_path / "page.html").as_uri() + anchor)
        return tab

    show.tab = tab
    yield show
    tab.close()
    assert faults == []


@pytest.fixture
def listener():
    """A server of the test's own, which notes each request."""
    paths = []

    class Noting(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Noting) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def title(tab):
    return expect(tab.locator("article:visible h2"))


def test_clicks_open_transcripts_and_the_box_filters_as_you_type(show):
    tab = show(sample_vault())
    title(tab).to_have_text("The opening date")
    tab.get_by_role("link", name="Lunch with Mei").click()
    title(tab).to_have_text("Lunch with Mei")
    tab.get_by_title("Wednesday, 3 June").click()
    expect(tab.locator(".chosen:visible")).to_contain_text("Tomorrow will be warm")

    tab.locator("#filter").press_sequentially("noor BUDG")
    expect(tab.locator("nav a:visible b")).to_have_text(
        ["Call about the shelves", "Monday standup"]
    )
    expect(tab.locator(".sheet p:visible")).to_have_text([re.compile("room in the budget")])
    tab.locator("#filter").fill("预算")
    title(tab).to_have_text("Monday standup")
    tab.locator(".sheet a:visible").click()  # a line's number shows the talk around it
    expect(tab.locator(".sheet p:visible")).to_have_count(6)
    expect(tab.locator("nav a:visible")).to_have_count(8)


def test_no_request_leaves_the_page_and_no_stored_text_is_markup(show, listener):
    url, requests = listener
    text = f"\"'></p></script><img src={url}/a><script>ran=1</script><!-- $style ![]({url}/b)"
    word = "\"'><svg/onload=ran=1>"
    vault = MemoryVault()
    details = {"title": text, "tags": [text], "media": f"{url}/c.wav", "names": {"s1": text}}
    add(vault, word, text, (word, text), **details)
    save_summary(vault, text, recording_id=word)
    call = {"type": "tool_use", "name": text, "input": {text: text}}
    write = {"type": "tool_use", "id": "1", "name": "Write", "input": {"path": text}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": text}
    messages = [
        {"role": word, "content": f"{text}\n```{word}\n{text}\n```"},
        {"role": "assistant", "content": [call, write]},
        {"role": "user", "content": [result]},
    ]
    vault.conversations.save(text, messages, title=text, project=text)
    tab = show(vault, keywords=["<img", "script"])
    for link in tab.locator("nav a").all():
        link.click()
        title(tab).to_have_text(text)
        tab.locator(".sheet p:visible").first.click()
        expect(tab.locator(".sheet p:visible").first).to_have_text(text)
    tab.locator("#filter").fill(text)
    expect(tab.locator("nav a:visible")).to_have_count(2)
    assert tab.evaluate("document.querySelectorAll('img, svg, script, [src]').length") == 1
    assert tab.evaluate("window.ran") is None
    assert requests == []


def test_a_click_or_enter_on_a_line_plays_from_there(show, tmp_path):
    with wave.open(str(sound := tmp_path / "会议 #1.wav"), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(b"\x80" * 8000 * 90)
    vault = MemoryVault()
    add(vault, "r", Line(0, 1, "a", "First."), Line(60, 61, "b", "Second."), media=sound)
    (broken := tmp_path / "broken.wav").write_text("no sound")
    add(vault, "broken", "Third.", media=broken)
    tab = show(vault, "#recording-r")
    audio = tab.locator("audio")

    def plays_within(start, stop):
        audio.evaluate("it => new Promise(done => it.ontimeupdate = () => it.seeking || done())")
        seconds, is_paused = audio.evaluate("it => [it.currentTime, it.paused]")
        return start <= seconds < stop and not is_paused

    tab.get_by_text("Second.").click()
    assert plays_within(60, 90)
    tab.locator('[id="recording-r:1"] a').press("Enter")
    assert plays_within(0, 30)
    tab.get_by_text("First.").click()
    assert audio.evaluate("it => it.paused")
    tab.get_by_role("link", name="broken").click()
    tab.get_by_text("Third.").click()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be played")


def test_a_chat_keeps_its_lines_and_code_and_folds_its_tool_calls(show):
    words = {"type": "text", "text": "Two steps:\n- one\n- two\n```py\nif a:\n    b()\n```"}
    edit = {"type": "tool_use", "name": "Edit", "input": {"new": 'say("a")\nsay("b")'}}
    vault = MemoryVault()
    vault.conversations.save("c", [{"role": "assistant", "content": [words, edit]}])
    tab = show(vault)
    assert tab.locator(".sheet p").inner_text() == "Two steps:\n- one\n- two"
    assert tab.locator("small, pre:visible").all_inner_texts() == ["py", "if a:\n    b()"]
    tab.locator("summary").press("Enter")
    assert tab.locator("details pre:visible").inner_text() == 'new:\n  say("a")\n  say("b")'


def test_the_keyboard_is_enough(show):
    tab = show(sample_vault())
    press, focused = tab.keyboard.press, tab.locator(":focus")
    press("j")
    title(tab).to_have_text("sat-cafe")
    press("Tab")
    expect(focused).to_have_text("Copy")
    press("Escape")
    expect(focused).to_contain_text("sat-cafe")
    press("/")
    tab.keyboard.type("joinery")
    press("Enter")
    expect(focused).to_have_id("recording-thu-workshop")
    for key in "Escape", "/", "Shift+Tab", "ArrowLeft", "ArrowLeft", "Enter":  # to the timeline
        press(key)
    title(tab).to_have_text("tue-evening")


def test_a_phone_in_dark_mode_shows_chinese_and_right_to_left_text(show):
    vault = sample_vault()
    add(vault, "wide", ("a", "مرحبا يا Noor"), ("b", "预算" * 200), "w" * 500, title="t" * 300)
    show.tab.set_viewport_size(PHONE)
    tab = show(vault)
    widths = "[document.documentElement, document.querySelector('main')].map(it => it.scrollWidth)"
    assert max(tab.evaluate(widths)) <= PHONE["width"]
    tab.get_by_role("link", name="ttt").click()
    expect(tab.locator("nav")).to_be_hidden()
    expect(tab.get_by_text("مرحبا")).to_have_css("direction", "rtl")
    expect(tab.get_by_text("预算预算")).to_have_css("direction", "ltr")
    assert max(tab.evaluate(widths)) <= PHONE["width"]

    def brightness(name):
        colour = tab.locator("main").evaluate(f"it => getComputedStyle(it).{name}")
        return int(re.search(r"\d+", colour)[0])

    assert brightness("color") < 60 < 200 < brightness("backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 60 < 200 < brightness("color")
    tab.get_by_text("All transcripts").click()
    expect(tab.locator("nav")).to_be_visible()


def test_an_anchor_leads_deep_into_a_long_transcript_and_the_rest_is_not_laid_out(show):
    vault = MemoryVault()
    add(vault, "会议", *((f"s{number % 2}", f"Line {number}.") for number in range(1, 3001)))
    tab = show(vault, "#recording-会议:2500")
    expect(tab.get_by_text("Line 2500.")).to_be_in_viewport()
    is_laid_out = "it => it.checkVisibility({contentVisibilityAuto: true})"
    assert not tab.get_by_text("Line 1200.").evaluate(is_laid_out)


def test_the_box_folds_as_keywords_do(show):
    vault = sample_vault()
    vault.conversations.save("trip", [{"role": "user", "content": "İstanbul Straße"}], title="Trip")
    tab = show(vault)
    tab.locator("#filter").fill("istanbul STRASSE")
    expect(tab.locator("nav a:visible b")).to_have_text(["Trip"])
