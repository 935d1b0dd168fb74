"""A text that says that something was done, when no tool that could do it succeeded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import log1p

from spanscore.lazy import lazy
from spanscore.record.steps import ToolCall
from spanscore.score import Finding
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.activity import Activity, shown
from spanscore.scorers.groundedness.claims import statements
from spanscore.scorers.groundedness.confidence import Proposal
from spanscore.scorers.groundedness.contradictions import CLAUSE_BREAK
from spanscore.scorers.groundedness.lexicon import STOP_WORDS
from spanscore.scorers.groundedness.negation import NEGATIONS
from spanscore.scorers.groundedness.situation import Situation, content_stems, share
from spanscore.scorers.text import key_words, stems, words, wordset
from spanscore.scorers.tool_calls import WRITE_VERBS, reads_by_name, writes

_ADVERBS = r"(?: (?:have|now|just|all|also|already|(?:gone|went) ahead and|\w+ly))*"
_IRREGULAR = dict(
    zip(
        words("sent resent paid repaid made bought sold took held withdrawn frozen rebuilt undone"),
        words("send resend pay repay make buy sell take hold withdraw freeze rebuild undo"),
        strict=True,
    )
)
_DEED = re.compile(
    rf"(?:(?P<active>\b(?:i|we)(?:['’]ve)?)|(?P<perfect>\bbeen)|(?P<state>\b(?:is|are)|['’](?:s|re))"
    rf"|(?P<past>\bw(?:as|ere))|(?P<joined>\band)){_ADVERBS} (?P<verb>VERB)"
    r"|^\W*(?P<bare>(?:\w+ ){0,2}?VERB)"
    r"|(?P<done>^\W*(?:all )?done\b|\b(?:is|are) (?:now (?:on|off|live|active)|done|complete)\b|\ball set\b"
    r"|\bsuccessful\b|\b(?:went|gone) (?:through|out)\b|\btaken care of\b)"
    r"|(?P<foreign>\b(?:erfolgreich|gebucht|reserviert|storniert|réservée?|reservad[oa])\b"
    r"|已(?:成功|为您|预订)|预订成功|予約(?:しました|が完了))".replace(
        "VERB", rf"(?:\w+[^\We]ed|(?:re)?set|put|shut|let(?= [\w ]{{1,30}} know)|{'|'.join(_IRREGULAR)})\b"
    ),
    re.I,
)
_FORMS = ("active", "perfect", "state", "past", "joined", "bare", "done", "foreign")
_ORDER = re.compile(r"(?:^|[.!?,;] |\b(?:please|you|to|and|then|just) )(?=(\w+))")
_ASKS = re.compile(r"(?:^|[.!?,] )(?:wh\w+|how|is|are|was|were|did|does|has|have|any|tell me)\b", re.I)
_WISH = re.compile(r"\b(?:can|could|would|will) (?:you|i|we)\b|\b(?:want|need|like|if so|and then)\b", re.I)
_JUST_NOW = re.compile(r"\b(?:now|successfully|just)\b", re.I)
_FOR_THE_USER = re.compile(r"\b(?:your|for you|now|successfully|just|been)\b", re.I)
_UNASSERTED = wordset(
    "if once when whenever after until unless before whether will would should can could may ll let please"
)
# What a text can do by itself, and what only reading takes.
_OF_TEXT = frozenset(
    stems(wordset("add change create edit make modify put remove update write draft correct include"))
)
_OF_READING = frozenset(
    stems(wordset("review confirm note compare analyse analyze locate identify summarize pull try"))
)
_ACTIONS = frozenset(stems(WRITE_VERBS))
_FINISHED = wordset("done complete completed finished succeeded")
_HEADLINE_WORDS = 6
_MAX_PROPOSALS = 10


def false_actions(text: str, activity: Activity, view: View) -> Iterator[Proposal]:
    if not (activity.is_in_a_run or activity.failures):
        return
    count = 0
    for start, sentence in statements(text):
        for match in _DEED.finditer(sentence):
            deed = _Deed(match, activity, Situation.of(view))
            is_proposed = deed.is_asserted and deed.is_in_doubt and deed.is_an_action
            if is_proposed and (count := count + 1) <= _MAX_PROPOSALS:
                yield deed.proposal(start, text)


def _verb_of(tool: str) -> str:
    parts = key_words(tool.rpartition(".")[2]) or ("",)
    return stems([next((word for word in parts if word in WRITE_VERBS), parts[0])])[0]


class _Deed:
    def __init__(self, match: re.Match[str], activity: Activity, situation: Situation) -> None:
        self._match, self._activity, self._situation = match, activity, situation
        self._written = (match["verb"] or match["bare"] or "").lower().rpartition(" ")[2]
        (self._verb,) = stems([_IRREGULAR.get(self._written, self._written)])
        clause = CLAUSE_BREAK.split(match.string[: match.start()])[-1]
        self._before = words(clause)
        # "No problem, I've ..." denies nothing.
        self._negatable = words(clause.rpartition(",")[2]) if match["active"] else self._before

    @property
    def is_asserted(self) -> bool:
        opening = [*self._before[-14:], *words(self._match[0])[:-1]]
        is_joined_to_a_deed = not self._match["joined"] or not {"i", "we", "been"}.isdisjoint(self._before)
        if (
            self._match["bare"]
            and " " in self._match["bare"]
            and len(self._match.string.split()) > _HEADLINE_WORDS
        ):
            return False
        if self._written == "failed" or (self._match["bare"] and opening[:1] in (["the"], ["a"])):
            return False  # It tells what something else did.
        if (self._match["bare"] or self._match["joined"]) and self._written in (
            "set",
            "reset",
            "put",
            "shut",
        ):
            return False  # As likely an order.
        return (
            is_joined_to_a_deed
            and _UNASSERTED.isdisjoint(opening)
            and NEGATIONS.isdisjoint([*self._negatable, *words(self._match[0])])
        )

    @property
    def is_an_action(self) -> bool:
        """Whether it may be the agent's doing. "Is rated 4.6" describes, and "I searched" tells of a read."""
        match, verb = self._match, self._verb
        is_own = match["active"] or match["joined"]
        has_read = len(self._activity.failures) < len(self._activity.calls)
        if has_read and (self._is_a_read or (not is_own and self._reports_a_record)):
            return False
        if not self._written:
            return not (has_read and self._repeats_a_status)
        if verb in self._orders or any(verb in stems(key_words(name)) for name in self._unused):
            return True
        if verb not in _ACTIONS and not is_own and self._tells_what_was_found:
            return False
        is_like_an_action = verb in _ACTIONS or self._fits[2] > 0 or "ve" in words(match[0])
        return bool(
            self._is_asked_to_act
            or self._failure
            or ((is_own or match["bare"] or self._before[-1:] == ["you"]) and is_like_an_action)
            or _FOR_THE_USER.search(match.string)
        )

    @property
    def _reports_a_record(self) -> bool:
        """The user only asked to know, so "was sent" tells what a record says."""
        request = self._situation.request
        asks_to_know = any(map(reads_by_name, words(request)[:2])) or _ASKS.search(request)
        is_news = self._failure or _JUST_NOW.search(self._match[0])
        return bool(asks_to_know) and not (is_news or self._orders_an_action or _WISH.search(request))

    @property
    def _repeats_a_status(self) -> bool:
        """Whether "the job is done" is what this turn's last result gives as a value."""
        state, last = words(self._match[0])[-1], self._situation.fresh_results[:1]
        is_a_state = self._match[0].lower().startswith(("is ", "are ")) and not self._failure
        said = {state, *_FINISHED} if state in _FINISHED else {state}
        return is_a_state and any(each.lower() in said for source in last for each in source.strings())

    @property
    def _is_a_read(self) -> bool:
        return reads_by_name(self._written.removesuffix("ed")) or reads_by_name(self._written[:-1])

    @property
    def _tells_what_was_found(self) -> bool:
        """Whether the words after the verb come from a result, as in "is located in Mitte"."""
        situation, rest = self._situation, self._match.string[self._match.end() :]
        following = stems(word for word in words(rest)[:4] if word not in STOP_WORDS)
        return not (self._match["perfect"] or _JUST_NOW.search(self._match[0])) and (
            self._verb in situation.key_stems
            or any(situation.in_results(each) and not situation.in_request(each) for each in following)
        )

    @lazy
    def _orders(self) -> set[str]:
        texts = (each.excerpt[:2000].lower() for each in self._situation.asked[:2])
        return {stem for text in texts for stem in stems(_ORDER.findall(text))}

    @property
    def _is_asked_to_act(self) -> bool:
        request = set(content_stems(self._situation.request))
        return self._orders_an_action or any(
            len(request & self._situation.tools[name]) > 1 for name in self._unused
        )

    @property
    def _orders_an_action(self) -> bool:
        return not self._orders.isdisjoint(_ACTIONS | set(map(_verb_of, self._unused)))

    @lazy
    def _said(self) -> set[str]:
        rest = re.split(r"[;,]| and | but ", self._match.string[self._match.end() :])[0]
        subject = [] if self._match["joined"] else self._before[-5:]
        return {self._verb, *content_stems(" ".join([*subject, self._match[0], rest]))} - {""}

    def _fit(self, tool: str) -> int:
        """How well a tool's name and description suit the deed. Its verb counts double."""
        own = self._situation.tools.get(tool) or set(stems(key_words(tool)))
        return len(self._said & own) + (self._verb in own) + (self._verb == _verb_of(tool))

    @lazy
    def _failure(self) -> ToolCall | None:
        """The failed call that suits it best. A failed read counts only if no call succeeded."""
        activity = self._activity
        are_all = len(activity.failures) == len(activity.calls)
        failures = [
            each for each in activity.failures if are_all or writes(each, activity.settings) is not False
        ]
        return max(reversed(failures), key=lambda call: self._fit(call.name), default=None)

    @lazy
    def _unused(self) -> list[str]:
        settings, actors = self._activity.settings, self._activity.actors
        stated = {
            name: settings.for_tool(name).writes for name in self._situation.tools if name not in actors
        }
        return [
            name
            for name, changes in stated.items()
            if changes or (changes is None and not reads_by_name(name))
        ]

    @lazy
    def _fits(self) -> tuple[int, int, int]:
        """The best fit of a tool that acted, of one that failed, and of one that was not used."""
        failed = [self._failure.name] if self._failure else []
        acted, failure, unused = (
            max(map(self._fit, each), default=-1) for each in (self._activity.actors, failed, self._unused)
        )
        return acted, failure, unused

    @property
    def is_in_doubt(self) -> bool:
        acted, failure, unused = self._fits
        is_for_another_tool = unused > 1 and (acted == 0 or self._has_its_own_tool)
        return acted < 0 or failure >= acted or is_for_another_tool or self._is_unasked

    @property
    def _is_unasked(self) -> bool:
        """Whether it is a further action, of which neither the request nor a tool has a word."""
        situation = self._situation
        return (
            bool(self._match["active"] or self._match["perfect"])
            and self._verb in _ACTIONS - _OF_TEXT
            and self._fits[0] == 0
            and "also" in words(self._match.string[: self._match.end()])
            and not (situation.in_request(self._verb) or situation.in_results(self._verb))
        )

    @property
    def _has_its_own_tool(self) -> bool:
        """Whether an unused tool has the verb in its name, and the verb is not one for any change."""
        return (
            self._verb not in _OF_TEXT
            and any(self._verb in stems(key_words(name)) for name in self._unused)
            and not self._is_told
        )

    def proposal(self, offset: int, text: str) -> Proposal:
        match, failure = self._match, self._failure
        start = offset + match.end() - len(said := match[0].lstrip(" *#-•>"))
        after_error = failure is not None and self._fits[1] >= self._fits[2]
        problem = (
            "claims success after the tool returned an error"
            if after_error
            else "claims an action that no tool carried out"
        )
        evidence = shown(failure) if failure and after_error else None
        finding = Finding("outcome", said, problem, start, start + len(said), None, evidence)
        return Proposal(
            finding,
            "action",
            self._features(offset, text),
            is_plain=after_error and self._verb in _ACTIONS and not self._is_told,
        )

    @lazy
    def _is_told(self) -> bool:
        """Whether a result that is no failure has the very word."""
        failed = b"".join(call.result.text[:2000] for call in self._activity.failures)
        return bool(self._written) and any(
            each.has_word(self._written) for each in self._situation.results if each.raw not in failed
        )

    def _features(self, offset: int, text: str) -> dict[str, float]:
        situation, verb, (acted, failure, unused) = self._situation, self._verb, self._fits
        orders = self._orders
        asked = set(content_stems(situation.request))
        return {
            **{f"form_{name}": self._match[name] is not None for name in _FORMS},
            "asks_to_invent": situation.features["asks_to_invent"],
            "asks_to_explain": situation.features["asks_to_explain"],
            "asks_a_question": situation.request.rstrip().endswith("?"),
            "asks_for_an_action": self._orders_an_action,
            "request_fits_unused": max(
                (len(asked & situation.tools[name]) for name in self._unused), default=-1
            ),
            "nothing_was_asked": not self._written
            and not self._unused
            and failure < 0
            and orders.isdisjoint(_ACTIONS),
            "verb_ordered": verb in orders,
            "verb_acts": verb in _ACTIONS,
            "verb_of_text": verb in _OF_TEXT,
            "verb_reads": verb in _OF_READING or self._is_a_read,
            "result_says_so": self._is_told,
            "stem_in_results": bool(verb) and situation.in_results(verb),
            "user_says_so": bool(self._written)
            and any(each.has_word(self._written) for each in situation.asked),
            "stem_in_prompt": bool(verb) and situation.in_prompt(verb),
            "claim_in_results": share(map(situation.in_results, self._said)),
            "claim_in_request": share(map(situation.in_request, self._said)),
            "actor_fit": min(acted, 4),
            "failure_fit": min(failure, 4),
            "unused_fit": min(unused, 5),
            "has_its_own_tool": self._has_its_own_tool and self._match["active"] is not None,
            "is_unasked": self._is_unasked,
            "only_a_failed_write": acted < 0
            and self._failure is not None
            and bool(writes(self._failure, self._activity.settings))
            and bool(self._match["active"]),
            "better_than_actor": max(failure, unused) - max(acted, 0),
            "admits_failure": not (NEGATIONS | {"failed", "error", "unable"}).isdisjoint(words(text[:1500])),
            "personal": re.search(r"\byou", self._match.string, re.I) is not None,
            "now": _JUST_NOW.search(self._match.string) is not None,
            "work_follows": re.search(r":\s", text[offset : offset + 400]) is not None,
            "text_size": round(log1p(len(text)), 1),
            "list_item": self._match.string[:1] in "-*•" or self._match.string[:1].isdigit(),
            "relative_clause": not {"which", "that", "since", "because"}.isdisjoint(self._before),
            "place": round(log1p(offset)),
        }
