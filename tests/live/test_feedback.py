"""A user's verdict on an earlier run."""

import base64

import pytest
from receiver import http_receiver
from support import agent, new_session, run_python

import spanscore
from spanscore.adk.conversing import runner_for, say

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def feedback_in(backend):
    events = [
        {each["key"]: next(iter(each["value"].values())) for each in record["attributes"]}
        | {"trace": base64.b64decode(record.get("traceId", "")).hex()}
        for record in backend.items("logs", "logRecords")
        if record["eventName"] == "gen_ai.evaluation.result"
    ]
    return [each for each in events if each["gen_ai.evaluation.name"] == "user_feedback"]


@pytest.mark.parametrize(
    ("capture", "explanation"), [(False, "The user found the run bad."), (True, "Ask [x].")]
)
async def test_an_invocation_id_leads_to_its_trace_and_the_comment_is_content(
    monkeypatch, capture, explanation
):
    with http_receiver() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.endpoint)
        spanscore.instrument(capture_content=capture, redact=lambda text: text.replace("Ada", "[x]"))
        runner = runner_for(agent("a", ["Hello."]))
        (event,) = await say(runner, await new_session(runner), "Hi.")
        spanscore.feedback(False, invocation_id=event.invocation_id, comment="Ask Ada.")
        assert spanscore.flush(60)
        spanscore.uninstrument()
    (sent,) = feedback_in(backend)
    assert (sent["trace"], sent["gen_ai.evaluation.explanation"]) == (backend.spans[0].trace_id, explanation)
    assert (sent["gen_ai.evaluation.score.label"], sent["gen_ai.evaluation.score.value"]) == ("fail", 0)


def test_another_process_needs_no_set_up_and_sends_at_exit():
    code = f"""
import spanscore
spanscore.feedback("pass", trace_id=0x{TRACE})
spanscore.feedback(True, trace_id="tr-{TRACE.upper()}")
spanscore.feedback("fail", invocation_id="e-1")
"""
    with http_receiver() as backend:
        run_python(code, OTEL_EXPORTER_OTLP_ENDPOINT=backend.endpoint)
    sent = [(each["trace"], each.get("gcp.vertex.agent.invocation_id")) for each in feedback_in(backend)]
    assert sent == [(TRACE, None), (TRACE, None), ("", "e-1")]
    (metric,) = backend.items("metrics", "metrics")
    assert (metric["name"], [each["asInt"] for each in metric["sum"]["dataPoints"]]) == (
        "spanscore.feedback",
        ["2", "1"],
    )


@pytest.mark.parametrize(
    ("verdict", "ids", "cause"),
    [
        (0.5, {"trace_id": TRACE}, "A verdict is"),
        (True, {}, "Name the run"),
        (True, {"trace_id": "e-1"}, "32 hex"),
        (True, {"invocation_id": 7}, "are text"),
    ],
)
def test_a_wrong_argument_says_why(verdict, ids, cause):
    with pytest.raises(ValueError, match=cause):
        spanscore.feedback(verdict, **ids)
