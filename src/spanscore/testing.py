"""Test agents on real ADK with no key: a scripted model, and scored spans to assert on."""

from __future__ import annotations

import inspect
import os
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from pydantic import PrivateAttr

from spanscore.config import load_settings
from spanscore.engine.scoring import Scoring, score_session
from spanscore.gate import DEFAULT_MIN_SCORED, Thresholds, judge, outcome_of
from spanscore.record.steps import TRANSFER_TOOL
from spanscore.report.terminal import printable
from spanscore.run import Run
from spanscore.scorers import registry
from spanscore.scorers.adherence.checks import validate_checks
from spanscore.sources.files.reading import Reader
from spanscore.staging import ScoredSpans

__all__ = [
    "ScoredSpans",
    "ScriptError",
    "ScriptedLlm",
    "assert_passes",
    "call",
    "chunks",
    "grounded",
    "transfer",
]


class ScriptError(AssertionError):
    """The script does not fit what the agent did."""


def call(tool: str, /, **args: Any) -> types.Part:
    """A tool call. Several in a list are made in parallel, and a string among them is a remark."""
    return types.Part(function_call=types.FunctionCall(name=tool, args=args))


def transfer(agent: str) -> types.Part:
    return call(TRANSFER_TOOL, agent_name=agent)


@dataclass(frozen=True)
class _Chunks:
    pieces: tuple[str, ...]


def chunks(*pieces: str) -> _Chunks:
    """Text that arrives in these pieces when the run streams, and whole when it does not."""
    return _Chunks(pieces)


def grounded(
    text: str, *, queries: Iterable[str] = (), sources: Iterable[str] = (), supports: Iterable[str] = ()
) -> LlmResponse:
    """Text from a built-in search, with the `sources` it found and the parts that they support."""
    metadata = types.GroundingMetadata(
        web_search_queries=list(queries),
        grounding_chunks=[
            types.GroundingChunk(retrieved_context=types.GroundingChunkRetrievedContext(text=each))
            for each in sources
        ],
        grounding_supports=[types.GroundingSupport(segment=types.Segment(text=each)) for each in supports],
    )
    return _response([text], grounding_metadata=metadata)


def _response(parts: Iterable[str | types.Part], **fields: Any) -> LlmResponse:
    content = types.Content(
        role="model",
        parts=[
            types.Part(text=each) if isinstance(each, str) else each.model_copy(deep=True) for each in parts
        ],
    )
    fields.setdefault(
        "usage_metadata",
        types.GenerateContentResponseUsageMetadata(prompt_token_count=0, candidates_token_count=0),
    )
    fields.setdefault("finish_reason", types.FinishReason.STOP)
    return LlmResponse(content=content, **fields)


class ScriptedLlm(BaseLlm):
    """A model that plays one agent's script, one turn for each time that it is asked.

    A turn is text, `call(...)`, `transfer(...)`, a list of those, `chunks(...)`, `grounded(...)`, any
    `LlmResponse`, or an exception to raise. A function in the script is run when it is reached, for its
    side effects; if it returns a turn, that is played. With `repeat`, the script starts over instead of
    running out.
    """

    model: str = "scripted"
    _turns: list[Any] = PrivateAttr()
    _repeat: bool = PrivateAttr()
    _played: int = PrivateAttr(0)
    _requests: list[LlmRequest] = PrivateAttr(default_factory=list)

    def __init__(self, script: Iterable[Any], *, model: str = "scripted", repeat: bool = False) -> None:
        if isinstance(script, str):
            raise TypeError(f"A script is a list of turns, as in ScriptedLlm([{script!r}]).")
        super().__init__(model=model)
        self._turns, self._repeat = list(script), repeat

    @property
    def requests(self) -> list[LlmRequest]:
        """What the model has been asked so far."""
        return self._requests

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        self._requests.append(llm_request)
        turn = await self._next_turn()
        if isinstance(turn, BaseException):
            raise turn
        if isinstance(turn, LlmResponse):
            yield turn.model_copy(deep=True)
            return
        if isinstance(turn, _Chunks):
            for piece in turn.pieces if stream else ():
                yield _response([piece], partial=True, finish_reason=None)
            turn = "".join(turn.pieces)
        parts = turn if isinstance(turn, list | tuple) else [turn]
        for part in parts:
            if not isinstance(part, str | types.Part):
                raise ScriptError(
                    f"Turn {self._played} of the script is a {type(part).__name__}, which is no turn."
                )
            if (
                isinstance(part, types.Part)
                and part.function_call
                and part.function_call.name not in llm_request.tools_dict
            ):
                has = ", ".join(llm_request.tools_dict) or "none"
                raise ScriptError(
                    f"The script calls {part.function_call.name}, which the agent lacks. Its tools: {has}."
                )
        yield _response(parts)

    async def _next_turn(self) -> Any:
        if self._repeat and self._played == len(self._turns):
            self._played = 0
        while self._played < len(self._turns):
            turn = self._turns[self._played]
            self._played += 1
            if callable(turn):
                turn = turn()
                turn = await turn if inspect.isawaitable(turn) else turn
            if turn is not None:
                return turn
        raise ScriptError(
            f"The script has run out: the model was asked again after its {len(self._turns)} turns."
        )


def assert_passes(
    runs: ScoredSpans | Run | Iterable[Run] | str | os.PathLike[str],
    *,
    min_pass_rate: float = 1.0,
    min_scored: float = DEFAULT_MIN_SCORED,
    bounds: Mapping[str, float] | None = None,
) -> None:
    """`spanscore gate` as an assertion, on the `scored_spans` fixture, on runs, or on a recording's path."""
    __tracebackhide__ = True
    thresholds = Thresholds(min_pass_rate, min_scored, bounds or {})
    thresholds.validate(registry.custom)
    if isinstance(runs, str | os.PathLike):
        runs = _read(runs)
    scored = runs.runs if isinstance(runs, ScoredSpans) else [runs] if isinstance(runs, Run) else runs
    outcomes = [outcome_of(run.session_id or "run", [run]) for run in scored]
    if failed := [check.text for check in judge(outcomes, thresholds) if not check.passed]:
        reasons = [f"  {each.id}: {reason}" for each in outcomes for reason in each.reasons]
        raise AssertionError("\n".join(map(printable, [*failed, *reasons])))


def _read(path: str | os.PathLike[str]) -> Iterator[Run]:
    def refuse(problem: str) -> None:
        raise AssertionError(problem)

    scoring = Scoring(load_settings())
    validate_checks(scoring.settings)
    for recording in Reader(refuse).recordings([os.fspath(path)]):
        for runs in recording.read():
            yield from score_session(runs, scoring)
