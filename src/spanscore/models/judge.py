"""Any model that ADK can call, as a judge. It runs on an event loop of its own, away from the agent's."""

from __future__ import annotations

import asyncio
import os
import random
import re
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from google.adk.models.base_llm import BaseLlm
from opentelemetry import context
from opentelemetry.instrumentation.utils import suppress_instrumentation

from spanscore import faults
from spanscore.config import ConfigError, Settings
from spanscore.models import prompts
from spanscore.models.llm import ask, output_tokens, resolve, text_of
from spanscore.models.throttle import Throttle
from spanscore.score import Score
from spanscore.scorers.review import ClaimsReview, Review, fallback

_MAX_WAITING = 256
_FIRST_BACKOFF_S = 0.5
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


class Blocked(Exception):
    """The provider refused to answer."""


class Overloaded(Exception):
    pass


class Judge:
    def __init__(self, model: Any, settings: Settings) -> None:
        if isinstance(model, str):
            model = resolve(model, valid='"local", "nli", a model name that ADK resolves, or a BaseLlm')
        if not isinstance(model, BaseLlm):
            raise ConfigError(
                f'model is "local", "nli", a model name or a BaseLlm, not {type(model).__name__}.'
            )
        self._llm: BaseLlm = model
        self._settings = settings
        self._pid = 0
        self._lock = threading.Lock()

    def review(self, review: Review) -> Future[Score] | None:
        grades_all = review.from_evaluate or self._settings.judge_always
        if not review.has_question or not (review.is_doubtful or grades_all):
            return None
        if isinstance(review, ClaimsReview) and not grades_all:
            review = review.narrowed()
        with self._lock:
            if self._pid != os.getpid():
                self._start()
        return asyncio.run_coroutine_threadsafe(self._grade(review), self._loop)

    def _start(self) -> None:
        self._pid, self._waiting = os.getpid(), 0
        self._loop = asyncio.new_event_loop()
        self._slots = asyncio.Semaphore(self._settings.judge_concurrency)
        self._throttle = Throttle(self._settings.judge_calls_per_minute)
        threading.Thread(target=self._loop.run_forever, name="spanscore-judge", daemon=True).start()

    async def _grade(self, review: Review) -> Score:
        started, tokens = time.perf_counter(), [0, 0]
        self._waiting += 1
        # The caller's trace is not the judge's, and other instrumentors must not count its calls.
        context.attach(context.Context())
        try:
            if self._waiting > _MAX_WAITING and not (review.from_evaluate or self._settings.wait_for_model):
                raise Overloaded
            question = prompts.ask(review)
            async with self._slots:
                with suppress_instrumentation():
                    reply = await self._call_with_retries(question, tokens)
            score = replace(
                prompts.read_reply(review, question, reply),
                scorer=f"judge/{prompts.VERSION}/{self._llm.model}",
            )
        except Exception as error:
            faults.counts["judge"] += 1
            faults.warn(f"The judge gave no verdict ({type(error).__name__}).")
            score = fallback(review.local, type(error).__name__, keep_local=self._settings.fallback)
        finally:
            self._waiting -= 1
        used = (
            ("judge.model", self._llm.model),
            ("judge.prompt_version", prompts.VERSION),
            ("judge.input_tokens", tokens[0]),
            ("judge.output_tokens", tokens[1]),
        )
        return replace(
            score,
            details=(*score.details, *used),
            latency_ms=round((time.perf_counter() - started) * 1000, 3),
        )

    async def _call_with_retries(self, question: prompts.Question, tokens: list[int]) -> str:
        while self._settings.wait_for_model and (wait := self._throttle.wait_for_budget()):
            await asyncio.sleep(wait)
        deadline, attempt = time.monotonic() + self._settings.judge_timeout, 0
        while True:
            self._throttle.admit()
            try:
                asking = ask(self._llm, question.instruction, question.data, prompts.Verdicts)
                response = await asyncio.wait_for(asking, deadline - time.monotonic())
            except Exception as error:
                self._throttle.note(succeeded=False)
                delay = _retry_delay(error, attempt)
                if (
                    attempt >= self._settings.judge_retries
                    or delay is None
                    or time.monotonic() + delay >= deadline
                ):
                    raise
                attempt += 1
                await asyncio.sleep(delay)
                continue
            self._throttle.note(succeeded=True)
            if usage := response.usage_metadata:
                tokens[:] = usage.prompt_token_count or 0, output_tokens(usage)
            if response.error_code:
                raise Blocked
            return text_of(response)


def _retry_delay(error: BaseException, attempt: int) -> float | None:
    """How long to wait before trying again, as the server asks. None if that cannot help."""
    status = getattr(error, "code", None) or getattr(error, "status_code", None)
    is_connection = isinstance(error, ConnectionError) or re.search(
        "Connect|Transport|Protocol", type(error).__name__
    )
    if not (is_connection or (isinstance(status, int) and (status in (408, 429) or status >= 500))):
        return None
    # LiteLLM makes a response of its own, and keeps the server's headers apart.
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", None
    )
    header = str((headers or {}).get("retry-after", ""))
    in_body = _RETRY_DELAY.search(str(getattr(error, "details", "")))
    asked = float(header) if header.isdecimal() else float(in_body[1]) if in_body else 0.0
    return max(asked, _FIRST_BACKOFF_S * 2.0**attempt * random.uniform(0.5, 1))
