"""How the engine's cost grows, and what it does under load: python benchmarks/engine.py [PART ...]"""

import argparse
import asyncio
import gc
import json
import random
import re
import statistics
import time
import tracemalloc
import warnings
from operator import truediv

import workloads
from google.adk.agents import LlmAgent
from msgspec.structs import replace
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spanscore
from spanscore import instrumentor
from spanscore.adk.conversing import USER_ID, runner_for, say
from spanscore.config import Settings
from spanscore.engine.engine import Engine
from spanscore.engine.scoring import Scoring
from spanscore.record.builder import RecordedRun
from spanscore.record.steps import RunId
from spanscore.sources.files.chat import read_chat
from spanscore.testing import ScriptedLlm, call

SPANS, PROVIDER = InMemorySpanExporter(), TracerProvider()
PROVIDER.add_span_processor(SimpleSpanProcessor(SPANS))
trace.set_tracer_provider(PROVIDER)


def table(size, seed=0):
    rng = random.Random(seed)
    rows = [
        {
            "id": f"ORD-{rng.randrange(10**5, 10**6)}",
            "item": " ".join(rng.sample(workloads.WORDS, 2)).title(),
            "price": rng.randrange(500, 90_000) / 100,
            "date": f"2026-03-{rng.randint(1, 28):02}",
        }
        for _ in range(size // 76)
    ]
    return {"orders": rows}


def answers_to(result):
    row = result["orders"][len(result["orders"]) // 2]
    return {
        "true": f"Order {row['id']} is for the {row['item']}, at ${row['price']:.2f}.",
        "invented": "Order ORD-17 from Green Lotus came to $98,765.43 in total on 3 May.",
    }


def agent_for(turns):
    """An agent that gets each result from its tool and then gives the answer."""
    results = [result for result, _ in reversed(turns)]

    def orders() -> dict:
        """List the orders."""
        return results.pop()

    script = [step for _, answer in turns for step in (call("orders"), answer)]
    return LlmAgent(name="desk", model=ScriptedLlm(script), tools=[orders], instruction="Help the customer.")


def true_turns(count, size):
    results = (table(size, seed) for seed in range(count))
    return [(result, answers_to(result)["true"]) for result in results]


def restart(**settings):
    spanscore.uninstrument()
    spanscore.instrument(**{"hold_seconds": 60} | settings)


async def start(turns):
    runner = runner_for(agent_for(turns))
    return runner, (await runner.session_service.create_session(app_name="app", user_id=USER_ID)).id


async def cpu_of_turn(runner, session):
    """The CPU of the whole process, and that of the engine's threads."""
    gc.collect()
    gc.freeze()
    whole, own = time.process_time(), time.thread_time()
    await say(runner, session, "Which order?")
    assert spanscore.flush(60)
    whole, own = time.process_time() - whole, time.thread_time() - own
    SPANS.clear()
    runner.agent.model.requests.clear()
    return whole, whole - own


async def median_cpu(turn, repeats=7):
    times = [await cpu_of_turn(*await start([turn])) for _ in range(repeats)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


async def large_result():
    result = table(800_000)
    text, passes = json.dumps(result, separators=(",", ":")), []
    for _ in range(7):
        started = time.process_time()
        re.findall(r"\w+", text)
        passes.append(time.process_time() - started)
    one_pass = statistics.median(passes)
    for kind, answer in answers_to(result).items():
        restart()
        whole, engine = await median_cpu((result, answer))
        small = table(80_000)
        _, tenth = await median_cpu((small, answers_to(small)[kind]))
        print(
            f"{len(text) // 1000} KB table, {kind} answer: the run takes {whole / one_pass:.1f} regex passes "
            f"of {one_pass * 1000:.0f} ms. Scoring takes {engine / tenth:.1f} times that of a tenth of it"
        )


async def many_turns():
    restart()
    runner, session = await start(true_turns(200, 5000))
    times = [(await cpu_of_turn(runner, session))[1] for _ in range(200)]
    print(f"Scoring 200 turns takes {sum(times) / sum(times[:20]):.1f} times the CPU of 20")


async def cold_replica():
    ratios = []
    for _ in range(5):
        restart()
        runner, session = await start(true_turns(40, 5000))
        last = [await cpu_of_turn(runner, session) for _ in range(39)][-5:]
        warm = map(statistics.median, zip(*last, strict=True))
        restart()
        ratios.append(list(map(truediv, await cpu_of_turn(runner, session), warm)))
    whole, engine = map(statistics.median, zip(*ratios, strict=True))
    print(
        f"Turn 40 on a new replica: {whole:.1f} times the CPU of a warm turn, {engine:.1f} in scoring alone"
    )


async def guard():
    def refund(order_id: str) -> dict:
        """Refund an order."""
        return {"status": "refunded"}

    async def watch():
        while True:
            started = time.perf_counter()
            await asyncio.sleep(0)
            blocks.append(time.perf_counter() - started)

    for name, rules in (("without", None), ("with", spanscore.Guard(grounded_tools=["refund"]))):
        longest = []
        for _ in range(5):
            restart(sample_rate=0, guard=rules)
            runner, session = await start(true_turns(30, 20_000))
            for _ in range(30):
                await cpu_of_turn(runner, session)
            runner.agent.model = ScriptedLlm([call("refund", order_id="ORD-17"), "Sorry."])
            runner.agent.tools.append(refund)
            blocks, watcher = [], asyncio.create_task(watch())
            await asyncio.sleep(0)
            await say(runner, session, "Refund it.")
            await asyncio.sleep(0)
            watcher.cancel()
            longest.append(max(blocks))
        print(f"After 30 turns of 20 KB, {name} the guard: the loop is blocked {max(longest) * 1000:.0f} ms")


async def memory():
    prose = "The {} arrived on time, and the customer was pleased with the {} finish. "
    rng = random.Random(0)
    kinds = {
        "tables": lambda seed: table(20_000, seed),
        "prose": lambda _: {
            "text": "".join(prose.format(*rng.sample(workloads.WORDS, 2)) for _ in range(260))
        },
        "Japanese": lambda _: {"text": "".join(rng.choices("注文は予定どおりに届きました。", k=20_000))},
    }
    for kind, make in kinds.items():
        restart()
        await cpu_of_turn(*await start([(make(0), "It came to $5.")]))
        characters = 0
        tracemalloc.start()
        for seed in range(100):
            characters += len(json.dumps(result := make(seed), separators=(",", ":"), ensure_ascii=False))
            runner, session = await start([(result, "It came to $5.")])
            await say(runner, session, "Which order?")
        assert spanscore.flush(60)
        SPANS.clear()
        gc.collect()
        used, counted = tracemalloc.get_traced_memory()[0], instrumentor.active.engine.sessions.size
        tracemalloc.stop()
        print(f"{kind}: {used / characters:.1f} bytes a character, and {counted / used:.0%} of them counted")


class Tally:
    def __init__(self):
        self.runs = []

    def emit(self, result):
        if result.verdict:
            shed = [each.shed for each in result.walk()]
            self.runs.append("shed whole" if all(shed) else "shed in part" if any(shed) else "scored")


def offer(runs, rate, hold=2):
    """Submit recorded runs to an engine at a steady rate. Gives what became of each, and the time taken."""
    tally = Tally()
    engine = Engine(Scoring(Settings(hold_seconds=hold)), [tally])
    started = time.perf_counter()
    for number, run in enumerate(runs):
        time.sleep(max(started + number / rate - time.perf_counter(), 0))
        engine.begin(run.start)
        for step in run.steps:
            engine.submit(step)
    assert engine.flush(600)
    engine.close()
    return tally.runs, time.perf_counter() - started


async def overload():
    result = table(50_000)
    made = {"id": "c", "function": {"name": "orders", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Which order?"},
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps(result)},
        {"role": "assistant", "content": answers_to(result)["invented"]},
    ]
    (run,) = read_chat({"messages": messages})

    def copies(count):
        ids = (RunId((str(number),), "run") for number in range(count))
        return [
            RecordedRun(replace(run.start, run=each), tuple(replace(step, run=each) for step in run.steps))
            for each in ids
        ]

    capacity = 300 / offer(copies(300), 1e9, hold=600)[1]
    for load in (0.5, 2, 4):
        outcomes, _ = offer(copies(int(load * capacity * 16)), load * capacity)
        late = outcomes[len(outcomes) // 3 : -len(outcomes) // 6]
        shares = ", ".join(f"{late.count(each) / len(late):.0%} {each}" for each in sorted(set(late)))
        print(f"At {load} times a capacity of {capacity:.0f} runs a second: {shares}")


PARTS = {part.__name__: part for part in (large_result, many_turns, cold_replica, guard, memory, overload)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts or PARTS:
        asyncio.run(PARTS[name]())
