"""The option `--by`."""

from __future__ import annotations

from collections.abc import Iterable

import click

from spanscore.cli.common import BadInput, note
from spanscore.traits import FIELDS, FINDING, NONE

by_option = click.option(
    "--by", metavar="FIELD", help=f"Split by {', '.join(FIELDS)}, or any span or resource attribute."
)


def refuse_findings(by: str | None) -> None:
    if by == FINDING:
        raise BadInput("Only `score` splits by finding. This command names the findings that grew by itself.")


def note_no_groups(by: str | None, values: Iterable[str]) -> None:
    if by and set(values) <= {NONE}:
        note(f"No run has a value for {by}. --by takes {', '.join(FIELDS)}, or the name of an attribute.")
