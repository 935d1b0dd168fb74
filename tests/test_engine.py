"""The engine on its own: order, fairness and shedding, with no ADK."""

import pickle
import threading

import pytest
from msgspec.structs import replace
from support import chat

from spanscore.config import Settings
from spanscore.engine import engine, right_of_way
from spanscore.engine.engine import Engine
from spanscore.engine.scoring import Scoring
from spanscore.record.steps import RunId
from spanscore.score import Score
from spanscore.scorers.base import Scorer
from spanscore.sources.files.chat import read_chat

PATIENCE = 60


def run_of(session, result="Linden Kitchen", calls=1):
    (run,) = read_chat(chat("U: Where?", *[("search", {}, result)] * calls, "A: Try Linden Kitchen."))
    run_id = RunId((session,), "run")
    return replace(run.start, run=run_id), [replace(step, run=run_id) for step in run.steps]


class Turnstile(Scorer):
    """Notes the session of each tool call, and holds the first until it is opened."""

    name, kinds = "turnstile", ("tool",)

    def __init__(self):
        self.order, self.is_holding, self.opened = [], threading.Event(), threading.Event()

    def score(self, step, context):
        self.order.append(step.run.session[0])
        if not self.is_holding.is_set():
            self.is_holding.set()
            assert self.opened.wait(PATIENCE)
        return Score(score=1.0)


class Bench:
    """An engine, and the sink of its results."""

    def __init__(self, **settings):
        self.turnstile, self.results, self.has_verdict = Turnstile(), [], threading.Semaphore(0)
        self.engine = Engine(Scoring(Settings(hold_seconds=600, **settings), [self.turnstile]), [self])

    def emit(self, result):
        self.results.append(result)
        if result.verdict:
            self.has_verdict.release()

    def submit(self, start, steps):
        self.engine.begin(start)
        for step in steps:
            self.engine.submit(step)

    def hold(self, *run):
        self.submit(*run)
        assert self.turnstile.is_holding.wait(PATIENCE)

    def finish(self):
        self.turnstile.opened.set()
        assert self.engine.flush(PATIENCE)
        self.engine.close()

    def of(self, session):
        return [result for result in self.results if result.step.run.session == (session,)]


def test_steps_are_frozen_and_can_be_pickled():
    start, steps = run_of("a")
    assert pickle.loads(pickle.dumps((start, steps))) == (start, steps)
    with pytest.raises(AttributeError):
        steps[0].name = "other"


def test_a_session_is_scored_in_order():
    bench, run = Bench(), run_of("a", calls=5)
    bench.hold(*run)
    bench.finish()
    assert [result.step for result in bench.results] == run[1]


def test_runs_that_are_under_way_take_turns():
    bench, (start, steps) = Bench(), run_of("long", calls=20)
    other_start, other_steps = run_of("short", calls=2)
    bench.submit(other_start, other_steps[:1])
    assert bench.engine.flush(PATIENCE)
    bench.hold(start, steps)
    for step in other_steps[1:]:
        bench.engine.submit(step)
    bench.finish()
    assert bench.turnstile.order[:6].count("short") == 2


def test_a_large_result_holds_up_no_other_session():
    bench = Bench()
    bench.hold(*run_of("large", "word " * 100_000))
    bench.submit(*run_of("small"))
    assert bench.has_verdict.acquire(timeout=PATIENCE)
    assert bench.of("small")[-1].verdict == "pass"
    assert not any(result.verdict for result in bench.of("large"))
    bench.finish()


def test_overload_sheds_whole_runs_and_spends_nothing_on_them():
    bench = Bench(max_held_spans=12)
    bench.hold(*run_of("0"))
    for number in range(1, 10):
        bench.submit(*run_of(str(number)))
    bench.finish()
    causes = {str(number): {result.shed for result in bench.of(str(number))} for number in range(10)}
    scored = [session for session, found in causes.items() if found == {None}]
    assert scored == bench.turnstile.order == ["0", "1", "2"]
    assert all(found == {"queue_full"} for session, found in causes.items() if session not in scored)
    assert bench.of("9")[-1].verdict == "unscored"


def bench_that_gives_way(monkeypatch, *, quiet, at_most):
    monkeypatch.setattr(right_of_way, "QUIET_S", quiet)
    monkeypatch.setattr(engine, "_MAX_GIVE_WAY_S", at_most)
    bench = Bench()
    bench.turnstile.opened.set()
    bench.submit(*run_of("a"))
    return bench


def test_scoring_gives_way_to_a_busy_agent_until_a_flush(monkeypatch):
    bench = bench_that_gives_way(monkeypatch, quiet=PATIENCE, at_most=PATIENCE)
    assert not bench.has_verdict.acquire(timeout=0.3)
    assert bench.results == []
    assert bench.engine.flush(PATIENCE / 2)
    assert bench.of("a")[-1].verdict == "pass"
    bench.finish()


@pytest.mark.parametrize(
    ("quiet", "at_most"), [(0.01, PATIENCE), (PATIENCE, 0.01)], ids=["the agent is idle", "it never is"]
)
def test_scoring_goes_ahead_without_a_flush(monkeypatch, quiet, at_most):
    bench = bench_that_gives_way(monkeypatch, quiet=quiet, at_most=at_most)
    assert bench.has_verdict.acquire(timeout=PATIENCE / 2)
    assert bench.of("a")[-1].verdict == "pass"
    bench.finish()
