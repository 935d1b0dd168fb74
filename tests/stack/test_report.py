"""The HTML report, in headless Chromium."""

import json
import runpy
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from programs import program
from support import RESTAURANTS, chat, cli, example, write_chats

MARKUP = "</script><img src=x onerror=\"document.title='changed'\"><!-- $DATA"
PRICE = ("get_price", {"item": "kettle"}, {"notes": "n " * 600, "usd": 41.5})
GOOD = chat("U: Price?", PRICE, "A: The kettle is $41.50.") | {"id": "good"}
BAD = chat(
    "U: Price?",
    PRICE,
    "A: It is $41.50.",
    "U: Sure?",
    "A: The kettle is $47.20 today.",
    instruction="Sell kettles.",
) | {"id": "bad"}
LOOP = chat("U: Dinner?", *[("search", {"cabin": "business"}, RESTAURANTS)] * 3, "A: Sorry.") | {"id": "loop"}


@pytest.fixture
def browser():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_report(browser):
    problems = []
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url)
    )

    def opened(*chats, file=None):
        assert cli("report", file or write_chats("chats.jsonl", chats), "-o", "report.html").exit_code == 0
        page.goto(Path("report.html").absolute().as_uri())
        return page

    yield opened
    page.close()
    assert problems == []


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def state(page):
    return (
        page.input_value("#verdict"),
        page.input_value("#search"),
        page.inner_text("#shown"),
        texts(page, "#detail h3"),
    )


def test_unsupported_words_are_highlighted_beside_the_nearest_evidence(berlin_recording, open_report):
    page = open_report(file=berlin_recording)
    assert texts(page, "mark.fault") == ["Green Lotus Garden"] * 2
    assert "restaurants[1].name: Spree Garden" in texts(page, ".alarm")[1]
    assert texts(page, ".sentence")[0] == "The same call was made 3 times and brought nothing new."
    assert page.locator("#causes tbody tr").count() == 3
    assert "search_agent > search_restaurants" in page.inner_text("#places")


def test_text_from_a_trace_stays_text(open_report):
    turns = f"U: {MARKUP}", (MARKUP, {"a": MARKUP}, MARKUP), f"A: 😀 Try Green Lotus. {MARKUP}"
    page = open_report(chat(*turns, instruction=MARKUP) | {"id": MARKUP, "model": MARKUP})
    page.fill("#search", MARKUP)
    page.reload()
    assert (page.title(), page.locator("img").count()) == ("spanscore report", 0)
    assert MARKUP in page.inner_text("#detail")
    assert texts(page, "mark.fault") == ["Green Lotus"]


def test_a_failure_comes_with_its_conversation_and_a_link_to_the_whole_evidence(open_report):
    page = open_report(BAD)
    assert texts(page, ".user .said") == ["Price?", "Sure?"]
    page.click(".open summary:has-text('the instruction')")
    assert "Sell kettles." in page.inner_text(".turn.open")
    page.click(".alarm button:has-text('the result of get_price, turn 1')")
    assert page.evaluate("document.activeElement.textContent") == "41.5"
    assert json.loads(page.inner_text("details[open] .data").replace("↩ finding", "")) == PRICE[2]
    page.click("button.return")
    assert "turn 1" in page.evaluate("document.activeElement.textContent")


def test_the_address_holds_the_run_and_the_filters(open_report):
    page = open_report(GOOD, BAD, LOOP)
    states = [state(page)]
    for act in (
        lambda: page.click(".run:has-text('loop')"),
        lambda: page.select_option("#verdict", ""),
        lambda: page.locator("#search").press_sequentially("kettle is $41"),
    ):
        act()
        states.append(state(page))
    assert states[-1] == ("", "kettle is $41", "1 of 4", ["pass good, turn 1 of 1"])
    page.reload()
    assert state(page) == states[-1]
    for move, expected in [
        *((page.go_back, each) for each in states[-2::-1]),
        *((page.go_forward, each) for each in states[1:]),
    ]:
        move()
        assert state(page) == expected


def test_everything_is_reached_by_keyboard(open_report):
    page, seen = open_report(GOOD, BAD, LOOP), []
    while not seen or seen[-1] != "wrong":
        page.keyboard.press("Tab")
        seen.append(page.evaluate("document.activeElement.id || document.activeElement.textContent"))
        assert len(seen) < 30
    wanted = ["skip", "A number is in no evidence.", "1 / 3", "verdict", "search", "↑ list", "right", "wrong"]
    assert [each for each in seen if each in wanted] == wanted
    page.keyboard.press("Space")
    assert page.get_attribute("button.mark:text('wrong')", "aria-pressed") == "true"
    page.locator(".run").last.press("Enter")
    assert (page.evaluate("document.activeElement.id"), "loop" in state(page)[3][0]) == ("detail", True)


def test_a_cell_and_a_cause_list_just_their_runs(open_report):
    both = chat("U: Dinner?", *[("search", {}, RESTAURANTS)] * 3, "A: Linden Kitchen costs $47.20.") | {
        "id": "both"
    }
    page = open_report(GOOD, BAD, LOOP, both)
    page.click("#places tr:has-text('model') a")
    assert (page.inner_text("#shown"), page.inner_text("#narrowed")) == (
        "2 of 5",
        "agent > model fails groundedness ✕",
    )
    page.fill("#search", "nothing of the kind")
    page.click("#causes a:has-text('A number is in no evidence')")
    assert (page.input_value("#search"), page.inner_text("#narrowed")) == (
        "",
        "agent > model: A number is in no evidence. ✕",
    )
    assert texts(page, ".run > .muted") == ["A number is in no evidence."] * 2


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('"cabin": "business"', 1),
        ('{"cabin":"business"}', 1),
        ("is $47.20 TODAY", 1),
        ('"usd": 41.5', 2),
        ("result", 0),
        ("groundedness", 0),
        ("Sell kettles", 0),
        ("(", 0),
    ],
)
def test_search_covers_the_runs_whole_text_and_only_that(open_report, query, found):
    page = open_report(GOOD, BAD, LOOP)
    page.select_option("#verdict", "")
    page.fill("#search", query)
    assert (page.inner_text("#shown"), page.locator("mark.hit").count() > 0) == (f"{found} of 4", found > 0)


