"""Time on the request path, and growth of time and memory: python benchmarks/steady_state.py PART"""

import argparse
import asyncio
import gc
import itertools
import random
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import overhead
import workloads
from google.adk.agents import LlmAgent

import spanscore
from spanscore import instrumentor
from spanscore.sources.adk.guard import GuardHook
from spanscore.testing import ScriptedLlm


async def finish(session):
    async for _ in session:
        pass


def timed(owner, name, times):
    """Note the time that each call of an async method takes."""
    original = getattr(owner, name)

    async def wrapper(*args, **kwargs):
        started = time.perf_counter()
        try:
            return await original(*args, **kwargs)
        finally:
            times.append(time.perf_counter() - started)

    setattr(owner, name, wrapper)


async def request_path():
    """The agent's own thread, with spanscore and without, in turns."""
    overhead.set_up("ADK's own tracing")
    differences = []
    for number in range(60):
        medians = []
        for switch in (spanscore.uninstrument, spanscore.instrument):
            switch()
            runs = []
            for _ in range(15):
                started = time.thread_time()
                await finish(workloads.berlin(f"s{number}"))
                runs.append(time.thread_time() - started)
                spanscore.flush(30)
            medians.append(statistics.median(runs))
        differences.append((medians[1] - medians[0]) / 14)
    print(
        f"Added on the request path: median {statistics.median(differences) * 1000:.3f} ms for "
        "each of a Berlin run's 14 steps"
    )


async def latency(runs=400):
    """Berlin runs arrive at random, at half the rate that the process can run and score."""
    overhead.set_up("spanscore")
    await finish(workloads.berlin("warm-up"))
    started = time.perf_counter()
    for number in range(100):
        await finish(workloads.berlin(f"s{number}"))
    assert spanscore.flush(60)
    rate = 100 / (time.perf_counter() - started) / 2

    async def timed_run(due):
        await finish(workloads.berlin(str(due)))
        return time.perf_counter() - due

    seconds = {spanscore.uninstrument: [], spanscore.instrument: []}
    for seed, switch in itertools.product(range(4), seconds):
        switch()
        rng, due, tasks = random.Random(seed), time.perf_counter(), []
        for _ in range(runs):
            due += rng.expovariate(rate)
            await asyncio.sleep(due - time.perf_counter())
            tasks.append(asyncio.create_task(timed_run(due)))
        seconds[switch] += await asyncio.gather(*tasks)
    alone, scored = (statistics.quantiles(each, n=100) for each in seconds.values())
    for name, at in (("Median", 49), ("99th percentile", 98)):
        print(
            f"{name} at {rate:.0f} runs a second: {alone[at] * 1000:.0f} ms alone, "
            f"{scored[at] * 1000:.0f} ms scored: {scored[at] / alone[at]:.2f}x"
        )


async def guard():
    overhead.set_up("ADK's own tracing")
    times = []
    timed(GuardHook, "refusal", times)
    spanscore.instrument(guard=spanscore.Guard(grounded_tools=["*"], max_repeats=2), sample_rate=0)
    for name, sessions in (("Berlin run", 200), ("50 turns of 20 KB", 3)):
        times.clear()
        for number in range(sessions):
            await finish((workloads.berlin if sessions > 3 else workloads.long_session)(f"s{number}"))
        cuts = statistics.quantiles(times, n=100)
        print(
            f"Guard, {name}: median {cuts[49] * 1000:.2f} ms a call, 95th percentile {cuts[94] * 1000:.2f} ms"
        )


async def growth():
    overhead.set_up("spanscore")
    await finish(workloads.long_session("warm-up", 3))
    clock = time.pthread_getcpuclockid(
        next(each for each in threading.enumerate() if each.name == "spanscore-quick").ident
    )
    turns, before = [], time.clock_gettime(clock)
    async for _ in workloads.long_session("long", 505):
        assert instrumentor.active.engine.flush(30)
        turns.append(time.clock_gettime(clock) - before)
        before += turns[-1]
    early, late = statistics.median(turns[2:9]), statistics.median(turns[496:503])
    print(
        f"Scoring a turn: {early * 1000:.2f} ms around turn 5, {late * 1000:.2f} ms around turn "
        f"500: {late / early:.2f}x"
    )


async def memory(runs=100_000):
    overhead.set_up("spanscore")
    agent = LlmAgent(
        name="a", model=ScriptedLlm(["It is 15."], repeat=True), instruction="Use at most 5 words."
    )
    for number in range(1, runs + 1):
        await finish(workloads.talk(agent, f"s{number}", [f"Is it 15 or {number}?"]))
        if number % (runs // 10) == 0:
            assert spanscore.flush(60)
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"{number:7} runs: {pages * 4096 / 1e6:.0f} MB resident", flush=True)


async def import_time():
    code = (
        "import time; started = time.perf_counter(); import spanscore; print(time.perf_counter() - started)"
    )
    seconds = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
    print(f"import spanscore: {statistics.median(seconds) * 1000:.1f} ms")


PARTS = {part.__name__: part for part in (request_path, latency, guard, growth, memory, import_time)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    asyncio.run(PARTS[parser.parse_args().part]())
