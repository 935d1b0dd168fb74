"""Scoring one output by hand, with or without a run."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from spanscore.config import load_settings, not_one_of
from spanscore.engine.scoring import Scoring, score_session
from spanscore.jsonlike import dumps, freeze
from spanscore.models import load_model
from spanscore.otel import enrichment
from spanscore.record.builder import Draft, RunBuilder
from spanscore.run import Run, Step
from spanscore.score import Score, unscored
from spanscore.scorers import registry
from spanscore.scorers.base import Scorer, awaited
from spanscore.scorers.custom import CustomScorer
from spanscore.scorers.review import Model, Review

_MAX_MODELS = 8
_models: dict[tuple[object, str], Model | None] = {}
_models_lock = threading.Lock()
_STEP_INPUTS = ("output", "input", "context", "instruction", "tool", "args")


def evaluate(name: str | CustomScorer, /, *, model: Any = "local", **inputs: Any) -> Score:
    """Score one output. With auto-enrichment on, the result also lands on the current span.

    | Name | Inputs |
    |---|---|
    | `groundedness` | `output`, `context`, and optionally `input` |
    | `instruction_adherence` | `output`, `instruction` |
    | `loop_count` | `calls`, a list of `{"name", "args", "result"}`, and optionally `input` |
    | `completion` | `output`, and optionally `input` |
    | `contains`, `regex`, `json_schema` | `output`, and `keyword`, `pattern` or `schema` |
    | a custom scorer | any of `output`, `input`, `context`, `instruction`, `tool`, `args` |
    """
    return evaluate_with(_model_for(model), name, inputs)


def evaluate_with(model: Model | None, name: str | CustomScorer, inputs: dict[str, Any]) -> Score:
    started = time.perf_counter()
    return _finish(_compute(name, model, inputs), started)


async def aevaluate(name: str | CustomScorer, /, *, model: Any = "local", **inputs: Any) -> Score:
    """`evaluate`, without blocking the event loop."""
    started = time.perf_counter()
    own = _scorer(name)
    if isinstance(own, CustomScorer) and inspect.iscoroutinefunction(own.function):
        step, run = _as_step(own, inputs)
        return _finish(own.as_score(await own(step, run)), started)
    return _finish(await asyncio.to_thread(lambda: _compute(name, _model_for(model), inputs)), started)


def _finish(score: Score, started: float) -> Score:
    latency = round((time.perf_counter() - started) * 1000, 3)
    score = replace(score, latency_ms=latency, safe_reason=str(score.safe_reason))
    enrichment.enrich_current_span(score)
    return score


def _compute(name: str | CustomScorer, deeper: Model | None, inputs: dict[str, Any]) -> Score:
    scorer = _scorer(name)
    if isinstance(scorer, CustomScorer):
        step, run = _as_step(scorer, inputs)
        result = scorer(step, run)
        if inspect.iscoroutine(result):
            with ThreadPoolExecutor(1) as thread:  # This thread may have an event loop already.
                result = thread.submit(awaited, result).result()
        return scorer.as_score(result)
    function = getattr(scorer, "evaluate", None)
    if function is None:
        return _score_as_a_run(scorer, inputs)
    result = function(**_arguments(scorer.name, function, inputs))
    if not isinstance(result, Review):
        return _stamped(result, scorer)
    result = replace(result, local=_stamped(result.local, scorer))
    better = deeper.review(result) if deeper else None
    return better.result() if better else result.local


def _stamped(score: Score, scorer: Scorer) -> Score:
    return replace(score, scorer=scorer.version)


def _arguments(name: str, function: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """The inputs that a scorer's `evaluate` takes. Data that is given for a text is written as JSON."""
    parameters = inspect.signature(function).parameters
    given = {key: value for key, value in inputs.items() if value is not None and key in parameters}
    _check_inputs(name, inputs, [*parameters, "input"])
    if missing := [
        key for key, each in parameters.items() if each.default is each.empty and key not in given
    ]:
        raise ValueError(f"{name} needs {' and '.join(missing)}. Its inputs are {', '.join(parameters)}.")
    for key in given.keys() & {"output", "input", "instruction"}:
        if parameters[key].annotation == "str" and not isinstance(given[key], str):
            given[key] = dumps(freeze(given[key]))
    return given


def _model_for(choice: Any) -> Model | None:
    """Models are kept between calls, with their weights, budget and circuit breaker."""
    if choice == "local":
        return None
    settings = load_settings()
    key = choice if isinstance(choice, str) else id(choice), settings.model_dump_json()
    with _models_lock:
        if key not in _models:
            if len(_models) >= _MAX_MODELS:
                del _models[next(iter(_models))]
            _models[key] = load_model(choice, settings)
        return _models[key]


def _check_inputs(name: str, inputs: dict[str, Any], valid: list[str]) -> None:
    for key in inputs.keys() - set(valid):
        raise ValueError(not_one_of(f"input to {name}", key, set(valid)))


def _scorer(name: str | CustomScorer) -> Scorer:
    if isinstance(name, CustomScorer):
        return name
    scorers = registry.all_scorers()
    if name not in scorers:
        raise ValueError(not_one_of("scorer", name, scorers))
    return scorers[name]


def _as_step(scorer: Scorer, inputs: dict[str, Any]) -> tuple[Step, Run]:
    _check_inputs(scorer.name, inputs, list(_STEP_INPUTS))
    given = {key: freeze(value) for key, value in inputs.items()}
    output, context = given.get("output"), given.get("context")
    step = Step(
        scorer.kinds[-1],
        given.get("tool") or scorer.name,
        args=given.get("args") or {},
        result=output,
        text=output if isinstance(output, str) else "",
        instruction=given.get("instruction"),
    )
    responses = [] if context is None else context if isinstance(context, list) else [context]
    return step, Run(user_message=given.get("input") or "", responses=responses, steps=[step])


def _score_as_a_run(scorer: Scorer, inputs: dict[str, Any]) -> Score:
    """For a built-in scorer with no `evaluate`: the inputs as a run of one step."""
    step, view = _as_step(scorer, inputs)
    fields = {
        name: getattr(step, name)
        for name in ("args", "result", "text", "instruction")
        if hasattr(step.record, name)
    }
    run = RunBuilder(user_message=view.user_message, responses=view.responses)
    run.add(Draft(step.kind, step.name, **fields), None)
    (scored,) = score_session([run.build()], Scoring(load_settings()))
    return scored.root.scores.get(scorer.name, unscored(scorer.name, "There is nothing to score."))
