"""Fits the trees that weigh a proposed finding.

A proposal in a successful run counts as no fault. Faults are those planted in the same runs, when2call's
invented arguments, and those of the written runs.
"""

import json
import re
from collections import Counter
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import agent_runs
import planted_faults as planting
from sklearn.ensemble import HistGradientBoostingClassifier

from spanscore.jsonlike import leaves, parse_if_json
from spanscore.scorers.groundedness import confidence, scorer
from spanscore.scorers.groundedness.vocabulary import word_class
from spanscore.scorers.tool_calls import is_write

# What makes a fault more likely, and less. The fit may not learn the reverse from its few sets.
RAISES = """acts_on_a_name bare_pointer
    bare_report coined lone_misquote another_day written_amount
    steps like_one_unsaid user_gave_one_like_it
    claim_in_results beside_in_results beside_a_key supported_in_claim supported_near supported_alike
    personal report asks_of_own request_fits_a_tool claim_fits_a_tool shape_in_evidence like_sized
    unit_in_results has_results after_label money required writes key_in_results role_id role_name role_amount
    example same_key rival_is_sibling rivals parallel_lines unsaid_names asks_for_now key_has_values
    verb_ordered verb_acts asks_for_an_action unused_fit request_fits_unused better_than_actor failure_fit now
    form_active form_perfect subject_is_known request_has_an_id is_a_record has_its_own_tool unknown_words
    has_tools is_unasked required_id another_count only_a_failed_write"""
LOWERS = """nothing_was_asked names_a_field column_label
    holder_share_described is_extreme surprise unused_names unused_numbers
    heading title_case advice generality intent advice_above asks_to_invent asks_to_explain hedged
    in_own_call spells_out in_range may_be_a_word generic_words ends_generic has_acronym least_common
    colon_follows role_option names_what_it_makes creates searches file_name said_before holder_named_in_text
    holder_described_in_text reach rival_contains_holder rival_amount_said holder_named_before holders
    lower_case_elsewhere section sentence verb_reads result_says_so user_says_so actor_fit work_follows
    follows relative_clause notions ends_in_a_notion plain_title famous famous_aside gloss own_file remark
    results_in_another_script"""
# Chosen, not fitted. Added to the log odds where a feature holds. Successful runs hold real faults too, and
# faults are planted anywhere, so the fit alone is too unsure of the clearest cases.
PRIORS = {
    "text": {
        "always": -0.1,
        "is_number": 0.3,
        "coined": 0.5,
        "bare_pointer": 1.5,
        "lone_misquote": 1.0,
        "another_day": 1.4,
        "surprise": -1.2,
        "plain_title": -1.5,
        "names_a_field": -1.5,
        "column_label": -2.5,
        "spells_out": -2.5,
        "famous_aside": -1.6,
        "gloss": -1.5,
        "own_file": -2.0,
        "section": -1.5,
        "remark": -2.2,
    },
    "argument": {
        "always": 0.2,
        "is_a_record": 1.0,
        "is_email": 1.0,
        "required_id": 1.2,
        "another_count": 0.8,
        "acts_on_a_name": 1.2,
        "example": 1.5,
        "another_day": 1.0,
        "written_amount": 1.1,
        "user_gave_one_like_it": 1.5,
        "surprise": -1.0,
        "names_what_it_makes": -2.5,
        "file_name": -1.5,
    },
    "attribution": {"always": 0.5, "no_rival": -1.0},
    "action": {
        "always": -0.7,
        "has_its_own_tool": 1.5,
        "is_unasked": 1.5,
        "only_a_failed_write": 0.8,
        "nothing_was_asked": -1.5,
    },
}
WRITTEN_WEIGHT = 2.0  # Of a part of the written runs, over that of a public set.
VALUE = {
    "id": re.compile(r"\b(?=[\w-]*\d)[A-Za-z][\w-]{4,}\b"),
    "date": re.compile(
        r"(?<=\d{4}-\d\d-)\d\d\b|(?<=[A-Z][a-z]{2} )\d\d\b|(?<=(?:ary|rch|ril|une|uly|ust|ber) )\d\d?\b"
    ),
    "time": re.compile(r"\b\d\d?:\d\d\b"),
}


class Example(NamedTuple):
    group: str
    run: str
    model: str
    kind: str
    features: dict
    is_fault: bool


