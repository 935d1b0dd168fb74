"""The `spanscore` command. Exit 0 is success, 1 a failed check, and 2 bad usage or unreadable input."""

from __future__ import annotations

import os
import sqlite3
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

_COMMANDS = (
    "demo",
    "score",
    "rules",
    "replay",
    "gate",
    "simulate",
    "export",
    "drift",
    "compare",
    "report",
    "tune",
    "serve",
    "calibrate",
    "doctor",
)


class _SystemProblem(click.ClickException):
    exit_code = 2


def _failed_action(error: OSError) -> str:
    if error.filename is not None:
        return f"use {error.filename}"
    # What standard output still holds would fail once more when the interpreter exits.
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    return "write the output"


class _Commands(click.Group):
    """Imports a command only when it is asked for, since some need all of ADK."""

    def invoke(self, ctx: click.Context) -> Any:
        """A disk that is full is no failed check, so it gives one line and exit code 2."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            raise
        except sqlite3.Error as error:
            raise _SystemProblem(
                f"Cannot sort the spans in the temporary folder: {error}. "
                "Make room there, or set SQLITE_TMPDIR."
            ) from None
        except OSError as error:
            raise _SystemProblem(f"Cannot {_failed_action(error)}: {error.strerror or error}.") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            getattr(import_module(f"spanscore.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None
        )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spanscore")
def main() -> None:
    """Score Google ADK agents for groundedness, loops, instruction adherence and completion."""
