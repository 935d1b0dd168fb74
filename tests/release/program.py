"""Written against release 31cd2d5, with only its public names. It prints the telemetry names that it sees.

With a file name as its argument, it also writes its recording there.
"""

import asyncio
import json
import sys

from google.adk.agents import LlmAgent, LoopAgent
from google.adk.runners import InMemoryRunner
from google.genai import types
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spanscore
from spanscore.testing import ScriptedLlm, call, transfer


def price(item: str):
    """Look up a price."""
    return {"item": item, "usd": 41.5, "notes": "Made of steel, with a whistle. " * 5}


def stock(item: str):
    """Look up the stock."""
    return {"error": "down"}


def order(order_id: str):
    """Order again."""
    return {"status": "ok"}


@spanscore.scorer("brief", on="llm", version="2")
def brief(step, run):
    assert step.kind == "llm" and step.parent.name == step.agent and run.root is run.steps[0]
    return spanscore.Score(score=float(len(step.text) < 80), reason="It is short.")


def shop(script, name="shop", **fields):
    instruction = "Answer in at most 20 words."
    return LlmAgent(
        name=name, model=ScriptedLlm(script), instruction=instruction, tools=[price, stock, order], **fields
    )


async def talk(session_id, agent, *messages):
    runner = InMemoryRunner(agent, app_name="app")
    await runner.session_service.create_session(app_name="app", user_id="u", session_id=session_id)
    for text in messages:
        message = types.Content(role="user", parts=[types.Part(text=text)])
        async for _ in runner.run_async(user_id="u", session_id=session_id, new_message=message):
            pass


async def main():
    look = call("price", item="kettle")
    await talk(
        "turns", shop([look, "The kettle is $41.50.", look, "The kettle is $67.20."]), "A kettle?", "Sure?"
    )
    script = [call("stock", item="kettle"), call("order", order_id="ZX-99817"), "I cannot help with that."]
    await talk("guarded", shop(script), "Order a kettle.")
    await talk(
        "routed", shop([transfer("sales")], sub_agents=[shop([look, "It is $41.50."], "sales")]), "A kettle?"
    )
    await talk(
        "loop", LoopAgent(name="redo", sub_agents=[shop(["One.", "Two."])], max_iterations=2), "Count."
    )


spans, logs, metrics = InMemorySpanExporter(), InMemoryLogRecordExporter(), InMemoryMetricReader()
tracing, logging = TracerProvider(), LoggerProvider()
tracing.add_span_processor(SimpleSpanProcessor(spans))
logging.add_log_record_processor(SimpleLogRecordProcessor(logs))
spanscore.instrument(
    tracer_provider=tracing,
    logger_provider=logging,
    meter_provider=MeterProvider([metrics]),
    capture_content=True,
    hold_seconds=60,
    scorers=[brief],
    guard=spanscore.Guard(grounded_tools=["order"]),
    expected_route=lambda step, run: "sales",
)
asyncio.run(main())
assert spanscore.flush(60)

found = spanscore.evaluate("groundedness", output="The kettle is $67.20.", context={"kettle": "$41.50"})
assert (found.label, found.passed, found.findings[0].value) == ("fail", False, "$67.20")
detector = spanscore.DriftDetector([1.0] * 100)
assert any(detector.update(0.0) for _ in range(50))

names = {
    f"attribute {key}" for span in spans.get_finished_spans() for key in span.attributes if "spanscore" in key
}
for each in logs.get_finished_logs():
    names |= {f"event {each.log_record.event_name} {key}" for key in each.log_record.attributes}
for metric in (
    each for scope in metrics.get_metrics_data().resource_metrics[0].scope_metrics for each in scope.metrics
):
    title = f"metric {metric.name} {type(metric.data).__name__} [{metric.unit}]"
    names |= {
        f"{title} {key}".strip() for point in metric.data.data_points for key in ("", *point.attributes)
    }
print(json.dumps(sorted(names), indent=1))

if sys.argv[1:]:
    from spanscore.otel.file_exporter import otlp_json_line  # Not public: only the fixture is made with it.

    with open(sys.argv[1], "wb") as file:  # noqa: PTH123
        file.write(otlp_json_line(spans.get_finished_spans()))
