"""What spanscore costs, beside no tracing, ADK's own tracing and OpenInference: python benchmarks/overhead.py

Each set-up has a process of its own, and they take turns. CPU is counted on all threads, up to the end of
a flush, and includes encoding every span as OTLP.
"""

import argparse
import asyncio
import itertools
import logging
import multiprocessing
import random
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

SETUPS = {
    "no tracing": None,
    "ADK's own tracing": None,
    "OpenInference": None,
    "spanscore": {},
    "spanscore, sample_rate=0.1": {"sample_rate": 0.1},
    "spanscore, record_only": {"record_only": True},
    "spanscore, capture on": {"capture_content": True},
    "spanscore, metrics and log events": {},
}
# Sessions a round, and rounds. Turns are short, so that a change in the machine's speed meets all alike.
WORKLOADS = {"berlin": (10, 100), "long_session": (1, 20)}
state = {}


def set_up(setup):
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

    import spanscore

    class Counting(SpanExporter):
        def export(self, spans):
            state["bytes"] += len(encode_spans(spans).SerializeToString())
            return SpanExportResult.SUCCESS

    warnings.simplefilter("ignore")
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)
    state.update(bytes=0, sessions=session_ids(), provider=TracerProvider())
    state["provider"].add_span_processor(BatchSpanProcessor(Counting()))
    if setup != "no tracing":
        trace.set_tracer_provider(state["provider"])
    if setup == "OpenInference":
        from openinference.instrumentation.google_adk import GoogleADKInstrumentor

        GoogleADKInstrumentor().instrument()
    elif SETUPS[setup] is not None:
        spanscore.instrument(**SETUPS[setup], **(other_signals() if "metrics" in setup else {}))


def other_signals():
    from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor, InMemoryLogRecordExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    class Encoding(InMemoryLogRecordExporter):
        def export(self, batch):
            encode_logs(batch).SerializeToString()
            return super().export([])

    logs = LoggerProvider()
    logs.add_log_record_processor(BatchLogRecordProcessor(Encoding()))
    return {"logger_provider": logs, "meter_provider": MeterProvider([InMemoryMetricReader()])}


def session_ids():
    """Of every ten, exactly one is in a sample of 10%, so that a short benchmark is fair."""
    from spanscore.engine.sampling import is_sampled

    def ids(sampled):
        return (name for number in itertools.count() if is_sampled(name := f"s{number}", 0.1) == sampled)

    inside, outside = ids(True), ids(False)
    return (next(outside if number % 10 else inside) for number in itertools.count())


def play(workload, sessions):
    """CPU seconds and span bytes, a session."""
    import workloads

    import spanscore

    async def all_sessions():
        for _ in range(sessions):
            async for _ in getattr(workloads, workload)(next(state["sessions"])):
                pass

    state["bytes"], started = 0, time.process_time()
    asyncio.run(all_sessions())
    assert spanscore.flush(60)
    state["provider"].force_flush()
    return (time.process_time() - started) / sessions, state["bytes"] / sessions


def ratio(own, base):
    """Total CPU over the base's, and the middle 95% of that when the rounds are resampled."""
    rng, rounds = random.Random(0), list(zip(own, base, strict=True))
    samples = (rng.choices(rounds, k=len(rounds)) for _ in range(1000))
    cuts = statistics.quantiles((sum(a for a, _ in each) / sum(b for _, b in each) for each in samples), n=40)
    return f"{sum(own) / sum(base):.2f}x ({cuts[0]:.2f} to {cuts[-1]:.2f})"


def compare(setups):
    spawn, rng = multiprocessing.get_context("spawn"), random.Random(0)
    workers = {setup: ProcessPoolExecutor(1, spawn, set_up, [setup]) for setup in setups}
    for workload, (sessions, rounds) in WORKLOADS.items():
        results = {setup: [] for setup in setups}
        for _ in range(1 + rounds):
            for setup in rng.sample(setups, len(setups)):
                results[setup].append(workers[setup].submit(play, workload, sessions).result())
        # The first round warms up.
        cpu, size = (
            {setup: [each[at] for each in own[1:]] for setup, own in results.items()} for at in (0, 1)
        )
        print(f"\n{workload}, a session, mean of {rounds} rounds")
        for setup in setups:
            print(
                f"  {setup:36}{statistics.mean(cpu[setup]) * 1000:8.1f} ms  "
                f"{ratio(cpu[setup], cpu[setups[1]])}{statistics.mean(size[setup]) / 1e6:8.3f} MB",
                flush=True,
            )
    for worker in workers.values():
        worker.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(SETUPS)[2:], default=list(SETUPS)[2:])
    compare([*list(SETUPS)[:2], *parser.parse_args().only])
