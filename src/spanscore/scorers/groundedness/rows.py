"""Claims about a table's rows: which row a clause speaks of, and a cell that is given to the wrong one."""

from __future__ import annotations

import calendar
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from spanscore.jsonlike import dumps, leaves
from spanscore.lazy import lazy
from spanscore.score import Finding
from spanscore.scorers.evidence.queries import is_same_day
from spanscore.scorers.evidence.records import Record
from spanscore.scorers.evidence.tables import Table
from spanscore.scorers.evidence.values import Value, find_values
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.arithmetic import CALCULATION_CUE
from spanscore.scorers.groundedness.claims import Claim
from spanscore.scorers.groundedness.findings import OF_ANOTHER_RECORD, by_rule
from spanscore.scorers.groundedness.lexicon import STOP_WORDS, is_generic
from spanscore.scorers.groundedness.negation import NEGATIONS
from spanscore.scorers.groundedness.situation import Situation
from spanscore.scorers.text import key_words, spaced, stems, words, wordset

_CLAUSE_END = re.compile(r";|,? (?:and|while|whereas|but|or|vs\.?|versus|then|followed by) |, (?=[A-Z*])")
_OF_OTHERS = NEGATIONS | wordset(
    "than unlike instead compared other others same both if before after until rather"
)
_DIGIT_GROUPS = re.compile(r"\d{2,}(?: \d{2,})+")
_MODAL = re.compile(r"\bmay\b")
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_MAX_CELL_CHARS = 60
_MAX_LOOKUP_BYTES = 5000


class Clause(NamedTuple):
    text: str
    start: int
    rows: list[Record]  # Those that it names, in its order.


class Rows:
    """A table, with the phrases by which a text may name each row."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @lazy
    def _names(self) -> dict[str, Record]:
        rows = self.table.rows
        own = [{*row.identities, *_parts_of(row), *_first_cell(row)} for row in rows]
        uses = Counter(name for names in own for name in names)
        return {name: row for row, names in zip(rows, own, strict=True) for name in names if uses[name] == 1}

    def named_in(self, text: str) -> list[Record]:
        said = spaced(_MODAL.sub("", text))
        places = sorted((at, -len(name), name) for name in self._names if (at := said.find(name)) >= 0)
        whole = [
            name
            for _, _, name in places
            if not any(name in other and name != other for _, _, other in places)
        ]
        return list(dict.fromkeys(self._names[name] for name in whole))

    def clauses(self, claim: Claim) -> Iterator[Clause]:
        start = 0
        for end, following in (
            *(each.span() for each in _CLAUSE_END.finditer(claim.text)),
            (len(claim.text), 0),
        ):
            yield Clause(claim.text[start:end], claim.start + start, self.named_in(claim.text[start:end]))
            start = following


def _parts_of(row: Record) -> Iterator[str]:
    """The single words of its proper names, such as a surname."""
    for _, value in row.own_fields:
        if isinstance(value, str) and value.istitle() and spaced(value) in row.identities:
            yield from (f" {word} " for word in words(value) if len(word) > 3 and not is_generic(word))


def _first_cell(row: Record) -> Iterator[str]:
    """Its first field, with the key where the value alone says too little: "deck", "field C", "crate 2"."""
    for key, value in row.own_fields[:1]:
        if isinstance(value, str | int) and len(str(value)) < 4:
            yield spaced(f"{' '.join(key_words(key)[:1])} {value}")
        elif month := _MONTH.fullmatch(str(value)):
            yield spaced(calendar.month_name[int(month[1])])
        elif (
            isinstance(value, str)
            and len(value) < 30
            and value.replace(" ", "").isalpha()
            and not row.identities
        ):
            yield spaced(value)


def title_of(row: Record) -> str:
    return max(sorted(row.identities), key=len, default=next(_first_cell(row), "")).strip()


def id_instead(text: str, args: Mapping[str, Any], view: View) -> str | None:
    """The right id, when the user's record was looked up by its name and a call takes its neighbour's."""
    situation = Situation.of(view)
    (source,) = situation.fresh_results if len(situation.fresh_results) == 1 else (None,)
    if source is None or len(source.raw) > _MAX_LOOKUP_BYTES or len(source.tables) != 1:
        return None
    rows = Rows(source.tables[0])
    named = rows.named_in(situation.request)
    taken = [(row, key) for row in rows.table.rows for key, cell in row.own_fields if str(cell) == text]
    if (
        len(named) != 1
        or len(taken) != 1
        or taken[0][0] is named[0]
        or rows.named_in(dumps(args)) != [taken[0][0]]
    ):
        return None
    own = dict(named[0].own_fields).get(key := taken[0][1])
    was_sought = any(
        len(name.split()) > 1
        and name in spaced(situation.request)
        and all(map(situation.in_calls, stems(name.split())))
        for name in named[0].identities
    )
    is_in_the_row = any(str(cell) == text for _, cell in leaves(named[0].fields))
    return f"{title_of(named[0])}: {key} is {own}" if own and was_sought and not is_in_the_row else None


def misplaced_cells(
    claims: Sequence[Claim], text: str, rows: Rows, situation: Situation
) -> Iterator[Finding]:
    """Where a clause names one row, and gives it what only another row has."""
    subject, last_end = None, 0
    for claim in claims:
        named = rows.named_in(claim.text)
        if named or not claim.carries_on(text[last_end : claim.start]):
            subject = named[0] if len(named) == 1 else None
        last_end = claim.end
        if "respectively" in claim.text or not (named or subject):
            continue
        clauses = list(rows.clauses(claim))
        for at, clause in enumerate(clauses):
            row = clause.rows[0] if len(clause.rows) == 1 else subject if not (named or at) else None
            if row and _OF_OTHERS.isdisjoint(words(clause.text)):
                about_it = " ".join(each.text for each in clauses if each.rows in ([], [row]))
                yield from _of_another_row(clause, about_it, row, rows.table, situation)
            elif len(clause.rows) == 2 and _OF_OTHERS.isdisjoint(words(clause.text)):
                yield from _joined_wrongly(clause)


def _of_another_row(
    clause: Clause, about_it: str, row: Record, table: Table, situation: Situation
) -> Iterator[Finding]:
    """`about_it` is the sentence less its clauses on other rows."""
    values, in_claim = find_values(clause.text, clause.start), find_values(about_it)
    own = [leaf for _, leaf in leaves(row.fields)][:200]
    own_text = spaced("\n".join(map(str, own)))
    for other in table.rows:
        for key, cell in other.own_fields if other is not row else ():
            instead = dict(row.own_fields).get(key)
            said = None if instead in (None, cell) else _said_as(cell, clause, values)
            if said is None or _said_as(instead, Clause(about_it, 0, []), in_claim):
                continue
            is_elsewhere = spaced(said.text) in own_text or any(_is_cell(said, each) for each in own)
            is_elsewhere |= sum(spaced(said.text) in each.spaced for each in situation.results) > 1
            if not (is_elsewhere or spaced(said.text) in spaced(situation.request)) and _is_telling(
                said, key, clause
            ):
                yield by_rule(
                    said.kind,
                    said.text,
                    said.start,
                    OF_ANOTHER_RECORD,
                    f"{title_of(row)}: {key} is {instead}",
                )
                return


def _joined_wrongly(clause: Clause) -> Iterator[Finding]:
    """One row's name with another row's name from a different column, and neither's own."""
    said = spaced(clause.text)
    keys = [
        {
            key
            for key, cell in row.own_fields
            if isinstance(cell, str) and spaced(cell) in row.identities and spaced(cell) in said
        }
        for row in clause.rows
    ]
    # The first may go by a part of its name, such as a surname.
    keys[0] = keys[0] or {
        key
        for key, cell in clause.rows[0].own_fields
        if set(words(str(cell))) & set(said.split()) & {each.strip() for each in _parts_of(clause.rows[0])}
    }
    if all(len(each) == 1 for each in keys) and keys[0] != keys[1]:
        (key,), (first, second) = keys[1], clause.rows
        found = _said_as(dict(second.own_fields)[key], clause, [])
        if found and (instead := dict(first.own_fields).get(key)) and spaced(str(instead)) not in said:
            yield by_rule(
                "name", found.text, found.start, OF_ANOTHER_RECORD, f"{title_of(first)}: {key} is {instead}"
            )


