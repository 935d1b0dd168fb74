"""A session as the report's page shows it: every text whole, and each finding tied to its places."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spanscore.alarms import Alarm, alarms_at
from spanscore.causes import step_title
from spanscore.jsonlike import leaves, parse_if_json, path_text
from spanscore.record.steps import ModelCall
from spanscore.report.texts import Range, first_range, in_javascript, range_at, shown
from spanscore.run import Run, Step
from spanscore.scorers.completion.endings import ENDINGS
from spanscore.scorers.facts import TRAITS

# These kinds of finding point at no words, and their score's reason says more.
_TOLD_BY_REASON = {"repeat", "route", "plan", *ENDINGS}
_MAX_SEARCHED = 60


class Text(NamedTuple):
    """`key` is its place on the page. A `given` text is the same in many runs, and is no part of any."""

    key: str
    title: str
    value: Any
    turn: int
    is_given: bool = False


class Conversation:
    """`pool` numbers the given texts of all sessions, so that the page holds each once."""

    def __init__(self, runs: Sequence[Run], pool: dict[str, int]) -> None:
        self._pool = pool
        self._evidence: list[Text] = []
        self.alarm_ids: list[str] = []
        self.turns = [self._turn(run, turn) for turn, run in enumerate(runs, 1)]

    def _turn(self, run: Run, turn: int) -> dict[str, Any]:
        given = [self._add(each) for each in _given(run, turn)]
        message = self._add(Text(f"{turn}-user", "the user's message", run.user_message, turn))
        # A step is judged on what had finished before it.
        steps = {step: self._step(step, run, turn) for step in run.in_finish_order()}
        return {
            "given": given,
            "message": message,
            "steps": [steps[step] for step in run.root.walk() if _is_worth_showing(step, steps[step])],
        }

    def _add(self, text: Text) -> dict[str, Any]:
        self._evidence.append(text)
        said = shown(text.value)
        content = (
            {"pooled": self._pool.setdefault(said, len(self._pool))} if text.is_given else {"text": said}
        )
        return {"key": text.key, "title": text.title, "data": not isinstance(text.value, str), **content}

    def _step(self, step: Step, run: Run, turn: int) -> dict[str, Any]:
        key, record = f"{turn}-{step.record.started}", step.record
        said: Any = {name: parse_if_json(each) for name, each in step.args.items()} or step.text
        shown_to = [record.context, record.sources.value] if isinstance(record, ModelCall) else []
        changes = {name: each.value for name, each in {**record.state_before, **record.state_delta}.items()}
        before = [
            self._add(Text(f"{key}-{at}", "what else the model was shown", list(each), turn))
            for at, each in enumerate(shown_to)
            if each
        ]
        alarms = [self._alarm(each, said) for each in alarms_at(step, run, turn)]
        outputs = {
            f"the result of {step.name}": step.result,
            "the error": step.error,
            "the change of state": changes or None,
        }
        after = [
            self._add(Text(f"{key}-out{at}", title, each, turn))
            for at, (title, each) in enumerate(outputs.items())
            if each is not None
        ]
        return {
            "depth": sum(1 for _ in record.ancestors()),
            "kind": step.kind,
            "name": step.name,
            "said": shown(said),
            "texts": before + after,
            "scores": [
                [each.name, each.score, each.label, each.reason]
                for each in step.scores.values()
                if not each.inherited
            ],
            "alarms": alarms,
            "facts": {
                name: each for name, each in step.facts.items() if name not in ("first_failure", *TRAITS)
            },
        }

    def _alarm(self, alarm: Alarm, said: Any) -> dict[str, Any]:
        finding, view = alarm.finding, {"id": alarm.id, "score": alarm.score.name}
        self.alarm_ids.append(alarm.id)
        if finding is None or finding.kind in _TOLD_BY_REASON:
            return view | {"sentence": [alarm.score.reason]}
        found: Range | None = None
        if finding.path:
            found = range_at(said, finding.path, finding.value)
        elif finding.start is not None and finding.end is not None:
            found = finding.start, finding.end
        elif finding.kind not in ("rule", "check"):
            found = first_range(said, [finding.value])
        # Plain and quoted words in turn.
        if is_a_rule := finding.kind in ("rule", "check"):
            subject = "The text" if alarm.step.kind == "llm" else step_title(alarm.step)
            sentence = [f"{subject} breaks the {finding.kind} ", finding.value, f": {finding.problem}."]
        else:
            sentence = [f"In {finding.path}, " if finding.path else "", finding.value, f" {finding.problem}."]
        label = "It comes from" if is_a_rule else "Nearest evidence"
        return view | {
            "sentence": sentence,
            "range": found and in_javascript(shown(said), found),
            "evidence": finding.evidence and {"label": label, **self._place_of(finding.evidence, is_a_rule)},
        }

    def _place_of(self, evidence: str, is_a_rule: bool) -> dict[str, Any]:
        """A finding quotes its evidence, after the field's path if any. The latest text that has it wins."""
        path, _, words = evidence.partition(": ")
        texts = [each for each in reversed(self._evidence) if each.is_given or not is_a_rule][:_MAX_SEARCHED]
        for text in texts:
            if any(words in str(leaf) for own, leaf in leaves(text.value) if own and path_text(own) == path):
                return {"path": path, "quote": words, **_link(text, range_at(text.value, path, words))}
        pieces = sorted(re.split(r"[:;] |[{}\"…]", evidence), key=len, reverse=True)
        for quotes in ([evidence, evidence[:60]], [pieces[0].strip()], [path]):
            for text in texts:
                if found := first_range(text.value, quotes):
                    return {"quote": evidence, **_link(text, found)}
        return {"quote": evidence}


def _link(text: Text, found: Range | None) -> dict[str, Any]:
    return {
        "key": text.key,
        "place": f"{text.title}, turn {text.turn}",
        "range": found and in_javascript(shown(text.value), found),
    }


def _given(run: Run, turn: int) -> Iterator[Text]:
    texts: dict[tuple[str, object], Any] = {}
    for call in (step.record for step in run.steps if isinstance(step.record, ModelCall)):
        texts[f"the instruction of {call.agent or 'the agent'}", call.instruction] = call.instruction
        texts[f"the tools of {call.agent or 'the agent'}", call.tools] = call.tools.value
    texts["the session's state", None], texts["what came with the message", None] = run.state, run.responses
    for at, ((title, _), value) in enumerate(texts.items()):
        if value:
            yield Text(f"{turn}-given{at}", title, value, turn, is_given=value is not run.responses)


def _is_worth_showing(step: Step, view: dict[str, Any]) -> bool:
    """A model call that only asks for tools is told by their steps."""
    return step.kind != "llm" or any(view[key] for key in ("said", "texts", "alarms", "facts"))
