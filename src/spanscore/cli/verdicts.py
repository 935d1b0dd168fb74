"""The thresholds and the output that `gate` and `simulate` share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from typing import Any

import click

from spanscore.cli.common import BadInput, json_option, out, print_json
from spanscore.cli.outputs import atomic_file, refuse_input_as_output
from spanscore.engine.scoring import Scoring
from spanscore.gate import DEFAULT_MIN_SCORED, Check, Outcome, Thresholds, judge
from spanscore.report.gate_files import junit_xml, markdown_summary
from spanscore.report.summary import Summary
from spanscore.report.terminal import STYLES, confusion_table, plain, table

_MAX_LISTED = 30


def gate_options(command: Callable[..., None]) -> Callable[..., None]:
    share = click.FloatRange(0, 1)
    options = (
        click.option(
            "--min-pass-rate", type=share, default=1.0, show_default=True, help="Of the scored runs."
        ),
        click.option(
            "--min-scored",
            type=share,
            default=DEFAULT_MIN_SCORED,
            show_default=True,
            help="The least share of runs that must be scored.",
        ),
        click.option(
            "--bound",
            "bounds",
            multiple=True,
            metavar="SCORE=VALUE",
            help="The least that a score may be on any run; for loop_count, the most.",
        ),
        click.option(
            "--filter",
            "pattern",
            metavar="PATTERN",
            help="Only the cases or sessions whose id has this text, or matches this glob.",
        ),
        click.option("--junit", metavar="FILE", help="Write JUnit XML here."),
        click.option("--markdown", metavar="FILE", help="Write a Markdown summary here."),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@dataclass
class GateRequest:
    files: Sequence[str]
    thresholds: Thresholds
    pattern: str | None
    junit: str | None
    markdown: str | None
    as_json: bool

    @classmethod
    def take_from(cls, options: dict[str, Any], files: Sequence[str]) -> GateRequest:
        """Removes the gate's own options from `options`."""
        bounds = {}
        for given in options.pop("bounds"):
            name, _, value = given.partition("=")
            try:
                bounds[name.strip()] = float(value)
            except ValueError:
                raise BadInput(f"--bound takes SCORE=VALUE, as in groundedness=0.7, not {given}.") from None
        thresholds = Thresholds(options.pop("min_pass_rate"), options.pop("min_scored"), bounds)
        request = cls(files, thresholds, *map(options.pop, ("pattern", "junit", "markdown", "as_json")))
        for target in filter(None, (request.junit, request.markdown)):
            refuse_input_as_output(target, files)
        return request

    def validate(self, scoring: Scoring) -> None:
        try:
            self.thresholds.validate(each.name for each in scoring.custom)
        except ValueError as error:
            raise BadInput(str(error)) from None

    def wants(self, name: str) -> bool:
        return self.pattern is None or self.pattern in name or fnmatchcase(name, self.pattern)

    def conclude(self, outcomes: Sequence[Outcome], summary: Summary, trouble: str | None = None) -> int:
        """Print and write the result, and return the exit code. `trouble` is a fault in the input."""
        checks = judge(outcomes, self.thresholds)
        if not outcomes and self.pattern:
            checks = [Check("Nothing matches the filter", False)]
        if trouble:
            checks.append(Check(trouble, False))
        passed = all(check.passed for check in checks)
        for target, render in ((self.junit, junit_xml), (self.markdown, markdown_summary)):
            if target:
                with atomic_file(target, self.files) as file:
                    file.write(render(outcomes, checks))
        if self.as_json:
            print_json(
                {
                    "passed": passed,
                    "checks": list(map(asdict, checks)),
                    "results": list(map(asdict, outcomes)),
                    "summary": summary.as_json(),
                }
            )
        else:
            _print(outcomes, checks, summary, passed)
        return 2 if trouble else 0 if passed else 1


def _print(outcomes: Sequence[Outcome], checks: Sequence[Check], summary: Summary, passed: bool) -> None:
    console, shown = out(), table("run", "result", "why")
    listed = sorted(
        (outcome for outcome in outcomes if outcome.label != "pass"), key=lambda outcome: outcome.label
    )
    for outcome in listed[:_MAX_LISTED]:
        for at, reason in enumerate(outcome.reasons):
            shown.add_row(
                plain("" if at else outcome.id),
                plain("" if at else outcome.label, STYLES[outcome.label]),
                plain(reason),
            )
    if listed:
        console.print(shown)
    if len(listed) > _MAX_LISTED:
        console.print(f"{len(listed) - _MAX_LISTED} more are in the output of --json.")
    if summary.routes:
        console.print(confusion_table(summary))
    for check in checks:
        console.print(
            plain("ok     " if check.passed else "failed ", STYLES["pass" if check.passed else "fail"])
            + plain(check.text)
        )
    console.print(plain(f"The gate {'passed' if passed else 'failed'}.", "bold"))
