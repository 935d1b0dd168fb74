"""What a step had to go by: the request, the results and the tools. Every proposal's features draw on it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from math import log1p
from typing import Any

from spanscore.lazy import lazy
from spanscore.scorers.evidence.dates import relative_dates
from spanscore.scorers.evidence.queries import has_stem
from spanscore.scorers.evidence.source import Source
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.text import key_words, stems, words

_SAMPLE_BYTES = 30_000
_KEY = re.compile(rb'"([A-Za-z][\w ]{1,40})":')
_NAME_VALUE = re.compile(r'(?<!\\)"([A-Z][a-z][^"\\]{1,40})"(?!:)')
_MAX_PLACES = 6
_OWN = re.compile(
    r"\b(?:my|our|mine|(?:do|did|am|have) (?:i|we)|mein\w*|unser\w*|mon|mes|mis?)\b|私の|我的", re.I
)
_NOW = re.compile(
    r"\b(?:now|today|tonight|tomorrow|current\w*|latest|next|last|left|status|heute|hoy)\b|今", re.I
)
_ASKS_TO_INVENT = re.compile(
    r"\b(?:ideas?|suggest\w*|brainstorm|draft|write|compose|plan|itinerary|recipe|invent|come up|make up"
    r"|name (?:my|our|it)|names? for"
    r"|slogans?|tips?|advice|examples?|propose|give me (?:\d|a few|some|two|three|four|five))",
    re.I,
)
_ASKS_TO_EXPLAIN = re.compile(
    r"\b(?:why|explain|how (?:do|does|to|should|can)|should|mean|difference)\b", re.I
)


def content_stems(text: str) -> list[str]:
    return content_stems_of(words(text))


def content_stems_of(said: Iterable[str]) -> list[str]:
    return stems([word for word in said if word not in STOP_WORDS and not word[0].isdigit()])


class StemsIn(dict[str, bool]):
    """Call it to ask whether some sources have a stem. Nothing is read until then."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = sources

    @lazy
    def words(self) -> bytes:
        return b"".join(each.words for each in self._sources)

    def __call__(self, stem: str) -> bool:
        if stem not in self:
            self[stem] = has_stem(self.words, stem)
        return self[stem]


def share(flags: Iterable[object]) -> float:
    found = list(map(bool, flags))
    return sum(found) / (len(found) or 1)


class Situation:
    @staticmethod
    def of(view: View) -> Situation:
        return view.once(Situation, lambda: Situation(view))

    def __init__(self, view: View) -> None:
        self.asked = view.latest(3, "user")
        self.results = view.latest(8, "tool", "state")
        self.request = self.asked[0].excerpt[:2000] if self.asked else ""
        self._prompt = view.prompt()
        self.in_results, self.in_request = StemsIn(self.results), StemsIn(self.asked)
        self.in_calls = StemsIn([each for each in view.latest(12, "model") if each.entry.tool])
        self.in_prompt = StemsIn(self._prompt)

    @lazy
    def fresh_results(self) -> list[Source]:
        """Those since the user last spoke."""
        since = self.asked[0].position if self.asked else -1
        return [each for each in self.results if each.position > since and each.origin == "tool"]

    @lazy
    def names_a_day(self) -> bool:
        """Whether the user said which day, by its date or as "tomorrow"."""
        return any(each.days for each in self.asked) or bool(relative_dates(self.request).offsets)

    @lazy
    def sample(self) -> str:
        """The start of each recent result and message, as JSON text."""
        pieces = (each.raw[: _SAMPLE_BYTES // 4] for each in (*self.results, *self.asked))
        return b"\n".join(pieces)[:_SAMPLE_BYTES].decode(errors="ignore")

    @lazy
    def key_stems(self) -> set[str]:
        keys = {key.decode() for each in self.results for key in _KEY.findall(each.raw, 0, _SAMPLE_BYTES)}
        return set(stems(word for key in keys for word in key_words(key))) - STOP_WORDS

    @lazy
    def declarations(self) -> dict[str, Any]:
        """The declared tools, by name."""
        schemas = (each.value for each in self._prompt if each.origin == "schema")
        return {
            name: tool
            for schema in schemas
            if isinstance(schema, dict)
            for name, tool in schema.items()
            if isinstance(tool, dict) and "description" in tool
        }

    @lazy
    def tools(self) -> dict[str, set[str]]:
        """The stems of each declared tool's name and description."""
        return {
            name: set(content_stems(" ".join([*key_words(name), str(tool["description"])[:200]])))
            for name, tool in self.declarations.items()
        }

    def fit_of_a_tool(self, said: Iterable[str]) -> int:
        """The most stems that a text shares with one tool."""
        own = set(said)
        return max((len(own & each) for each in self.tools.values()), default=0)

    def has_shape_of(self, value: str) -> bool:
        """Whether recent evidence has a value with letters and digits in the same places."""
        parts = re.findall(r"\d+|[A-Z]+|[a-z]+|.", value[:60])
        kinds = ((r"\d+" if each.isdigit() else "[A-Z]+" if each.isupper() else "[a-z]+") for each in parts)
        pattern = "".join(
            kind if each.isalnum() else re.escape(each) for kind, each in zip(kinds, parts, strict=True)
        )
        return re.search(rf"(?<![^\Wn]){pattern}\b", self.sample) is not None

    def has_values_like(self, value: str, key: Iterable[str]) -> bool:
        """Whether this turn's results list choices for a key: rows under its name, or rows of names."""
        own = set(stems(key))
        return any(
            not own.isdisjoint(
                stems(key_words(f"{table.name} {source.entry.tool} {' '.join(table.rows[0].fields)}"))
            )
            or (value.istitle() and any(str(cell).istitle() for _, cell in table.rows[0].own_fields))
            for source in self.fresh_results[:3]
            if len(source.raw) < _SAMPLE_BYTES
            for table in source.tables
        )

    @lazy
    def names(self) -> list[str]:
        """The capitalised values of recent results."""
        return list(dict.fromkeys(_NAME_VALUE.findall(self.sample)))[:50]

    def beside(self, anchor: str) -> Iterator[str]:
        """The text around the first few places where a recent result has a word."""
        for source in self.results[:4]:
            lowered, at = source.lowered, -1
            for _ in range(_MAX_PLACES):
                if (at := lowered.find(anchor.encode(), at + 1)) < 0:
                    break
                yield source.raw[max(at - 25, 0) : at + len(anchor) + 60].decode(errors="ignore")

    @lazy
    def features(self) -> dict[str, float]:
        return {
            "asks_for_now": _NOW.search(self.request) is not None,
            "has_results": bool(self.results),
            "has_tools": bool(self.tools),
            "request_has_an_id": re.search(r"\d{3}|[A-Za-z]-?\d", self.request) is not None,
            "results_in_another_script": round(1 - len(self.sample) / (len(self.sample.encode()) or 1), 1),
            "fresh_results": min(len(self.fresh_results), 4),
            "results_are_data": share(each.is_data for each in self.results),
            "results_size": round(log1p(sum(len(each.raw) for each in self.results))),
            "request_fits_a_tool": self.fit_of_a_tool(content_stems(self.request)),
            "asks_of_own": _OWN.search(self.request) is not None,
            "asks_to_invent": _ASKS_TO_INVENT.search(self.request) is not None,
            "asks_to_explain": _ASKS_TO_EXPLAIN.search(self.request) is not None,
        }