def test_a_match_that_a_filter_hides_is_offered(open_report):
    page = open_report(GOOD, BAD)
    page.fill("#search", "good")
    assert page.inner_text("#hidden") == "The filters hide 1 matching run. Show all"
    page.click("#hidden a")
    assert texts(page, "#detail h3") == ["pass good, turn 1 of 1"]


def test_an_argument_is_highlighted_by_its_path_however_far_it_is(open_report):
    arguments = {"payment_id": "gift_card_7504069", "note": "😀 " * 1000, "amount": 750}
    page = open_report(chat("U: Refund my $20 to gift_card_7504069.", ("refund", arguments, "ok")))
    assert page.evaluate("document.querySelector('mark.fault').previousSibling.data").endswith('"amount": ')
    assert texts(page, "mark.fault") == ["750"]


def test_all_findings_of_a_step_are_listed(open_report):
    order = {"order_ids": [f"ZX-{91_000 + 37 * at}" for at in range(14)]}
    page = open_report(
        chat("U: Cancel my order.", ("orders", {}, {"id": "ZX-10442"}), ("cancel_orders", order, "ok"))
    )
    assert texts(page, "mark.fault") == order["order_ids"]
    assert page.locator(".step:has-text('cancel_orders') .alarm").count() == 14


@pytest.mark.parametrize(
    ("instruction", "sentence", "marked"),
    [
        ("Respond in JSON.", "The text breaks the rule JSON: it is not.", "We GUARANTEE it works."),
        ('Never say "guarantee".', 'The text breaks the rule never say "guarantee": it does.', "GUARANTEE"),
        ("Answer in at most 2 words.", "The text breaks the rule at most 2 words: it has 4.", "it works."),
    ],
)
def test_a_broken_rule_is_a_sentence_with_the_offending_words_marked(
    open_report, instruction, sentence, marked
):
    page = open_report(chat("U: Does it work?", "A: We GUARANTEE it works.", instruction=instruction))
    assert (texts(page, ".sentence"), texts(page, "mark.fault")) == ([sentence], [marked])
    page.click(".alarm button:has-text('the instruction')")
    assert instruction.startswith(page.inner_text("mark.source"))


def test_text_runs_in_its_own_direction(open_report):
    page = open_report(chat("U: כמה זה עולה?", ("price", {}, "السعر 41 دولارا."), "A: It costs $47.20."))
    directions = "(nodes) => nodes.map((node) => getComputedStyle(node).direction)"
    assert page.eval_on_selector_all(".said, .quote", directions) == ["rtl", "rtl", "ltr", "rtl"]


def test_on_a_phone_a_run_comes_into_view_and_nothing_scrolls_sideways(open_report):
    page = open_report(GOOD, BAD, LOOP)
    page.set_viewport_size({"width": 360, "height": 640})
    page.click(".run:has-text('loop')")
    assert 0 <= page.locator("#detail h3").bounding_box()["y"] < 320
    overflows = "(nodes) => nodes.filter((node) => node.scrollWidth > node.clientWidth).length"
    assert page.eval_on_selector_all("html, .scrolls, .turns", overflows) == 0


def test_marks_survive_a_reload_and_download_as_the_file_that_tune_reads(open_report):
    runpy.run_path(str(example("shop_traffic.py")), run_name="__main__")
    page = open_report(file="today.jsonl")
    page.click(".alarm:has-text('Parcel Hero') >> text=right")
    page.click(".alarm:has-text('Parcel Hero') >> text=wrong")
    page.click(".alarm:has(q:has-text('$')) >> text=right")
    page.reload()
    assert texts(page, "[aria-pressed=true]") == ["right", "wrong"]
    with page.expect_download() as download:
        page.click("text=Download 2 marks")
    assert json.loads(download.value.path().read_text()) == json.loads(example("marks.json").read_text())


def test_five_thousand_runs_are_paged_and_their_drift_is_explained(open_report):
    def run(number):
        model = "new" if number >= 4000 and number % 2 else "old"
        is_bad = number % 4 == 1 if model == "new" else number % 50 == 0
        answer = f"A: It costs ${71 if is_bad else 15}."
        return chat("U: How much?", ("get_price", {}, {"price": 15}), answer) | {
            "id": f"s{number}",
            "model": model,
        }

    page = open_report(*map(run, range(5000)))
    assert (page.inner_text("#shown"), page.locator(".run").count()) == ("350 of 5,000", 100)
    assert "from run 4,001" in page.inner_text("p.drift")
    assert texts(page, ".suspects li")[0].startswith("model new: 50.0% of 500 sessions fail")
    page.click("text=Show more")
    assert page.locator(".run").count() == 200
    page.click(".suspects a")
    assert texts(page, "#detail h3") == ["fail s4001, turn 1 of 1"]
    page.fill("#search", "s477")
    assert page.inner_text("#shown") == "11 of 5,000"
