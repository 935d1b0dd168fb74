"""Finds what a setting would silence, by scoring the recordings again with it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spanscore.alarms import Alarm, alarms_at
from spanscore.causes import step_title
from spanscore.engine.scoring import Scoring, score_session
from spanscore.formats.marks import Mark
from spanscore.record.builder import RecordedRun
from spanscore.run import Run
from spanscore.score import GROUNDEDNESS
from spanscore.scorers.groundedness.findings import cause_of
from spanscore.tuning.remedies import Remedy, remedies_for, with_remedies

_MANY_VALUES = 3  # Wrong alarms on this many values of one argument will go on with other values.


class Raised(NamedTuple):
    """An alarm under today's settings."""

    session: int
    where: str
    what: str
    cause: str
    remedies: Sequence[Remedy]


class Effect(NamedTuple):
    silenced: frozenset[str]
    added: int


class Proposal(NamedTuple):
    remedy: Remedy
    silenced: frozenset[str]


class Trials:
    def __init__(self, scoring: Scoring) -> None:
        self.raised: dict[str, Raised] = {}
        self._scoring = scoring
        self._sessions: list[Sequence[RecordedRun]] = []
        self._ids: list[set[str]] = []
        self._calling: dict[str, set[int]] = defaultdict(set)
        self._suggesting: dict[Remedy, set[int]] = defaultdict(set)
        self._effects: dict[Remedy, Effect] = {}

    @property
    def sessions(self) -> int:
        return len(self._sessions)

    def add_session(self, runs: Sequence[RecordedRun]) -> None:
        number, alarms = self.sessions, _alarms(score_session(runs, self._scoring))
        self._sessions.append(runs)
        self._ids.append({alarm.id for alarm, _, _ in alarms})
        for name in {step.name for run in runs for step in run.steps if step.kind == "tool"}:
            self._calling[name].add(number)
        for alarm, run, turn in alarms:
            remedies, finding = list(remedies_for(alarm, run, self._scoring.settings)), alarm.finding
            where = f"{run.session_id or run.trace_id or f'#{number + 1}'}, turn {turn}"
            is_of_words = finding and (finding.path or finding.start is not None) and finding.kind != "rule"
            what = f'"{finding.value}" {finding.problem}' if finding and is_of_words else alarm.score.reason
            cause = f"{step_title(alarm.step)}: {_cause(alarm)}"
            self.raised[alarm.id] = Raised(number, where, what, cause, remedies)
            for remedy in remedies:
                self._suggesting[remedy].add(number)

    def effect(self, remedies: Sequence[Remedy]) -> Effect:
        scoring = replace(self._scoring, settings=with_remedies(self._scoring.settings, remedies))
        silenced, added = set[str](), 0
        for number in sorted(set().union(*map(self._reach, remedies))):
            ids = {alarm.id for alarm, _, _ in _alarms(score_session(self._sessions[number], scoring))}
            silenced, added = silenced | (self._ids[number] - ids), added + len(ids - self._ids[number])
        return Effect(frozenset(silenced), added)

    def effect_of(self, remedy: Remedy) -> Effect:
        if remedy not in self._effects:
            self._effects[remedy] = self.effect([remedy])
        return self._effects[remedy]

    def _reach(self, remedy: Remedy) -> set[int]:
        """The sessions whose alarms it could change."""
        if remedy.path[-1] in ("known", "ignore_rules"):
            value = str(remedy.value).casefold()
            alike = (
                sessions
                for other, sessions in self._suggesting.items()
                if other.path == remedy.path
                and (remedy.path[-1] == "ignore_rules" or str(other.value).casefold() == value)
            )
            return set().union(*alike)
        subject = remedy.path[1] if remedy.path[0] == "tools" else str(remedy.value)
        callers = (sessions for name, sessions in self._calling.items() if subject.startswith(name))
        return self._suggesting[remedy].union(*callers)

    def propose(self, marks: Mapping[str, Mark]) -> list[Proposal]:
        """Settings that, together, stop wrong alarms, stop no right one, and raise no new one."""
        right, wrong = ({key for key in self.raised if marks.get(key) == mark} for mark in ("right", "wrong"))
        chosen: list[Proposal] = []
        for key in (each for each in self.raised if each in wrong):
            if any(key in each.silenced for each in chosen):
                continue
            for remedy in sorted(self.raised[key].remedies, key=lambda each: self._rank(each, wrong)):
                silenced, added = self.effect_of(remedy)
                if key in silenced and not added and not silenced & right:
                    chosen = [each for each in chosen if not each.silenced & wrong <= silenced]
                    chosen.append(Proposal(remedy, silenced))
                    break
        while len(chosen) > 1 and (both := self.effect([each.remedy for each in chosen])):
            if not both.added and not both.silenced & right:
                break
            chosen.remove(max(chosen, key=lambda each: each.remedy.breadth))
        return chosen

    def _rank(self, remedy: Remedy, wrong: Collection[str]) -> int:
        if remedy.path == ("exempt",):
            values = {self.raised[key].what for key in wrong if remedy in self.raised[key].remedies}
            if len(values) >= _MANY_VALUES and all(key in wrong for key in self.effect_of(remedy).silenced):
                return -1
        return remedy.breadth

    def commonest(self, count: int) -> list[tuple[list[str], Proposal | None]]:
        """The largest groups of like alarms, each with the narrowest setting that stops them all."""
        groups: dict[object, list[str]] = defaultdict(list)
        uses = Counter(remedy for each in self.raised.values() for remedy in each.remedies)
        for key, each in self.raised.items():
            groups[max(each.remedies, key=lambda remedy: uses[remedy], default=each.cause)].append(key)
        return [
            (keys, self._stopping(keys)) for keys in sorted(groups.values(), key=len, reverse=True)[:count]
        ]

    def _stopping(self, keys: Sequence[str]) -> Proposal | None:
        shared = (
            each
            for each in self.raised[keys[0]].remedies
            if all(each in self.raised[key].remedies for key in keys)
        )
        tried = (Proposal(each, self.effect_of(each).silenced) for each in shared)
        return max(
            (each for each in tried if not each.silenced.isdisjoint(keys)),
            key=lambda each: len(each.silenced.intersection(keys)),
            default=None,
        )


def _cause(alarm: Alarm) -> str:
    """A score's own cause is that of its first finding only."""
    finding, score = alarm.finding, alarm.score
    if finding and not finding.cause and score.name == GROUNDEDNESS:
        return cause_of(finding)
    return (finding and finding.cause) or score.cause or score.safe_reason


def _alarms(runs: Sequence[Run]) -> list[tuple[Alarm, Run, int]]:
    return [
        (alarm, run, turn)
        for turn, run in enumerate(runs, 1)
        for step in run.steps
        for alarm in alarms_at(step, run, turn)
    ]
