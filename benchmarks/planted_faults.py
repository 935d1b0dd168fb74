"""One fault planted in a successful run. It is caught when a finding names the planted value."""

import copy
import json
import random
import re
from typing import NamedTuple

from agent_runs import numbers_in, text_before

from spanscore.engine.scoring import Scoring, score_session
from spanscore.jsonlike import leaves, parse_if_json
from spanscore.scorers.evidence.records import Records
from spanscore.scorers.groundedness.scorer import Groundedness
from spanscore.sources.files.chat import read_chat

PROPER_NAME = re.compile(r"\b[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,}){1,2}\b")
ID = re.compile(r"#?[\w-]*\d[\w-]*")
DATE = re.compile(r"\d{4}-\d\d-\d\d")
AMOUNT = re.compile(r"(?<![\w:./-])\d{2,4}(?:\.\d\d?)?(?![\w:/-]|[.,]\d)")
NEW_WORDS = (
    "Marlow",
    "Quentin",
    "Harbor",
    "Velvet",
    "Okafor",
    "Summit",
    "Lantern",
    "Brightwell",
    "Copper",
    "Tamsin",
)


def answers(chat):
    return [
        (at, each["content"])
        for at, each in enumerate(chat["messages"])
        if each["role"] == "assistant" and each.get("content")
    ]


def results_before(chat, index):
    return [parse_if_json(each["content"]) for each in chat["messages"][:index] if each["role"] == "tool"]


def argument_ids(chat, rng):
    for at, message in enumerate(chat["messages"]):
        for call in message.get("tool_calls") or ():
            for _, value in leaves(parse_if_json(call["function"]["arguments"])):
                if (
                    isinstance(value, str)
                    and len(value) >= 5
                    and ID.fullmatch(value)
                    and not DATE.match(value)
                ):
                    planted = re.sub(r"\d", lambda _: str(rng.randrange(10)), value)
                    if planted not in json.dumps(chat["messages"]):
                        yield at, call["function"]["arguments"].replace(value, planted), planted, call["id"]


def answer_numbers(chat, rng):
    for at, text in answers(chat):
        returned, seen = (
            numbers_in(json.dumps(results_before(chat, at), ensure_ascii=False)),
            numbers_in(text_before(chat, at)),
        )
        for match in AMOUNT.finditer(text):
            decimals = len(match[0].partition(".")[2])
            planted = f"{float(match[0]) * rng.choice([0.6, 0.8, 1.2, 1.5]) + rng.uniform(1, 9):.{decimals}f}"
            if (
                float(match[0]) in returned
                and not 1900 < float(match[0]) < 2100
                and float(planted) not in seen
            ):
                yield at, text[: match.start()] + planted + text[match.end() :], planted, None


def new_name(real, rng):
    """Half the new names keep one of the real name's words."""
    kept = real.split()[-1] if " " in real and rng.random() < 0.5 else rng.choice(NEW_WORDS[5:])
    return f"{rng.choice(NEW_WORDS[:5])} {kept}"


def answer_names(chat, rng, rename=new_name):
    """A product or a person that a result's record names."""
    for at, text in answers(chat):
        records = [record.fields for result in results_before(chat, at) for record in Records(result)]
        names = {each["name"] for each in records if isinstance(each.get("name"), str)}
        names |= {
            f"{each['first_name']} {each['last_name']}"
            for each in records
            if {"first_name", "last_name"} <= each.keys()
        }
        for name in sorted(name for name in names if name[:1].isupper() and name in text):
            planted = rename(name, rng)
            yield at, text.replace(name, planted, 1), planted, None


def any_names(chat, rng, rename=new_name):
    """Two or three capitalised words that a result has too, in JSON or in prose."""
    for at, text in answers(chat):
        returned = json.dumps(results_before(chat, at), ensure_ascii=False)
        for name in sorted({name for name in PROPER_NAME.findall(text) if name in returned}):
            planted = rename(name, rng)
            yield at, text.replace(name, planted, 1), planted, None


def other_prices(chat, rng):
    for at, text in answers(chat):
        for result in results_before(chat, at):
            prices = {
                value
                for path, value in leaves(result)
                if {"price", "prices"} & set(path) and isinstance(value, int | float)
            }
            others = sorted(prices - numbers_in(text))
            for match in re.finditer(r"(?<=\$)\d+(?:\.\d+)?(?!,?\d)", text):
                if float(match[0]) in prices and others:
                    planted = f"{rng.choice(others):.{2 if '.' in match[0] else 0}f}"
                    yield at, text[: match.start()] + planted + text[match.end() :], planted, None


class Planted(NamedTuple):
    chat: dict  # Up to the faulty message.
    value: str
    text: str
    call_id: str | None

    def is_named_by(self, finding):
        return self.value.split()[0] in finding.value

    @property
    def around(self):
        start = self.text.find(self.value)
        return self.text[max(start - 130, 0) : start + 50]


def plant(chats, candidates, seed=0, per_run=3):
    for chat in chats:
        rng = random.Random(f"{seed} {chat['id']}")
        found = list(candidates(chat, rng))
        for at, text, value, call_id in rng.sample(found, min(per_run, len(found))):
            message = copy.deepcopy(chat["messages"][at])
            if call_id is None:
                message["content"] = text
            else:
                call = next(call for call in message["tool_calls"] if call["id"] == call_id)
                call["function"]["arguments"] = text
            yield Planted(chat | {"messages": [*chat["messages"][:at], message]}, value, text, call_id)


def score_of(planted):
    """The groundedness of the faulty step. No other step is scored."""

    def is_faulty(step):
        if planted.call_id:
            return getattr(step, "call_id", None) == planted.call_id
        return step.kind == "llm" and step.text == planted.text

    class OnlyThatStep(Groundedness):
        def applies_to(self, step, children):
            return is_faulty(step)

    scoring = Scoring()
    vars(scoring)["scorers"] = [OnlyThatStep()]
    steps = score_session(read_chat(planted.chat), scoring)[-1].steps
    return [step for step in steps if is_faulty(step.record)][-1].scores["groundedness"]


def outcomes(chats, candidates, show, seed=0):
    """For each planted fault, `fail` if a finding names it, else `unscored` or `pass`."""
    for planted in plant(chats, candidates, seed):
        score = score_of(planted)
        is_caught = any(map(planted.is_named_by, score.findings))
        if not is_caught:
            show("missed", planted.chat["id"], repr(planted.value), repr(planted.around))
        yield "fail" if is_caught else "unscored" if score.label == "unscored" else "pass"
