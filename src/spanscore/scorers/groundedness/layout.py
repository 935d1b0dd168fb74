"""Where a range of a text stands: in a heading, a label, a list, a table, brackets or quotation marks."""

from __future__ import annotations

import re
from itertools import takewhile

_REACH = 400
_ITEM = re.compile(r"[ \t]*(?:[-*•+]|\d{1,2}[.)]) ")
# Bold text that opens a line, or a few words before a colon.
_LABEL = re.compile(
    r"(?:[\W\d_]{0,12}?)(?:\*\*(?P<bold>[^*\n]{1,90})\*\*|(?P<plain>\w[^:：|\n]{0,50})[:：](?!\S\S))"
)
_UNDERLINE = re.compile(
    r"\n[ \t]*(?:\|[ :]*-+[ :]*\||:?-{3,}:? ?\||={3})"
)  # Of a table's header, or a heading.
_OPENING_QUOTES = ('"', "“", "„", "«", "»", "‘", "'", "「", "『", "《")


def cells_above(text: str, start: int) -> list[str]:
    """The cells over a position in a Markdown table, the nearest first."""
    *above, line = text[max(start - 10 * _REACH, 0) : start].split("\n")
    column = line.count("|")
    rows = takewhile(lambda row: row.count("|") >= column > 0, reversed(above))
    return [row.split("|")[column] for row in rows]


def layout_of(text: str, start: int, end: int) -> dict[str, float]:
    line_start = max(text.rfind("\n", 0, start) + 1, start - _REACH)
    before, value = text[line_start:start], text[start:end]
    after = text[end : end + _REACH].partition("\n")[0]
    line = before + value + after
    label = _LABEL.match(line)
    in_label = label is not None and len(before) < label.end()
    title = (label["bold"] or label["plain"]) if label and in_label else line
    titled = [word for word in title.split() if len(word) > 3 and word[0].isalpha()]
    is_heading = line.lstrip().startswith("#") or bool(re.search(r"<(?:h[1-6]|th\b)", before))
    is_heading |= _UNDERLINE.match(text, end + len(after)) is not None
    return {
        "heading": is_heading or (label is not None and not line[label.end() :].strip("*: ") and in_label),
        "label": in_label,
        "colon_follows": in_label and label is not None and ":" in line[len(before) : label.end() + 1],
        "share_of_title": len(value) / max(len(title.strip("#*: ")), 1),
        "title_case": len(titled) > len(value.split()) and all(word[0].isupper() for word in titled),
        "after_label": label is not None and not in_label and len(before) - label.end() < 6,
        "list_item": _ITEM.match(line) is not None,
        "table_cell": line.count("|") > 1 or "<td" in before,
        "bracketed": before.rfind("(") > before.rfind(")"),
        "quoted": before.rstrip("*").endswith(_OPENING_QUOTES),
        "code": before.count("`") % 2,
        "bold": before.count("**") % 2 or before.endswith(("<b>", "<strong>")),
        "in_series": before.endswith((", ", "/", " or ")) or after.startswith(("/", " or ")),
    }
