"""The piece of evidence that comes closest to an unsupported value, to show beside it."""

from __future__ import annotations

from rapidfuzz import fuzz, process, utils

from spanscore.jsonlike import leaves, path_text
from spanscore.scorers.evidence.numbers import find_numbers
from spanscore.scorers.evidence.view import View
from spanscore.scorers.text import sentences

_MAX_PIECES = 1500
_MAX_CHARS = 200


def nearest_evidence(value: str, view: View, *, is_number: bool = False) -> str | None:
    if not view.explains:
        return None
    pieces = view.once(_pieces, lambda: _pieces(view))
    if is_number and (own := next(find_numbers(value), None)):
        distances = (
            (abs(readings[0].value - own[2][0].value), shown)
            for text, shown in pieces.items()
            for _, _, readings in find_numbers(text)
        )
        return min(distances, default=(0, None))[1]
    best = process.extractOne(
        value[:_MAX_CHARS], list(pieces), scorer=_likeness, processor=utils.default_process
    )
    return pieces[best[0]] if best else None


def _likeness(value: str, piece: str, **_: object) -> float:
    return fuzz.partial_ratio(value, piece) * 0.8 if len(piece) > 2 * len(value) else fuzz.ratio(value, piece)


def _pieces(view: View) -> dict[str, str]:
    """Recent values and sentences, each with the way to show it."""
    pieces: dict[str, str] = {}
    for source in [*view.latest(4, "tool"), *view.latest(2, "user", "state")]:
        for path, leaf in leaves(source.value):
            text = str(leaf)[:50_000]
            for start, end in sentences(text) if len(text) > _MAX_CHARS else [(0, len(text))]:
                piece = text[start:end][:_MAX_CHARS]
                pieces.setdefault(piece, f"{path_text(path)}: {piece}" if path else piece)
            if len(pieces) > _MAX_PIECES:
                return pieces
    return pieces
