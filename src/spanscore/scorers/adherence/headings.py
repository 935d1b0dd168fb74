"""Whether a heading or a label leaves what stands under it in force everywhere."""

from __future__ import annotations

import re

from spanscore.scorers.text import stems, words

# Only these are known to be harmless. Any other word, such as "refunds" or "examples", may limit the reach.
_GENERAL = frozenset(
    stems(
        words(
            """a about absolute additional again agent all also always an and answer are as assistant avoid
            background ban be behavior behaviour below best boundary brevity call caution communication
            compliance
            concise conduct constraint context contract conversation core critical crucial description detail
            directive do don't essential exact execution expected expectation extra final finally follow for
            forbidden format formatting general global goal golden ground guardrail guidance guide guideline
            hard here house how identity important in instruction interaction is job keep key language last
            length limit limitation main mandatory mind mission more must nb never no not note objective of
            on operate operating operational other output overall overview persona personality please
            policy practice primary principle priority privacy prohibited prompt protocol purpose remember
            reminder reply requirement required respond response responsibility restriction role rule safety
            schema security should specification strict strictly structure style system task the these this
            time to tone tool usage use very voice warning what will work writing you your
            reglas formato respuesta idioma instrucciones importante de règles consignes réponse langue
            regeln ausgabe ausgabeformat antwort antwortformat sprache wichtig hinweise
            ルール 出力 形式 回答 制約 指示 注意 重要 事項 规则 输出 格式 要求"""
        )
    )
)
_STEPS = re.compile(
    r"\b(?:steps?|work ?flow|process|procedure|sequence|pipeline|flow|in (?:\w+ )?order)\b", re.I
)
_RULES = re.compile(r"\b(?:rules|guidelines|constraints|instructions|requirements|principles)\b", re.I)
_STEP_LABEL = re.compile(r"\W*(?:step )?\d+\W*$", re.I)


def is_general(heading: str) -> bool:
    """As "Output format" is, and "Follow these steps to do the task:"."""
    known = _GENERAL.issuperset(stems(words(_STEPS.sub("", heading))))
    introduces = re.match(
        r"\W*(?:\w+ ){0,3}?(?:follow|obey|observe|adhere to) (?:these|the|this)\b", heading, re.I
    )
    return bool(
        known
        or _STEP_LABEL.match(heading)
        or (introduces and (_STEPS.search(heading) or _RULES.search(heading)))
    )


def announces_steps(heading: str) -> bool:
    return _STEPS.search(heading) is not None


def announces_no_steps(heading: str) -> bool:
    """A numbered list of rules, tools or abilities is in no order."""
    menu = re.search(
        r"\b(?:tools?|capabilit\w+|responsibilit\w+|can|available|rules|guidelines)\b", heading, re.I
    )
    return menu is not None and not announces_steps(heading)
