"""Files from other frameworks and backends, and files that lack part of the evidence."""

import json
import logging
from pathlib import Path

import pytest
from foreign_spans import content_logs, go_run, request_of, shop_run, span
from support import cli, json_lines, labels, last_score, rows, verdicts_in, write_agent, write_chats

TRUE, INVENTED = "The kettle is $41.50.", "The kettle is $67.20."
RESULT = {"item": "kettle", "usd": 41.5}
ASKED = "Price of a kettle?"


def answer_in(*documents):
    found = [row for row in rows(write_chats("in.json", documents)) if row["name"] == "groundedness"]
    return [row for row in found if row["kind"] == "llm"][-1]


def anthropic(answer):
    use = {"type": "tool_use", "id": "t1", "name": "price", "input": {"item": "kettle"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": json.dumps(RESULT)}
    turns = [("user", ASKED), ("assistant", [use]), ("user", [result]), ("assistant", answer)]
    return {"system": "Sell.", "messages": [{"role": role, "content": said} for role, said in turns]}


def gemini(answer):
    turns = [
        ("user", {"text": ASKED}),
        ("model", {"functionCall": {"name": "price", "args": {"item": "kettle"}}}),
        ("user", {"functionResponse": {"name": "price", "response": RESULT}}),
        ("model", {"text": answer}),
    ]
    return {"contents": [{"role": role, "parts": [part]} for role, part in turns]}


def responses(answer, kind="function_call", key="arguments"):
    return {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": ASKED}]},
            {"type": kind, "call_id": "c1", "name": "price", key: '{"item": "kettle"}'},
            {"type": f"{kind}_output", "call_id": "c1", "output": json.dumps(RESULT)},
        ],
        "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
        ],
    }


def custom_calls(answer):
    return responses(answer, "custom_tool_call", "input")


def langfuse(answer):
    def observation(at, kind, name, given, made):
        times = {"startTime": f"2026-01-01T00:00:0{at}Z", "endTime": f"2026-01-01T00:00:0{at + 1}Z"}
        own = {"type": kind, "name": name, "input": given, "output": made}
        return {"id": f"step-{at}", "traceId": "my-trace", **times, **own}

    return {
        "id": "my-trace",
        "observations": [
            observation(1, "TOOL", "price", {"item": "kettle"}, json.dumps(RESULT)),
            observation(3, "GENERATION", "answer", [{"role": "user", "content": ASKED}], answer),
        ],
    }


def any_agent(answer):
    tool = {"gen_ai.tool.name": "price", "gen_ai.tool.args": '{"item": "kettle"}'}
    prompt = json.dumps([{"role": "user", "content": ASKED}])
    return request_of(
        [
            span(1, None, "invoke_agent [shop]", 0, 9),
            span(2, 1, "execute_tool price", 1, 2, tool | {"gen_ai.output": json.dumps(RESULT)}),
            span(3, 1, "call_llm m", 3, 4, {"gen_ai.input.messages": prompt, "gen_ai.output": answer}),
        ]
    )


def eval_result(answer):
    data = {
        "tool_uses": [{"name": "price", "args": {"item": "kettle"}}],
        "tool_responses": [{"name": "price", "response": RESULT}],
    }
    actual = {
        "user_content": {"parts": [{"text": ASKED}]},
        "final_response": {"parts": [{"text": answer}]},
        "intermediate_data": data,
    }
    case = {"eval_id": "one", "eval_metric_result_per_invocation": [{"actual_invocation": actual}]}
    return {"eval_set_result_id": "r", "eval_case_results": [case]}


def typescript(answer):
    return request_of(shop_run(answer))


@pytest.mark.parametrize(
    "form", [anthropic, gemini, responses, custom_calls, langfuse, any_agent, eval_result, typescript]
)
def test_the_tools_result_is_evidence(form):
    assert [answer_in(form(answer))["label"] for answer in (TRUE, INVENTED)] == ["pass", "fail"]
    assert labels(rows("in.json"), "loop_count", ["tool"]) == ["pass"]


