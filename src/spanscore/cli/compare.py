"""`spanscore compare`"""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Any

import click

from spanscore.cli.common import BadInput, json_option, load_scoring, note, out, print_json, scoring_options
from spanscore.cli.grouping import by_option, note_no_groups, refuse_findings
from spanscore.cli.inputs import Inputs
from spanscore.drift.contrast import Case, Contrast
from spanscore.engine.scoring import Scoring
from spanscore.report import contrast as view
from spanscore.traits import split, whole


@click.command()
@click.argument("old")
@click.argument("new")
@by_option
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@scoring_options
def compare(old: str, new: str, by: str | None, as_json: bool, markdown: bool, **options: Any) -> None:
    """Set two recordings side by side. Each is a file or a folder.

    The exit code is 1 if NEW is worse beyond chance, and 2 if the two cannot be compared.
    """
    if as_json and markdown:
        raise BadInput("Give either --json or --markdown.")
    refuse_findings(by)
    scoring, inputs = load_scoring(**options), [Inputs([old]), Inputs([new])]
    before, after = (_cases(each, scoring, by) for each in inputs)
    for name, cases in ((old, before), (new, after)):
        if not cases:
            raise BadInput(f"{name} has no run to compare.")
    note_no_groups(by, filter(None, after))
    # A value that is new, such as a model, is set against all of OLD.
    contrasts = {
        value: Contrast(before.get(value) or before[None], after[value])
        for value in [None, *sorted(filter(None, after))]
    }
    tests = sum(each.tests for each in contrasts.values())
    scores = {value: each.scores(tests) for value, each in contrasts.items()}
    statuses = {each.status for own in scores.values() for each in own}
    headline = "NEW is worse beyond chance." if "worse" in statuses else "NEW is not worse beyond chance."
    if as_json:
        documents = {value: view.as_json(contrasts[value], scores[value]) for value in contrasts}
        groups = [{"by": {by: value}, **each} for value, each in documents.items() if value is not None]
        print_json({"worse": "worse" in statuses, **documents[None], "groups": groups})
    else:
        sections = [] if statuses == {"not comparable"} else [view.Section(headline)]
        for value, each in contrasts.items():
            title = f"{by} {value}" + ("" if value in before else ", which is new, against all of OLD")
            sections += [] if value is None else [view.Section(view.Quoted(title))]
            sections += view.sections(each, scores[value])
        if markdown:
            click.echo("\n\n".join(map(view.as_markdown, sections)))
        else:
            out().print(*(part for section in sections for part in view.for_terminal(section)), sep="\n")
    if statuses == {"not comparable"}:
        note("No score was scored on both sides. `spanscore score` says why.")
    sys.exit(
        2
        if any(each.problems for each in inputs) or statuses == {"not comparable"}
        else int("worse" in statuses)
    )


def _cases(inputs: Inputs, scoring: Scoring, by: str | None) -> dict[str | None, list[Case]]:
    """Those of each group. Under None are all."""
    cases: dict[str | None, list[Case]] = defaultdict(list)
    for number, runs in enumerate(inputs.sessions(scoring), 1):
        cases[None].append(Case.of(whole(runs), number))
        for value, parts in split(runs, by).items() if by else ():
            cases[value].append(Case.of(parts, number))
    return dict(cases)
