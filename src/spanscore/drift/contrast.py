"""Two recordings side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from spanscore.causes import Cause, causes_in
from spanscore.drift.rates import Rate, as_independent, chance_of_flips, chance_of_rise, total_of
from spanscore.drift.suspects import Period, Session, Suspect, suspects
from spanscore.score import Label
from spanscore.traits import Part, Trait, traits_of

VERDICT = "verdict"
FALSE_ALARM = 0.05  # For all the tests of one command together.
_PAIRED_SHARE = 0.8

Status = Literal["worse", "better", "no clear change", "not comparable"]


class Turn(NamedTuple):
    message: int  # A hash of the user's.
    labels: dict[str, Label]
    causes: Sequence[Cause]


@dataclass
class Case:
    """What is kept of a session."""

    name: str
    session_id: str | None
    turns: list[Turn] = field(default_factory=list)
    traits: dict[str, set[Trait]] = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def of(cls, parts: Sequence[Part], number: int) -> Case:
        first = parts[0][0]
        case = cls(first.session_id or first.trace_id or f"#{number}", first.session_id)
        for run, steps in parts:
            labels: dict[str, Label] = {VERDICT: run.verdict or "unscored"}
            for score in (each for step in steps for each in step.scores.values() if not each.inherited):
                if labels.get(score.name, "unscored") == "unscored" or score.label == "fail":
                    labels[score.name] = score.label
            case.turns.append(Turn(hash(run.user_message), labels, causes_in(steps)))
            for name in labels:
                case.traits[name].update(traits_of(run, steps, None if name == VERDICT else name))
        return case

    def rate(self, name: str) -> Rate:
        labels = [turn.labels.get(name) for turn in self.turns]
        return Rate(labels.count("fail"), labels.count("fail") + labels.count("pass"))

    def session(self, name: str) -> Session:
        return Session(self.rate(name).share, frozenset(self.traits[name]), self.name)


class Side(NamedTuple):
    """One score in one recording, in runs."""

    rate: Rate
    interval: tuple[float, float]
    unscored: int


class ScoreChange(NamedTuple):
    name: str
    old: Side
    new: Side
    status: Status
    chance: float | None  # Of a difference this large in its direction, if there were none.
    suspects: Sequence[Suspect]


class CauseCount(NamedTuple):
    cause: Cause
    runs: int
    example: str


class Flip(NamedTuple):
    session: str
    turn: int
    old: Label
    new: Label
    cause: Cause | None


class Contrast:
    def __init__(self, old: Sequence[Case], new: Sequence[Case]) -> None:
        self.old, self.new = old, new
        self.pairs = _pairs(old, new)
        self.is_paired = bool(self.pairs) and len(self.pairs) >= _PAIRED_SHARE * max(len(old), len(new))
        turns = [turn for case in (*old, *new) for turn in case.turns]
        self._names = [VERDICT, *sorted({name for turn in turns for name in turn.labels} - {VERDICT})]
        # A score that never fails cannot raise a false alarm.
        self.tests = len({name for turn in turns for name, label in turn.labels.items() if label == "fail"})

    def scores(self, tests: int) -> list[ScoreChange]:
        """`tests` is how many the whole command makes."""
        return [self._score(name, FALSE_ALARM / max(tests, 1)) for name in self._names]

    def _score(self, name: str, bar: float) -> ScoreChange:
        old, new = ([case for case in cases if case.rate(name).total] for cases in (self.old, self.new))
        then, now = (as_independent([case.rate(name) for case in cases]) for cases in (old, new))
        sides = _side(self.old, name, then), _side(self.new, name, now)
        if not (old and new):
            return ScoreChange(name, *sides, "not comparable", None, ())
        has_risen = now.share > then.share
        if self.is_paired:
            # A run that was unscored and now fails has got worse too.
            moves = [after.rate(name).share - before.rate(name).share for before, after in self.pairs]
            up, down = sum(move > 0 for move in moves), sum(move < 0 for move in moves)
            chance = chance_of_flips(up, down) if has_risen else chance_of_flips(down, up)
        else:
            chance = chance_of_rise(then, now) if has_risen else chance_of_rise(now, then)
        if chance > bar or now.share == then.share:
            return ScoreChange(name, *sides, "no clear change", chance, ())
        if not has_risen:
            return ScoreChange(name, *sides, "better", chance, ())
        before = Period.of(case.session(name) for case in old)
        return ScoreChange(
            name, *sides, "worse", chance, suspects(before, [case.session(name) for case in new])
        )

    def new_causes(self) -> list[CauseCount]:
        return _only_in(self.new, self.old)

    def vanished_causes(self) -> list[CauseCount]:
        return _only_in(self.old, self.new)

    def flips(self) -> list[Flip]:
        """Those that now fail come first."""
        return sorted(self._flips(), key=lambda flip: flip.new != "fail")

    def _flips(self) -> Iterator[Flip]:
        for before, after in self.pairs:
            for number, (then, now) in enumerate(zip(before.turns, after.turns, strict=False), 1):
                old, new = then.labels[VERDICT], now.labels[VERDICT]
                if then.message != now.message:
                    break
                if (old == "fail") != (new == "fail"):
                    yield Flip(after.name, number, old, new, next(iter((*now.causes, *then.causes)), None))


def _side(cases: Sequence[Case], name: str, independent: Rate) -> Side:
    rate = total_of(case.rate(name) for case in cases)
    return Side(rate, independent.interval(), sum(len(case.turns) for case in cases) - int(rate.total))


def _only_in(cases: Sequence[Case], others: Sequence[Case]) -> list[CauseCount]:
    known = {cause for case in others for turn in case.turns for cause in turn.causes}
    found = [(cause, case.name) for case in cases for turn in case.turns for cause in turn.causes]
    counts, examples = Counter(cause for cause, _ in found if cause not in known), dict(reversed(found))
    return [CauseCount(cause, runs, examples[cause]) for cause, runs in counts.most_common()]


def _pairs(old: Sequence[Case], new: Sequence[Case]) -> list[tuple[Case, Case]]:
    """By session id and first message, else by all messages, else by the id. Each must be unique."""
    pairs: list[tuple[Case, Case]] = []
    for rule in range(3):
        taken = {id(case) for pair in pairs for case in pair}
        ours, theirs = (
            _by_key([case for case in cases if id(case) not in taken], rule) for cases in (old, new)
        )
        pairs += [(ours[key], case) for key, case in theirs.items() if key in ours]
    return pairs


def _by_key(cases: Sequence[Case], rule: int) -> dict[Hashable, Case]:
    keyed: list[tuple[Hashable, Case]] = []
    for case in cases:
        messages = tuple(turn.message for turn in case.turns)
        keyed.append(
            ((case.session_id and (case.session_id, messages[0]), messages, case.session_id)[rule], case)
        )
    counts = Counter(key for key, _ in keyed)
    return {key: case for key, case in keyed if key and counts[key] == 1}
