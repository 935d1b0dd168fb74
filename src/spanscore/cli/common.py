"""What the commands share: options, consoles, errors and loading the user's code."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from spanscore.config import ConfigError, Settings, load_settings
from spanscore.engine.scoring import Scoring
from spanscore.models import load_model
from spanscore.report.terminal import printable
from spanscore.scorers.adherence.checks import validate_checks
from spanscore.scorers.adherence.rulebook import check_stated_rules
from spanscore.scorers.custom import CustomScorer

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
config_option = click.option("--config", metavar="FILE", help="Settings file. [default: spanscore.toml]")
model_option = click.option(
    "--model", metavar="NAME", help="local, nli, or a judge that ADK resolves. [default: local]"
)
files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")


class BadInput(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def out() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 120)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value) + "\n")


def progress_console() -> Console:
    return Console(stderr=True)


def scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    scorer = click.option(
        "--scorer", "scorers", multiple=True, metavar="MODULE:NAME", help="Also run this custom scorer."
    )
    route = click.option(
        "--expected-route", metavar="MODULE:NAME", help="A function that says where a step should route."
    )
    return model_option(config_option(scorer(route(command))))


def load_scoring(
    config: str | Settings | None,
    scorers: tuple[str, ...] = (),
    expected_route: str | None = None,
    model: str | None = None,
) -> Scoring:
    """No agent waits on a command, so a model that is busy or over its budget is waited for."""
    try:
        settings = (
            config
            if isinstance(config, Settings)
            else load_settings(config, model=model, wait_for_model=True)
        )
        check_stated_rules(settings)
        validate_checks(settings)
        deeper = load_model(settings.model, settings)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    custom = [load_object(reference) for reference in scorers]
    for reference, each in zip(scorers, custom, strict=True):
        if not isinstance(each, CustomScorer):
            raise BadInput(f"{reference} is not decorated with @spanscore.scorer.")
    return Scoring(settings, custom, load_object(expected_route) if expected_route else None, deeper)


def load_object(reference: str) -> Any:
    """`module:name`, where the module may be in the current folder, or `path/to/file.py:name`."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise BadInput(f"{reference} is not of the form module:name.")
    folder = Path(module).parent if module.endswith(".py") else Path()
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        return getattr(import_module(Path(module).stem if module.endswith(".py") else module), name)
    except Exception as error:
        raise BadInput(f"Cannot load {reference}: {type(error).__name__}: {error}") from None
