"""Every format, told by its content, in every wrapping."""

import base64
import gzip
import json
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan
from receiver import grpc_receiver, http_receiver
from support import RESTAURANTS, chat, cli, json_lines, labels, rows, values, write_chats, write_spans

import spanscore
from spanscore.adk.conversing import USER_ID, converse, runner_for, say
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.sources.files import documents

BERLIN = ["pass"] * 4 + ["fail"] * 2
CHAT = chat("U: Dinner in Köln?", ("search", {"city": "Köln"}, RESTAURANTS), "A: Try Green Lotus.")


def as_jaeger(spans):
    def one(span):
        parents = [{"refType": "CHILD_OF", "spanID": f"{span.parent.span_id:x}"}] if span.parent else []
        tags = [{"key": key, "value": each} for key, each in span.attributes.items()]
        times = {"startTime": span.start_time // 1000, "duration": (span.end_time - span.start_time) // 1000}
        return {
            "traceID": f"{span.context.trace_id:x}",
            "spanID": f"{span.context.span_id:x}",
            "operationName": span.name,
            "references": parents,
            "tags": tags,
            **times,
        }

    return json.dumps({"data": [{"spans": list(map(one, spans)), "processes": {}}]}).encode()


def framed(spans):
    messages = [encode_spans([span]).SerializeToString() for span in spans]
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def as_tempo(spans):
    text = json.dumps(MessageToDict(encode_spans(spans)), indent=1)
    return (
        text.replace("resourceSpans", "batches").replace("scopeSpans", "instrumentationLibrarySpans").encode()
    )


SPAN_FORMATS = {
    "protobuf": lambda spans: encode_spans(spans).SerializeToString(),
    "the Collector's protobuf": framed,
    "Tempo": as_tempo,
    "Jaeger": as_jaeger,
    "flat spans, one after another": lambda spans: "\n".join(span.to_json() for span in spans).encode(),
    "a list of flat spans": lambda spans: f"[{','.join(span.to_json(None) for span in spans)}]".encode(),
}


@pytest.mark.parametrize("form", SPAN_FORMATS)
async def test_span_formats(scored_spans, form):
    scored_spans.configure(capture_content=True)
    await converse(scripted_concierge(), [REQUEST])
    Path("spans").write_bytes(SPAN_FORMATS[form](scored_spans.spans))
    assert rows("spans") == rows(write_spans("otlp.jsonl", scored_spans.spans))
    assert labels(rows("spans")) == BERLIN


def without_ours(span):
    attributes = {key: each for key, each in span.attributes.items() if not key.startswith("spanscore.")}
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        attributes=attributes,
        start_time=span.start_time,
        end_time=span.end_time,
    )


