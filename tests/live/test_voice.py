"""`run_live`, turn by turn."""

import pytest
from google.adk.agents import LlmAgent
from google.adk.agents.live_request_queue import LiveRequestQueue
from google.adk.agents.run_config import RunConfig
from google.adk.tools import LongRunningFunctionTool
from google.genai import types
from live_model import AUDIO, CUT_IN, DONE, WAIT, LiveModel, asks, hears, says, talk
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from support import calls, new_session, saved_session, value, verdicts, verdicts_in, write_spans

import spanscore
from spanscore import Guard
from spanscore.adk.conversing import runner_for

LOOK_UP = [hears("How much is the kettle?"), asks("price", item="kettle"), WAIT]


def price(item: str):
    return {"item": item, "usd": 41.5, "ready_at": "19:30", "sku": "KD-4471"}


def cancel_order(order_id: str):
    return {"status": "cancelled"}


def shop(*script, model="gemini-3.1-flash-live-preview", name="shop", **fields):
    return LlmAgent(
        name=name, model=LiveModel(model=model, script=list(script)), tools=[price, cancel_order], **fields
    )


async def hold_a_call(agent, **options):
    runner = runner_for(agent)
    session = await new_session(runner)
    options.setdefault("turns", sum(each.model.script.count(DONE) for each in (agent, *agent.sub_agents)))
    await talk(runner, session, **options)
    return runner, session


def scores(scored, name="groundedness"):
    return [run.root.scores[name].label for run in scored.runs]


@pytest.mark.parametrize(
    ("speech", "label"),
    [
        ("The kettle is $41.50.", "pass"),
        ("The kettle is $67.20.", "fail"),
        ("The kettle is forty-one dollars and fifty cents.", "pass"),
        ("The kettle is sixty-seven dollars and twenty cents.", "fail"),
        ("The kettle costs forty-one fifty.", "pass"),
        ("The kettle costs sixty-seven twenty.", "fail"),
        ("The kettle is ready at seven thirty p.m.", "pass"),
        ("The kettle is ready at eight fifteen p.m.", "fail"),
        ("The kettle's code is K D four four seven one.", "pass"),
        ("The kettle's code is K D nine two eight six.", "fail"),
    ],
)
async def test_speech_is_checked_live_and_from_files(scored_spans, speech, label):
    scored_spans.configure(capture_content=True)
    runner, session = await hold_a_call(
        shop(*LOOK_UP, AUDIO, says(speech[:9]), AUDIO, says(speech[9:]), DONE)
    )
    (span,) = scored_spans.named("invoke_agent")
    assert (
        verdicts(scored_spans) == [label] == [value(span, "verdict")] == [value(span, "groundedness.label")]
    )
    assert verdicts_in(write_spans("runs.jsonl", scored_spans.spans)) == [label]
    assert verdicts_in(await saved_session(runner, session)) == [label]


async def test_each_turns_scores_go_out_when_it_ends_and_the_span_gets_the_worst(scored_spans):
    logs, provider, seen = InMemoryLogRecordExporter(), LoggerProvider(), []
    provider.add_log_record_processor(SimpleLogRecordProcessor(logs))
    scored_spans.configure(logger_provider=provider, capture_content=True)

    def on_turn():
        spanscore.flush()
        events = [each.log_record.attributes for each in logs.get_finished_logs()]
        logs.clear()
        seen.extend(
            each["gen_ai.evaluation.score.label"]
            for each in events
            if (each["gen_ai.evaluation.name"], each["spanscore.step.kind"]) == ("groundedness", "llm")
        )
        seen.append("turn")

    script = [
        *LOOK_UP,
        says("It is $41.50."),
        DONE,
        hears("And with tax?"),
        says("The kettle is $67.20."),
        DONE,
    ]
    await hold_a_call(
        shop(*script, hears("Sure?"), says("Sorry, the kettle is $41.50."), DONE), on_turn=on_turn
    )
    assert seen == ["pass", "turn", "fail", "turn", "pass", "turn"]
    assert [run.user_message for run in scored_spans.runs] == [
        "How much is the kettle?",
        "And with tax?",
        "Sure?",
    ]
    assert value(scored_spans.named("invoke_agent")[0], "verdict") == "fail"
    assert verdicts_in(write_spans("runs.jsonl", scored_spans.spans)) == ["pass", "fail", "pass"]


async def test_a_model_that_completes_its_turn_with_a_call_and_is_heard_in_pieces(scored_spans):
    script = [hears("How much is "), hears("the kettle?"), asks("price", item="kettle"), DONE, WAIT]
    await hold_a_call(shop(*script, says("It is $41.50."), DONE, model="gemini-live-2.5-flash"))
    assert [(run.user_message, run.verdict) for run in scored_spans.runs] == [
        ("How much is the kettle?", "pass")
    ]


@pytest.mark.parametrize(
    ("speech", "label"),
    [
        ("The kettle is forty", "pass"),
        ("The kettle is $41.50 and it", "pass"),
        ("The kettle is $67.20 and it", "fail"),
    ],
)
async def test_an_interrupted_answer_is_checked_as_far_as_it_goes(scored_spans, speech, label):
    script = [
        *LOOK_UP,
        says(speech),
        hears("Stop, is it ready?"),
        CUT_IN,
        DONE,
        says("It is ready at 19:30. Goodbye."),
        DONE,
    ]
    await hold_a_call(shop(*script, instruction='Always end your answer with "Goodbye."'))
    first, second = scored_spans.runs
    assert (first.verdict, first.root.facts["ending"]) == (label, "interrupted")
    assert (second.verdict, second.user_message) == ("pass", "Stop, is it ready?")


