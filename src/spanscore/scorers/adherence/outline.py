"""The layout of an instruction: its paragraphs and list items, and the headings that stand over each."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

_FENCE = re.compile(r"```[^\n`]*\n.*?```", re.S)
# A quotation or a JSON template that runs over several lines.
_LONG_QUOTE = re.compile(r'(?:^[ \t]*|: *)(?:"""|["“])[^"“”]*\n[^"“”]{0,3000}(?:"""|["”])[ \t.]*$', re.M)
_TEMPLATE = re.compile(
    r"^[ \t]*(?:\{+|\[)[ \t]*$(?=[\s{\[]{1,60}\W?\w).{0,6000}?^[ \t]*[}\]]+[ \t]*$(?!\s*[,}\]])", re.M | re.S
)
_ITEM = re.compile(
    r"(?P<indent>[ \t]*)(?P<marker>(?:[-•+]|\*{1,2}|[a-z][.)]) +|・|#{1,6} +(?:step )?(?P<stage>\d{1,2}\b)?"
    r"|(?:\*\*)?(?:step )?(?P<number>\d{1,2})[.):](?:\*\*)? +)?",
    re.I,
)
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w &-]{0,40})>")
_RULER = re.compile(r"[-=*_#─━]{3,}+(?:(?P<title>[^\n]{1,80}?)[-=*_#─━]{3,}+)?")
_ENDS_A_SENTENCE = re.compile(r"[.!?:。！？：][\"'”’)\]*_`]*$")
_GOES_ON = re.compile(
    r"(?:[,(]|\b(?:an?|the|to|of|and|or|in|on|for|with|by|from|is|are|will|must|should|not|you|your|that))$",
    re.I,
)
# Such a line introduces one text to work on, and no case or section.
_PRESENTS = re.compile(
    r"\b(?:following|below|this) (?:\w+ )?(?:sentence|text|passage|paragraph|statement|quote)\b", re.I
)
_MAX_DEPTH = 40
_FULL_LINE_CHARS = 68


@dataclass(eq=False)
class Block:
    """A heading, a list item or a line of prose, with its wrapped lines joined."""

    text: str
    line: int  # The index of its last line.
    depth: int
    is_item: bool = False
    is_heading: bool = False
    number: int | None = None
    opens_a_paragraph: bool = True
    parent: Block | None = field(default=None, repr=False)
    children: list[Block] = field(default_factory=list, repr=False)

    @cached_property
    def whole_text(self) -> str:
        """With all that stands under it."""
        return " ".join([self.text, *(child.whole_text for child in self.children)])

    @property
    def introduces(self) -> bool:
        return self.text.rstrip("*_ ").endswith((":", "：", ","))


def outline(text: str) -> list[Block]:
    """Code, templates and long quotations are left out."""
    for pattern in (_FENCE, _LONG_QUOTE, _TEMPLATE):
        text = pattern.sub(_left_out, text)
    blocks = _blocks(text.split("\n"))
    open_blocks: list[Block] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        while open_blocks and not _is_inside(block, open_blocks[-1], previous):
            open_blocks.pop()
        block.parent = open_blocks[-1] if open_blocks else None
        if block.parent:
            block.parent.children.append(block)
        open_blocks.append(block)
        del open_blocks[_MAX_DEPTH:]
    return [block for block in blocks if block.text]


def _left_out(match: re.Match[str]) -> str:
    """An empty quotation stands in, so that the line which introduced it does not reach further."""
    return ":" * match[0].startswith(":") + '\n""' + "\n" * (match[0].count("\n") - 1)


def _is_inside(block: Block, outer: Block, previous: Block | None) -> bool:
    if block.depth > outer.depth:
        return bool(outer.text)
    # "If it fails:" covers the plain lines that follow it, up to the end of their paragraph.
    is_open = outer.introduces or not _ENDS_A_SENTENCE.search(outer.text)
    is_next = not block.opens_a_paragraph or (previous is outer and outer.introduces)
    if previous is not outer and _PRESENTS.search(outer.text):
        return False
    return (
        block.depth == outer.depth
        and not (outer.is_item or outer.is_heading or block.introduces)
        and is_open
        and is_next
    )


def _blocks(lines: list[str]) -> list[Block]:
    blocks: list[Block] = []
    tags: list[str] = []
    last = ""  # The line before, if the next may go on from it.
    # A string in Python source is indented, apart from its first line.
    margin = min((len(line) - len(line.lstrip()) for line in lines[1:] if line.strip()), default=0)
    for number, line in enumerate(lines):
        line = line.removeprefix(" " * margin).rstrip()
        item = _ITEM.match(line)
        assert item is not None
        body, marker, base = line[item.end() :], item["marker"] or "", 1000 * len(tags)
        if tag := _TAG.fullmatch(body):
            if not tag["closes"]:
                blocks.append(Block(tag["name"], number, base - 500, is_heading=True))
                tags.append(tag["name"])
            elif tag["name"] in tags:
                del tags[tags.index(tag["name"]) :]
                blocks.append(Block("", number, 1000 * len(tags) - 500, is_heading=True))
        elif ruler := _RULER.fullmatch(line.strip()):
            blocks += (
                [Block(ruler["title"].strip(), number, base - 3, is_heading=True)] if ruler["title"] else []
            )
        elif body and last and not marker and _wraps(last, body):
            blocks[-1].text, blocks[-1].line = f"{blocks[-1].text} {body}", number
        elif body:
            block = Block(body, number, base, opens_a_paragraph=not last)
            block.number = int(digits) if (digits := item["number"] or item["stage"]) else None
            if marker.startswith("#") or _is_a_title(item, body):
                block.is_heading, block.depth = True, base + (marker.count("#") or 7) - 10
            else:
                block.is_item = bool(marker)
                block.depth += 3 * len(item["indent"]) + (1 if block.number else 2 if marker else 0)
            blocks.append(block)
        last = line if body and not tag and blocks and not blocks[-1].is_heading else ""
    return blocks


def _is_a_title(item: re.Match[str], body: str) -> bool:
    """A few words on a line of their own, in bold or in capitals."""
    is_marked = re.fullmatch(r"\*\*[^*]+\*\*:?|\[[^\]]+\]:?|【.+】", body) or body.isupper()
    is_sentence = re.search(r"[.!]|:\W*\w", body)
    return bool(is_marked) and not is_sentence and not item["marker"] and len(body.split()) <= 6


def _wraps(last: str, line: str) -> bool:
    if _ENDS_A_SENTENCE.search(last) or '""' in (last, line):
        return False
    has_label = re.match(r"[^:.]{1,40}:(?: |\*|$)", line)
    return bool(
        _GOES_ON.search(last)
        or (not has_label and (line[0].islower() or line[0] in "(`" or len(last) >= _FULL_LINE_CHARS))
    )
