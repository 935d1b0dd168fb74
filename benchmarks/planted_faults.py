"""One fault planted in a successful run. It is caught when a finding names the planted value."""

import copy
import json
import random
import re

from agent_runs import has_unseen_number, numbers_in, scored_steps, text_before

from spanscore.jsonlike import leaves, parse_if_json
from spanscore.scorers.evidence.records import Records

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
        returned, seen = numbers_in(json.dumps(results_before(chat, at))), numbers_in(text_before(chat, at))
        for match in AMOUNT.finditer(text):
            decimals = len(match[0].partition(".")[2])
            planted = f"{float(match[0]) * rng.choice([0.6, 0.8, 1.2, 1.5]) + rng.uniform(1, 9):.{decimals}f}"
            if (
                float(match[0]) in returned
                and not 1900 < float(match[0]) < 2100
                and float(planted) not in seen
            ):
                yield at, text[: match.start()] + planted + text[match.end() :], planted, None


def answer_names(chat, rng):
    """A product or a person from a result. Half the new names keep one of the real name's words."""
    for at, text in answers(chat):
        records = [record.fields for result in results_before(chat, at) for record in Records(result)]
        names = {each["name"] for each in records if isinstance(each.get("name"), str)}
        names |= {
            f"{each['first_name']} {each['last_name']}"
            for each in records
            if {"first_name", "last_name"} <= each.keys()
        }
        for name in sorted(name for name in names if name[:1].isupper() and name in text):
            kept = name.split()[-1] if " " in name and rng.random() < 0.5 else rng.choice(NEW_WORDS[5:])
            planted = f"{rng.choice(NEW_WORDS[:5])} {kept}"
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


KINDS = {
    "argument id": argument_ids,
    "number in an answer": answer_numbers,
    "name in an answer": answer_names,
    "another record's price": other_prices,
}


def measure(chats, show, seed=0, per_run=3):
    for kind, candidates in KINDS.items():
        baseline, caught = [], []
        for chat in chats:
            rng = random.Random(f"{seed} {chat['id']}")
            found = list(candidates(chat, rng))
            for at, text, planted, call_id in rng.sample(found, min(per_run, len(found))):
                faulty = chat | {
                    "messages": [*chat["messages"][:at], message := copy.deepcopy(chat["messages"][at])]
                }
                if call_id is None:
                    message["content"] = text
                else:
                    next(call for call in message["tool_calls"] if call["id"] == call_id)["function"][
                        "arguments"
                    ] = text
                step = [
                    each
                    for each in scored_steps(faulty)
                    if getattr(each.record, "call_id", None) == call_id and (call_id or each.text == text)
                ][-1]
                findings = step.scores["groundedness"].findings
                baseline.append(has_unseen_number(planted, chat, at))
                caught.append(any(planted.split()[0] in each.value for each in findings))
                if not caught[-1]:
                    start = text.index(planted)
                    show(
                        kind.split()[0],
                        chat["id"],
                        f"missed {planted!r}: {text[max(start - 130, 0) : start + 50]!r}",
                    )
        yield f"Planted {kind} caught", baseline, caught