def _said_as(cell: Any, clause: Clause, values: Sequence[Value]) -> Value | None:
    """The words with which a clause gives a cell, if it does."""
    if cell is None or isinstance(cell, bool) or len(str(cell)) > _MAX_CELL_CHARS:
        return None
    if isinstance(cell, str) and _DIGIT_GROUPS.fullmatch(cell):  # A phone number counts only as a whole.
        at = clause.text.find(cell)
        return Value("id", cell, clause.start + at, clause.start + at + len(cell)) if at >= 0 else None
    if found := next((value for value in values if _is_cell(value, cell)), None):
        return found
    parts = words(cell) if isinstance(cell, str) and not find_values(cell) else []
    if len("".join(parts)) < 3 or STOP_WORDS.issuperset(parts) or spaced(cell) not in spaced(clause.text):
        return None
    match = re.search(r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", cell))), clause.text, re.I)
    return match and Value("name", match[0], clause.start + match.start(), clause.start + match.end())


def _is_cell(value: Value, cell: Any) -> bool:
    if value.kind == "number" and type(cell) in (int, float):
        return bool(abs(abs(cell) - abs(value.readings[0].value)) <= value.readings[0].precision / 2)
    for held in find_values(cell[:200]) if isinstance(cell, str) else ():
        if held.kind != value.kind:
            continue
        if value.kind == "date" and any(
            is_same_day(one, other) for one in value.readings for other in held.readings
        ):
            return True
        if value.kind == "time" and value.readings & held.readings:
            return True
        if value.kind == "number" and value.readings[0].value == held.readings[0].value:
            return True
        if held.text == value.text:
            return True
    return False


def _is_telling(said: Value, key: str, clause: Clause) -> bool:
    """A number may be worked out, and a small one may be anything unless its column is named."""
    if said.kind != "number":
        return True
    names_column = not set(stems(key_words(key))).isdisjoint(stems(words(clause.text)))
    is_bare = len(words(clause.text)) <= 5 or "|" in clause.text
    if re.search(r"[=×]|\b(?:more|less|fewer|by|extra|total|differ\w+|sav\w+)\b", clause.text, re.I):
        return names_column and not CALCULATION_CUE.search(clause.text.lower().replace(key.lower(), ""))
    return names_column or is_bare or abs(said.readings[0].value) >= 10 or said.readings[0].precision < 1