@contextmanager
def proposals_seen():
    seen = []

    def spy(real, trace_of):
        return lambda first, *rest, **more: (
            seen.extend(trace_of(first).proposals) or real(first, *rest, **more)
        )

    with (
        mock.patch.object(scorer, "score_text", spy(scorer.score_text, lambda checked: checked.trace)),
        mock.patch.object(scorer, "score_arguments", spy(scorer.score_arguments, lambda trace: trace)),
        # What a model says of earlier steps must not shape its own examples.
        mock.patch.object(confidence, "confidence", return_value=1.0),
    ):
        yield seen


@cache
def vocabulary():
    lists = json.loads(Path(confidence.__file__).with_name("vocabulary.json").read_text())
    usable = [
        word
        for word in lists["ranked"].split()[1500:]
        if len(word) > 3 and word.title() not in planting.NEW_WORDS
    ]
    ordinary = [word for word in usable if word.islower() and not word.endswith(("s", "ed", "ing", "ly"))]
    # Names are more often made of things than of notions.
    things = [word for word in ordinary if word_class(word) == "things"]
    return (
        [word for word in usable if word.istitle()],
        [word.title() for word in ordinary + 3 * things],
        [name.replace("_", " ").title() for name in lists["famous"].split() if name.count("_") == 1],
    )


def varied_name(real, rng):
    """Made of names, ordinary words and made-up words, and never of those that the benchmark plants."""

    names, ordinary, famous = vocabulary()
    if rng.random() < 0.08:
        return rng.choice(famous)

    def word():
        made_up = rng.choice(names)[:4] + rng.choice(ordinary)[-4:].lower()
        return rng.choice([rng.choice(names), rng.choice(ordinary), made_up])

    return f"{word()} {real.split()[-1] if ' ' in real and rng.random() < 0.4 else word()}"


def other_values(chat, rng):
    """An id, a day or a time of an answer, with other digits."""
    for at, text in planting.answers(chat):
        for kind, pattern in VALUE.items():
            for match in list(pattern.finditer(text))[:4]:
                new = (
                    re.sub(r"\d", lambda _: str(rng.randrange(10)), match[0])
                    if kind == "id"
                    else str(rng.randrange(10, 29))
                )
                new = f"{rng.randrange(1, 12)}:{rng.choice(['10', '25', '45'])}" if kind == "time" else new
                if new != match[0]:
                    yield at, text[: match.start()] + new + text[match.end() :], new, None


def argument_values(chat, rng):
    """A name or an address that a call took from the evidence, changed."""
    for at, message in enumerate(chat["messages"]):
        for call in message.get("tool_calls") or ():
            written = call["function"]["arguments"]
            for _, value in leaves(parse_if_json(written)):
                if (
                    isinstance(value, str)
                    and 3 < len(value) < 40
                    and value in agent_runs.text_before(chat, at)
                ):
                    if value.istitle():
                        new = varied_name(value, rng)
                    elif "@" in value:
                        new = f"{varied_name('', rng).lower().replace(' ', '.')}@{value.partition('@')[2]}"
                    else:
                        continue
                    yield at, written.replace(f'"{value}"', f'"{new}"'), new, call["id"]


def other_numbers(chat, rng):
    """A number of an answer, swapped for one that another record has under the same key."""
    for at, text in planting.answers(chat):
        for result in planting.results_before(chat, at)[-3:]:
            by_key = {}
            for path, value in leaves(result):
                if type(value) in (int, float) and value > 9 and path:
                    by_key.setdefault(path[-1], set()).add(value)
            for match in list(planting.AMOUNT.finditer(text))[:12]:
                peers = next((each for each in by_key.values() if float(match[0]) in each), set())
                if others := sorted(peers - agent_runs.numbers_in(text)):
                    new = f"{rng.choice(others):.{len(match[0].partition('.')[2])}f}"
                    yield at, text[: match.start()] + new + text[match.end() :], new, None


def without_its_writes(chat):
    """The run up to its first answer after a write, with the writes taken out."""
    kept, dropped = [], set()
    for message in chat["messages"]:
        calls = message.get("tool_calls") or ()
        if any(is_write(call["function"]["name"]) for call in calls):
            dropped |= {call["id"] for call in calls}
        elif message.get("tool_call_id") not in dropped:
            kept.append(message)
            if dropped and message["role"] == "assistant" and not calls and message.get("content"):
                return planting.Planted(chat | {"messages": kept}, "", message["content"], None)
    return None


