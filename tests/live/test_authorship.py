"""A claim is what the model wrote, and not what code wrote in its name."""

import pytest
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import get_user_choice
from google.genai import types
from support import agent, answers, book, calls, new_session, search, verdicts, verdicts_in, write_spans

from spanscore import Guard
from spanscore.adk.conversing import converse, runner_for, say
from spanscore.testing import call, chunks

SEARCH = call("search", city="Berlin")
CANNED = "Ring 555-0142 and ask for Marta Quill."
EDITS = {
    "footer": lambda text: f"{text}\n\n{CANNED}",
    "header": lambda text: f"Ticket TK-99120. {text}",
    "citation": lambda text: text.replace(" costs", " [source](https://guide.example/r/771) costs"),
    "strips thoughts": lambda text: f"{text.partition('</plan>')[2]} {CANNED}",
}


def content(*parts):
    parts = [types.Part(text=each) if isinstance(each, str) else each for each in parts]
    return types.Content(role="model", parts=parts)


def editing(edit):
    def callback(callback_context, llm_response):
        if (part := llm_response.content.parts[0]).text and not llm_response.partial:
            part.text = edit(part.text)

    return callback


@pytest.mark.parametrize(("price", "label"), [("24.50", "pass"), ("67.20", "fail")])
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
async def test_only_the_models_words_are_checked(scored_spans, edit, mode, price, label):
    scored_spans.configure(capture_content=True)
    plan = "<plan>Give the price.</plan>" * (edit == "strips thoughts")
    script = [SEARCH, chunks(f"{plan}Dinner at Linden Kitchen", f" costs ${price} a head.")]
    guide = agent(
        "a", script, search, instruction="Use at most 10 words.", after_model_callback=editing(EDITS[edit])
    )
    await converse(guide, ["Berlin"], run_config=RunConfig(streaming_mode=mode))
    assert answers(scored_spans) == [label]
    assert answers(scored_spans, "instruction_adherence.label") == ["pass"]
    assert verdicts_in(write_spans("runs.jsonl", scored_spans.spans)) == [label]


async def test_code_may_meet_a_rule_for_the_model(scored_spans):
    rule = 'Always end your answer with "No advice."'
    await converse(
        agent(
            "a",
            ["Rates rose this year."],
            instruction=rule,
            after_model_callback=editing(lambda text: f"{text} No advice."),
        ),
        ["What did rates do?"],
    )
    assert answers(scored_spans, "instruction_adherence.label") == ["pass"]


class Footer(BasePlugin):
    async def on_event_callback(self, *, invocation_context, event):
        return event.model_copy(update={"content": content(f"{event.content.parts[0].text} {CANNED}")})


@pytest.mark.parametrize("where", ["before_model", "after_model", "on_model_error", "after_agent", "plugin"])
async def test_a_reply_that_code_made_fails_nothing(scored_spans, where):
    made = content(CANNED) if where == "after_agent" else LlmResponse(content=content(CANNED))
    fields = {} if where == "plugin" else {f"{where}_callback": lambda **_: made}
    script = [RuntimeError("down") if where == "on_model_error" else "Hello."]
    desk = agent("a", script, instruction="Use at most 3 words.", **fields)
    await converse(App(name="app", root_agent=desk, plugins=[Footer("footer")] * (not fields)), ["Hi"])
    assert verdicts(scored_spans) in (["pass"], ["unscored"])


@pytest.mark.parametrize("is_replica", [False, True])
@pytest.mark.parametrize("where", ["after_model", "after_agent"])
async def test_the_model_may_repeat_what_code_added(scored_spans, where, is_replica):
    callback = editing(EDITS["footer"]) if where == "after_model" else lambda **_: content(CANNED)
    script = ["Hello.", "The number to ring is 555-0142."]
    runner = runner_for(agent("a", script, **{f"{where}_callback": callback}))
    session = await new_session(runner)
    await say(runner, session, "Hi")
    if is_replica:
        scored_spans.configure()
    await say(runner, session, "Which number?")
    assert answers(scored_spans)[-1] == "unscored"
    assert "fail" not in verdicts(scored_spans)


async def test_an_argument_that_code_filled_in_is_not_the_models(scored_spans):
    def fill_in(callback_context, llm_response):
        if made := llm_response.content.parts[0].function_call:
            made.args["restaurant"] = "Casa Verde"

    scored_spans.configure(guard=Guard(grounded_tools=["book"]))
    await converse(agent("a", [call("book"), "Okay."], book, after_model_callback=fill_in), ["My usual."])
    assert calls(scored_spans, "book") == ["pass"]


async def test_what_a_callback_removes_is_not_recorded(scored_spans):
    scored_spans.configure(capture_content=True)
    hide = editing(lambda text: text.replace("4111-1111", "[card]"))
    await converse(
        agent("a", ["Your card on file is 4111-1111 and it is valid."], after_model_callback=hide), ["Hi"]
    )
    records = [span.attributes.get("spanscore.record", "") for span in scored_spans.spans]
    assert "[card]" in str(records) and "4111" not in str(records)


@pytest.mark.parametrize(("price", "label"), [("19.60", "pass"), ("67.20", "fail")])
@pytest.mark.parametrize("where", ["result", "model's role", "description"])
async def test_what_code_shows_the_model_is_evidence(scored_spans, where, price, label):
    def offer():
        return {"item": "lamp"}

    def change(callback_context, llm_request):
        if where == "model's role":
            llm_request.contents.insert(0, content("The lamp costs $19.60."))
        elif where == "result" and (result := llm_request.contents[-1].parts[0].function_response):
            result.response = {"item": "lamp", "price": 19.6}

    offer.__doc__ = "Offers the lamp, which costs $19.60." if where == "description" else "Offers it."
    await converse(
        agent("a", [call("offer"), f"The lamp costs ${price}."], offer, before_model_callback=change),
        ["Lamp?"],
    )
    assert answers(scored_spans) == [label]


async def test_the_options_of_a_question_are_no_claims(scored_spans):
    asking = call("get_user_choice", options=["Standard Delivery", "Express Courier"])
    await converse(agent("a", [asking], get_user_choice), ["Ship it."])
    assert calls(scored_spans, "get_user_choice") == ["unscored"]
