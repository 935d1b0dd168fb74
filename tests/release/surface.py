"""Prints the commands, options and settings of the spanscore that is installed."""

import json

import click

from spanscore.cli import main
from spanscore.config import AgentSettings, Settings


def surface():
    context = click.Context(main)
    for name in main.list_commands(context):
        for each in main.get_command(context, name).params:
            kind = "flag" if getattr(each, "is_flag", False) else "value"
            need = "required" if each.required else "optional"
            names = each.opts if isinstance(each, click.Option) else ["ARGUMENT"]
            yield from (f"command {name} {option} {kind} {need}" for option in names)
    for prefix, table in (("", Settings), ("agents.NAME.", AgentSettings)):
        yield from (f"setting {prefix}{name} = {each.default!r}" for name, each in table.model_fields.items())


if __name__ == "__main__":
    print(json.dumps(sorted(surface()), indent=1))
