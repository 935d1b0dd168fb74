"""What `spanscore compare` found, as sections that the terminal and Markdown both show, and as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.console import RenderableType

from spanscore.drift.contrast import CauseCount, Contrast, ScoreChange, Side
from spanscore.report.terminal import NOTHING_STANDS_OUT, counted, plain, printable, table

_MAX_ROWS = 20
_STYLES = {"worse": "bold red", "better": "green"}


class Quoted(str):
    """Text from a recording."""

    __slots__ = ()


class Section(NamedTuple):
    title: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()

    @property
    def rest(self) -> str:
        return f"And {len(self.rows) - _MAX_ROWS:,} more, which --json lists." * (len(self.rows) > _MAX_ROWS)


def sections(contrast: Contrast, scores: Sequence[ScoreChange]) -> Iterator[Section]:
    sessions = f"{len(contrast.old):,} old and {counted(len(contrast.new), 'new session')}"
    paired = f", {len(contrast.pairs):,} of them paired" if contrast.is_paired else ""
    yield Section(
        f"Runs that fail, in {sessions}{paired}",
        ("score", "old (95% interval)", "new (95% interval)", "unscored", "change"),
        [
            (
                Quoted(each.name),
                _rate(each.old),
                _rate(each.new),
                f"{each.old.unscored:,} → {each.new.unscored:,}",
                each.status,
            )
            for each in scores
        ],
    )
    worse = [each for each in scores if each.status == "worse"]
    # The verdict repeats what the scores say, unless only their sum is clear.
    named = [
        (score, each)
        for score in worse[len(worse) > 1 and worse[0] is scores[0] :]
        for each in score.suspects
    ]
    if worse and not named:
        yield Section(NOTHING_STANDS_OUT)
    elif named:
        rows = [
            (
                Quoted(score.name),
                each.trait.field,
                Quoted(each.trait.value),
                each.rates(),
                Quoted(", ".join(each.examples)),
            )
            for score, each in named
        ]
        yield Section("What it came with", ("score", "field", "value", "rates", "examples"), rows)
    for title, causes in (("New", contrast.new_causes()), ("Vanished", contrast.vanished_causes())):
        if causes:
            listed = [(f"{each.runs:,}", Quoted(each.cause), Quoted(each.example)) for each in causes]
            yield Section(f"{title} causes", ("runs", "cause", "example"), listed)
    if flips := contrast.flips():
        flipped = [
            (Quoted(each.session), str(each.turn), f"{each.old} → {each.new}", Quoted(each.cause or ""))
            for each in flips
        ]
        yield Section("Runs that flipped", ("session", "turn", "verdict", "cause"), flipped)


def _rate(side: Side) -> str:
    return f"{side.rate} ({side.interval[0]:.1%} to {side.interval[1]:.1%})" if side.rate.total else "-"


def for_terminal(section: Section) -> Iterator[RenderableType]:
    yield plain(section.title, "bold")
    if section.headings:
        shown = table(*section.headings)
        for row in section.rows[:_MAX_ROWS]:
            shown.add_row(
                *(plain(cell, "" if isinstance(cell, Quoted) else _STYLES.get(cell, "")) for cell in row)
            )
        yield shown
    if section.rest:
        yield plain(section.rest)


def as_markdown(section: Section) -> str:
    rows = (
        [section.headings, ["---"] * len(section.headings), *section.rows[:_MAX_ROWS]]
        if section.headings
        else []
    )
    lines = "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows)
    title = _cell(section.title) if isinstance(section.title, Quoted) else f"**{section.title}**"
    return "\n\n".join(filter(None, [title, lines, section.rest]))


def _cell(text: str) -> str:
    """Only in a code span does GitHub leave markup, links and mentions alone."""
    if not (isinstance(text, Quoted) and text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # A backslash before a bar would undo the bar's own.
    inner = re.sub(r"\\*\|", r"\\|", printable(text))
    return f"{fence} {inner} {fence}"


def as_json(contrast: Contrast, scores: Sequence[ScoreChange]) -> dict[str, Any]:
    return {
        "sessions": {"old": len(contrast.old), "new": len(contrast.new), "paired": len(contrast.pairs)},
        "scores": {
            each.name: {
                "old": _side(each.old),
                "new": _side(each.new),
                "status": each.status,
                "p": each.chance,
                "came_with": [suspect.as_json() for suspect in each.suspects],
            }
            for each in scores
        },
        "new_causes": list(map(_cause, contrast.new_causes())),
        "vanished_causes": list(map(_cause, contrast.vanished_causes())),
        "flips": [
            each._asdict() | {"cause": each.cause and each.cause._asdict()} for each in contrast.flips()
        ],
    }


def _side(side: Side) -> dict[str, Any]:
    rate = side.rate
    known = (
        {"rate": rate.share, "interval": side.interval} if rate.total else {"rate": None, "interval": None}
    )
    return {"failed": int(rate.failed), "scored": int(rate.total), "unscored": side.unscored, **known}


def _cause(count: CauseCount) -> dict[str, Any]:
    return count.cause._asdict() | {"runs": count.runs, "example": count.example}
