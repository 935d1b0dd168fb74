"""Arithmetic that a text shows step by step, such as "2 × ($105 + $102) = $414"."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from spanscore.scorers.evidence.values import Value

_ASIDE = re.compile(r"\([^()]*[^\W\d][^()]*\)|\*\*|/[^\W\d]+")
_SIGN = re.compile(r"[-+−–×*/÷=≈()]|\bx\b|[,;:.|→^²]|\b(?:and|so|of|or)\b")
_SAME = {"−": "-", "–": "-", "×": "*", "x": "*", "÷": "/", "≈": "="}
_MAX_GAP = 60


class Equation(NamedTuple):
    operands: list[Value]
    result: Value
    is_right: bool
    is_plain: bool  # Only sums and products of bare terms, so that a wrong one is not a misreading.


def find_equations(numbers: Sequence[Value], text: str) -> Iterator[Equation]:
    """`numbers` are those of one claim, in order."""
    gaps = [_signs(text[one.end : other.start]) for one, other in pairwise(numbers)]
    first = 0
    for at, gap in enumerate(gaps):
        if gap.lstrip(")") == "=":
            goes_on = at + 1 < len(gaps) and _is_operator(gaps[at + 1])
            if at > first and not goes_on:
                yield from _checked(numbers[first : at + 1], gaps[first:at], numbers[at + 1])
            first = at + 1
        elif not _is_operator(gap):
            first = at + 1


def _signs(gap: str) -> str:
    found = _SIGN.findall(_ASIDE.sub("", gap)) if len(gap) <= _MAX_GAP else ["."]
    return "".join(_SAME.get(sign, sign) for sign in found)


def _is_operator(signs: str) -> bool:
    return signs.lstrip(")").rstrip("(") in ("+", "-", "*", "/")


def _checked(operands: Sequence[Value], gaps: Sequence[str], result: Value) -> Iterator[Equation]:
    stated = result.readings[0]
    slack = stated.precision / 2 + sum(
        each.readings[0].precision / 2 for each in operands if "." in each.text
    )
    is_right = False
    for scale in (1, 0.01):
        terms = [each.readings[0].value * (scale if "%" in each.text else 1) for each in operands]
        try:
            total = _evaluate(terms, gaps)
        except ArithmeticError:
            return
        totals = (total, 100 * total) if "%" in result.text else (total,)
        is_right |= any(abs(abs(each) - abs(stated.value)) <= slack * 1.0001 for each in totals)
    units = {each.readings[0].unit for each in (*operands, result)} - {None}
    is_plain = len(units) <= 1 and not set("".join(gaps)) & set("-/") and ")" not in gaps[0]
    yield Equation(list(operands), result, is_right, is_plain)


def _evaluate(terms: Sequence[float], gaps: Sequence[str]) -> float:
    """By operator precedence. A bracket that is never opened or closed is taken to reach the end."""
    values, operators = [terms[0]], list[str]()

    def reduce(through: str) -> None:
        while operators and operators[-1] in through:
            right, left, operator = values.pop(), values.pop(), operators.pop()
            values.append(
                left / right
                if operator == "/"
                else {"+": left + right, "-": left - right, "*": left * right}[operator]
            )

    for gap, term in zip([*gaps, ")" * len(gaps)], [*terms[1:], 0.0], strict=True):
        for sign in gap:
            if sign == ")":
                reduce("+-*/")
                del operators[-1:]
            else:
                reduce("" if sign == "(" else "*/" if sign in "*/" else "+-*/")
                operators.append(sign)
        values.append(term)
    return values[0]
