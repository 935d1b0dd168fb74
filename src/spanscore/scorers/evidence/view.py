"""The evidence that one step can have seen, and the search for where a value came from.

A hit counts unless it may only be repeating a model: a tool's echo of its arguments, a state key, a hand-off
or a user's repetition. Such a hit passes the question on, and the search goes further back. If nothing else
turns up, the value first appeared in a model's own words, and `Attest` says how it stood there.
"""

from __future__ import annotations

import copy
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

from spanscore.record.steps import BaseStep, in_sibling_branches
from spanscore.scorers.evidence.corpus import Corpus, Entry, Origin, Relays
from spanscore.scorers.evidence.source import Query, Source
from spanscore.scorers.evidence.store import Mark, Turn

_RECENT_BYTES = 200_000
_MAX_DEPTH = 2  # How many models' words a question may pass through.
_MAX_MENTIONS = 3
_MAX_UNSPELLED = 60  # How many of the models' texts are put to a query that has no spellings.
_SHORT_REPLY_CHARS = 400

T = TypeVar("T")


class Standing(Enum):
    """How a value stood where a model wrote it."""

    INVENTED = auto()
    ASKED = auto()  # In a query or in free text. A tool's repeat of it is no evidence, but a find is.
    UNCHECKED = auto()  # No claim, or one that could not be decided.
    ESTABLISHED = auto()  # Worked out from the evidence, or the model's own to choose.


Attest = Callable[[Source, Query, "View"], Standing]