@pytest.mark.parametrize(("answer", "label"), [(TRUE, "pass"), (INVENTED, "fail")])
def test_content_in_log_events_is_joined_to_its_spans(answer, label):
    assert answer_in(content_logs(answer), request_of(go_run()))["label"] == label


def test_without_its_log_events_such_a_trace_is_unscored():
    assert verdicts_in(write_chats("in.json", [request_of(go_run())])) == ["unscored"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"result": {"notes": "n" * 3000, "sale": 67.2}, "limit": 2048}, "limit on attribute length"),
        ({"parts": [{"inlineData": {"mimeType": "image/png", "data": "AA=="}}]}, "an image"),
        ({"tools": [{"urlContext": {}}]}, "built-in tool"),
    ],
)
def test_what_the_trace_lacks_is_named_and_fails_nothing(changes, cause):
    answer = answer_in(request_of(shop_run(INVENTED, **changes)))
    assert (answer["label"], cause in answer["reason"]) == ("unscored", True)


def test_steps_in_a_row_may_overlap_by_javascripts_rounding():
    def verdict(answer):
        *calls, fetcher, root = shop_run("Found it.")
        last = shop_run(answer, result=None)[0] | {
            "spanId": f"{1:08x}{7:08x}",
            "parentSpanId": f"{1:08x}{6:08x}",
        }
        writer = span(6, 1, "invoke_agent writer", 19, 30)
        last |= {key: writer[key] for key in ("startTimeUnixNano", "endTimeUnixNano")}
        for each in (calls[1], fetcher):
            each["endTimeUnixNano"] = str(int(each["endTimeUnixNano"]) + 1_340_000)
        return answer_in(request_of([*calls, fetcher, last, writer, root]))["label"]

    assert [verdict(TRUE), verdict(INVENTED)] == ["pass", "fail"]
    spans = shop_run(TRUE)
    spans[1]["endTimeUnixNano"] = str(int(spans[2]["startTimeUnixNano"]) + 340_000)
    assert answer_in(request_of(spans))["label"] == "pass"


def test_an_unknown_part_warns_once_and_leaves_the_evidence_incomplete(caplog):
    document = anthropic(INVENTED)
    document["messages"][2]["content"].append({"type": "hologram", "price": 67.2})
    with caplog.at_level(logging.WARNING, "spanscore"):
        assert answer_in(document, document)["label"] == "unscored"
    assert ["hologram" in each.getMessage() for each in caplog.records] == [True]


def saved_session(answer):
    events = [
        {"author": "shop" if at else "user", "invocationId": "i", "content": content}
        for at, content in enumerate(gemini(answer)["contents"])
    ]
    Path("s.json").write_text(json.dumps({"id": "s", "events": events}))
    return "s.json"


@pytest.mark.parametrize(
    ("answer", "alone", "with_the_agent"),
    [
        ("The kettle is $41.50 at Marlow Street.", "unscored", "pass"),
        ("The kettle is $41.50 at Baker Lane.", "unscored", "fail"),
        (INVENTED, "fail", "fail"),
    ],
)
def test_a_session_lacks_the_instruction_until_the_agent_is_named(answer, alone, with_the_agent):
    shop = write_agent("root_agent = agent('shop', [], instruction='You work at the Marlow Street shop.')")
    named = json_lines(cli("score", saved_session(answer), "--json", "--agent", shop).stdout)
    assert labels(rows("s.json"), kinds=["llm"])[-1] == alone
    assert labels(named, kinds=["llm"])[-1] == with_the_agent


@pytest.mark.parametrize(("key", "label"), [("number", "unscored"), ("order_id", "fail")])
def test_the_numbers_of_a_lists_items_are_the_models_own(key, label):
    items = [{key: at} for at in range(1, 13)]
    assert last_score("groundedness", "U: Go on.", ("submit", {"items": items}, "ok")).label == label
