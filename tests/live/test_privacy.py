"""A marker in every place where content enters, and a search of every byte that leaves."""

import json
import logging
import re

import pytest
from fastapi.openapi.models import OAuth2, OAuthFlowAuthorizationCode, OAuthFlows
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig
from google.adk.auth import AuthConfig, AuthCredential, AuthCredentialTypes, OAuth2Auth
from google.adk.tools import ToolContext
from google.adk.tools.agent_tool import AgentTool
from live_model import DONE, LiveModel, hears, says, talk
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from support import agent, needs_workflows, new_session, reply_to, run_python

import spanscore
from spanscore import Guard, Score
from spanscore.adk.conversing import runner_for, say
from spanscore.otel.file_exporter import otlp_json_line
from spanscore.testing import ScoredSpans, ScriptedLlm, call, grounded

PLACES = {
    *("message", "instruction", "static", "state", "statekey", "delta", "context", "remark"),
    *("argument", "argumentkey", "result", "resultkey", "error", "answer", "footer", "query", "source"),
    *("inner", "heard", "spoken", "evaluated"),
}
SIGN_IN = AuthConfig(
    auth_scheme=OAuth2(
        flows=OAuthFlows(
            authorizationCode=OAuthFlowAuthorizationCode(
                authorizationUrl="http://127.0.0.1:9/a",
                tokenUrl="http://127.0.0.1:9/t",
                scopes={"read": "Read"},
            )
        )
    ),
    raw_auth_credential=AuthCredential(
        auth_type=AuthCredentialTypes.OAUTH2, oauth2=OAuth2Auth(client_id="id", client_secret="SECRETclient")
    ),
)


def mark(place):
    """Long, so that a reason which is cut before it is redacted shows its start."""
    assert place in PLACES
    return f"MARK{place}7{'x' * 130}@example.com"


def look_up(note: str, extra: dict, tool_context: ToolContext):
    tool_context.state["seen"] = mark("delta")
    spanscore.evaluate("groundedness", output=f"Write to {mark('evaluated')}.", context="Nothing.")
    return {mark("resultkey"): mark("result")}


def crash():
    raise ValueError(mark("error"))


def calendar(tool_context: ToolContext):
    if not tool_context.get_auth_response(SIGN_IN):
        tool_context.request_credential(SIGN_IN)
        return {"status": "pending"}
    tool_context.state["calendar_token_cache"] = json.dumps({"token": "SECRETcached"})
    return {"events": 3}


def signed_in(args):
    config = args.get("authConfig") or args["auth_config"]
    config["exchangedAuthCredential"]["oauth2"]["accessToken"] = "SECRETtoken"
    return config


def add_context(callback_context, llm_request):
    llm_request.append_instructions([mark("context")])


def add_footer(callback_context, llm_response):
    if (part := llm_response.content.parts[-1]).text:
        part.text += f" {mark('footer')}"


def quoting(step, run):
    return Score(score=0.0, reason=f"Saw {step.error} in {step.result} for {step.args}, {run.state}.")


async def run_everything(**options):
    script = [
        [mark("remark"), call("look_up", note=mark("argument"), extra={mark("argumentkey"): 1})],
        call("crash"),
        call("helper", request="Help."),
        call("calendar"),
        grounded(f"Write to {mark('answer')}.", queries=[mark("query")], sources=[mark("source")]),
    ]
    desk = agent(
        "desk",
        [*script, "Bye."],
        *(look_up, crash, calendar, AgentTool(agent("helper", [f"Ask {mark('inner')}."]))),
        static_instruction=mark("static"),
        instruction=f'Always say "{mark("instruction")}".',
        before_model_callback=add_context,
        after_model_callback=add_footer,
        on_tool_error_callback=lambda **_: {"error": "It broke."},
    )
    runner = runner_for(desk)
    state = {mark("statekey"): mark("state"), "user:access_token": "SECRETstored"}
    session = await new_session(runner, state=state)
    events = await say(runner, session, mark("message"), **options)
    await say(runner, session, reply_to(events, "adk_request_credential", signed_in), **options)
    voice = LiveModel(script=[hears(mark("heard")), says(f"Write to {mark('spoken')}."), DONE])
    runner = runner_for(LlmAgent(name="voice", model=voice))
    await talk(runner, await new_session(runner), 1, **options)