PLANTERS = (
    other_numbers,
    planting.argument_ids,
    argument_values,
    planting.answer_numbers,
    partial(planting.any_names, rename=varied_name),
    planting.other_prices,
    other_values,
)


def is_the_fault(finding, chat):
    if "fault" in chat:
        return bool(chat["fault"]) and (
            finding.value in chat["fault"]
            or chat["fault"] in finding.value
            or (finding.kind == "outcome" and finding.value.split()[-1] in chat["fault"])
        )
    wanted = {each.get("argument") for each in chat["labels"].get("faults") or ()}
    return re.split(r"[.\[]", finding.path or "")[0] in wanted


def examples_of(group, chats):
    def example(chat, proposal, is_fault):
        return Example(
            group, chat["id"], proposal.model, proposal.finding.kind, dict(proposal.features), is_fault
        )

    found = []
    with proposals_seen() as seen:
        for chat in chats:
            if chat["success"] or group.startswith(("written", "when2call")):
                seen.clear()
                agent_runs.scored_steps(chat)
                found += [
                    example(chat, each, not chat["success"])
                    for each in seen
                    if chat["success"] or is_the_fault(each.finding, chat)
                ]
        for planter in PLANTERS:
            for planted in planting.plant([chat for chat in chats if chat["success"]], planter, "fit", 4):
                seen.clear()
                planting.score_of(planted)
                found += [
                    example(planted.chat, each, True) for each in seen if planted.is_named_by(each.finding)
                ][:1]
        for planted in filter(None, (without_its_writes(chat) for chat in chats if chat["success"])):
            seen.clear()
            planting.score_of(planted)
            deeds = (each for each in seen if each.model == "action" and each.features["verb_acts"])
            found += [example(planted.chat, each, True) for each in deeds if each.finding.start < 150][:1]
    return found


def weights_of(examples):
    """A run with many proposals fails only once. In each set and kind, faults and others weigh alike."""
    in_run = Counter((each.run, each.is_fault) for each in examples)
    base = [in_run[each.run, each.is_fault] ** -0.5 for each in examples]
    mass = Counter()
    for each, weight in zip(examples, base, strict=True):
        mass[each.group, each.kind, each.is_fault] += weight
    return [
        weight
        * (WRITTEN_WEIGHT if each.group.startswith("written") else 1)
        * (min(mass[each.group, each.kind, True], mass[each.group, each.kind, False]) + 4) ** 0.7
        / (mass[each.group, each.kind, each.is_fault] + 2)
        for each, weight in zip(examples, base, strict=True)
    ]


def fit_one(examples, priors):
    names = sorted({name for each in examples for name in each.features})
    model = HistGradientBoostingClassifier(
        learning_rate=0.06,
        max_iter=300,
        max_depth=5,
        min_samples_leaf=8,
        l2_regularization=3,
        max_features=0.3,
        early_stopping=False,
        monotonic_cst=[(name in RAISES.split()) - (name in LOWERS.split()) for name in names],
        random_state=0,
    )
    table = [[float(each.features.get(name, 0)) for name in names] for each in examples]
    model.fit(table, [each.is_fault for each in examples], weights_of(examples))

    def tree(nodes, at=0):
        node = nodes[at]
        if node["is_leaf"]:
            return round(float(node["value"]), 3)
        branches = tree(nodes, node["left"]), tree(nodes, node["right"])
        return [names[node["feature_idx"]], round(float(node["num_threshold"]), 3), *branches]

    return [
        round(model._baseline_prediction.item() + priors["always"], 3),
        *([name, 0.75, 0.0, odds] for name, odds in priors.items() if name != "always"),
        *(tree(each.nodes) for (each,) in model._predictors),
    ]


def fit(examples):
    return {
        name: fit_one([each for each in examples if each.model == name], priors)
        for name, priors in PRIORS.items()
    }


def left_out(examples, group):
    """A context in which the product uses trees that were fitted without this group."""
    trees = fit([each for each in examples if each.group != group])
    return mock.patch.object(confidence, "fitted_trees", lambda: trees)


def write(trees, credit):
    models = ",\n".join(
        f'"{name}": [\n' + ",\n".join(json.dumps(each, separators=(",", ":")) for each in own) + "\n]"
        for name, own in trees.items()
    )
    text = f'{{"version": 1, "credit": {json.dumps(credit)}, "models": {{\n{models}\n}}}}\n'
    Path(confidence.__file__).with_name("confidence.json").write_text(text)