class View:
    """The evidence that existed when a step was decided, outside its sibling branches."""

    def __init__(
        self, mark: Mark, turn: Turn, step: BaseStep, attest: Attest, *, explains: bool = True
    ) -> None:
        self.explains = explains  # Whether anyone will read a finding's nearest evidence.
        self.is_incomplete, self.gap = mark.is_incomplete, mark.gap
        self.has_hearsay = mark.evidence.has_hearsay
        self._evidence, self._prompt = mark.evidence, mark.prompt
        self._shown, self._written = mark.evidence.shown, mark.evidence.written
        self._turn, self._step, self._attest = turn, step, attest
        self._sources: dict[int, Source] = {}
        # Shared with the views made from this one, so that each earlier text is traced once.
        self._earlier_views: dict[tuple[int, int, int, bool], View] = {}
        self._turn_number = mark.turn
        self._depth, self._trusts_hearsay = 0, False
        self._end_at(mark.position)

    def _end_at(self, position: int) -> None:
        self._stop, self._written_stop = self._shown.index_of(position), self._written.index_of(position)
        self._recent = self._shown.index_within(_RECENT_BYTES, self._stop)
        self._cache: dict[Hashable, Any] = {}
        self._opened: dict[int, Source | None] = {}

    def before(self, written: Source) -> View:
        """What a model had to go by when it wrote this."""
        turn = written.entry.turn if written.entry.is_report else self._turn_number
        key = written.position, turn, self._depth, self._trusts_hearsay
        if key in self._earlier_views:
            return self._earlier_views[key]
        earlier = self._earlier_views[key] = copy.copy(self)
        earlier._depth, earlier.explains = self._depth + 1, False
        earlier._turn_number = turn
        earlier._end_at(written.position)
        return earlier

    def trusting_hearsay(self) -> View:
        """A view in which words that rest on unseen evidence count as evidence."""
        trusting = copy.copy(self)
        trusting._trusts_hearsay, trusting.explains, trusting._cache = True, False, {}
        trusting._opened = {}
        return trusting

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something that is worked out from this view, and kept as long as it is."""
        if key not in self._cache:
            self._cache[key] = compute()
        kept: T = self._cache[key]
        return kept

    def has(self, query: Query, among: Iterable[Source] | None = None) -> bool:
        return any(self.find(query, among))

    def find(self, query: Query, among: Iterable[Source] | None = None) -> Iterator[Source]:
        """The sources that vouch for a value, recent ones first. `among` narrows the search."""
        hits = (
            chain(self.mentions(query), query.search(self._shown, 0, self._recent, self._open))
            if among is None
            else (source for source in among if source.holds(query))
        )
        repeats, is_found = [], False
        for source in hits:
            if any(self._authors(source.entry, query)):
                repeats.append(source)
            else:
                is_found = True
                yield source
        if not is_found and self._depth < _MAX_DEPTH:
            repeats.sort(key=attrgetter("position"))
            ends = dict.fromkeys([*repeats[:_MAX_MENTIONS], *repeats[-_MAX_MENTIONS:]])
            yield from (source for source in ends if self._stands(source, query))
            yield from self._established(query) if among is None else ()

    def mentions(self, query: Query) -> Iterator[Source]:
        """The recent sources that hold a value, wherever they got it."""
        return query.search(self._shown, self._recent, self._stop, self._open)

    def latest(self, count: int, *origins: Origin) -> list[Source]:
        """Up to `count` sources of each origin, the newest first."""
        return self.once((count, origins), lambda: self._latest(count, origins))

    def _latest(self, count: int, origins: Iterable[Origin]) -> list[Source]:
        found = (source for origin in origins for source in islice(self._newest_first(origin), count))
        return sorted(found, key=attrgetter("position"), reverse=True)

    def prompt(self) -> list[Source]:
        """The scored step's own instruction and schemas, also in a view from `before`.

        A replica knows no earlier ones, and must weigh an earlier value as any other process does.
        """
        indexes = map(self._shown.index_of, self._prompt)
        return [
            source for index in indexes if index < len(self._shown.entries) and (source := self._open(index))
        ]

    def _newest_first(self, origin: Origin) -> Iterator[Source]:
        if origin == "model":
            return filter(None, map(self._open_written, reversed(range(self._written_stop))))
        indexes = self._evidence.by_origin.get(origin, [])
        return filter(
            None, (self._open(indexes[at]) for at in reversed(range(bisect_left(indexes, self._stop))))
        )

    def _open(self, index: int) -> Source | None:
        if index not in self._opened:
            entry = self._shown.entries[index]
            is_seen = (self._trusts_hearsay or not entry.is_hearsay) and self._sees(entry)
            self._opened[index] = self._source(self._shown, index) if is_seen else None
        return self._opened[index]

    def _open_written(self, index: int) -> Source | None:
        return self._source(self._written, index) if self._sees(self._written.entries[index]) else None

    def _source(self, corpus: Corpus, index: int) -> Source:
        position = corpus.entries[index].position
        if position not in self._sources:
            self._sources[position] = Source(corpus, index)
        return self._sources[position]

    def _is_hidden(self, entry: Entry) -> bool:
        return entry.is_inner and entry.turn != self._turn_number

    def _sees(self, entry: Entry) -> bool:
        if self._is_hidden(entry):
            return False
        maker, step = self._turn.makers.get(entry.position), self._step
        if maker is None or maker is step:
            return True
        return maker.finished < step.decided_at and not in_sibling_branches(maker, step)

    def _written_with(self, query: Query, stop: int, wanted: Callable[[Entry], bool]) -> Iterator[Source]:
        def open_at(index: int) -> Source | None:
            entry = self._written.entries[index]
            return (
                self._source(self._written, index) if wanted(entry) and not self._is_hidden(entry) else None
            )

        start = 0 if query.words or query.digits else max(stop - _MAX_UNSPELLED, 0)
        return query.search(self._written, start, stop, open_at)

    def _authors(self, entry: Entry, query: Query) -> Iterator[Source]:
        """The models' earlier words with this value that the entry may be repeating."""
        relays = entry.relays
        if relays is Relays.NOTHING or (relays is Relays.IDENTIFIERS and not query.is_identifier):
            return iter(())

        def feeds(written: Entry) -> bool:
            if relays is Relays.ARGUMENTS:
                return written is entry.call or written.is_written
            return written.is_stored or relays is not Relays.STORED

        return self._written_with(query, self._written.index_of(entry.position), feeds)

    def _stands(self, repeat: Source, query: Query) -> bool:
        """Whether a hit counts although a model wrote the value first."""
        authors = sorted(self._authors(repeat.entry, query), key=attrgetter("position"))
        if any(self._standing(author, query) is Standing.INVENTED for author in authors[:_MAX_MENTIONS]):
            return False
        call = authors[-1]
        if call.entry is not repeat.entry.call:
            return True
        standing = self._standing(call, query)
        if standing is Standing.ASKED:
            return not call.entry.is_written and Source.of("tool", _finds_in(repeat.value)).holds(query)
        return standing is not Standing.INVENTED

    def _established(self, query: Query) -> Iterator[Source]:
        """A model's words vouch for a number that it worked out, an argument that it may choose, and what
        it saw inside a tool.
        """

        def may_establish(written: Entry) -> bool:
            return (query.is_number or written.tool is not None or written.is_report) and self._sees(written)

        def vouches(written: Source) -> bool:
            if written.entry.is_report and self.before(written).has(query):
                return True
            return self._standing(written, query) is Standing.ESTABLISHED

        mentions = sorted(
            self._written_with(query, self._written_stop, may_establish), key=attrgetter("position")
        )
        ends = dict.fromkeys([*mentions[:_MAX_MENTIONS], *mentions[-1:]])
        return filter(vouches, ends)

    def _standing(self, written: Source, query: Query) -> Standing:
        before, key = self.before(written), (Standing, query.text or query, query.is_number)
        return before.once(key, lambda: self._attest(written, query, before))


def _finds_in(result: Any) -> list[Any]:
    """A result's list items and the bodies of its long texts, as opposed to a repeat of what was asked."""
    if isinstance(result, dict):
        return [_finds_in(item) for item in result.values()]
    if isinstance(result, str) and len(result) > _SHORT_REPLY_CHARS:
        head, _, body = result.partition("\n")
        return [body if len(head) <= _SHORT_REPLY_CHARS else result]
    return result if isinstance(result, list) else []
