"""Splitting an instruction into its directives, and telling how far each one reaches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

from spanscore.scorers.adherence import headings
from spanscore.scorers.adherence.grammar import (
    CONDITION,
    EVERY_TIME,
    LABEL,
    NEGATION,
    QUOTED,
    clause_ranges,
    gives_an_order,
    has_fronted_condition,
    masked,
    without_bold,
)
from spanscore.scorers.adherence.outline import Block, outline
from spanscore.scorers.text import sentences

MAX_INSTRUCTION_CHARS = 100_000
_MAX_DIRECTIVES = 2000
_MAX_DIRECTIVE_CHARS = 1000
_MAX_LABEL_WORDS = 6  # A longer one leads into its own sentence only.

# What ADK adds to the author's instruction, for a source that does not say so itself.
_BOILERPLATE = re.compile(
    r'You are an agent\. Your internal name is "[^"\n]*"\.(?: The description about you is "[^\n]*"\.)?'
    r"|You have a list of other agents to transfer to:.*?"
    r"(?:\*\*NOTE\*\*: the only available agents[^\n]*\n?[^\n]*|\Z)"
    r"|If neither you nor the other agents are best for the question, transfer to your parent agent[^\n]*"
    r"|<PAST_CONVERSATIONS>.*?(?:</PAST_CONVERSATIONS>|\Z)",
    re.S,
)
_EXAMPLE = re.compile(r"\b(?:examples?|samples?|e\.g|for instance|(?:such as|like)(?=\W*$))\b", re.I)
_CARRIES_ON = re.compile(
    r"\W*(?:then|next|after(?:wards| that)|in (?:that|this|such)|otherwise|else)\b", re.I
)
_SEQUENCE_WORD = re.compile(r"\b(?:first|then|next|finally|afterwards?|results?|returned|generated)\b", re.I)


class Reach(IntEnum):
    """Where a directive holds, from the widest to the narrowest."""

    EVERYWHERE = 0
    AFTER_A_CONDITION = 1  # It follows a conditional sentence in its paragraph, and may belong to it.
    UNDER_A_TOPIC = 2  # A heading or a label may limit it to one case, or to one part of the answer.
    CONDITIONAL = 3
    EXAMPLE = 4


@dataclass(frozen=True)
class Directive:
    """A sentence of the instruction, or a clause of one."""

    text: str
    context: Reach = Reach.EVERYWHERE  # What its place alone allows.
    label: str = ""  # The words before a colon at its start.
    block: Block | None = field(default=None, repr=False)
    steps: tuple[Block, ...] = field(default=(), repr=False)  # Its list of steps, up to its own.
    is_last_step: bool = False
    items: tuple[str, ...] = ()  # The list or template that it introduces.

    @cached_property
    def bare(self) -> str:
        """The text in lower case, with quoted words overwritten. Positions match `text`."""
        return masked(self.text)

    @cached_property
    def body(self) -> Directive:
        """The directive without its label, and with no word in bold."""
        text = self.text[len(self.label) :].lstrip("*_: ") if self.label else self.text
        return replace(self, text=without_bold(text), label="")

    @cached_property
    def reach(self) -> Reach:
        bare = self.body.bare
        is_conditional = CONDITION.search(self.bare) or has_fronted_condition(bare)
        return max(self.context, Reach.CONDITIONAL if is_conditional else Reach.EVERYWHERE)

    @cached_property
    def clauses(self) -> list[Directive]:
        """Each has a negation of its own. Only the last introduces the items."""
        body = self.body
        ranges = list(clause_ranges(body.bare))
        return [
            replace(body, text=body.text[start:end], items=self.items if end == ranges[-1][1] else ())
            for start, end in ranges
        ]

    @property
    def sets_a_case(self) -> bool:
        """Whether what follows may hang on its condition. "You can book tables" and a question set none."""
        is_a_permission = not CONDITION.search(re.sub(r"\byou (?:can|may)\b", "", self.bare))
        is_a_case = not is_a_permission or has_fronted_condition(self.body.bare)
        return is_a_case and not self.text.endswith("?")

    @property
    def is_listed(self) -> bool:
        return bool(self.label or (self.block and self.block.is_item))

    @property
    def gives_an_order(self) -> bool:
        return gives_an_order(self.bare)

    def quotes(self, start: int = 0, end: int | None = None) -> list[str]:
        matches = QUOTED.finditer(self.text)
        return [
            match[match.lastindex or 0]
            for match in matches
            if start <= match.start() < (end or len(self.text))
        ]

    def is_negated(self, position: int) -> bool:
        """Whether the clause forbids what stands at `position`."""
        return NEGATION.search(self.bare[:position].rpartition(":")[2]) is not None


def split_directives(instruction: str) -> list[Directive]:
    text = _BOILERPLATE.sub("", instruction[:MAX_INSTRUCTION_CHARS]).replace("\r\n", "\n")
    lines, blocks = text.split("\n"), outline(text)
    lists = _lists_of_steps(blocks)
    inside: dict[Block | None, Reach] = {None: Reach.EVERYWHERE}  # The reach of what stands under a block.
    directives: list[Directive] = []
    for block in blocks:
        if len(directives) >= _MAX_DIRECTIVES:
            break
        context = inside.get(block.parent, Reach.EVERYWHERE)
        if directives and not block.is_item and _CARRIES_ON.match(block.text):
            context = max(context, directives[-1].reach)
        step = next((each for each in _lineage(block) if each in lists), None)
        steps = lists[step][: lists[step].index(step) + 1] if step else ()
        place = Directive("", context, "", block, tuple(steps), step is not None and step is lists[step][-1])
        own = list(_sentences_of(block, place, lines))
        is_title = block is blocks[0] and block.is_heading and _is_the_only_one(block, blocks)
        inside[block] = context if is_title else _reach_under(block, own, is_step=block in lists)
        directives += own
    return directives


def _lineage(block: Block | None) -> Iterator[Block]:
    while block:
        yield block
        block = block.parent


def _is_the_only_one(heading: Block, blocks: list[Block]) -> bool:
    others = [each for each in blocks[1:] if each.is_heading]
    return bool(others) and all(each.depth > heading.depth for each in others)


def _sentences_of(block: Block, place: Directive, lines: list[str]) -> Iterator[Directive]:
    body, context = block.text, place.context
    stops = QUOTED.sub(lambda match: _keep_final_stop(match[0]), body)
    for start, end in sentences(stops):
        sentence = body[start:end][:_MAX_DIRECTIVE_CHARS]
        if not any(map(str.isalnum, sentence)):
            continue
        label = LABEL.match(stops[start:end])
        name = (
            sentence[: label.end()] if label and not gives_an_order(label[0].lower(), as_label=True) else ""
        )
        own = context
        if name and not headings.is_general(name) and not _restates(name, sentence):
            own = max(context, _reach_of_label(name, is_step=bool(place.steps)))
            context = own if len(name.split()) <= _MAX_LABEL_WORDS or block.is_item else context
        is_last = not stops[end:].strip()
        directive = replace(
            place,
            text=sentence,
            label=name,
            context=own,
            items=_items_after(lines, block.line) if is_last and block.introduces else (),
        )
        if own is Reach.AFTER_A_CONDITION and _CARRIES_ON.match(sentence):
            directive = replace(directive, context=Reach.CONDITIONAL)
        elif own is Reach.AFTER_A_CONDITION and EVERY_TIME.search(directive.bare):
            directive = replace(directive, context=place.context)
        yield directive
        if directive.sets_a_case:
            # A list item is one thought, and a paragraph may be several.
            context = max(context, Reach.CONDITIONAL if block.is_item else Reach.AFTER_A_CONDITION)


def _restates(label: str, sentence: str) -> bool:
    """As in "No jargon: never say ...", whose label is the rule itself and no topic."""
    rest = sentence[len(label) :]
    return bool(re.match(r"\W*(?:no|never|always|be|keep|stay)\b", label, re.I)) or any(
        match[0] in rest for match in QUOTED.finditer(label)
    )


def _reach_of_label(label: str, *, is_step: bool) -> Reach:
    if _EXAMPLE.search(label):
        return Reach.EXAMPLE
    if CONDITION.search(masked(label)) or has_fronted_condition(masked(label).rstrip("*: ") + ", "):
        return Reach.CONDITIONAL
    return Reach.EVERYWHERE if is_step else Reach.UNDER_A_TOPIC


def _reach_under(block: Block, own: list[Directive], *, is_step: bool) -> Reach:
    if not own:
        return Reach.UNDER_A_TOPIC
    last = own[-1]
    is_unfinished = last.text.rstrip("*_\"')")[-1:] not in ".!?。" and not last.label
    is_open = block.is_heading or block.introduces or is_unfinished
    if last.reach >= Reach.CONDITIONAL and (is_open or last.sets_a_case):
        return last.reach if is_open or block.is_item else max(last.context, Reach.AFTER_A_CONDITION)
    if not is_open or headings.is_general(last.body.text):
        return last.context
    if block.is_heading or block.introduces or (len(last.text.split()) <= 5 and last.text[:1].isalpha()):
        return max(last.context, _reach_of_label(last.text, is_step=is_step and not last.gives_an_order))
    return last.context


def _lists_of_steps(blocks: list[Block]) -> dict[Block, list[Block]]:
    """Each block that is a step, and all the steps of its list."""
    runs: dict[Block | None, list[list[Block]]] = defaultdict(list)
    for block in blocks:
        under_steps = block.parent is not None and headings.announces_steps(_last_sentence(block.parent))
        if block.number is not None or (under_steps and block.is_item):
            lists = runs[block.parent]
            if not lists or (block.number or 0) < (lists[-1][-1].number or 0):
                lists.append([])
            lists[-1].append(block)
    found: dict[Block, list[Block]] = {}
    for parent, lists in runs.items():
        heading = _last_sentence(parent) if parent else ""
        for steps in lists:
            is_ordered = any(_SEQUENCE_WORD.search(each.text) or each.is_heading for each in steps) or all(
                re.match(r"\W*(?!use\b|always|never|do not)\w", each.text, re.I) for each in steps
            )
            if headings.announces_steps(heading) or (is_ordered and not headings.announces_no_steps(heading)):
                found |= dict.fromkeys(steps, steps)
    return found


def _last_sentence(block: Block) -> str:
    return block.text.rpartition(". ")[2]


def _keep_final_stop(quoted: str) -> str:
    return '"' + "x" * (len(quoted) - 3) + (quoted[-2] if quoted[-2] in ".!?" else "x") + '"'


def _items_after(lines: list[str], number: int) -> tuple[str, ...]:
    items: list[str] = []
    for line, following in pairwise([*lines[number + 1 : number + 80], ""]):
        if line.strip():
            items.append(line)
        elif items and not any(each.lstrip().startswith(("#", "{", "`")) for each in items):
            numbers = [
                int(found[1]) for each in (*items, following) if (found := re.match(r"[\s*]*(\d+)[.)]", each))
            ]
            if (
                not re.match(r"[\s*]*\d", following)
                or numbers != list(range(1, len(numbers) + 1))
                or len(numbers) < 2
            ):
                break
    return tuple(items)


def is_required(item: str) -> bool:
    """Whether a line of a template is always part of it. A value that may be null still has its key."""
    is_nullable = re.search(r"\b(?:null|none|empty)\b", item, re.I) and "optional" not in item.lower()
    return bool(is_nullable) or not CONDITION.search(item.lower())


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
