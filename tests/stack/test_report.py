"""The HTML report, in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from programs import program
from support import RESTAURANTS, chat, cli, write_chats

MARKUP = "</script><img src=x onerror=\"document.title='changed'\"><!-- $DATA"


@pytest.fixture
def open_report():
    executable, problems = program("chromium"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page(offline=True)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))

        def opened(*files):
            assert cli("report", *files, "-o", "report.html").exit_code == 0
            page.goto(Path("report.html").absolute().as_uri())
            return page

        yield opened
    assert problems == []


def test_unsupported_words_are_highlighted_beside_the_nearest_evidence(berlin_recording, open_report):
    page = open_report(berlin_recording)
    assert page.locator(".said mark").all_inner_texts() == ["Green Lotus Garden"] * 2
    assert "restaurants[1].name: Spree Garden" in page.locator(".evidence").first.inner_text()
    assert page.locator("div.fail").all_inner_texts() == [
        "The same call was made 3 times and brought nothing new."
    ]
    assert page.locator("#causes tr").count() == 1 + 3
    assert "search_agent > search_restaurants" in page.locator("#places").inner_text()


def test_text_from_a_trace_stays_text(open_report):
    page = open_report(
        write_chats(
            "chat.jsonl",
            [
                chat(f"U: {MARKUP}", (MARKUP, {"a": MARKUP}, MARKUP), f"A: 😀 Try Green Lotus. {MARKUP}")
                | {"id": MARKUP}
            ],
        )
    )
    assert (page.title(), page.locator("img").count()) == ("spanscore report", 0)
    assert MARKUP in page.locator("#detail").inner_text()
    assert page.locator(".said mark").all_inner_texts() == ["Green Lotus"]


def test_ten_thousand_runs_are_paged_and_filtered_and_their_drift_is_marked(open_report):
    def run(number):
        is_bad = number % (4 if number >= 8000 else 50) == 0
        answer = f"A: It costs ${71 if is_bad else 15}."
        return chat("U: How much is it?", ("get_price", {}, {"price": 15}), answer) | {"id": f"s{number}"}

    rare = chat("U: Dinner?", *[("search", {}, RESTAURANTS)] * 3) | {"id": "rare"}
    page = open_report(write_chats("chats.jsonl", [*map(run, range(9999)), rare]))
    assert (page.inner_text("#shown"), page.locator(".run").count()) == ("661 of 10,000", 100)
    assert "from run 8,001" in page.inner_text("p.drift")
    page.click("text=Show more")
    assert page.locator(".run").count() == 200
    page.click("#causes >> text=same call")
    assert (page.inner_text("#shown"), "rare" in page.inner_text("#detail h3")) == ("1 of 10,000", True)
    page.click("#narrowed")
    page.fill("#search", "s777")
    assert page.inner_text("#shown") == "11 of 10,000"