def redact(text):
    return re.sub(r"MARK\w+@example\.com", "[email]", text)


def forbidding_content():
    from google.adk.telemetry.context import ContentCapturingMode, TelemetryConfig

    return RunConfig(telemetry=TelemetryConfig(capture_message_content=ContentCapturingMode.NO_CONTENT))


@pytest.mark.parametrize(
    ("settings", "is_forbidden", "leaving"),
    [
        ({}, False, set()),
        ({"capture_content": True}, False, PLACES),
        ({"capture_content": True, "redact": redact}, False, set()),
        pytest.param({"capture_content": True}, True, set(), marks=needs_workflows),
    ],
    ids=["default", "capture", "redact", "request forbids"],
)
async def test_what_leaves_under_each_setting(
    monkeypatch, caplog, containing, settings, is_forbidden, leaving
):
    # Without this, ADK exports content by itself, which only `redact` covers.
    monkeypatch.setenv("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", str("redact" in settings).lower())
    logs, loggers, metrics = InMemoryLogRecordExporter(), LoggerProvider(), InMemoryMetricReader()
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    judge = ScriptedLlm(['{"verdicts": []}'], repeat=True)
    caplog.set_level(logging.DEBUG, "spanscore")
    with ScoredSpans(
        logger_provider=loggers,
        meter_provider=MeterProvider([metrics]),
        scorers=[spanscore.scorer("quoting", on="tool")(quoting)],
        guard=Guard(grounded_tools=["look_up"], shadow=True),
        model=judge,
        judge_always=True,
        **settings,
    ) as scored:
        await run_everything(**({"run_config": forbidding_content()} if is_forbidden else {}))
        left = [
            otlp_json_line(scored.spans).decode(),
            *(
                f"{each.log_record.body} {dict(each.log_record.attributes)}"
                for each in logs.get_finished_logs()
            ),
            metrics.get_metrics_data().to_json(),
            *(each.getMessage() for each in caplog.records if each.name == "spanscore"),
        ]
    assert set(re.findall(r"MARK([a-z]+)", " ".join(left))) == leaving
    assert set(containing) <= {"judge"}  # It gives no verdict.
    prompts = [str(request.contents) for request in judge.requests]
    assert prompts and not re.findall(r"SECRET\w+", " ".join([*left, *prompts]))


def test_redaction_covers_adks_log_events_and_openinference():
    pytest.importorskip(
        "openinference.instrumentation.google_adk", reason="the extra `test-all` is not installed"
    )
    code = """
import asyncio, json, spanscore
from openinference.instrumentation.google_adk import GoogleADKInstrumentor
from opentelemetry import _logs, trace
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from spanscore.adk.conversing import converse
from spanscore.testing import call
from support import agent, search

tracers, loggers = TracerProvider(), LoggerProvider()
tracers.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
loggers.add_log_record_processor(SimpleLogRecordProcessor(ConsoleLogRecordExporter()))
trace.set_tracer_provider(tracers)
_logs.set_logger_provider(loggers)
spanscore.instrument(redact=lambda text: text.replace("ann@example.com", "[email]"))
for _ in range(2):
    script = [call("search", city="ann@example.com"), "Hello, ann@example.com."]
    asyncio.run(converse(agent("a", script, search), ["I am ann@example.com"]))
    spanscore.flush()
    GoogleADKInstrumentor().instrument(tracer_provider=tracers)
"""
    printed = run_python(
        code,
        OTEL_SEMCONV_STABILITY_OPT_IN="gen_ai_latest_experimental",
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_AND_EVENT",
    ).stdout
    assert "input.value" in printed and "[email]" in printed and "gen_ai.client.inference" in printed
    assert "ann@" not in printed