@pytest.mark.parametrize(
    "variables",
    [
        {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"},
        {
            "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "false",
            "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
        },
    ],
    ids=["schema 1", "GenAI conventions"],
)
async def test_adks_own_content(scored_spans, monkeypatch, variables):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    await converse(scripted_concierge(), [REQUEST])
    scored = rows(write_spans("adk.jsonl", map(without_ours, scored_spans.spans)))
    assert labels(scored) == BERLIN
    assert labels(scored, "loop_count") == ["pass", "pass", "fail", "pass"]
    assert labels(scored, "instruction_adherence") == ["pass", "pass"]


async def test_a_trace_with_no_content_names_the_setting(scored_spans, monkeypatch):
    monkeypatch.setenv("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")
    await converse(scripted_concierge(), [REQUEST])
    scored = rows(write_spans("adk.jsonl", map(without_ours, scored_spans.spans)))
    assert {(row["label"], row["score"], "capture_content" in row["reason"]) for row in scored} == {
        ("unscored", None, True)
    }


def test_openinference():
    def span(number, kind, attributes):
        ids = {
            "trace_id": base64.b64encode(b"t" * 16).decode(),
            "span_id": f"{number:016X}",
            "parent_span_id": "1" if number > 1 else None,
        }
        return ids | {
            "name": kind,
            "start_time": number,
            "end_time": number if number > 1 else 9,
            "attributes": attributes | {"openinference.span.kind": kind},
        }

    asked = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Revenue?"}
    spans = [
        span(1, "CHAIN", {}),
        span(2, "CHAIN", {}),
        span(3, "RETRIEVER", {"retrieval.documents.0.document.content": "Revenue was $40 billion."}),
    ]
    spans += [
        span(number, "LLM", asked | {"llm.output_messages.0.message.content": f"It was ${said} billion."})
        for number, said in ((4, 40), (5, 47))
    ]
    assert labels(rows(write_chats("spans.json", [spans])), kinds=["llm"]) == ["pass", "fail"]


@pytest.mark.parametrize("form", ["session", "camelCase session", "event list", "event lines"])
async def test_adk_sessions_and_events(form):
    runner = runner_for(scripted_concierge())
    await runner.session_service.create_session(app_name="app", user_id=USER_ID, session_id="s")
    await say(runner, "s", REQUEST)
    session = await runner.session_service.get_session(app_name="app", user_id=USER_ID, session_id="s")
    document = session.model_dump(mode="json", by_alias="camel" in form)
    write_chats(
        "adk.json",
        {"event list": [document["events"]], "event lines": document["events"]}.get(form, [document]),
    )
    assert labels(rows("adk.json")) == BERLIN


OLD_TURN = {
    "query": "Dinner?",
    "expected_tool_use": [{"tool_name": "search", "tool_input": {}, "mock_tool_output": RESTAURANTS}],
    "reference": "Try Green Lotus.",
}
NEW_TURN = {
    "userContent": {"parts": [{"text": "Dinner?"}]},
    "finalResponse": {"parts": [{"text": "Try Green Lotus."}]},
    "intermediateData": {
        "toolUses": [{"name": "search", "args": {}}],
        "toolResponses": [{"name": "search", "response": {"all": RESTAURANTS}}],
    },
}


@pytest.mark.parametrize(
    ("document", "label"),
    [
        ([OLD_TURN], "fail"),
        ([{"name": "one", "data": [OLD_TURN]}], "fail"),
        ({"evalSetId": "x", "evalCases": [{"evalId": "one", "conversation": [NEW_TURN]}]}, "fail"),
        ([OLD_TURN | {"expected_tool_use": [{"tool_name": "search"}]}], "unscored"),
    ],
    ids=["test file", "old set", "new set", "no tool results"],
)
def test_eval_sets(document, label):
    assert labels(rows(write_chats("set.json", [document])), kinds=["llm"]) == [label]


def test_a_chats_rows_have_the_contracts_fields():
    assert rows(write_chats("chat.jsonl", [CHAT]))[-4] == {
        **dict.fromkeys(("trace_id", "span_id", "time", "span_name")),
        **{
            "session_id": "chat-1",
            "agent": "agent",
            "kind": "tool",
            "tool_call_id": "c1",
            "name": "groundedness",
        },
        **{
            "score": 1.0,
            "label": "pass",
            "reason": "Every checkable argument is in the evidence.",
            "scorer": "local/2",
            "message_index": 2,
            "findings": [],
        },
    }


LINE = json.dumps(CHAT, ensure_ascii=False)
WRAPPINGS = {
    "BOM, CRLF and blank lines": f"\ufeff\r\n{LINE}\r\n\r\n{LINE}\r\n".encode(),
    "UTF-16": f"{LINE}\n{LINE}".encode("utf-16"),
    "UTF-16 without a BOM": f"{LINE}\n{LINE}".encode("utf-16-be"),
    "gzip": gzip.compress(f"{LINE}\n{LINE}".encode()),
    "an indented list": json.dumps([CHAT, CHAT], indent=2).encode(),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrappings_change_nothing(wrapping):
    expected = rows(write_chats("plain.jsonl", [CHAT, CHAT]))
    Path("folder/inner").mkdir(parents=True)
    Path("folder/inner/chat.json").write_bytes(WRAPPINGS[wrapping])
    assert (
        rows("folder")
        == json_lines(cli("score", "-", "--json", stdin=WRAPPINGS[wrapping]).stdout)
        == expected
    )


@pytest.mark.parametrize("position", [1, 2])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"messages": [', "not valid JSON"),
        (b'{"messages": 3}', "messages is not a list of objects"),
        (b'{"messages": [{"role": "pirate"}]}', "role is one of"),
        (b'{"other": 1}', "not a known format"),
        (b'{"a": "\xff"}', "not text in UTF-8"),
        (b"[" * 100_000, "nested deeper than 200"),
        (b'"' + b"x" * 200_000 + b'"', "the limit for one document"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_broken_line_is_reported_and_the_rest_is_scored(monkeypatch, position, line, message):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_CHARS", 150_000)
    lines = [LINE.encode()] * 2
    lines.insert(position - 1, line)
    Path("chats.jsonl").write_bytes(b"\n".join(lines))
    result = cli("score", "chats.jsonl", "--json")
    assert (result.exit_code, labels(json_lines(result.stdout))) == (2, ["pass", "fail"] * 2)
    assert f"chats.jsonl:{position}: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "No such file"),
        ("empty", "is empty"),
        ("folder", "has no file"),
        ("cut.gz", "ended before"),
    ],
)
def test_an_unreadable_file_says_why(name, message):
    Path("empty").touch()
    Path("folder").mkdir()
    Path("cut.gz").write_bytes(WRAPPINGS["gzip"][:-20])
    result = cli("score", name)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_text_from_a_trace_stays_text_in_the_terminal():
    write_chats("chat.jsonl", [CHAT | {"id": "[red]x\x1b[2J"}])
    assert "[red]x\\x1b[2J" in cli("score", "chat.jsonl").stdout


def test_scored_spans_can_be_written_and_read_again(berlin_recording):
    assert cli("score", berlin_recording, "-o", "again.jsonl").exit_code == 0
    assert rows("again.jsonl") == rows(berlin_recording)


@pytest.mark.parametrize(
    ("receiver", "protocol"), [(grpc_receiver, "grpc"), (http_receiver, "http/protobuf")]
)
def test_scored_spans_can_be_sent(monkeypatch, receiver, protocol):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    with receiver() as received:
        assert cli("score", write_chats("chat.jsonl", [CHAT]), "--endpoint", received.endpoint).exit_code == 0
    assert values(received.spans, "verdict") == ["fail"]
    assert "Lotus" not in str(received.documents)


def test_an_output_never_replaces_an_input_and_is_written_whole_or_not_at_all(berlin_recording):
    before = Path(berlin_recording).read_bytes()
    Path("link.jsonl").symlink_to(berlin_recording)
    assert cli("score", ".", "-o", "link.jsonl").exit_code == 2
    with http_receiver() as received:
        received.status = 400
        Path("old.txt").write_text("kept")
        assert cli("score", berlin_recording, "-o", "old.txt", "--endpoint", received.endpoint).exit_code == 2
    assert (
        Path(berlin_recording).read_bytes(),
        Path("old.txt").read_text(),
        list(Path().glob(".*.tmp")),
    ) == (before, "kept", [])


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "#", "name", "parts"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def damage(document, data):
    """Put junk at one place in a document, which may be inside a string of JSON."""
    if isinstance(document, str) and document[:1] == "{":
        return json.dumps(damage(json.loads(document), data))
    if not isinstance(document, dict | list) or not document or data.draw(st.integers(0, 11)) == 0:
        return data.draw(JUNK)
    key = data.draw(st.sampled_from(list(document) if isinstance(document, dict) else range(len(document))))
    document[key] = damage(document[key], data)
    return document


async def test_damaged_input_never_crashes_a_reader(scored_spans, containing, monkeypatch):
    monkeypatch.setenv("ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN", "1")
    scored_spans.configure(capture_content=True)
    events = await converse(scripted_concierge(), [REQUEST])
    spans = scored_spans.spans
    spanscore.uninstrument()
    samples = [
        LINE,
        json.dumps([OLD_TURN]),
        json.dumps({"evalCases": [{"conversation": [NEW_TURN]}]}),
        as_tempo(spans),
        as_jaeger(spans),
    ]
    samples += [
        as_jaeger(map(without_ours, spans)),
        json.dumps([event.model_dump(mode="json", exclude_none=True) for event in events]),
    ]
    samples.append(
        json.dumps(
            [
                json.loads(span.to_json())
                | {"attributes": {"spanscore.record": span.attributes.get("spanscore.record", "")}}
                for span in spans
            ]
        )
    )

    @settings(
        derandomize=True,
        max_examples=400,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(samples), st.data())
    def check(sample, data):
        result = cli(
            "score", write_chats("damaged.json", [damage(json.loads(sample), data)]), "-o", "out.jsonl"
        )
        assert result.exit_code == (2 if "error:" in result.stderr else 0)

    check()
