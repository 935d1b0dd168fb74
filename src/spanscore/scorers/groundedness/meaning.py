"""The checks of what a text means, as opposed to which values it has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spanscore.jsonlike import Json
from spanscore.record.steps import ToolCall
from spanscore.score import Finding
from spanscore.scorers.evidence.hits import unit_in
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.tables import Table, find_tables
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.absence import false_nothing
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.comparisons import wrong_comparisons, wrong_directions, wrong_order
from spanscore.scorers.groundedness.counts import wrong_counts
from spanscore.scorers.groundedness.prose import departures
from spanscore.scorers.groundedness.rows import Rows, misplaced_cells
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.groundedness.states import wrong_states
from spanscore.scorers.tool_calls import has_failed

_MAX_CLAIMS = 60
_MAX_BYTES = 40_000
_MAX_ROWS = 60


def contradicted(claims: Sequence[Claim], text: str, view: View) -> Iterator[Finding]:
    """Where this turn's results, or the last one, say otherwise."""
    situation = Situation.of(view)
    claims = [claim for claim in claims[:_MAX_CLAIMS] if len(claim.text) < 1000]
    sources = situation.fresh_results or situation.results[:1]
    yield from departures(claims, sources[:4])
    for claim in claims:
        yield from wrong_directions(claim)
        yield from wrong_order(claim)
    tables = [
        (Rows(each), source)
        for source in sources[:3]
        if len(source.raw) < _MAX_BYTES
        for each in source.tables[:4]
        if len(each.rows) <= _MAX_ROWS
    ]
    # With rows of one text in several tables, it is not known which table a claim is about.
    named = [rows for rows, _ in tables if rows.named_in(text[:20_000])]
    if len(named) == 1:
        yield from misplaced_cells(claims, text, named[0], situation)
    if len(sources) == 1:
        for rows in named or [rows for rows, _ in tables] if 1 in (len(named), len(tables)) else ():
            yield from wrong_comparisons(claims, rows, situation)
        if not tables and (table := _as_ranking(sources[0])):
            ranking = Rows(table)
            about_one = [each for each in claims if ranking.named_in(" ".join(each.text.split()[:3]))]
            yield from wrong_comparisons(about_one, ranking, situation)
        for rows, source in tables:
            yield from wrong_counts(claims, text, rows, source, situation)
        if (
            situation.fresh_results
            and len(sources[0].raw) < _MAX_BYTES
            and not has_failed(ToolCall(name="", result=Json(sources[0].raw)))
        ):
            yield from false_nothing(text, sources[0], situation)
            yield from wrong_states(claims, text, sources[0], situation)


def _as_ranking(source: Source) -> Table | None:
    """A small map of names to numbers, as rows. Its column is named after the tool."""
    value = source.value if len(source.raw) < 1000 else None
    if not isinstance(value, dict) or len(value) < 3:
        return None
    if not all(type(each) in (int, float) and not unit_in(key) for key, each in value.items()):
        return None
    return find_tables([{"name": key, source.entry.tool or "amount": each} for key, each in value.items()])[0]
