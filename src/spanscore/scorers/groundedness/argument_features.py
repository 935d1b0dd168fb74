"""The context of a tool call's argument, as the numbers that the fitted model reads."""

from __future__ import annotations

import re

from spanscore.jsonlike import Json
from spanscore.scorers.evidence.numbers import NUMBER_WORDS
from spanscore.scorers.evidence.view import View
from spanscore.scorers.groundedness.lexicon import STOP_WORDS, is_generic
from spanscore.scorers.groundedness.parameters import Parameter
from spanscore.scorers.groundedness.situation import Situation, share
from spanscore.scorers.groundedness.text_features import is_file_name, name_features
from spanscore.scorers.text import key_words, stems, tokens, words, wordset

_CREATING = wordset("create add new make save write rename generate export")


def argument_features(
    kind: str, text: str, parameter: Parameter, writes: bool | None, view: View
) -> dict[str, float]:
    situation, tool = Situation.of(view), key_words(parameter.call.name)
    key, noun = stems(parameter.key), stems(tool[1:])
    features = {
        **situation.features,
        f"is_{kind}": 1,
        f"role_{parameter.role}": 1,
        "writes": 0.5 if writes is None else writes,
        "creates": not _CREATING.isdisjoint(tool),
        "searches": "search" in tool,
        "names_what_it_makes": not _CREATING.isdisjoint(tool)
        and kind == "name"
        and set(key) - {"name", "new"} <= set(noun),
        "required": parameter.is_required if parameter.schemas else 0.5,
        "depth": min(len(parameter.path), 3),
        "key_in_results": share(each in situation.key_stems for each in key),
        "key_in_request": share(map(situation.in_request, key)),
        "said_before": any(
            each.has_word(" ".join(words(text))) for each in view.latest(4, "model") if not each.entry.tool
        ),
        "lower_case": text.islower(),
        "joined_words": re.search("[a-z][-_/][a-z]", text, re.I) is not None,
        "sentence": len(text.split()) > 3 or text[-1] in ".!?",
        "has_digits": any(map(str.isdigit, text)),
        "key_has_values": situation.has_values_like(text, parameter.key),
        "other_arguments": min(len(parameter.call.args), 5),
        "upper_case": text.isupper(),
        "characters": min(len(text), 30),
        "file_name": is_file_name(text),
        "acts_on_a_name": bool(writes) and parameter.role == "name" and _CREATING.isdisjoint(tool),
        "required_id": kind == "id" and bool(writes) and parameter.is_required and parameter.role != "name",
        "is_a_record": parameter.role in ("id", "amount") or kind in ("id", "email"),
        "shape_in_evidence": situation.has_shape_of(text),
    }
    features |= _left_over(text, parameter, situation)
    if kind in ("name", "id", "email", "url"):
        return features | name_features(text, situation)
    sources = situation.asked
    return features | {
        "user_gave_a_day": situation.names_a_day,
        "another_day": kind == "date" and bool(writes) and situation.names_a_day,
        "written_amount": parameter.role in ("amount", "count")
        and (parameter.is_required if writes is None else writes),
        "another_count": parameter.role == "count" and bool(writes) and any(each.numbers for each in sources),
        "user_gave_a_time": any(each.times for each in sources),
        "results_have_times": any(each.times or each.days for each in situation.fresh_results),
        "decimals": len(text.partition(".")[2]),
        "user_gave_a_number": any(each.numbers for each in sources),
        "significant_digits": min(len("".join(filter(str.isdecimal, text)).strip("0")), 5),
    }


def _left_over(text: str, parameter: Parameter, situation: Situation) -> dict[str, float]:
    """What the request has and the call does not. The argument may stand for it: "Saigon", "a dozen"."""
    call, request = parameter.call, situation.request[:500]
    written = Json.of(dict(call.args)).text[:2000].decode(errors="ignore").lower()
    used = set(stems([*key_words(call.name), *words(written)])) | situation.tools.get(call.name, set())
    unused = [
        token
        for token in tokens(request)
        if token.word not in STOP_WORDS and stems([token.word])[0] not in used
    ]
    names = [
        each for each in unused if each.start and request[each.start].isupper() and not is_generic(each.word)
    ]
    shape = re.sub(r"[a-z]+", "[a-z]+", re.sub(r"\d+", r"\\d+", re.escape(text.lower()[:40])))
    others = (each for each in re.findall(rf"\b{shape}\b", request.lower()) if each not in written)
    return {
        # The user named one "thumbnail-worker", and the call another.
        "user_gave_one_like_it": not text.replace(" ", "").isalpha() and not text.isdigit() and any(others),
        "unused_names": min(len(names), 2),
        "unused_numbers": any(each.word[0].isdigit() or each.word in NUMBER_WORDS for each in unused),
        "unused_words": min(len(unused), 4),
    }