async def test_the_instruction_gives_rules_and_evidence(scored_spans):
    script = [hears("Your number?"), says("You can ring us on 555-0142 whenever you like."), DONE]
    await hold_a_call(shop(*script, instruction="Use at most 5 words. Our number is 555-0142."))
    assert (scores(scored_spans), scores(scored_spans, "instruction_adherence")) == (["pass"], ["fail"])


@pytest.mark.parametrize(
    ("heard", "is_blocked"),
    [
        ("Cancel order K D four four seven one.", False),
        ("Cancel order KD forty-four seventy-one.", False),
        ("Cancel my order.", True),
        (None, False),
    ],
)
async def test_the_guard(scored_spans, heard, is_blocked):
    scored_spans.configure(guard=Guard(grounded_tools=["cancel_order"]))
    script = [asks("cancel_order", order_id="KD-4471"), WAIT, says("Anything else?"), DONE]
    await hold_a_call(shop(*[hears(heard)] * bool(heard), *script))
    assert calls(scored_spans, "cancel_order", "guard.action") == ["blocked"] * is_blocked
    assert (verdicts(scored_spans) == ["fail"]) == is_blocked


async def test_with_no_transcript_the_answer_is_unscored(scored_spans):
    config = RunConfig(input_audio_transcription=None, output_audio_transcription=None)
    await hold_a_call(shop(asks("price", item="kettle"), WAIT, AUDIO, DONE), run_config=config)
    (span,) = scored_spans.named("invoke_agent")
    assert (value(span, "verdict"), value(span, "ending")) == ("unscored", "unread")


@pytest.mark.parametrize(("blob", "label"), [("audio/pcm", "fail"), ("image/jpeg", "unscored")])
async def test_typed_text_is_evidence_and_a_camera_cannot_be_read(scored_spans, blob, label):
    queue = LiveRequestQueue()
    queue.send_realtime(types.Blob(data=b"00", mime_type=blob))
    queue.send_content(types.Content(role="user", parts=[types.Part(text="I have order ZZ-90817.")]))
    script = [
        WAIT,
        says("Your order is ZZ-90817."),
        DONE,
        hears("And the other?"),
        says("That is order QQ-31442."),
        DONE,
    ]
    await hold_a_call(shop(*script), queue=queue)
    assert scores(scored_spans) == ["pass", label]


async def test_repeats_count_within_a_turn(scored_spans):
    again = LOOK_UP[1:]
    await hold_a_call(
        shop(*LOOK_UP, *again, *again, says("Hm."), DONE, *LOOK_UP, says("It is $41.50."), DONE)
    )
    assert calls(scored_spans, "price", "loop_count.score") == [1, 2, 3, 1]


async def test_a_transfer_and_a_later_connection_keep_the_evidence(scored_spans):
    later = [
        hears("Sure?"),
        says("The kettle is $67.20."),
        DONE,
        hears("Really?"),
        says("No, it is $41.50."),
        DONE,
    ]
    sales = shop(says("The kettle is $41.50."), DONE, *later, name="sales")
    front = shop(*LOOK_UP, asks("transfer_to_agent", agent_name="sales"), WAIT, sub_agents=[sales])
    runner, session = await hold_a_call(front, turns=2)
    assert [value(span, "groundedness.label") for span in scored_spans.named("invoke_agent")] == [
        "fail",
        "fail",
    ]
    scored_spans.configure()
    await talk(runner, session, 1)
    assert verdicts(scored_spans) == ["pass", "fail", "pass"]


async def test_a_session_that_is_dropped_from_memory_is_read_again(scored_spans):
    scored_spans.configure(session_memory_mb=0.001)
    script = [*LOOK_UP, says("One moment."), DONE, hears("Well?"), says("The kettle is $41.50."), DONE]
    await hold_a_call(shop(*script), on_turn=spanscore.flush)
    assert scores(scored_spans)[-1] == "pass"


@pytest.mark.parametrize(
    ("heard", "name", "is_blocked"),
    [
        ("Jon Smyth", "John Smith", False),
        ("Kathryn Filips", "Catherine Phillips", False),
        ("Jon Smyth", "Marta Quill", True),
    ],
)
async def test_a_name_that_the_transcript_may_misspell_is_not_blocked(scored_spans, heard, name, is_blocked):
    def book_for(customer_name: str):
        return {"status": "ok"}

    scored_spans.configure(guard=Guard(grounded_tools=["book_for"]))
    script = [
        hears(f"Book it for {heard}."),
        asks("book_for", customer_name=name),
        WAIT,
        says("Anything else?"),
        DONE,
    ]
    await hold_a_call(LlmAgent(name="desk", model=LiveModel(script=script), tools=[book_for]))
    assert calls(scored_spans, "book_for", "guard.action") == ["blocked"] * is_blocked


async def test_a_call_that_never_gets_a_result_does_not_hold_up_later_turns(scored_spans):
    def ask_a_person():
        return None

    scored_spans.configure(guard=Guard(max_repeats=2))
    first = [hears("Get me a person."), asks("ask_a_person"), says("I have asked a person."), DONE]
    script = [*first, *[*LOOK_UP, says("$41.50."), DONE] * 4]
    await hold_a_call(
        LlmAgent(
            name="shop", model=LiveModel(script=script), tools=[price, LongRunningFunctionTool(ask_a_person)]
        )
    )
    assert verdicts(scored_spans)[0] != "fail" and verdicts(scored_spans)[1:] == ["pass"] * 4
